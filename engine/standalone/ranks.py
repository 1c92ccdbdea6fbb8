"""One run of a built program under the launcher, with each rank's output kept apart."""

import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from engine import launch
from engine.confine import sandbox, sight
from engine.confine.leftovers import read_left
from engine.confine.limits import Allowance, half_the_memory
from engine.confine.process import describe_exit
from engine.errors import MachineError
from engine.evaluate.results import Finding, RejectedError
from engine.launch.ranks import RANK_IN_SHELL
from engine.limits import MAX_LOG_BYTES, shortened
from engine.machine.placing import Placing
from engine.standalone.mpi import Mpi
from engine.standalone.printed import Printed, read_rank
from engine.standalone.running import Ending, run_to_end

_RANK = f'r={RANK_IN_SHELL}; "$@" >.output-$r 2>&1; s=$?; echo $s >.status-$r; exit $s'
_OUTPUT_MEGABYTES = 64
_SIGNALLED = 128
# A sandbox has no other network, and Open MPI passes over this one unless it is named.
_LOOPBACK = {f"OMPI_MCA_{name}_tcp_if_include": "lo" for name in ("oob", "btl")}


def is_local(placing: Placing) -> bool:
    """All of its ranks are on this host, and we choose their cards."""
    cluster = placing.cluster
    is_placed = cluster.hostfile or "SLURM_JOB_ID" in os.environ
    return cluster.launcher == "threads" or (cluster.launcher == "mpirun" and not is_placed)


class NotStartedError(RejectedError):
    """No rank has left a trace. That is the launcher's fault, unless a program covered it."""

    def for_the_machine(self) -> MachineError:
        remedy = "Check that the launcher runs a program here by hand. "
        return MachineError(str(self), remedy + sandbox.toolchain_remedy(), self.log)


class Ranks:
    def __init__(self, placing: Placing, mpi: Mpi, env: Mapping[str, str], cache: Path) -> None:
        """Every host must see `cache`."""
        self.launcher = launch.open_launcher(placing, cache)
        self._count, self._is_local = placing.ranks, is_local(placing)
        self._mpi, self._env = mpi, env
        self._parent = None if self._is_local else cache

    def run(self, argv: Sequence[str | Path], seconds: float) -> tuple[list[Printed], str]:
        """What each rank reports, and the log. Raises RejectedError unless all end well."""
        outputs, problem, log = self.outputs(argv, seconds)
        # A rank that says why it fails is more use than the exit that follows.
        printed = [read_rank(output, rank, log) for rank, output in enumerate(outputs)]
        if problem:
            raise RejectedError(problem, log)
        return printed, log

    def outputs(
        self, argv: Sequence[str | Path], seconds: float
    ) -> tuple[list[str], Finding | None, str]:
        with tempfile.TemporaryDirectory(prefix="cuco-", dir=self._parent) as temporary:
            folder = Path(temporary)
            ending = self._launch(argv, folder, seconds)
            if ending.code or ending.stopped:
                self.launcher.check()
            outputs = [self._read(folder, "output", rank) for rank in range(self._count)]
            log = joined_log(outputs) + ending.log
            if not any(folder.glob(".output-*")):
                cause = f"the launcher started no rank: {_first_words(ending.log)}"
                raise NotStartedError(Finding("crash", cause), log)
            return outputs, ending.stopped or self._bad_exit(folder, ending.code), log

    def _launch(self, argv: Sequence[str | Path], folder: Path, seconds: float) -> Ending:
        wrapped = ["/bin/sh", "-c", _RANK, "sh", *argv]
        command, env = self.launcher.command(wrapped, self._count, self._env)
        allowance = Allowance(half_the_memory())
        if not self._is_local:  # it needs the network, and ssh's keys or Slurm's socket
            box = sandbox.Box(folder, allowance=allowance, has_gpu=True, is_walled=False)
            return run_to_end(
                command, env | {"TMPDIR": tempfile.gettempdir()}, folder, box, seconds
            )
        env = {k: v for k, v in env.items() if k != "HOME" and not k.startswith("SLURM_")}
        readable = [*self._sight(), *sight.files_named(map(str, argv))]
        box = sandbox.Box(folder, readable, allowance=allowance, has_gpu=True)
        return run_to_end(command, env | (_LOOPBACK if box.is_walled else {}), folder, box, seconds)

    def _sight(self) -> list[Path]:
        """The launcher runs inside the sandbox too, and a part of it is in Python."""
        python = [
            Path(sys.executable),
            Path(sys.prefix, "pyvenv.cfg"),
            Path(sys.base_prefix, "lib"),
        ]
        tools = sight.for_worker(self._mpi.wrapper, self._env)
        return [*python, Path(launch.__file__).parent, *self._mpi.installation, *tools]

    def _bad_exit(self, folder: Path, code: int) -> Finding | None:
        for rank in range(self._count):
            text = self._read(folder, "status", rank).strip()
            if status := int(text) if text.isascii() and text.isdigit() and len(text) < 4 else 0:
                is_signal = _SIGNALLED < status < _SIGNALLED + 32
                words = describe_exit(_SIGNALLED - status if is_signal else status)
                return Finding("crash" if is_signal else "exit", f"rank {rank} {words}")
        return Finding("exit", f"the launcher {describe_exit(code)}") if code else None

    def _read(self, folder: Path, name: str, rank: int) -> str:
        return read_left(folder / f".{name}-{rank}", _OUTPUT_MEGABYTES).decode(errors="replace")


def joined_log(outputs: Sequence[str]) -> str:
    """The ranks share the limit."""
    kept = (shortened(each, MAX_LOG_BYTES // len(outputs)).splitlines() for each in outputs)
    return "".join(f"[{rank}] {line}\n" for rank, lines in enumerate(kept) for line in lines)


def _first_words(log: str) -> str:
    return next((line for line in log.splitlines() if line.strip("- ")), "it gives no reason")
