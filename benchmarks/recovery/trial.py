"""One repository with one session, and all that is witnessed of it from outside its store."""

import json
import multiprocessing
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import psutil

from benchmarks.recovery import victim
from benchmarks.recovery.traps import Trap
from engine.session.liveness import live_progress
from engine.store.store import Store
from tests.support.scripted_model import ScriptedModel

ROOT = Path(__file__).parents[2]
PATIENCE_SECONDS = 180  # it only keeps a hang from lasting
_FORKS = multiprocessing.get_context("forkserver")


def preload() -> None:
    heavy = ["cuco_tui.cli.progress", "cuco_tui.cli.views", "engine.session.start"]
    sdk = ["anthropic", "anthropic.resources.messages"]
    _FORKS.set_forkserver_preload([__name__, *heavy, *sdk])


class BrokenError(Exception):
    """The product has not kept its word."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise BrokenError(complaint)


def wait_until(condition: Callable[[], object], seconds: float = PATIENCE_SECONDS) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def is_gone(process: psutil.Process) -> bool:
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@dataclass
class Command:
    process: BaseProcess
    log: Path

    @property
    def code(self) -> int:
        self.process.join(PATIENCE_SECONDS)
        require(self.process.exitcode is not None, f"it hangs, having said: {self.output}")
        return self.process.exitcode or 0

    @property
    def output(self) -> str:
        return self.log.read_text(errors="replace") if self.log.exists() else ""

    def ends(self, code: int, *words: str) -> str:
        """Requires that exit code, and those words. Returns all that it printed."""
        actual, output = self.code, self.output
        require(actual == code, f"it exits with {actual}, not {code}: {output[-1500:]}")
        require("Traceback" not in output, f"it prints a traceback: {output[-1500:]}")
        for each in words:
            require(each in output, f"it does not say '{each}': {output[-600:]}")
        return output


class Trial:
    def __init__(self, folder: Path) -> None:
        self.folder, self.root = folder, folder / "repo"
        self.session = self.root / ".cuco/sessions/s"
        self.store_path = self.session / "store.db"
        self.model = ScriptedModel()
        self.steering: dict[str, bool] = {}  # each command's own word, and whether it exited with 0
        self._commands: list[Command] = []
        self._numbers = count()
        self.env = _environment(folder) | {"ANTHROPIC_API_KEY": self.model.server.key}
        for each in (self.root, folder / "tmp"):
            each.mkdir(parents=True)
        (folder / "witness").touch()
        self.git("init", "-q", "-b", "main")
        self.git("commit", "-q", "--allow-empty", "-m", "First")

    def __enter__(self) -> "Trial":
        self.model.server.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        for each in self._commands:
            if each.process.is_alive():
                each.process.kill()
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.model.server.__exit__()

    def cuco(
        self, *arguments: object, trap: Trap | None = None, log: Path | None = None
    ) -> Command:
        log = log or self.folder / f"{next(self._numbers)}.log"
        given = list(map(str, arguments)), self.root, self.env, log, trap
        self._commands.append(Command(_FORKS.Process(target=victim.command, args=given), log))
        self._commands[-1].process.start()
        return self._commands[-1]

    def git(self, *arguments: object, may_fail: bool = False) -> str:
        who = "-c", "user.name=Test", "-c", "user.email=test@example.invalid"
        command = ["git", *who, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.root, env=self.env, capture_output=True, text=True)
        require(may_fail or not done.returncode, f"git {arguments[0]}: {done.stdout}{done.stderr}")
        return done.stdout.strip()

    def held(self, *arguments: object, **options: Any) -> Command:
        """Starts an engine. Returns once an evaluation is held up, or the engine has ended."""
        (self.folder / "gate").touch()
        before, command = len(self.witnessed("began")), self.cuco(*arguments, **options)

        def has_ended() -> bool:
            if command.process.is_alive():
                return False
            return "--detach" not in arguments or command.code != 0 or not self.is_live()

        is_there = wait_until(lambda: len(self.witnessed("began")) > before or has_ended())
        require(is_there, f"no evaluation begins: {command.output}")
        return command

    def release(self) -> None:
        (self.folder / "gate").unlink(missing_ok=True)

    def witnessed(self, *kinds: str) -> list[dict[str, Any]]:
        lines = (self.folder / "witness").read_text().split("\n")[:-1]
        return [each for each in map(json.loads, lines) if each["what"] in kinds]

    @contextmanager
    def store(self, is_at_rest: bool = False) -> Iterator[Store]:
        """At rest it is a copy, so that recovery from the log is left for the product to do."""
        path = self.store_path
        if is_at_rest:
            shutil.rmtree(self.folder / "copy", ignore_errors=True)
            path = shutil.copytree(self.session, self.folder / "copy") / path.name
        with closing(Store(path)) as store, store.transaction("DEFERRED"):
            yield store

    def is_live(self) -> bool:
        with closing(Store(self.store_path)) as store:
            return live_progress(store).state.is_live

    def processes(self) -> list[psutil.Process]:
        """Those that its commands have started: each inherits a temporary folder within ours."""
        ours = self.env["TMPDIR"]
        return [
            each
            for each in psutil.process_iter(["environ"])
            if (each.info["environ"] or {}).get("TMPDIR", "").startswith(ours)
        ]


def _environment(folder: Path) -> dict[str, str]:
    """It has none of the user's keys or settings."""
    return {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(ROOT),
        "HOME": str(folder),
        "LC_ALL": "C.UTF-8",
        "TMPDIR": str(folder / "tmp"),
        "XDG_CACHE_HOME": str(folder / "cache"),
        "GIT_CONFIG_NOSYSTEM": "1",
        victim.TRIAL: str(folder),
    }
