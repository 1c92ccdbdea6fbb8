"""One harness process on this host, in its sandbox, and the channels to it."""

import json
import os
import select
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from engine.confine import sight
from engine.confine.limits import Allowance, half_the_memory
from engine.confine.memory_file import memory_file
from engine.confine.process import Process, describe_exit
from engine.confine.sandbox import Box, why_not

_MAX_REPLY_BYTES = 1 << 20
_ENDING_SECONDS = 2


class EndedError(Exception):
    """No reply will come. It says how the process ended."""


class Company(NamedTuple):
    """For a harness that holds one rank: what it shares with the others on its host."""

    ranks: int  # on the host
    place: int  # its own among them
    shared_memory: Path
    gate: int  # an open file, which its arguments name


class Harness(Process):
    def __init__(
        self,
        command: Sequence[str | Path],
        arguments: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        most_programs: int = 1,
        is_walled: bool = True,
        company: Company | None = None,
    ) -> None:
        """It gets a folder of its own inside `cwd`."""
        self.without_walls = partial(Harness, command, arguments, env, cwd, is_walled=False)
        # Shrinking it under our mapping would crash the engine.
        self.memory = memory_file("cuco-tensors", can_shrink=False)
        # Programs are copied into these, so it needs no view of the folder where all are kept.
        self._slots = [memory_file("cuco-program") for _ in range(most_programs)]
        self._free_slots, self._unread = iter(self._slots), b""
        self.replies, their_end = os.pipe()
        self._folder = tempfile.TemporaryDirectory(dir=cwd, ignore_cleanup_errors=True)
        self.is_walled = is_walled and why_not() is None
        box = Box(
            Path(self._folder.name),
            sight.for_worker(Path(command[0]), env),
            allowance=Allowance(memory=half_the_memory() // (company.ranks if company else 1)),
            has_gpu=True,
            is_walled=self.is_walled,
            shared_memory=company.shared_memory if company else None,
            skipped_ids=company.place if company else 0,
        )
        command = [*command, str(their_end), str(self.memory), *arguments]
        passed = [their_end, self.memory, *self._slots, *([company.gate] if company else [])]
        try:
            super().__init__(command, env, box.folder, passed, box)
        finally:
            os.close(their_end)

    def send(self, order: str) -> None:
        assert self.popen.stdin is not None
        with suppress(BrokenPipeError):  # the reply's absence says why
            self.popen.stdin.write(os.fsencode(order) + b"\n")

    def send_program(self, library: Path) -> None:
        slot = next(self._free_slots)
        with os.fdopen(slot, "wb", closefd=False) as file:
            file.write(library.read_bytes())
        self.send(f"load /proc/self/fd/{slot}")

    def receive(self, seconds: float) -> Any:
        """Raises TimeoutError, EndedError, or ValueError for what is no JSON."""
        deadline = time.monotonic() + seconds
        poll = select.poll()
        poll.register(self.replies, select.POLLIN)
        while b"\n" not in self._unread:
            if not poll.poll(max(0, deadline - time.monotonic()) * 1000):
                raise TimeoutError
            if not (data := os.read(self.replies, 1 << 16)):
                with suppress(subprocess.TimeoutExpired):  # a sandbox has yet to say how it ended
                    self.popen.wait(_ENDING_SECONDS)
                self.kill()
                raise EndedError(f"the process {describe_exit(self.wait())}")
            self._unread += data
            if len(self._unread) > _MAX_REPLY_BYTES:
                raise ValueError("too long")
        line, _, self._unread = self._unread.partition(b"\n")
        try:
            return json.loads(line)
        except RecursionError:
            raise ValueError("too deep") from None

    def close(self) -> None:
        super().close()
        for descriptor in (self.replies, self.memory, *self._slots):
            os.close(descriptor)
        self._folder.cleanup()
