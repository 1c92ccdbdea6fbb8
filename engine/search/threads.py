"""Keeps numpy's linear algebra on one thread. On matrices as small as the search's, its other
threads would only spin, on cores that the compilers need."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from typing import Any

_NAMES = "scipy_openblas_{}_num_threads64_", "openblas_{}_num_threads"  # in wheels, and elsewhere
_TURN = threading.RLock()  # the setting is the whole process's


@contextmanager
def one_thread() -> Iterator[None]:
    """Only within the block, since a workload's reference may want them all."""
    get_count, set_count = _controls()
    with _TURN:
        usual = get_count()
        set_count(1)
        try:
            yield
        finally:
            set_count(usual)


@cache
def _controls() -> tuple[Any, Any]:
    """They do nothing unless numpy was built on OpenBLAS."""
    for name in _NAMES:
        with suppress(AttributeError, ImportError, OSError):
            library = ctypes.CDLL(import_module("numpy.linalg._umath_linalg").__file__)
            return getattr(library, name.format("get")), getattr(library, name.format("set"))
    return lambda: 1, lambda count: None
