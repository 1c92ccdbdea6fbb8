"""Starts programs with a scrubbed environment, and ends them with all that they started."""

import os
import secrets
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import partial
from pathlib import Path

from engine.confine.limits import children, excess, too_much_written
from engine.confine.sandbox import Box
from engine.confine.strays import MARK as MARK
from engine.confine.strays import OWNER as OWNER
from engine.confine.strays import kill_marked as kill_marked
from engine.evaluate.results import Finding, RejectedError
from engine.limits import MAX_LOG_BYTES, cut_note
from engine.storage import check_compiler_had_room

_INHERITED = ("PATH", "LD_LIBRARY_PATH")
_WATCH_SECONDS = 0.2
_CORES_FOR_RANKS = 6
_GPU_DRIVER = Path("/dev/nvidiactl")


def spare_cores() -> list[int]:
    """Those for compilers and emulators. `nice` alone lets them hold up a rank's thread for a whole
    time slice, which is longer than a step. So with a GPU, some are kept for the ranks."""
    cores = sorted(os.sched_getaffinity(0))
    kept = min(_CORES_FOR_RANKS, max(0, len(cores) - 2)) if _GPU_DRIVER.exists() else 0
    return cores[kept:]


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


def _surroundings(cwd: Path, box: Box | None) -> dict[str, str]:
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    # A compiler that is killed leaves its files behind, and an engine's folder is cleared.
    temporary, home = (box.folder, box.folder) if box else (tempfile.gettempdir(), cwd)
    return inherited | {"TMPDIR": str(temporary), "LC_ALL": "C", "HOME": str(home)}


class Process:
    """Its standard output and error go to a log. In a box, it is killed if it passes a limit."""

    def __init__(
        self,
        command: Sequence[str | Path],
        env: Mapping[str, str],
        cwd: Path,
        pass_fds: Sequence[int] = (),
        box: Box | None = None,
        cores: Collection[int] = (),
    ) -> None:
        self._mark = OWNER + secrets.token_hex(8)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (open until `close`)
        self._box, self._is_killed = box, False
        self._excess: Finding | None = None
        self._signalling, self._closing = threading.RLock(), threading.Event()
        own = _surroundings(cwd, box) | {**env, MARK: self._mark}
        start = partial(
            subprocess.Popen,
            box.command(command, own, cwd) if box else command,
            cwd=cwd,
            env=own,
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
        self._started: Future[subprocess.Popen[bytes]] = Future()
        self._keeper = threading.Thread(target=self._keep, args=(start, cores), daemon=True)
        self._keeper.start()
        try:
            self._started.result()
        except BaseException:  # such as the signal that breaks into the engine's work
            if not self._started.exception():
                self.close()
            raise

    @property
    def popen(self) -> "subprocess.Popen[bytes]":
        return self._started.result()

    def signal(self, number: int) -> None:
        # Until the leader is reaped its id cannot be given to a stranger.
        with self._signalling, suppress(ProcessLookupError):
            if self.popen.returncode is None and not self._is_killed:
                os.killpg(self.popen.pid, number)

    def kill(self) -> None:
        """A sandbox ends with its first process, and bubblewrap is left to wait for that. Without
        one, children that left the process group are found by the mark in their environment."""
        is_walled = self._box is not None and self._box.is_walled
        with self._signalling:
            if is_walled and self.popen.returncode is None and (first := children(self.popen.pid)):
                for pid, number in ((first[0], signal.SIGKILL), (self.popen.pid, signal.SIGCONT)):
                    with suppress(ProcessLookupError):
                        os.kill(pid, number)
            else:
                self.signal(signal.SIGKILL)
            self._is_killed = True
        if not is_walled:
            kill_marked(self._mark)

    def wait(self) -> int:
        code = self.popen.wait()
        return self._box.status(code) if self._box else code

    def excess(self) -> Finding | None:
        """The limit that it passed, if any."""
        if not self._box or self._excess:
            return self._excess
        if self._box.status(self.popen.returncode or 0) == -signal.SIGXFSZ:
            self._excess = self._measure(self._box, None) or too_much_written(self._box.allowance)
        return self._excess or self._measure(self._box, None)

    def log(self, is_whole: bool = False) -> str:
        """Of a long log, the start and the end. Only a box limits the size of the whole."""
        descriptor = self._log.fileno()
        size = os.fstat(descriptor).st_size
        half = MAX_LOG_BYTES // 2
        is_cut = size > MAX_LOG_BYTES and not is_whole
        parts = [(half, 0), (half, size - half)] if is_cut else [(size, 0)]
        texts = (os.pread(descriptor, *part).decode(errors="replace") for part in parts)
        return cut_note(size - MAX_LOG_BYTES).join(texts)

    def close(self) -> None:
        self.kill()
        self.popen.wait()
        self._closing.set()
        self._keeper.join()
        self._log.close()
        if self.popen.stdin:
            self.popen.stdin.close()

    def _keep(self, start: Callable[[], "subprocess.Popen[bytes]"], cores: Collection[int]) -> None:
        """Sandboxes and workers die with the thread that started them, so each has its own."""
        with suppress(OSError):  # the child inherits it from this thread
            os.sched_setaffinity(0, cores or os.sched_getaffinity(0))
        try:
            self._started.set_result(start())
        except Exception as error:  # noqa: BLE001 (raised again in the thread that asked)
            self._started.set_exception(error)
            return
        while not self._closing.wait(_WATCH_SECONDS):
            if self._box and self.popen.returncode is None and not self._is_killed:
                self._excess = self._measure(self._box, self.popen.pid)
                if self._excess:
                    self.kill()

    def _measure(self, box: Box, pid: int | None) -> Finding | None:
        return excess(box.allowance, pid, self._log.fileno(), box.folder, box.shared_memory)


class Processes:
    """Runs programs at low priority from any thread, and ends them all when it is closed."""

    def __init__(self) -> None:
        self._running: set[Process] = set()
        self._lock = threading.Lock()
        self._closed = False

    def run(
        self,
        command: Sequence[str | Path],
        env: Mapping[str, str],
        cwd: Path,
        seconds: float,
        box: Box | None = None,
        whole_log: bool = False,
    ) -> tuple[int | None, str]:
        """The exit status, or None if time ran out, and the log. Raises RejectedError if it
        passes one of the box's limits."""
        with self._lock:
            if self._closed:
                raise CancelledError
            process = Process(["nice", "-n19", *command], env, cwd, box=box, cores=spare_cores())
            self._running.add(process)
        # `wait` with a time-out polls, and would add up to 50 ms to every run.
        timer, deadline = threading.Timer(seconds, process.kill), time.monotonic() + seconds
        try:
            assert process.popen.stdin is not None
            process.popen.stdin.close()
            timer.start()
            code = process.wait()
            if finding := process.excess():
                raise RejectedError(finding, process.log())
            if box:
                box.check_started(process.popen.returncode, process.log())
            timed_out = code == -signal.SIGKILL and time.monotonic() >= deadline
            return None if timed_out else code, process.log(whole_log)
        finally:
            timer.cancel()
            with self._lock:
                self._running.discard(process)
            process.close()

    def compile(
        self, name: str, command: Sequence[str | Path], cwd: Path, box: Box, seconds: float
    ) -> str | None:
        """The log if the compiler failed."""
        # nvcc cannot take every name of a folder, and ccache's files would be thrown away.
        env = {"CCACHE_DISABLE": "1"} | ({"TMPDIR": "."} if cwd == box.folder else {})
        try:
            code, log = self.run(command, env, cwd, seconds, box)
        except RejectedError as error:
            return f"{error.log}\nerror: {name} was stopped, because {error}"
        if code is None:
            return f"{log}error: {name} did not finish in {seconds} s"
        if code:
            check_compiler_had_room(log, box.folder, Path(tempfile.gettempdir()))
        return f"{log}{name} {describe_exit(code)}" if code else None

    def is_closed(self) -> bool:
        return self._closed

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in self._running:
                process.kill()


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with status {code}"
    return f"was ended by signal {-code} ({signal.strsignal(-code)})"
