"""The real `cuco`, with a table for its evaluator, and a witness that writes outside the store.

As a program it is a detached engine.
"""

import json
import os
import secrets
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.recovery import plants, traps
from benchmarks.recovery.patching import around
from cuco_tui.cli import main
from engine.agent.flight import Flight
from engine.confine import guard, process, strays
from engine.evaluate import choose
from engine.evaluate.results import Outcome
from engine.history.history import History
from engine.model.sdk import SdkProvider
from engine.session import daemon, lifecycle
from engine.store.store import digest
from tests.support.table import TableCascade

TRIAL, EMULATED, PLANT = "CUCO_TRIAL", "CUCO_TRIAL_EMULATED", "CUCO_TRIAL_PLANT"
_open_real = choose.open_cascade


def _path(name: str) -> Path:
    return Path(os.environ[TRIAL], name)


def witness(what: str, **fields: object) -> None:
    line = {"what": what, "pid": os.getpid(), "thread": threading.get_ident(), **fields}
    with _path("witness").open("a") as file:
        file.write(json.dumps(line) + "\n")


def open_witnessed(workload: Any, *options: Any) -> Any:
    """Its worker is a real process, which nothing but the engine or its guard will end."""
    is_emulated = EMULATED in os.environ
    cascade = _open_real(workload, *options) if is_emulated else TableCascade(workload)
    worker = process.Process(["sleep", "600"], {}, _path(""))
    around(cascade, "evaluate", _evaluate)
    around(cascade, "close", lambda close: (witness("closed"), worker.close(), close()))
    return cascade


def _evaluate(evaluate: Callable[..., Outcome], source: str, *rest: Any) -> Outcome:
    """The log, which the store keeps, says which run it came from."""
    run = secrets.token_hex(8)
    witness("began", source=digest(source), run=run)
    while _path("gate").exists():
        time.sleep(0.02)
    outcome = evaluate(source, *rest)
    outcome.log = f"{run}\n{outcome.log}"
    witness("ended", source=digest(source), run=run)
    return outcome


def _ask(ask: Callable[..., Any], *arguments: Any) -> Any:
    reply = ask(*arguments)
    witness("heard", reply=digest(reply.text))
    return reply


def _spring() -> None:
    witness("killed")
    os.kill(os.getpid(), signal.SIGKILL)


def _install() -> None:
    choose.open_cascade = open_witnessed
    lifecycle.ENGINE = sys.executable, "-m", "benchmarks.recovery.victim"
    around(SdkProvider, "ask", _ask)
    around(Flight, "fly", lambda fly, flight: (fly(flight), witness("landed")))
    around(History, "update", lambda update, history: (witness("git"), update(history))[1])
    traps.install(_spring)
    signal.signal(signal.SIGUSR2, lambda *_: traps.arm(*json.loads(_path("trap").read_text())))
    if name := os.environ.get(PLANT):
        plants.PLANTS[name].apply()


def command(
    arguments: Sequence[str], root: Path, env: Mapping[str, str], log: Path, trap: traps.Trap | None
) -> None:
    """In a fork of a process that has done the imports, which cost more than all the rest."""
    os.setsid()
    os.chdir(root)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    strays.OWNER = process.OWNER = guard.OWNER = secrets.token_hex(8)  # as a new process would have
    with log.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    _install()
    if trap:
        traps.arm(*trap)
    main(list(arguments))


if __name__ == "__main__":
    from benchmarks.recovery import victim  # so that what is pickled has a name

    victim._install()
    daemon.main()
