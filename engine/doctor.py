"""What this machine has, what it lacks, and how to get it."""

import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import TypeVar

from engine.config import MeasureSettings
from engine.confine import sandbox
from engine.emulate.toolkit import require_platform
from engine.errors import CucoError, MachineError
from engine.launch.sbatch import require_submitit
from engine.machine import network, toolchain
from engine.machine.gpus import Gpu, all_are_peers, find_gpus, link_between, loads_of
from engine.machine.occupancy import busy
from engine.machine.placing import Placing
from engine.machine.target import choose_target
from engine.machine.toolchain import Compiler, Library, dotted
from engine.propose.coverage import design_space
from engine.session.project import Project, require_git
from engine.standalone.mpi import find_mpi

T = TypeVar("T")

ESSENTIAL = ("git", "g++")


@dataclass(frozen=True)
class Item:
    name: str
    ok: bool
    detail: str
    remedy: str | None = None


def examine() -> list[Item]:
    """What depends on something missing is left out, so that each cause is named once."""
    items: list[Item] = []

    def look(name: str, find: Callable[[], T], describe: Callable[[T], str]) -> T | None:
        try:
            found = find()
        except CucoError as error:
            items.append(Item(name, False, error.cause, error.remedy))
            return None
        items.append(Item(name, True, describe(found)))
        return found

    if look("git", require_git, _git):
        look("repository", Project.find, lambda project: str(project.root))
    compiler = look("g++", toolchain.find_host_compiler, _compiler)
    if nvcc := look("nvcc", toolchain.find_nvcc, _compiler):
        look("CUDA runtime", partial(toolchain.find_cudart, nvcc), _library)
        look("cuBLAS", partial(toolchain.find_cublas, nvcc), _library)
    nccl = look("NCCL", toolchain.find_nccl, _library)
    if gpus := look("GPU", find_gpus, _gpus):
        for name, check in _checks_of(gpus, nccl).items():
            look(name, check, str)
    if compiler:
        look("target emulator", require_platform, lambda _: "every backend; time is modelled")
    look("MPI", find_mpi, lambda mpi: f"{mpi.wrapper}, for standalone programs")
    if sbatch := shutil.which("sbatch"):
        look("Slurm", partial(_check_slurm, sbatch), str)
    return [*items, _sandbox()]


def _checks_of(gpus: list[Gpu], nccl: Library | None) -> dict[str, Callable[[], str]]:
    checks: dict[str, Callable[[], str]] = {"cards free": partial(_check_free, gpus)}
    if gpus[1:]:
        checks["topology"] = partial(_topology, gpus)
        checks["peer access"] = partial(_check_peers, gpus)
    checks["RDMA and GIN"] = _check_network
    for name, link in (("gpu", None), ("shared-gpu", "hbm"), ("shared-gpu", "pcie")):
        if nccl:
            title = f"target {name}" + (f" on {link}" if link else "")
            checks[title] = partial(_target, Placing(name, link, 2), gpus, nccl)
    return checks


def _check_free(gpus: list[Gpu]) -> str:
    look = partial(loads_of, [gpu.uuid for gpu in gpus])
    if found := busy(look, MeasureSettings().busy_percent):
        uses = ", ".join(f"{each.card} is {each.percent}% busy" for each in found)
        raise MachineError(uses, "Wait, or choose other cards with CUDA_VISIBLE_DEVICES.")
    return "nothing is running on them" if look() else "the driver does not say"


def _topology(gpus: list[Gpu]) -> str:
    pairs: dict[str, list[str]] = {}
    for (first, one), (second, other) in combinations(enumerate(gpus), 2):
        pairs.setdefault(link_between(one, other), []).append(f"{first}-{second}")
    if len(pairs) == 1:
        return f"every pair is joined by {next(iter(pairs))}"
    return "; ".join(f"{link}: {' '.join(names)}" for link, names in pairs.items())


def _check_peers(gpus: list[Gpu]) -> str:
    pairs = combinations(range(len(gpus)), 2)
    if apart := [f"{a}-{b}" for a, b in pairs if not all_are_peers([gpus[a], gpus[b]])]:
        raise MachineError(
            f"these pairs cannot reach each other's memory: {' '.join(apart)}",
            "LSA and the copy engine need it. Choose cards that can, with CUDA_VISIBLE_DEVICES.",
        )
    return "every pair"


def _check_network() -> str:
    if obstacle := network.gin_obstacle():
        reason, remedy = obstacle
        raise MachineError(reason, f"{remedy} On shared-gpu, a plugin stands in for it.")
    if not (ports := [port for port in network.find_ports() if port.is_active]):
        return "left to the plugin that your NCCL settings name"
    listed = ", ".join(f"{port.name} ({port.kind}, {port.rate})" for port in ports)
    return f"{listed}; GPUDirect is {network.gpu_direct() or 'left to your plugin'}"


def _check_slurm(sbatch: str) -> str:
    require_submitit()
    return f"{sbatch}; the cards of its nodes are surveyed when a job starts"


def _sandbox() -> Item:
    if not (obstacle := sandbox.obstacle()):
        return Item("sandbox", True, "bubblewrap confines candidates and their builds")
    reason, remedy = obstacle
    return Item("sandbox", False, reason, f"To confine candidates, {remedy}.")


def _git(path: str) -> str:
    version = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
    return f"{version.removeprefix('git version').strip()} at {path}"


def _compiler(compiler: Compiler) -> str:
    return f"{dotted(compiler.version)} at {compiler.path}"


def _library(library: Library) -> str:
    return f"{dotted(library.version)} at {library.binary}"


def _gpus(gpus: list[Gpu]) -> str:
    return ", ".join(f"{gpu.name} ({gpu.arch})" for gpu in gpus)


def _target(placing: Placing, gpus: list[Gpu], nccl: Library) -> str:
    target = choose_target(placing, gpus, nccl)
    backends = dict.fromkeys(each.backend for each in design_space(target.lacking, {}))
    reasons = dict.fromkeys(target.lacking.values())
    return "; ".join([f"backends {', '.join(backends)}", *reasons])
