"""What the launchers have in common."""

import os
import shlex
import shutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from engine.confine.strays import MARK
from engine.errors import MachineError
from engine.launch.seats import Seat, by_host, hide_other_gpus
from engine.machine.placing import Placing

_TETHER = (sys.executable, "-I", "-S", str(Path(__file__).with_name("tether.py")), "front", MARK)
# A variable travels under this prefix, so that neither the launcher nor Slurm acts on it or
# changes it, and its value is on no command line.
_CARRIED = "CUCO_FOR_RANK_"
_FOR_RANKS = ("PATH", "LD_LIBRARY_PATH")


class Launcher(ABC):
    def __init__(self, placing: Placing) -> None:
        self._placing, self._cluster = placing, placing.cluster
        self._seats: list[Seat] = []  # empty if the launcher is left to place the ranks

    @property
    def hosts(self) -> list[str]:
        """As it names them, if we have placed the ranks."""
        return [host.rpartition("@")[2] for host in by_host(self._seats)]

    def acquire(self) -> None:  # noqa: B027 (most have nothing to wait for)
        """Call it before `command`, outside any time-out: it blocks while a job is queued. It
        returns at once if the job is held, and after JobLostError it gets another."""

    def check(self) -> None:  # noqa: B027
        """Raises JobLostError if the allocation is gone. Ask before blaming a candidate."""

    def close(self) -> None:  # noqa: B027
        """End its commands first."""

    def command(
        self, argv: Sequence[str | Path], ranks: int, env: Mapping[str, str]
    ) -> tuple[list[str], dict[str, str]]:
        """What to run here, and the variables to add for it, so that `argv` runs `ranks` times
        with `env`, in the same working directory. Killing that process ends the ranks.

        Unless `env` has CUDA_VISIBLE_DEVICES, ranks that share a host of a hostfile or of an
        allocation with another slot's see only their own slot's GPUs.
        """
        given = inherited([*_FOR_RANKS, *self._cluster.forward]) | dict(env)
        names = [name for name in given if name.isascii() and name.isidentifier()]
        carried = {_CARRIED + name: given[name] for name in names}
        lines = [f'export {name}="${_CARRIED}{name}"; unset {_CARRIED}{name}' for name in names]
        if self._seats and self._cluster.parallel > 1 and "CUDA_VISIBLE_DEVICES" not in env:
            lines.append(hide_other_gpus(self._seats))
        # As one word, because mpirun finds its own options, and `:`, among a program's too.
        script = "; ".join([*lines, f"exec {shlex.join(map(str, argv))}"])
        start = self._start(ranks, list(carried))
        return [*_TETHER, *start, "/bin/sh", "-c", script], self._environment() | carried

    @abstractmethod
    def _start(self, ranks: int, variables: list[str]) -> list[str]:
        """The launcher's command line, up to the program."""

    @abstractmethod
    def _environment(self) -> dict[str, str]:
        """What the launcher itself needs."""


def inherited(patterns: Iterable[str]) -> dict[str, str]:
    return {
        name: value
        for pattern in patterns
        for name, value in os.environ.items()
        if fnmatchcase(name, pattern)
    }


def find_program(name: str, remedy: str) -> str:
    if path := shutil.which(name):
        return str(Path(path).absolute())
    raise MachineError(f"{name} was not found", remedy)
