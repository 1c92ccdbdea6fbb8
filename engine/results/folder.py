"""Writes a candidate as a folder of plain CUDA, which builds without this tool."""

import posixpath
import shlex
import shutil
from pathlib import Path
from typing import Any

from engine.errors import InputError, MachineError
from engine.evaluate.target import NCCL_BLOCKS
from engine.evaluate.toolchain import find_toolchain
from engine.resources import NATIVE
from engine.results.facts import cautions_of, facts_of
from engine.results.markup import code
from engine.session.records import Candidate
from engine.session.restore import nodes_of, workload_of
from engine.session.store import Store
from engine.space.directive import Backend
from engine.space.readback import backends_used
from engine.templates import templates_in
from engine.workload.blocks import encode
from engine.workload.load import MANIFEST, Workload

_TEMPLATES = Path(__file__).with_name("templates")
_OWN = "workload"
_NATIVE = {"export": "", "include": "include/", "loopback": "loopback/"}


def export_folder(store: Store, candidate: Candidate, folder: Path) -> None:
    """The folder must be new."""
    files = _files(store, candidate)
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        folder.mkdir()
    except FileExistsError:
        raise InputError(f"{folder} already exists", "Name a new folder with --output.") from None
    try:
        for name, data in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
    except BaseException:  # half of it would look like the whole
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _files(store: Store, candidate: Candidate) -> dict[str, bytes]:
    workload, source = workload_of(store), store.source(candidate.id)
    spec = workload.spec
    left_out = MANIFEST, spec.source, spec.reference
    own = {f"{_OWN}/{name}": data for name, data in workload.files.items() if name not in left_out}
    values = _values(store, candidate, workload) | {"has_own_files": bool(own)}
    texts = {
        "candidate.cu": source,
        "seed.cu": workload.seed,
        "Makefile": _render("harnessed.mk", values),
        "settings.h": _render("settings.h", values),
        "README.md": _render("README.md", values),
        "local.mk": _local_tools(values["cublas"]),
    }
    native = {
        prefix + path.name: path.read_bytes()
        for name, prefix in _NATIVE.items()
        for path in (NATIVE / name).iterdir()
    }
    return own | native | {name: encode(text) for name, text in texts.items() if text}


def _values(store: Store, candidate: Candidate, workload: Workload) -> dict[str, Any]:
    spec, key, nodes = workload.spec, store.progress().key, nodes_of(store)
    used = backends_used(store.source(candidate.id))
    is_usual_layout = key.target != "shared-gpu" or nodes == (
        key.ranks if key.link == "pcie" else 1
    )
    return {
        "workload": workload.name,
        "number": candidate.id,
        "facts": facts_of(store, candidate),
        "cautions": cautions_of(store, candidate),
        "uses_gin": Backend.GIN in used,
        "ranks": key.ranks,
        "link": key.link or "hbm",
        "per_node": None if is_usual_layout else key.ranks // nodes,
        "nccl_blocks": NCCL_BLOCKS,
        "shape": spec.shape,
        "tolerances": spec.tolerances(),
        "cublas": "cublas" in spec.libraries,
        "own": _for_make(shlex.quote(f"-I{_within(posixpath.dirname(spec.source))}")),
        "environment": {},
    }


def _within(path: str) -> str:
    return posixpath.normpath(f"{_OWN}/{path}")


def _local_tools(has_cublas: bool) -> str:
    """Nothing but this tool would think of looking for them in Python's packages."""
    try:
        tools = find_toolchain()
    except MachineError:
        return ""
    homes = {"CUDA_HOME": tools.nvcc.root, "NCCL_HOME": tools.nccl.header.parents[1]}
    homes |= {"CUBLAS_HOME": tools.cublas.header.parents[1]} if has_cublas else {}
    lines = [f"{name} ?= {_for_make(str(home))}\n" for name, home in homes.items()]
    return "".join(
        ["# Where the tools were when this was exported. Delete it elsewhere.\n", *lines]
    )


def _for_make(text: str) -> str:
    return text.replace("$", "$$").replace("#", "\\#")


def _c_string(text: str) -> str:
    is_plain = range(ord(" "), ord("~"))
    spelt = (
        chr(b) if b in is_plain and chr(b) not in '"\\' else f"\\{b:03o}" for b in encode(text)
    )
    return f'"{"".join(spelt)}"'


def _render(name: str, values: dict[str, Any]) -> str:
    template = templates_in(_TEMPLATES).get_template(f"{name}.j2")
    return template.render(values, literal=_c_string, code=code)
