"""How an evaluator is to be called, and which files make it what it is. None of it is run here."""

import ast
import hashlib
import os
import warnings
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path

from engine.errors import InputError
from engine.tomlfile import read_bytes

_FLAGS = {"--program_path", "--results_dir"}
_CONTRACTS = (
    "It must take --program_path and --results_dir, as CUCo's and ShinkaEvolve's do, or define "
    "evaluate(program_path), as OpenEvolve's does. See docs/reference/workloads.md."
)


class Contract(Enum):
    EXECUTABLE = auto()  # takes the two flags, and is not Python
    SCRIPT = auto()  # takes the two flags
    FUNCTION = auto()


def contract_of(path: Path) -> Contract:
    """A script may well have a helper named `evaluate`, and a module a `__main__` part to try it
    by hand. So what only one contract has decides first."""
    if path.suffix != ".py" and path.is_file():
        if os.access(path, os.X_OK):
            return Contract.EXECUTABLE
        raise InputError(f"{path} is neither a .py file nor executable", _CONTRACTS)
    tree = _parse(path, data := read_bytes(path))
    strings = set(_strings(tree))
    if strings >= _FLAGS:
        return Contract.SCRIPT
    if any(map(_takes_one_path, tree.body)):
        return Contract.FUNCTION
    if "__main__" in strings and all(flag[2:].encode() in data for flag in _FLAGS):
        return Contract.SCRIPT  # a library makes the flags from its parameters
    if any(map(_binds_evaluate, tree.body)):
        return Contract.FUNCTION
    raise InputError(f"{path} follows neither contract for an evaluator", _CONTRACTS)


def code_of(path: Path) -> list[Path]:
    """The evaluator, and the modules in its folder that it imports."""
    found = [path]
    for file in found:  # it grows meanwhile
        if file.suffix == ".py":
            for name in _imports(_parse(file, read_bytes(file))):
                for base in (
                    each.joinpath(*name.split(".")) for each in (path.parent, file.parent)
                ):
                    options = (base.parent / f"{base.name}.py", base / "__init__.py")
                    found += [each for each in options if each.is_file() and each not in found]
    return found


def data_of(code: list[Path]) -> list[Path]:
    """The files in its folder that its code names in full."""
    trees = (_parse(each, read_bytes(each)) for each in code if each.suffix == ".py")
    names = {text for tree in trees for text in _strings(tree) if text.isprintable()}
    paths = (code[0].parent / name for name in sorted(names) if not name.startswith(("/", "..")))
    return [each for each in paths if os.path.isfile(each) and each not in code]  # noqa: PTH113


def digest_of(paths: list[Path]) -> str:
    whole = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:8]


def _parse(path: Path, data: bytes) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # they would reach the terminal raw
            return ast.parse(data, str(path))
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not valid Python: {error}", "Correct that line.") from None
    except (RecursionError, MemoryError):
        raise InputError(f"{path} nests too deeply for Python", "Simplify it.") from None


def _strings(tree: ast.Module) -> Iterator[str]:
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return (each for each in constants if isinstance(each, str))


def _imports(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from filter(None, [node.module])
            yield from (f"{node.module or ''}.{each.name}" for each in node.names)


def _takes_one_path(node: ast.stmt) -> bool:
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) or node.name != "evaluate":
        return False
    count = len(node.args.posonlyargs) + len(node.args.args)
    return count >= 1 >= count - len(node.args.defaults)


def _binds_evaluate(node: ast.stmt) -> bool:
    if isinstance(node, ast.ImportFrom):
        return any((each.asname or each.name) == "evaluate" for each in node.names)
    targets = node.targets if isinstance(node, ast.Assign) else []
    return any(isinstance(each, ast.Name) and each.id == "evaluate" for each in targets)
