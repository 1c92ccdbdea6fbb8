"""What this machine has, what it lacks, and how to get it."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from engine.emulate.toolkit import require_platform
from engine.errors import CucoError
from engine.evaluate import sandbox, toolchain
from engine.evaluate.gpus import Gpu, find_gpus
from engine.evaluate.placing import Placing
from engine.evaluate.target import Target, choose_target
from engine.evaluate.toolchain import Compiler, Library, dotted
from engine.propose.coverage import design_space
from engine.session.project import Project, require_git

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
    if (gpus := look("GPU", find_gpus, _gpus)) and nccl:
        for name, link in (("gpu", None), ("shared-gpu", "hbm"), ("shared-gpu", "pcie")):
            choose = partial(choose_target, Placing(name, link, 2), gpus, nccl)
            look(f"target {name}" + (f" on {link}" if link else ""), choose, _target)
    if compiler:
        look("target emulator", require_platform, lambda _: "every backend; time is modelled")
    return [*items, _sandbox()]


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


def _target(target: Target) -> str:
    backends = dict.fromkeys(each.backend for each in design_space(target.lacking, {}))
    reasons = dict.fromkeys(target.lacking.values())
    return "; ".join([f"backends {', '.join(backends)}", *reasons])
