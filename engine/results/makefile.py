"""What an exported Makefile needs to know about the workload and this machine."""

import posixpath
import re
import shlex
from typing import Any

from engine.errors import MachineError
from engine.machine.target import NCCL_BLOCKS, usual_nodes
from engine.machine.toolchain import Toolchain, find_toolchain
from engine.session.restore import nodes_of
from engine.store.store import Store
from engine.workload.load import MANIFEST, Workload

OWN = "workload"  # the folder of the workload's other files
_MAKE_CAN_NAME = re.compile(r"[\w./ +-]+")


def own_files(workload: Workload) -> dict[str, bytes]:
    """By their paths in the exported folder."""
    left_out = MANIFEST, workload.spec.source, workload.spec.reference
    return {f"{OWN}/{name}": data for name, data in workload.files.items() if name not in left_out}


def makefile_values(store: Store, workload: Workload) -> dict[str, Any]:
    spec, key, tools = workload.spec, store.progress().key, _toolchain()
    own = workload.arguments([tools.cudart.binary.parent] if tools else [])
    files, nodes = own_files(workload), nodes_of(store)
    place = posixpath.dirname(f"{OWN}/{spec.source}")
    has_own_layout = key.target == "shared-gpu" and nodes != usual_nodes(key.link, key.ranks)
    return {
        "ranks": key.ranks,
        "link": key.link or "hbm",
        "per_node": key.ranks // nodes if has_own_layout else None,
        "nccl_blocks": NCCL_BLOCKS,
        "cublas": spec.uses_cublas,
        "own": _escaped(shlex.join(map(_moved, own.for_nvcc))),
        "place": _escaped(shlex.quote(place)) if files else None,
        "own_files": [each.replace(" ", "\\ ") for each in files if _MAKE_CAN_NAME.fullmatch(each)],
        "library_folders": [_escaped(str(each)) for each in own.library_folders],
        "environment": {name: _escaped(value) for name, value in spec.environment.items()},
        "arguments": _escaped(shlex.join(spec.arguments)),
        "homes": _homes(tools, spec.uses_cublas) if tools else {},
    }


def _toolchain() -> Toolchain | None:
    try:
        return find_toolchain()
    except MachineError:  # it can still be built elsewhere
        return None


def _homes(tools: Toolchain, has_cublas: bool) -> dict[str, str]:
    """Nothing but this tool would look for them among Python's packages."""
    homes = {"CUDA_HOME": tools.nvcc.root, "NCCL_HOME": tools.nccl.header.parents[1]}
    homes |= {"CUBLAS_HOME": tools.cublas.header.parents[1]} if has_cublas else {}
    return {name: _escaped(str(home)) for name, home in homes.items()}


def _moved(argument: str) -> str:
    """A path within the workload's folder begins with ./"""
    flag, is_own, path = argument.partition("./")
    return flag + posixpath.normpath(f"{OWN}/{path}") if is_own and flag in ("", "-I") else argument


def _escaped(text: str) -> str:
    return text.replace("$", "$$").replace("#", "\\#")
