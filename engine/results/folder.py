"""Writes a candidate as a folder of plain CUDA, which builds without this tool."""

from pathlib import Path
from typing import Any

from engine.errors import InputError
from engine.resources import NATIVE
from engine.results.facts import cautions_of, facts_of
from engine.results.makefile import makefile_values, own_files
from engine.results.markup import code
from engine.session.restore import workload_of
from engine.space.directive import Backend
from engine.space.readback import backends_used
from engine.store.records import Candidate
from engine.store.store import Store
from engine.templates import templates_in
from engine.workload.blocks import decode, encode
from engine.workload.entry import has_main
from engine.workload.load import Workload
from engine.writing import write_new_folder

_TEMPLATES = Path(__file__).with_name("templates")
_NATIVE = {"export": "", "include": "include/", "loopback": "loopback/"}


def export_folder(store: Store, candidate: Candidate, folder: Path) -> None:
    """The folder must be new."""
    try:
        write_new_folder(folder, _files(store, candidate))
    except FileExistsError:
        raise InputError(f"{folder} already exists", "Name a new folder with --output.") from None


def _files(store: Store, candidate: Candidate) -> dict[str, bytes]:
    workload, source = workload_of(store), store.source(candidate.id)
    spec, files, is_built = workload.spec, own_files(workload), _is_built(workload)
    suffix = ".cu" if is_built else Path(spec.source).suffix
    values = makefile_values(store, workload) | {
        "workload": workload,
        "number": candidate.id,
        "facts": facts_of(store, candidate),
        "cautions": cautions_of(store, candidate),
        "uses_gin": Backend.GIN in backends_used(source),
        "has_own_files": bool(files),
        "is_built": is_built,
        "suffix": suffix,
    }
    texts = {name: _render(template, values) for name, template in _templates(workload).items()}
    files |= {name: encode(text) for name, text in texts.items() if text}
    files |= {f"candidate{suffix}": encode(source), f"seed{suffix}": encode(workload.seed)}
    return files if spec.is_standalone else files | _comparison()


def _is_built(workload: Workload) -> bool:
    """Only its evaluator knows how to run another language, or CUDA that has no main function."""
    is_whole = any(has_main(decode(data)) for data in workload.files.values())
    return workload.is_cuda and (is_whole or not workload.spec.evaluator)


def _templates(workload: Workload) -> dict[str, str]:
    readme = {"README.md": "README.md"}
    if not _is_built(workload):
        return readme
    if workload.spec.is_standalone:
        return readme | {"Makefile": "standalone.mk", "local.mk": "local.mk"}
    return readme | {"Makefile": "harnessed.mk", "local.mk": "local.mk", "settings.h": "settings.h"}


def _comparison() -> dict[str, bytes]:
    """What takes the harness's place."""
    return {
        prefix + path.name: path.read_bytes()
        for name, prefix in _NATIVE.items()
        for path in (NATIVE / name).iterdir()
    }


def _c_string(text: str) -> str:
    is_plain = range(ord(" "), ord("~"))
    spelt = (
        chr(b) if b in is_plain and chr(b) not in '"\\' else f"\\{b:03o}" for b in encode(text)
    )
    return f'"{"".join(spelt)}"'


def _render(name: str, values: dict[str, Any]) -> str:
    template = templates_in(_TEMPLATES).get_template(f"{name}.j2")
    return template.render(values, literal=_c_string, code=code)
