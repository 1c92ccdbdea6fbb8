"""A compiled first pass over large outputs. numpy needs several, and comparing is most of the
time that a candidate takes on a GPU."""

import ctypes
import os
import platform
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from numpy.typing import NDArray

from engine.confine.memory_file import memory_file
from engine.errors import MachineError
from engine.machine.toolchain import find_host_compiler
from engine.resources import NATIVE

TYPES = ("bf16", "f32")
# A fused multiply-add would round the bound otherwise than numpy does.
_FLAGS = ("-O3", "-ffp-contract=off", "-shared", "-fPIC", "-nostdlib")
# It is never stored, so it may use this processor's widest vectors.
_NATIVE = ("-march=native",) if platform.machine() == "x86_64" else ()


def all_close(
    kind: str, actual: NDArray[Any], expected: NDArray[Any], tolerance: float, floor: float
) -> bool:
    """The arrays are contiguous, and of one size and of that type."""
    function = getattr(library(), f"all_close_{kind}")
    return bool(function(actual.ctypes.data, expected.ctypes.data, actual.size, tolerance, floor))


@cache
def library() -> ctypes.CDLL:
    """It is loaded from memory, since the temporary folder may forbid running what is in it."""
    image = memory_file("cuco-screen")
    os.write(image, _compile())
    loaded = ctypes.CDLL(f"/proc/self/fd/{image}")
    for function in (getattr(loaded, f"all_close_{kind}") for kind in TYPES):
        function.argtypes = (*[ctypes.c_void_p] * 2, ctypes.c_long, *[ctypes.c_float] * 2)
        function.restype = ctypes.c_bool
    return loaded


def _compile() -> bytes:
    compiler = find_host_compiler().path
    with TemporaryDirectory(prefix="cuco-") as folder:
        source = str(NATIVE / "screen/screen.cpp")
        command = [str(compiler), *_FLAGS, *_NATIVE, source, "-o", "screen.so"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            cause = f"{compiler} cannot build the comparison of outputs"
            raise MachineError(cause, "Run `cuco doctor`.", done.stderr)
        return Path(folder, "screen.so").read_bytes()
