"""Work that must neither slow the keys nor hold up the exit."""

import asyncio
import atexit
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import TypeVar

from cuco_tui.relayed import COMMAND, relayed
from engine.errors import CucoError, as_cuco_errors
from engine.store.store import Store

T = TypeVar("T")


async def on_a_thread(work: Callable[[], T]) -> T:
    """Python would wait for a worker's thread before it exits, but not for this one."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            with as_cuco_errors():
                future.set_result(work())
        except Exception as error:  # noqa: BLE001 (it is raised again for whoever awaits it)
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


async def cuco(store: Store, words: Sequence[str], hear: Callable[[str], object] = str) -> str:
    """Runs a command on the session, and returns its output or raises its error. `hear` gets each
    line of its progress, on another thread."""
    session = "--session", store.setup.name
    return await on_a_thread(lambda: _run([*words, *session], store.root, hear))


def _run(words: list[str], root: Path, hear: Callable[[str], object]) -> str:
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        process = subprocess.Popen(
            [*COMMAND, *words],
            cwd=root,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            errors="replace",
            start_new_session=True,
        )
        atexit.register(process.terminate)
        with process:
            progress = ""
            for line in process.stderr or ():
                progress += line
                hear(line.strip())
        atexit.unregister(process.terminate)
        if process.returncode:
            raise _failure(process.returncode, progress, f"cuco {' '.join(words)}")
        output.seek(0)
        return output.read().strip()


def _failure(exit_code: int, stderr: str, command: str) -> CucoError:
    """No key takes a flag, so a remedy that names one gets the command that does."""
    error = relayed(exit_code, stderr, f"Run `{command}` to see why.")
    error.remedy = error.remedy.replace("with --output", f"with `{command} --output`")
    return error
