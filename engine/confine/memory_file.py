"""Files that live in memory. conda's Python is built for a C library older than these calls, so
its `os` and `fcntl` lack them even where the machine has them."""

import ctypes
import fcntl
import os

_CLOSE_ON_EXEC, _ALLOW_SEALING = 1, 2  # <linux/memfd.h>
_ADD_SEALS, _SEAL_SHRINK = 1033, 2  # <linux/fcntl.h>


def memory_file(name: str, can_shrink: bool = True) -> int:
    """A child gets the descriptor only through `pass_fds`."""
    create = ctypes.CDLL(None, use_errno=True).memfd_create
    descriptor: int = create(name.encode(), _CLOSE_ON_EXEC | (0 if can_shrink else _ALLOW_SEALING))
    if descriptor < 0:
        raise OSError(code := ctypes.get_errno(), os.strerror(code))
    if not can_shrink:
        fcntl.fcntl(descriptor, _ADD_SEALS, _SEAL_SHRINK)
    return descriptor
