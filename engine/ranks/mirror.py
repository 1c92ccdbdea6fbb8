"""A copy, on the engine's host, of the tensors that the ranks publish on theirs."""

import mmap
import os
from typing import Any, NamedTuple

import numpy as np

from engine.evaluate.tensors import STORAGE
from engine.ranks.wire import Wire

_ALIGNMENT = 256


class _Part(NamedTuple):
    """One tensor's steps, which lie one after another."""

    theirs: int  # the offset in the rank's memory
    step_bytes: int
    ours: int  # in the mirror


class Mirror:
    """Of the tensors that one reply describes."""

    def __init__(
        self, memory: int, tensors: list[list[dict[str, Any]]], sizes: list[int], steps: int
    ) -> None:
        """Makes room at the end of the file `memory`, and points `tensors` there. `sizes` are of
        the ranks' own memories. Raises ValueError if the tensors do not fit in those."""
        start, self._length = os.fstat(memory).st_size, 0
        self._parts = [
            [self._place(entry, size, steps, start) for entry in own]
            for own, size in zip(tensors, sizes, strict=True)
        ]
        for own, size in zip(self._parts, sizes, strict=True):
            if sum(steps * part.step_bytes for part in own) > size:
                raise ValueError("tensors overlap")
        length = (self._length // mmap.PAGESIZE + 1) * mmap.PAGESIZE
        os.ftruncate(memory, start + length)
        self._copy = mmap.mmap(memory, length, offset=start)

    def fetch(self, wires: list[Wire], steps: int) -> None:
        pairs = list(zip(wires, self._parts, strict=False))
        for wire, own in pairs:
            wire.send(do="read", parts=[(part.theirs, steps * part.step_bytes) for part in own])
        for wire, own in pairs:
            for part in own:
                wire.fill(memoryview(self._copy)[part.ours :][: steps * part.step_bytes])

    def drop(self) -> None:
        self._copy.madvise(mmap.MADV_REMOVE)

    def _place(self, entry: dict[str, Any], size: int, steps: int, start: int) -> _Part:
        offset, count = entry["offset"], entry["count"]
        if not (isinstance(offset, int) and isinstance(count, int)):
            raise ValueError("a tensor's place is not a whole number")
        part = _Part(offset, count * np.dtype(STORAGE[entry["type"]]).itemsize, self._length)
        if not 0 <= offset <= offset + steps * part.step_bytes <= size:
            raise ValueError("a tensor lies outside the shared memory")
        entry["offset"] = start + part.ours
        self._length += (steps * part.step_bytes // _ALIGNMENT + 1) * _ALIGNMENT
        return part
