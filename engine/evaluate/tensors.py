"""Compares tensors, element by element, from their bytes."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.evaluate import screen

Array = NDArray[Any]

# numpy has no bf16, so its bits are held as integers.
STORAGE = {"f32": "<f4", "f16": "<f2", "bf16": "<u2", "i32": "<i4", "i8": "i1", "f64": "<f8"}
_BLOCK = 1 << 19
_THREADS = min(16, len(os.sched_getaffinity(0)))
_MOST_SCREENED_BLOCKS = 8  # in one call, so that threads seldom wait for the interpreter


@dataclass(frozen=True)
class Tensor:
    type: str
    data: Array

    def values(self, part: slice = slice(None)) -> Array:
        data = self.data[part]
        if self.type == "bf16":
            return (data.astype(np.uint32) << 16).view(np.float32)
        return data.astype(np.float64 if self.type in ("i32", "f64") else np.float32, copy=False)


@cache
def _threads(role: str = "blocks") -> ThreadPoolExecutor:
    """A pool for each role, since a thread that waits for its own pool could wait for ever."""
    return ThreadPoolExecutor(_THREADS, role)


def differences(pairs: Sequence[tuple[Tensor, Tensor, float]]) -> Iterable[str | None]:
    """`difference` of each. Large ones go side by side, as part of the work on each is serial."""
    if all(expected.data.size <= _BLOCK for _, expected, _ in pairs):
        return starmap(difference, pairs)
    screen.library()  # once, and not by every thread
    return list(_threads("tensors").map(lambda pair: difference(*pair), pairs))


def difference(actual: Tensor, expected: Tensor, tolerance: float) -> str | None:
    """In words, or None if every element is finite and within its bound."""
    size = expected.data.size
    if actual.data.size != size:
        return f"it has {actual.data.size} elements, not {size}"
    # Most outputs pass without the floor, which takes a pass of its own to find.
    if not (suspects := _suspects(actual, expected, range(0, size, _BLOCK), tolerance, 0)):
        return None
    floor = tolerance * _root_mean_square(expected)

    def wrong(start: int) -> Array:
        part = slice(start, start + _BLOCK)
        got, wanted = actual.values(part), expected.values(part)
        with np.errstate(invalid="ignore", over="ignore"):
            close = np.abs(got - wanted) <= tolerance * np.abs(wanted) + floor
        return np.flatnonzero(~(close & np.isfinite(wanted))) + start

    suspects = _suspects(actual, expected, suspects, tolerance, floor)
    found = [(len(each), each[0]) for each in _threads().map(wrong, suspects) if len(each)]
    if not found:
        return None
    first = slice(found[0][1], found[0][1] + 1)
    got, wanted = actual.values(first)[0], expected.values(first)[0]
    hint = " (never written, or computed from such)" if np.isnan(got) else ""
    return (
        f"{sum(count for count, _ in found)} of {size} elements are wrong; "
        f"element {first.start} is {got:.6g}{hint} and should be {wanted:.6g}"
    )


def _suspects(
    actual: Tensor, expected: Tensor, starts: Sequence[int], tolerance: float, floor: float
) -> Sequence[int]:
    """The starts of the blocks that a quick look cannot clear."""
    if actual.type != expected.type or expected.data.size <= _BLOCK:
        return starts
    if is_screened := expected.type in screen.TYPES:
        screen.library()  # once, and not by every thread

    def is_clear(run: Sequence[int]) -> bool:
        got, wanted = (each.data[run[0] : run[-1] + _BLOCK] for each in (actual, expected))
        if is_screened:
            got, wanted = np.ascontiguousarray(got), np.ascontiguousarray(wanted)
            return screen.all_close(expected.type, got, wanted, tolerance, floor)
        return np.array_equal(got, wanted) and bool(np.isfinite(got).all())

    length = min(_MOST_SCREENED_BLOCKS, -(-len(starts) // _THREADS))
    runs = [starts[at : at + length] for at in range(0, len(starts), length)]
    verdicts = zip(runs, _threads().map(is_clear, runs), strict=True)
    return [start for run, clear in verdicts if not clear for start in run]


def _root_mean_square(tensor: Tensor) -> float:
    """From an even sample; the stride is odd so that it does not keep to a few columns."""
    sample = tensor.values(slice(None, None, tensor.data.size // (1 << 18) | 1)).astype(np.float64)
    sample = sample[np.isfinite(sample)]
    return float(np.sqrt(np.mean(sample**2))) if sample.size else 0.0
