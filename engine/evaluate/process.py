"""Starts programs with a scrubbed environment, and ends them with all that they started."""

import os
import secrets
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path

_MARK = "CUCO_PROCESS_TREE"
# Begins the mark of everything that this process starts.
OWNER = secrets.token_hex(8)
_INHERITED = ("PATH", "LD_LIBRARY_PATH")
_LOG_END_BYTES = 32 * 1024


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


class Process:
    """Its standard output and error go to a log."""

    def __init__(
        self,
        command: Sequence[str | Path],
        env: Mapping[str, str],
        cwd: Path,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self._mark = OWNER + secrets.token_hex(8)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (open until `close`)
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        # A compiler that is killed leaves its files behind, and an engine's folder is cleared.
        inherited["TMPDIR"] = tempfile.gettempdir()
        self.popen = subprocess.Popen(
            command,
            cwd=cwd,
            env={**inherited, "LC_ALL": "C", "HOME": str(cwd), **env, _MARK: self._mark},
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            bufsize=0,
            pass_fds=pass_fds,
            # A new session keeps it from our terminal. But Linux shares the processor out by
            # session, so without a terminal it stays in ours, where `nice` has its effect.
            start_new_session=(has_terminal := _has_terminal()),
            process_group=None if has_terminal else 0,
        )

    def signal(self, number: int) -> None:
        # Until the leader is reaped its id cannot be given to a stranger.
        if self.popen.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.popen.pid, number)

    def kill(self) -> None:
        """Children that left the process group are found by the mark in their environment."""
        self.signal(signal.SIGKILL)
        kill_marked(self._mark)

    def log(self) -> str:
        """Of a long log, the start and the end."""
        descriptor = self._log.fileno()
        size = os.fstat(descriptor).st_size
        if size <= 2 * _LOG_END_BYTES:
            data = os.pread(descriptor, size, 0)
        else:
            ends = (os.pread(descriptor, _LOG_END_BYTES, at) for at in (0, size - _LOG_END_BYTES))
            data = b"\n[...]\n".join(ends)
        return data.decode(errors="replace")

    def close(self) -> None:
        self.kill()
        self.popen.wait()
        self._log.close()
        if self.popen.stdin:
            self.popen.stdin.close()


class Processes:
    """Runs programs at low priority from any thread, and ends them all when it is closed."""

    def __init__(self) -> None:
        self._running: set[Process] = set()
        self._lock = threading.Lock()
        self._closed = False

    def run(
        self, command: Sequence[str | Path], env: Mapping[str, str], cwd: Path, seconds: float
    ) -> tuple[int | None, str]:
        """The exit status, or None if time ran out, and the log."""
        with self._lock:
            if self._closed:
                raise CancelledError
            process = Process(["nice", "-n19", *command], env, cwd)
            self._running.add(process)
        # `wait` with a time-out polls, and would add up to 50 ms to every run.
        timer, deadline = threading.Timer(seconds, process.kill), time.monotonic() + seconds
        try:
            assert process.popen.stdin is not None
            process.popen.stdin.close()
            timer.start()
            code = process.popen.wait()
            timed_out = code == -signal.SIGKILL and time.monotonic() >= deadline
            return None if timed_out else code, process.log()
        finally:
            timer.cancel()
            with self._lock:
                self._running.discard(process)
            process.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in self._running:
                process.kill()


def kill_marked(prefix: str) -> None:
    mark, killed = f"{_MARK}={prefix}".encode(), set[int]()
    while strays := _processes_with(mark) - killed:
        for pid in strays:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        killed |= strays


def _processes_with(mark: bytes) -> set[int]:
    found = set()
    for entry in Path("/proc").iterdir():
        with suppress(OSError):
            if entry.name.isdigit() and mark in (entry / "environ").read_bytes():
                found.add(int(entry.name))
    return found


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with status {code}"
    return f"was ended by signal {-code} ({signal.strsignal(-code)})"
