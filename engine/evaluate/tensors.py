"""Compares tensors, element by element, from their bytes."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# numpy has no bf16, so its bits are held as integers.
STORAGE = {"f32": "<f4", "f16": "<f2", "bf16": "<u2", "i32": "<i4", "i8": "i1", "f64": "<f8"}
_BLOCK = 1 << 19
# From one normal bf16 number to the next is at most this share of either.
_BF16_STEP = 2**-7
_MOST_STEPS = 16
_SMALLEST_NORMAL = 2.0**-126


@dataclass(frozen=True)
class Tensor:
    type: str
    data: Array

    def values(self, part: slice | Array = slice(None)) -> Array:
        data = self.data[part]
        if self.type == "bf16":
            return (data.astype(np.uint32) << 16).view(np.float32)
        return data.astype(np.float64 if self.type in ("i32", "f64") else np.float32, copy=False)

    def is_finite(self, part: slice) -> bool:
        if self.type == "bf16":
            return bool((self.data[part] & 0x7FFF).max() < 0x7F80)
        return bool(np.isfinite(self.data[part]).all())


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0))))


def difference(actual: Tensor, expected: Tensor, tolerance: float) -> str | None:
    """In words, or None if every element is finite and within its bound."""
    size = expected.data.size
    if actual.data.size != size:
        return f"it has {actual.data.size} elements, not {size}"
    parts = [slice(start, start + _BLOCK) for start in range(0, size, _BLOCK)]

    def identical(part: slice) -> bool:
        same = actual.type == expected.type and np.array_equal(
            actual.data[part], expected.data[part]
        )
        return same and actual.is_finite(part)

    suspects = [
        p for p, same in zip(parts, _threads().map(identical, parts), strict=True) if not same
    ]
    if not suspects:
        return None
    floor = tolerance * _root_mean_square(expected)
    # Near zero a step is no share of the value, and the floor has to cover it.
    steps = min(int(tolerance / _BF16_STEP), _MOST_STEPS) if floor >= _SMALLEST_NORMAL else 0

    def wrong(part: slice) -> Array:
        doubtful = _doubtful(actual, expected, part, steps)
        chosen = part if doubtful is None else doubtful
        got, wanted = actual.values(chosen), expected.values(chosen)
        with np.errstate(invalid="ignore", over="ignore"):
            close = np.abs(got - wanted) <= tolerance * np.abs(wanted) + floor
        indexes: Array = np.flatnonzero(~(close & np.isfinite(wanted)))
        return indexes + part.start if doubtful is None else doubtful[indexes]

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


def _doubtful(actual: Tensor, expected: Tensor, part: slice, steps: int) -> Array | None:
    """The indexes of bf16 elements more than `steps` numbers apart, or None to look at them all.

    Neighbouring numbers have neighbouring bits, which are several times cheaper to compare.
    """
    if not actual.type == expected.type == "bf16":
        return None
    if not (actual.is_finite(part) and expected.is_finite(part)):
        return None
    apart = actual.data[part] - expected.data[part]  # it wraps around
    apart += steps
    far = apart > 2 * steps
    return np.flatnonzero(far) + part.start if np.count_nonzero(far) < far.size // 4 else None


def _root_mean_square(tensor: Tensor) -> float:
    """From an even sample; the stride is odd so that it does not keep to a few columns."""
    sample = tensor.values(slice(None, None, tensor.data.size // (1 << 18) | 1)).astype(np.float64)
    sample = sample[np.isfinite(sample)]
    return float(np.sqrt(np.mean(sample**2))) if sample.size else 0.0
