"""Finds MPI by asking its compiler wrapper."""

import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from engine.errors import MachineError

_WRAPPERS = ("mpicxx", "mpic++", "mpiCC")
_REMEDY = (
    "Put MPI's mpicxx and mpirun on PATH, for example with `apt-get install libopenmpi-dev "
    "openmpi-bin`. Or use --target emulator."
)
# Its settings, its help texts and the parts that it loads as it starts.
_PARTS = ("bin", "lib", "lib64", "libexec", "etc", "share")
_SETTINGS = ("/etc/openmpi", "/etc/mpich", "/etc/pmix", "/etc/prrte", "/etc/ucx", "/etc/group")


@dataclass(frozen=True)
class Mpi:
    wrapper: Path
    flags: tuple[str, ...]  # for nvcc

    def folders(self, flag: str) -> list[Path]:
        """Those that -I or -L names."""
        return [Path(each[2:]) for each in self.flags if each.startswith(flag)]

    @property
    def installation(self) -> list[Path]:
        """What a sandbox must show for it to run."""
        prefixes = {self.wrapper.parent.parent, self.wrapper.resolve().parent.parent} - {Path("/")}
        parts = [prefix / part for prefix in prefixes for part in _PARTS]
        return [*parts, *self.folders("-L"), *map(Path, _SETTINGS)]


def has_mpi() -> bool:
    return any(map(shutil.which, _WRAPPERS))


def find_mpi() -> Mpi:
    if not (found := next(filter(None, map(shutil.which, _WRAPPERS)), None)):
        raise MachineError("mpicxx was not found", _REMEDY)
    try:  # Open MPI and MPICH both know -show
        done = subprocess.run(
            [found, "-show"], capture_output=True, text=True, timeout=60, check=True
        )
    except (OSError, subprocess.SubprocessError) as error:
        detail = str(getattr(error, "stderr", None) or error)
        raise MachineError(f"`{found} -show` fails", _REMEDY, detail) from None
    # The rest are the host compiler's own, which nvcc would refuse.
    flags = (each for each in shlex.split(done.stdout) if each.startswith(("-I", "-L", "-l", "-D")))
    return Mpi(Path(found).absolute(), tuple(flags))
