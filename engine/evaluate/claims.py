"""Keeps processes that share a cache from building the same thing at once."""

import fcntl
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path

_TICK_SECONDS = 0.05
_PATIENCE_SECONDS = 120  # the other may have been suspended


@contextmanager
def claiming(product: Path, is_cancelled: Callable[[], bool]) -> Iterator[None]:
    """Waits for whoever is building `product`, so look for it again within. It only saves work:
    products appear by a rename, and two builds of one do no harm."""
    path, deadline = product.with_suffix(".claim"), time.monotonic() + _PATIENCE_SECONDS
    with path.open("ab") as file:
        while _is_held(file.fileno()) and time.monotonic() < deadline:
            if is_cancelled():
                raise CancelledError
            time.sleep(_TICK_SECONDS)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def _is_held(descriptor: int) -> bool:
    """If it is not, it is ours from now on."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # some network file systems have no locks
        return isinstance(error, BlockingIOError)
    return False
