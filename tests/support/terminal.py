"""A program on a real pseudo-terminal, and the raw bytes that it draws."""

import fcntl
import os
import pty
import re
import select
import shutil
import struct
import subprocess
import sys
import termios
import time
from contextlib import suppress
from pathlib import Path

CUCO = shutil.which("cuco", path=Path(sys.executable).parent) or "cuco"
ESCAPE = "\x1b[27u"  # a bare escape byte and the next key could be read as one
# A terminal that answers this gets each frame between two marks.
_ASKS_FOR_SYNC, _HAS_SYNC, _END_OF_FRAME = b"\x1b[?2026$p", b"\x1b[?2026;2$y", b"\x1b[?2026l"


class Terminal:
    def __init__(self, command, size=(200, 50), cwd=None, **env):
        self._ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
        inherited = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            command,
            cwd=cwd,
            env=inherited | {"TERM": "xterm-256color", "COLORTERM": "truecolor"} | env,
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(theirs)
        self.output, self._seen = bytearray(), 0

    def type(self, keys):
        self._seen = len(self.output)
        os.write(self._ours, keys.encode())

    def expect(self, text, whole_frame=False, seconds=60):
        """Waits until it has been drawn since the last key."""
        deadline = time.monotonic() + seconds
        while (at := self.output.find(text.encode(), self._seen)) < 0 or (
            whole_frame and self.output.find(_END_OF_FRAME, at) < 0
        ):
            is_open = self._read(0.1)
            assert is_open and time.monotonic() < deadline, f"no {text!r}: {self._last_words()}"

    def watch(self, seconds):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and self._read(left):
            pass

    def wait(self):
        """Returns its exit code."""
        self.watch(60)
        return self.process.wait(60)

    def modes(self):
        return termios.tcgetattr(self._ours)[3]

    def hang_up(self):
        """As when an SSH connection drops."""
        with suppress(OSError):
            os.close(self._ours)
        self._ours = -1

    def close(self):
        self.hang_up()
        self.process.kill()
        self.process.wait()

    def _last_words(self):
        text = re.sub(r"\x1b\[[\d;?]*\w", "", self.output[-60_000:].decode(errors="replace"))
        return re.sub(" +", " ", text)[-2000:]

    def _read(self, seconds):
        """False once the program has gone."""
        if select.select([self._ours], [], [], seconds)[0]:
            try:
                data = os.read(self._ours, 1 << 16)
            except OSError:
                return False
            self.output += data
            if _ASKS_FOR_SYNC in data:
                os.write(self._ours, _HAS_SYNC)
        return True
