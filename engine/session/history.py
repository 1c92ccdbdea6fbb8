"""A session's lineage as git history. Each commit is a pure function of the store."""

from typing import TYPE_CHECKING

from engine.session.records import Candidate, Origin, Status
from engine.session.store import Store
from engine.workload.blocks import encode

if TYPE_CHECKING:  # readers want only branch names, and GitPython is slow to import
    from engine.session.gitrepo import GitRepo

PREFIX = "cuco"


def branch(session: str, which: str) -> str:
    return f"{PREFIX}/{session}/{which}"


class History:
    def __init__(self, repo: "GitRepo", store: Store) -> None:
        self._repo, self._store = repo, store
        self._setup, self._key = store.setup, store.progress().key
        self._seed_tree: str | None = None
        self._all: str | None = None
        self._published: dict[str, str] = {}

    def record(self, number: int) -> None:
        """Call it for verified candidates, in the order in which they finished."""
        candidate = self._store.candidate(number)
        tree = self._tree(candidate)
        identity, when = self._setup.git.identity, int(candidate.finished or 0)
        parent = self._nearest_commit(candidate.parent)
        parents = [parent] if parent else []
        commit = self._repo.commit(tree, parents, identity, when, self._message(candidate))
        if self._all is None:
            self._all = commit
        else:
            message = f"Merge candidate {number}\n"
            self._all = self._repo.commit(tree, [self._all, commit], identity, when, message)
        self._store.set_commit(number, commit)

    def publish(self) -> list[str]:
        """Moves the branches, and returns those that must wait because they are checked out."""
        champion = self._store.champion()
        tips = {"all": self._all, "best": champion.commit if champion else None}
        waiting = []
        for which, commit in tips.items():
            if commit is None or self._published.get(which) == commit:
                continue
            if self._repo.move_branch(name := branch(self._setup.name, which), commit):
                self._published[which] = commit
            else:
                waiting.append(name)
        return waiting

    def close(self) -> None:
        self._repo.pack()

    def _tree(self, candidate: Candidate) -> str:
        base, path = self._setup.git, self._setup.path_of
        if self._seed_tree is None:
            self._seed_tree = self._repo.tree_of(base.head) if base.head else None
            for file, data in self._store.files().items():
                self._seed_tree = self._repo.with_file(self._seed_tree, path(file), data)
        source = encode(self._store.source(candidate.id))
        return self._repo.with_file(self._seed_tree, path(self._setup.source), source)

    def _nearest_commit(self, number: int | None) -> str | None:
        while number is not None:
            ancestor = self._store.candidate(number)
            if ancestor.status is Status.VERIFIED and ancestor.commit:
                return ancestor.commit
            number = ancestor.parent
        return self._setup.git.head

    def _message(self, candidate: Candidate) -> str:
        if candidate.origin is Origin.SEED or candidate.directive is None:
            subject = f"Start from the {self._setup.workload} seed"
        else:
            subject = f"Schedule {self._setup.workload} as {candidate.directive.summary()}"
        trailers = {
            "Session": self._setup.name,
            "Id": candidate.id,
            "Directive": candidate.directive,
        }
        if measured := candidate.measurement:
            ms, low, high = measured.timing
            trailers |= {
                "Time": f"{ms:.3f} ms (95%: {low:.3f} to {high:.3f})",
                "Speedup": f"{measured.score:.3f}",
                "Timing": self._key.timing,
            }
        trailers |= {
            "Hardware": self._key.hardware,
            "Link": self._key.link,
            "Ranks": self._key.ranks,
        }
        lines = [f"Cuco-{name}: {_one_line(str(text))}" for name, text in trailers.items() if text]
        return "\n".join([_one_line(subject), "", _one_line(candidate.rationale), "", *lines, ""])


def _one_line(text: str) -> str:
    """So that no name or rationale can pass itself off as a trailer."""
    return "".join(each if each.isprintable() else " " for each in text)
