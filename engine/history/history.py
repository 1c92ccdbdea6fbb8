"""A session's lineage as git history. Each commit is a pure function of the store."""

from typing import TYPE_CHECKING

from engine.history.message import commit_message
from engine.store.records import Candidate
from engine.store.store import Store
from engine.workload.blocks import encode

if TYPE_CHECKING:  # readers want only branch names, and GitPython is slow to import
    from engine.history.gitrepo import GitRepo

PREFIX = "cuco"

_UNCOMMITTED = """
    SELECT id FROM candidates INDEXED BY by_revision
    WHERE revision > ? AND admitted AND id NOT IN (SELECT candidate FROM merges)
    ORDER BY finished, id"""
_COMMITS = "SELECT git_commit FROM merges UNION ALL SELECT git_commit FROM candidates"


def branch(session: str, which: str) -> str:
    return f"{PREFIX}/{session}/{which}"


class History:
    """The engine and a person's command may both use one. The store's transactions order them."""

    def __init__(self, repo: "GitRepo", store: Store) -> None:
        self._repo, self._store, self._setup = repo, store, store.setup
        self._base: str | None = None
        self._seed_tree: str | None = None
        self._is_unchecked = False  # something has been written since git was found whole
        self._published: dict[str, str] = {}
        self._revision = 0  # no candidate that last changed at or before it awaits a commit
        self._rollbacks = store.db.rollbacks

    def update(self) -> list[str]:
        """Commits what git lacks and moves the branches. Returns a warning for each branch that
        must wait for the next call."""
        if self._rollbacks != self._store.db.rollbacks:  # revisions may be given out again
            self._revision, self._rollbacks = 0, self._store.db.rollbacks
        with self._store.transaction():
            if (tip := self._all()) and not self._repo.has(tip):  # a deleted branch, and `git gc`
                self._write_again()
            for (number,) in self._store.db.execute(_UNCOMMITTED, self._revision).fetchall():
                self._record(number)
            revision = self._store.db.value("SELECT max(revision) FROM candidates")
        self._revision = revision or 0
        with self._store.transaction():
            return self._publish()

    def settle(self) -> list[str]:
        self._published.clear()  # a person's command may have moved a branch since
        if self._is_unchecked:  # `git gc --prune=now` takes even what was written a moment ago
            self._restore()
        warnings = self.update()
        self._repo.pack()
        return warnings

    def repair(self) -> None:
        """Mends what a power cut can do to git. If it has lost anything, all is written again."""
        if self._all() is None:
            return
        with self._store.transaction():  # so no one else is moving them
            for which in ("all", "best"):
                self._repo.free_branch(branch(self._setup.name, which))
        self._restore()

    def _restore(self) -> None:
        if (tip := self._all()) and not self._repo.is_whole(tip, self._find_base()):
            with self._store.transaction():
                self._write_again()
        self._is_unchecked = False

    def _write_again(self) -> None:
        db, self._seed_tree, self._published = self._store.db, None, {}
        order = db.execute("SELECT candidate FROM merges ORDER BY id").fetchall()
        db.execute("DELETE FROM merges")
        for (number,) in order:
            self._record(number)

    def _find_base(self) -> str | None:
        """The commit that the session started from, unless git has dropped it."""
        head = self._setup.git.head
        if head is None or self._repo.has(head):
            return head
        self._store.journal.warn_once(
            f"git no longer has {head[:12]}, which the session started from, so its commits "
            "were written again with the workload's files alone"
        )
        return None

    def _record(self, number: int) -> None:
        candidate, self._is_unchecked = self._store.candidate(number), True
        tree = self._tree(candidate)
        identity, when = self._setup.git.identity, int(candidate.finished or 0)
        parent = self._nearest_commit(candidate.parent)
        parents = [parent] if parent else []
        commit = self._repo.commit(tree, parents, identity, when, self.message(candidate))
        self._store.change(number, git_commit=commit)
        if previous := self._all():
            message = f"Merge candidate {number}\n"
            commit = self._repo.commit(tree, [previous, commit], identity, when, message)
        self._store.db.insert("merges", {"candidate": number, "git_commit": commit})

    def _publish(self) -> list[str]:
        champion = self._store.champion()
        tips = {"all": self._all(), "best": champion.commit if champion else None}
        warnings = []
        for which, commit in tips.items():
            if commit is None or self._published.get(which) == commit:
                continue
            if self._is_taken_over(which, name := branch(self._setup.name, which)):
                warnings.append(
                    f"{name} was left behind (it has a commit that is not the session's). Keep "
                    f"that with `git branch -m {name} NEW-NAME`, and `cuco resume` makes it anew"
                )
            elif obstacle := self._repo.move_branch(name, commit):
                warnings.append(
                    f"{name} was left behind ({obstacle}). When that is mended, run "
                    f"`git branch -f {name} {commit[:12]}`"
                )
            else:
                self._published[which] = commit
        return warnings

    def _is_taken_over(self, which: str, name: str) -> bool:
        """Moving it would then drop someone's work."""
        tip = self._repo.tip(name)
        if tip is None or tip == self._published.get(which):
            return False
        return not self._store.db.value(f"SELECT ? IN ({_COMMITS})", tip) and self._repo.has(tip)

    def _all(self) -> str | None:
        tip: str | None = self._store.db.value(
            "SELECT git_commit FROM merges ORDER BY id DESC LIMIT 1"
        )
        return tip

    def _tree(self, candidate: Candidate) -> str:
        if self._seed_tree is None:
            self._base = self._find_base()
            tree = self._repo.tree_of(self._base) if self._base else None
            for file, data in self._store.files().items():
                tree = self._with_file(tree, file, data)
            self._seed_tree = tree
        source = encode(self._store.source(candidate.id))
        return self._with_file(self._seed_tree, self._setup.source, source)

    def _with_file(self, tree: str | None, file: str, data: bytes) -> str:
        if file in self._setup.git.lf_files:
            data = data.replace(b"\r\n", b"\n")
        return self._repo.with_file(tree, self._setup.path_of(file), data)

    def _nearest_commit(self, number: int | None) -> str | None:
        while number is not None:
            ancestor = self._store.candidate(number)
            if self._store.db.value("SELECT 1 FROM merges WHERE candidate = ?", number):
                return ancestor.commit
            number = ancestor.parent
        return self._base

    def message(self, candidate: Candidate) -> str:
        mates_commit = self._nearest_commit(candidate.mate) if candidate.mate else None
        return commit_message(self._store, candidate, mates_commit)
