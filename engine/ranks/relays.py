"""The engine's side of the relays: it launches them once, and sends them on errands."""

import json
import os
import secrets
import select
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from engine.confine.process import MARK, Process
from engine.errors import MachineError
from engine.launch import Launcher
from engine.launch.launcher import inherited
from engine.ranks.roll_call import START_SECONDS, TRY_THE_LAUNCHER, address_for, call_the_roll
from engine.ranks.wire import Message, Wire

RELAY = "engine.ranks.relay"
_SOURCE = Path(__file__).parents[2]
_ANSWER_SECONDS = 120
_GREETING_SECONDS = 5
_ENDING_SECONDS = 5


class Relays:
    def __init__(self, launcher: Launcher, ranks: int, folder: Path, own_cards: bool) -> None:
        """Every host must see `folder`. With `own_cards`, ranks on this host see only the cards
        that we do. Call `launcher.acquire` first."""
        self.check, self.is_lost = launcher.check, False
        self._token, self._controls = secrets.token_hex(32), dict[int, Wire]()
        hosts = call_the_roll(launcher, ranks, [folder, Path(sys.executable), _SOURCE])
        address = address_for(hosts, launcher.hosts)
        # Without the mark, what clears up after a relay is not killed along with the engine.
        relay = ["env", "-u", MARK, sys.executable, "-P", "-m", RELAY]
        modules = [*(each for each in sys.path if each.startswith("/")), str(_SOURCE)]
        given = inherited(["HOME", "CUCO_SANDBOX*"]) | {"PYTHONPATH": ":".join(modules)}
        with ExitStack() as stack, tempfile.NamedTemporaryFile("w", dir=folder) as invitation:
            self._listener = stack.enter_context(socket.create_server((address, 0), backlog=ranks))
            meeting = {"address": self._listener.getsockname(), "token": self._token}
            print(json.dumps(meeting | {"name": f"cuco-{secrets.token_hex(8)}"}), file=invitation)
            invitation.flush()
            os.fsync(invitation.fileno())
            command, env = launcher.command([*relay, invitation.name], ranks, given)
            if own_cards and set(hosts) == {socket.gethostname()}:
                env |= inherited(["CUDA_VISIBLE_DEVICES"])
            self._process = stack.enter_context(closing(Process(command, env, Path("/"))))
            stack.callback(self._dismiss)
            with self.watching():
                while len(self._controls) < ranks:
                    rank, wire = self._accept(START_SECONDS)
                    self._controls[rank] = wire
            self._closing = stack.pop_all()

    def send_on(self, relay: int, errand: str, **details: Any) -> Wire:
        """The errand lasts until the connection that this returns is closed."""
        with self.watching():
            self._controls[relay].send(errand=errand, **details)
            return self._accept(_ANSWER_SECONDS)[1]

    def ask(self, relay: int, errand: str, **details: Any) -> Message:
        with closing(self.send_on(relay, errand, **details)) as wire:
            return self.answer(wire, relay)

    def answer(self, wire: Wire, rank: int) -> Message:
        with self.watching():
            message = wire.receive()
        if "failed" in message:
            self.check()
            raise MachineError(
                f"on the host of rank {rank}, {message['failed']}", message["remedy"]
            )
        return message

    @contextmanager
    def watching(self) -> Iterator[None]:
        """A broken connection is the fault of the job or the machine, and never a candidate's."""
        try:
            yield
        except OSError as error:
            self.is_lost = True
            self._await_launcher()  # for its last words
            self.check()
            cause = f"contact with the ranks' hosts was lost ({error})"
            raise MachineError(cause, TRY_THE_LAUNCHER, self._process.log()) from None

    def close(self) -> None:
        self._closing.close()

    def _accept(self, seconds: float) -> tuple[int, Wire]:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if select.select([self._listener], [], [], 0.1)[0]:
                if greeted := self._greet(Wire(self._listener.accept()[0])):
                    return greeted
            elif self._process.popen.poll() is not None:
                raise ConnectionError("the launcher has ended")
        address = self._listener.getsockname()[0]
        raise TimeoutError(f"a rank did not connect to {address} in {seconds} s")

    def _greet(self, wire: Wire) -> tuple[int, Wire] | None:
        """Whoever lacks the token is turned away."""
        wire.socket.settimeout(_GREETING_SECONDS)
        with suppress(OSError, ValueError, TypeError, KeyError, RecursionError):
            greeting = wire.receive()
            if secrets.compare_digest(greeting["token"], self._token):
                wire.socket.settimeout(_ANSWER_SECONDS)
                return greeting["rank"], wire
        wire.close()
        return None

    def _dismiss(self) -> None:
        for wire in self._controls.values():
            wire.close()
        if self._controls:
            self._await_launcher()

    def _await_launcher(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.popen.wait(_ENDING_SECONDS)
