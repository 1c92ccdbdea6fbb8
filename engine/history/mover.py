"""Moves branches through one git process, since starting one costs more than a commit does."""

import os
import subprocess
import weakref
from contextlib import suppress
from pathlib import Path

_COMMAND = "git", "-c", "core.hooksPath=/dev/null", "update-ref", "--stdin"
_ANSWERS_AT_ONCE = 2, 34  # an older git holds its replies back
_NO_FILE = b"ref: refs/heads/.invalid"  # what HEAD holds where refs are kept in a reftable


class Mover:
    """For the usual case alone. Its process ends with its input, and so with ours."""

    def __init__(self, root: Path, common: Path, version: tuple[int, ...]) -> None:
        """`common` is the git folder that all worktrees share."""
        self._root, self._common = root, common
        self._is_usable = version >= _ANSWERS_AT_ONCE
        self._process: subprocess.Popen[bytes] | None = None

    def move(self, ref: str, commit: str) -> bool:
        """False if it did not, and then the caller must ask git in the plain way."""
        with suppress(OSError):
            if self._is_usable and not self._may_be_checked_out(ref):
                return self._ask(f"start\nupdate {ref} {commit}\ncommit\n")
        return False

    def close(self) -> None:
        if self._process:
            self._process = None
            self._end()

    def _may_be_checked_out(self, ref: str) -> bool:
        heads = self._common / "HEAD", *self._common.glob("worktrees/*/HEAD")
        names = _NO_FILE, os.fsencode(f"ref: {ref}")
        return any(each.is_symlink() or each.read_bytes().strip() in names for each in heads)

    def _ask(self, order: str) -> bool:
        process, is_done = self._process or self._start(), False
        assert process.stdin and process.stdout
        try:
            os.write(process.stdin.fileno(), os.fsencode(order))
            is_done = any(line == b"commit: ok\n" for line in process.stdout)
        finally:
            if not is_done:  # git leaves at its first error, and a late reply would mislead
                self.close()
        return is_done

    def _start(self) -> subprocess.Popen[bytes]:
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        process = subprocess.Popen(
            _COMMAND, cwd=self._root, stdin=pipe, stdout=pipe, stderr=nowhere
        )
        self._process, self._end = process, weakref.finalize(self, process.communicate)
        return process
