"""What the launcher starts for each rank. It does the engine's errands on that rank's host.

It runs outside the sandbox, and lives as long as its first connection to the engine. Each errand
gets a connection and a thread of its own, and ends with that connection.
"""

import json
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path

from engine.confine import sandbox
from engine.confine.guard import guarded
from engine.errors import MachineError
from engine.evaluate.pool import holding
from engine.launch import rank_of
from engine.machine import gpus, network
from engine.ranks.tending import tend
from engine.ranks.wire import Message, Wire


def main() -> None:
    """Its argument is a private file, which has the engine's address and its token."""
    # Once a task has ended, Slurm kills what it left. So this one stays until its guard is done.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    invitation = json.loads(Path(sys.argv[1]).read_text())
    os.chdir(Path(sys.argv[1]).parent)  # the sandbox hides the repository that we are in
    rank = rank_of(os.environ)
    shared_memory = Path("/dev/shm", invitation["name"])

    def dial() -> Wire:
        wire = Wire(socket.create_connection(tuple(invitation["address"])))
        wire.send(token=invitation["token"], rank=rank)
        return wire

    errands: dict[str, Callable[[Wire, Message], None]] = {
        "survey": _survey,
        "peers": _peers,
        "loads": lambda wire, request: wire.send(loads=gpus.loads_of(request["cards"])),
        "hold": _hold,
        "harness": lambda wire, request: tend(wire, request, shared_memory),
    }
    with closing(dial()) as control, guarded(shared_memory), suppress(OSError):
        while True:
            request = control.receive()
            arguments = errands[request["errand"]], dial(), request
            threading.Thread(target=_run, args=arguments, daemon=True).start()


def _run(errand: Callable[[Wire, Message], None], wire: Wire, request: Message) -> None:
    with closing(wire), suppress(ConnectionError):
        try:
            errand(wire, request)
        except MachineError as error:
            wire.send(failed=error.cause, remedy=error.remedy)
        except OSError as error:
            remedy = "Every host must see the repository, with room on its disk and in /dev/shm."
            wire.send(failed=str(error), remedy=remedy)


def _survey(wire: Wire, request: Message) -> None:
    wire.send(
        host=socket.gethostname(),
        gpus=[asdict(gpu) for gpu in gpus.find_gpus()],
        no_gin=network.why_no_gin(),
        obstacle=sandbox.obstacle(),
    )


def _peers(wire: Wire, request: Message) -> None:
    cards = [gpus.Gpu(**each) for each in request["gpus"]]
    wire.send(are_peers=set(cards) <= set(gpus.find_gpus()) and gpus.all_are_peers(cards))


def _hold(wire: Wire, request: Message) -> None:
    with holding(request["cards"]):
        wire.send(held=True)
        wire.receive()  # nothing comes but the end


if __name__ == "__main__":
    main()
