"""`git bisect` in a worktree that lasts no longer than the search."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from engine.errors import CucoError
from engine.history.gitrepo import GitRepo

_MARKS = {True: "bad", False: "good", None: "skip"}


class Worktree:
    """Git keeps HEAD, the index and the state of a bisection apart for each worktree."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._git = folder, GitRepo(folder).git

    def check_out(self, commit: str) -> None:
        self._git("checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit)

    def bisect(self, line: Sequence[str], is_new: Callable[[str], bool | None]) -> list[str]:
        """`line` runs from an old commit to a new one. Returns the first new one, after any that
        could not be judged and so may be the first instead."""
        self.check_out(line[-1])
        self._git("bisect", "start", "--no-checkout", line[-1], line[0], "--")
        old, new, untried = 0, len(line) - 1, set(line[1:-1])
        while untried:
            commit = self._git("rev-parse", "BISECT_HEAD")
            verdict = is_new(commit)
            if verdict is not None:
                old, new = (old, line.index(commit)) if verdict else (line.index(commit), new)
            untried &= set(line[old + 1 : new]) - {commit}
            if untried:  # git fails when only skipped commits are left
                self._git("bisect", _MARKS[verdict], commit)
        return list(line[old + 1 : new + 1])


@contextmanager
def temporary_worktree(root: Path, commit: str) -> Iterator[Worktree]:
    repo = GitRepo(root)
    with tempfile.TemporaryDirectory(prefix="cuco-bisect-") as temporary:
        folder = Path(temporary, "cuco-bisect").resolve()
        try:
            repo.git("worktree", "add", "--detach", "--no-checkout", str(folder), commit)
            yield Worktree(folder)
        finally:
            with suppress(CucoError):  # it was never added
                repo.git("worktree", "remove", "--force", "--force", str(folder))
