"""A relay's side of one harness process: it passes orders in, and replies and tensors out."""

import os
import select
import tempfile
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from shutil import rmtree

from engine.evaluate.harness import Company, EndedError, Harness
from engine.ranks.wire import Message, Wire

_PIECE_BYTES = 1 << 22


def tend(wire: Wire, request: Message, shared_memory: Path) -> None:
    """Ends the harness, and all that it started, when the connection drops."""
    with ExitStack() as stack:
        harness = stack.enter_context(closing(_start(request, shared_memory, stack)))
        wire.send(is_walled=harness.is_walled)
        owes_reply = False  # only one that was asked for is sent, so a flood stays in its pipe
        while True:
            owes_reply = owes_reply and not _pass_reply(harness, wire)
            watched = [wire.fileno(), *[harness.replies] * owes_reply]
            if wire.fileno() in select.select(watched, [], [])[0]:
                if (message := wire.receive())["do"] == "reply":
                    owes_reply = True
                else:
                    _obey(harness, wire, message)


def _start(request: Message, shared_memory: Path, stack: ExitStack) -> Harness:
    (program := Path(request["program"])).stat()  # here, the fault is plainly not a candidate's
    shared_memory.mkdir(0o700, exist_ok=True)
    folder = shared_memory / f"{request['worker']}-{request['first_on_host']}"
    folder.mkdir(exist_ok=True)
    stack.callback(rmtree, folder, ignore_errors=True)
    gate = os.open(folder / "gate", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    stack.callback(os.close, gate)
    seat = [request[name] for name in ("rank", "device", "first_on_host", "count_on_host")]
    return Harness(
        [program],
        ["one", *map(str, (*seat, gate, *request["worlds"]))],
        request["env"],
        Path(tempfile.gettempdir()),
        request["most_programs"],
        request["is_walled"],
        Company(request["count_on_host"], request["rank"] - request["first_on_host"], folder, gate),
    )


def _pass_reply(harness: Harness, wire: Wire) -> bool:
    """False if there is none yet."""
    try:
        message = {"reply": harness.receive(0), "size": os.fstat(harness.memory).st_size}
    except TimeoutError:
        return False
    except EndedError as error:
        message = {"ended": str(error)}
    except ValueError as error:
        message = {"garbled": str(error)}
    wire.send(**message)
    return True


def _obey(harness: Harness, wire: Wire, message: Message) -> None:
    match message["do"]:
        case "order":
            harness.send(message["line"])
        case "load":
            harness.send_program(Path(message["path"]))
        case "signal":
            harness.signal(message["number"])
        case "kill":
            harness.kill()
        case "log":
            wire.send(log=harness.log())
        case "excess":
            finding = harness.excess()
            wire.send(excess=finding and asdict(finding))
        case "read":
            for offset, size in message["parts"]:
                _send_memory(harness, wire, offset, offset + size)


def _send_memory(harness: Harness, wire: Wire, start: int, end: int) -> None:
    for at in range(start, end, _PIECE_BYTES):
        wire.socket.sendall(os.pread(harness.memory, min(_PIECE_BYTES, end - at), at))
