"""One copy of the harness, seen from outside. Nothing that it says is trusted to be well formed."""

import mmap
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from engine.evaluate.harness import EndedError
from engine.evaluate.recording import Recording, read_recording
from engine.evaluate.results import Finding, RejectedError
from engine.evaluate.tensors import STORAGE, Tensor
from engine.workload.spec import Shape

_LARGE_BYTES = 1 << 24

# By rank, then by name.
Tensors = list[dict[str, Tensor]]


@dataclass(frozen=True, eq=False)
class Case:
    """A shape to run, and how many steps of it may run back to back."""

    shape: Shape
    ranks: int
    depth: int = 1

    def __str__(self) -> str:
        sizes = " ".join(f"{name}={value}" for name, value in self.shape.items())
        return f"{self.ranks} ranks, {sizes}"


@dataclass(frozen=True)
class Round:
    outputs: list[Tensors]  # by step; valid until the worker's next round
    rank_ms: list[float]  # by the worker's clock
    outside_ms: float  # by ours, from revealing the key to the stop
    changed_inputs: list[list[str]]
    late_outputs: list[list[str]]


class Ranks(Protocol):
    """A `Harness` whose ranks are threads, or one for each rank, joined."""

    memory: int  # the file that replies point into
    is_walled: bool

    @property
    def without_walls(self) -> Callable[[], "Ranks"]: ...
    def send(self, order: str) -> None: ...
    def send_program(self, library: Path) -> None: ...
    def receive(self, seconds: float) -> Any: ...
    def signal(self, number: int) -> None: ...
    def kill(self) -> None: ...
    def excess(self) -> Finding | None: ...
    def log(self) -> str: ...
    def close(self) -> None: ...


class Worker:
    """Once it holds a program it is frozen between orders, so it cannot disturb another's time."""

    def __init__(self, process: Ranks, timeout: float) -> None:
        self.process, self.is_walled, self._timeout = process, process.is_walled, timeout
        self.programs, self._is_ready = 0, False
        self._opened: dict[Case, tuple[int, list[Tensors]]] = {}
        # The next program gets the same memory, and a new mapping would fault in every page again.
        self._large: dict[tuple[str, int, int], Tensor] = {}
        self._ids = iter(range(1 << 30))

    def await_ready(self, timeout: float) -> None:
        if not self._is_ready:
            with self._thawed():
                self._receive("ready", "start-up", timeout)
        self._is_ready = True

    def starts_without_walls(self, timeout: float) -> bool:
        """Whether one like it can start outside the sandbox. It is given no program there."""
        twin = Worker(self.process.without_walls(), self._timeout)
        with closing(twin), suppress(RejectedError):
            twin.await_ready(timeout)
            return True
        return False

    def load(self, library: Path) -> None:
        with self._thawed():
            self.process.send_program(library)
            self._receive("loaded", "loading")
        self.programs += 1

    def run(self, case: Case, keys: Sequence[int], delay_microseconds: int = 0) -> Round:
        with self._thawed():
            number, outputs = self._opened.get(case) or self._open(case)
            order = f"run {number} {delay_microseconds} {' '.join(map(str, keys))}"
            start = time.perf_counter()
            stopped = self._ask(order, "stopped", f"a step ({case})")
            outside_ms = (time.perf_counter() - start) * 1000
            collected = self._receive("collected", f"work that outlived a step ({case})")
            rank_ms = [float(ms) for ms in stopped["ms"]]
            flags = [
                [list(map(str, names)) for names in collected[which]]
                for which in ("changed_inputs", "late_outputs")
            ]
            return Round(outputs[: len(keys)], rank_ms, outside_ms, *flags)

    def record(self, case: Case, key: int) -> Recording:
        with self._thawed():
            number, _ = self._opened.get(case) or self._open(case)
            doing = f"a recorded step ({case})"
            stopped = self._ask(f"record {number} {key}", "stopped", doing)
            self._receive("collected", doing)
            reports = [self._receive("spans", doing) for _ in range(case.ranks + 1)]
            return read_recording([float(ms) for ms in stopped["ms"]], reports)

    def inputs(self, case: Case, key: int) -> Tensors:
        with self._thawed():
            number, _ = self._opened.get(case) or self._open(case)
            return self._map(self._ask(f"inputs {number} {key}", "inputs", "drawing inputs"), 0)

    def release(self, case: Case) -> None:
        if case in self._opened:
            with self._thawed():
                self._ask(f"close {self._opened.pop(case)[0]}", "closed", f"tear-down ({case})")

    def close(self) -> None:
        self.process.close()
        self._large.clear()

    def _open(self, case: Case) -> tuple[int, list[Tensors]]:
        number = next(self._ids)
        sizes = " ".join(f"{name} {value}" for name, value in case.shape.items())
        order = f"open {number} {case.ranks} {case.depth} {sizes}"
        reply = self._ask(order, "opened", f"set-up ({case})")
        self._opened[case] = number, [self._map(reply, step) for step in range(case.depth)]
        return self._opened[case]

    def _map(self, reply: dict[str, Any], step: int) -> Tensors:
        size = os.fstat(self.process.memory).st_size
        memory = mmap.mmap(self.process.memory, size, prot=mmap.PROT_READ) if size else b""

        def tensor(entry: dict[str, Any]) -> Tensor:
            dtype = np.dtype(STORAGE[entry["type"]])
            offset = entry["offset"] + step * entry["count"] * dtype.itemsize
            fresh = Tensor(entry["type"], np.frombuffer(memory, dtype, entry["count"], offset))
            if fresh.data.nbytes < _LARGE_BYTES:
                return fresh
            return self._large.setdefault((fresh.type, fresh.data.size, offset), fresh)

        return [{entry["name"]: tensor(entry) for entry in rank} for rank in reply["tensors"]]

    @contextmanager
    def _thawed(self) -> Iterator[None]:
        self.process.signal(signal.SIGCONT)
        try:
            yield
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise self._rejection(
                "protocol", f"the harness's reply was garbled: {error!r}"
            ) from None
        finally:
            self.process.signal(signal.SIGSTOP)

    def _ask(self, order: str, event: str, doing: str) -> dict[str, Any]:
        self.process.send(order)
        return self._receive(event, doing)

    def _receive(self, event: str, doing: str, timeout: float | None = None) -> dict[str, Any]:
        seconds = timeout or self._timeout
        try:
            reply: dict[str, Any] = self.process.receive(seconds)
        except TimeoutError:
            raise self._rejection("hang", f"{doing} did not finish in {seconds:g} s") from None
        except EndedError as ending:
            raise self._rejection("crash", f"{ending} during {doing}") from None
        if reply["event"] == "error":
            raise self._rejection("crash", f"{doing} failed: {reply['message']}")
        if reply["event"] == "refused":
            raise self._rejection("shape", f"{reply['message']}, in {doing}")
        if reply["event"] != event:
            raise ValueError(f"'{reply['event']}' in place of '{event}'")
        return reply

    def _rejection(self, kind: str, message: str) -> RejectedError:
        self.process.kill()
        return RejectedError(self.process.excess() or Finding(kind, message), self.process.log())
