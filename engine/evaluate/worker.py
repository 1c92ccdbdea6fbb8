"""One harness process, seen from outside. Nothing that it says is trusted to be well formed."""

import fcntl
import json
import mmap
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from engine.evaluate import sight
from engine.evaluate.limits import Allowance, half_the_memory
from engine.evaluate.process import Process, describe_exit
from engine.evaluate.recording import Recording, read_recording
from engine.evaluate.results import Finding, RejectedError
from engine.evaluate.sandbox import Box, why_not
from engine.evaluate.tensors import STORAGE, Tensor
from engine.workload.spec import Shape

_MAX_REPLY_BYTES = 1 << 20
_ENDING_SECONDS = 2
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


class Worker:
    """Once it holds a program it is frozen between orders, so it cannot disturb another's time."""

    def __init__(
        self,
        command: Sequence[str | Path],
        arguments: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        timeout: float,
        most_programs: int = 1,
        is_walled: bool = True,
    ) -> None:
        """It gets a folder of its own inside `cwd`."""
        self._timeout = timeout
        self._twin = partial(Worker, command, arguments, env, cwd, timeout)
        self._memory = os.memfd_create("cuco-tensors", os.MFD_ALLOW_SEALING)
        # Shrinking it under our mapping would crash the engine.
        fcntl.fcntl(self._memory, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
        # Programs are copied into these, so it needs no view of the folder where all are kept.
        self._slots = [os.memfd_create("cuco-program") for _ in range(most_programs)]
        self._replies, their_end = os.pipe()
        self._folder = tempfile.TemporaryDirectory(dir=cwd, ignore_cleanup_errors=True)
        self.is_walled = is_walled and why_not() is None
        folder, readable = Path(self._folder.name), sight.for_worker(Path(command[0]), env)
        allowance = Allowance(memory=half_the_memory())
        box = Box(folder, readable, (), allowance, has_gpu=True, is_walled=self.is_walled)
        descriptors = (their_end, self._memory)
        command = [*command, *map(str, descriptors), *arguments]
        try:
            self.process = Process(command, env, folder, (*descriptors, *self._slots), box)
        finally:
            os.close(their_end)
        self.programs, self._is_ready = 0, False
        self._unread = b""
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
        with closing(self._twin(is_walled=False)) as twin, suppress(RejectedError):
            twin.await_ready(timeout)
            return True
        return False

    def load(self, library: Path) -> None:
        slot = self._slots[self.programs]
        with os.fdopen(slot, "wb", closefd=False) as file:
            file.write(library.read_bytes())
        with self._thawed():
            self._ask(f"load /proc/self/fd/{slot}", "loaded", "loading")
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
        for descriptor in (self._replies, self._memory, *self._slots):
            os.close(descriptor)
        self._folder.cleanup()

    def _open(self, case: Case) -> tuple[int, list[Tensors]]:
        number = next(self._ids)
        sizes = " ".join(f"{name} {value}" for name, value in case.shape.items())
        order = f"open {number} {case.ranks} {case.depth} {sizes}"
        reply = self._ask(order, "opened", f"set-up ({case})")
        self._opened[case] = number, [self._map(reply, step) for step in range(case.depth)]
        return self._opened[case]

    def _map(self, reply: dict[str, Any], step: int) -> Tensors:
        size = os.fstat(self._memory).st_size
        memory = mmap.mmap(self._memory, size, prot=mmap.PROT_READ) if size else b""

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
        assert self.process.popen.stdin is not None
        with suppress(BrokenPipeError):  # the reply's absence says why
            self.process.popen.stdin.write(os.fsencode(order) + b"\n")
        return self._receive(event, doing)

    def _receive(self, event: str, doing: str, timeout: float | None = None) -> dict[str, Any]:
        reply: dict[str, Any] = json.loads(self._read_line(doing, timeout or self._timeout))
        if reply["event"] == "error":
            raise self._rejection("crash", f"{doing} failed: {reply['message']}")
        if reply["event"] == "refused":
            raise self._rejection("shape", f"{reply['message']}, in {doing}")
        if reply["event"] != event:
            raise ValueError(f"'{reply['event']}' in place of '{event}'")
        return reply

    def _read_line(self, doing: str, timeout: float) -> bytes:
        deadline = time.monotonic() + timeout
        poll = select.poll()
        poll.register(self._replies, select.POLLIN)
        while b"\n" not in self._unread:
            if not poll.poll(max(0, deadline - time.monotonic()) * 1000):
                raise self._rejection("hang", f"{doing} did not finish in {timeout:g} s")
            if not (data := os.read(self._replies, 1 << 16)):
                with suppress(subprocess.TimeoutExpired):  # a sandbox has yet to say how it ended
                    self.process.popen.wait(_ENDING_SECONDS)
                self.process.kill()
                ending = describe_exit(self.process.wait())
                raise self._rejection("crash", f"the process {ending} during {doing}")
            self._unread += data
            if len(self._unread) > _MAX_REPLY_BYTES:
                raise ValueError("too long")
        line, _, self._unread = self._unread.partition(b"\n")
        return line

    def _rejection(self, kind: str, message: str) -> RejectedError:
        self.process.kill()
        return RejectedError(self.process.excess() or Finding(kind, message), self.process.log())
