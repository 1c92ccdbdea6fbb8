"""A harness process for each rank, which answer together as one that holds them all would."""

import os
import select
import signal
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from engine.confine.memory_file import memory_file
from engine.evaluate.harness import EndedError
from engine.evaluate.results import Finding
from engine.limits import MAX_LOG_BYTES, shortened
from engine.ranks.mirror import Mirror
from engine.ranks.relays import Relays
from engine.ranks.wire import Message, Wire

_BY_RANK = ("ms", "tensors", "changed_inputs", "late_outputs")
_OUT_OF_TURN = ("error", "refused")


@dataclass
class _Instance:
    ranks: int
    depth: int = 0
    mirrors: list[Mirror] = field(default_factory=list)  # its outputs' is the first


class Joined:
    """It has the methods of `Harness` that a worker needs."""

    def __init__(
        self,
        relays: Relays,
        start: Callable[[bool], list[Wire]],
        worlds: Sequence[int],
        is_walled: bool = True,
    ) -> None:
        """`start` gives a connection for each rank, and is told whether to use the sandbox."""
        self.without_walls = lambda: Joined(relays, start, worlds, is_walled=False)
        self._relays, self._wires, self._worlds = relays, start(is_walled), deque(worlds)
        self.is_walled = all(each["is_walled"] for each in self._answers("is_walled"))
        self.memory = memory_file("cuco-tensors")
        self._instances: dict[str, _Instance] = {}
        # The latest order's. Ranks beyond its count take no part.
        self._instance, self._steps = _Instance(len(self._wires)), 0
        self._unread: deque[Any] = deque()

    def send(self, order: str) -> None:
        verb, number, *words = order.split()
        if verb == "open":
            self._instances[number] = _Instance(int(words[0]), int(words[1]))
        self._instance = self._instances[number]
        self._steps = len(words) - 1 if verb == "run" else 0
        self._tell(self._instance.ranks, do="order", line=order)

    def send_program(self, library: Path) -> None:
        self._instance = _Instance(len(self._wires))
        self._tell(do="load", path=str(library))

    def receive(self, seconds: float) -> Any:
        if self._unread:
            return self._unread.popleft()
        deadline = time.monotonic() + seconds
        messages = self._gather(deadline)
        replies = [each["reply"] for each in messages]
        if (event := replies[0]["event"]) in _OUT_OF_TURN:
            return replies[0]
        if any(each["event"] != event for each in replies):
            raise ValueError("the ranks' replies differ in kind")
        if event == "spans":  # each rank's own, then its link's, of which one stands for all
            self._unread += [*replies[1:], self._gather(deadline)[0]["reply"]]
            return replies[0]
        joined = {"event": event} | {
            key: _join(replies, key) for key in _BY_RANK if key in replies[0]
        }
        self._keep_mirrors(joined, [each["size"] for each in messages])
        return joined

    def signal(self, number: int) -> None:
        self._tell(do="signal", number=number)

    def kill(self) -> None:
        self._tell(do="kill")

    def excess(self) -> Finding | None:
        """A worker asks this before any verdict against it, so a lost job is noticed here."""
        self._tell(do="excess")
        answers = self._answers("excess")
        self._relays.check()
        for rank, answer in enumerate(answers):
            if answer["excess"]:
                finding = Finding(**answer["excess"])
                return replace(finding, message=f"{finding.message}, on rank {rank}")
        return None

    def log(self) -> str:
        self._tell(do="log")
        return joined_log([each["log"].rstrip("\n") for each in self._answers("log")])

    def close(self) -> None:
        self.kill()
        for wire in self._wires:
            if not self._relays.is_lost:
                wire.hang_up()
            wire.close()
        self._instances.clear()
        os.close(self.memory)

    def _tell(self, ranks: int | None = None, **message: Any) -> None:
        for wire in self._wires[:ranks]:
            with suppress(OSError):  # the answer's absence says why
                wire.send(**message)

    def _answers(self, key: str) -> list[Message]:
        """A reply that came too late may be ahead of them."""

        def answer(rank: int) -> Message:
            while key not in (message := self._relays.answer(self._wires[rank], rank)):
                pass
            return message

        return [answer(rank) for rank in range(len(self._wires))]

    def _gather(self, deadline: float) -> list[Message]:
        """A message from each rank, or the first failure alone: the rest may wait for that rank."""
        self._tell(ranks := self._instance.ranks, do="reply")
        found: dict[int, Message] = {}
        owing, poll = {wire.fileno(): wire for wire in self._wires[:ranks]}, select.poll()
        for descriptor in owing:
            poll.register(descriptor, select.POLLIN)
        while len(found) < ranks:
            if not (ready := poll.poll(max(0, deadline - time.monotonic()) * 1000)):
                raise TimeoutError
            rank = self._wires.index(wire := owing[ready[0][0]])
            message = self._relays.answer(wire, rank)
            if "ended" in message:
                raise EndedError(message["ended"].replace("the process", f"rank {rank}'s process"))
            if "garbled" in message:
                raise ValueError(message["garbled"])
            if (event := message["reply"]["event"]) in _OUT_OF_TURN:
                return [message]
            if event == "address" and rank == 0 and self._worlds:
                self._introduce(message["reply"]["bytes"])
            else:
                found[rank] = message
                poll.unregister(wire)
        return [found[rank] for rank in range(ranks)]

    def _introduce(self, address: list[int]) -> None:
        line = " ".join(["join", *(str(int(byte)) for byte in address)])
        self._tell(self._worlds.popleft(), do="order", line=line)
        self._tell(1, do="reply")

    def _keep_mirrors(self, reply: Message, sizes: list[int]) -> None:
        mirrors = self._instance.mirrors
        match reply["event"]:
            case "opened":
                mirrors.append(Mirror(self.memory, reply["tensors"], sizes, self._instance.depth))
            case "collected" if mirrors and self._steps:
                self._fetch(mirrors[0], self._steps)
            case "inputs":
                mirrors.append(Mirror(self.memory, reply["tensors"], sizes, 1))
                self._fetch(mirrors[-1], 1)
            case "closed":
                while mirrors:
                    mirrors.pop().drop()

    def _fetch(self, mirror: Mirror, steps: int) -> None:
        self.signal(signal.SIGSTOP)  # the order is done, and what is copied must not change
        with self._relays.watching():
            mirror.fetch(self._wires, steps)


def _join(replies: list[Message], key: str) -> list[Any]:
    """No rank speaks for another, or keeps quiet where the rest speak."""
    if {len(each[key]) for each in replies} not in ({0}, {1}):
        raise ValueError(f"a rank's '{key}' is not its own alone")
    return [item for each in replies for item in each[key]]


def joined_log(logs: Sequence[str]) -> str:
    """The ranks that printed something share the limit."""
    printed = {rank: log for rank, log in enumerate(logs) if log}
    share = MAX_LOG_BYTES // max(1, len(printed))
    return "".join(f"[rank {rank}]\n{shortened(log, share)}\n" for rank, log in printed.items())
