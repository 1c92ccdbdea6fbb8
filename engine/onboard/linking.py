"""Finds the source that defines a function which a program only declares."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from engine.fastpath.read import syntax
from engine.workload.blocks import decode
from engine.workload.entry import has_main, is_harnessed

_DECLARATIONS = ("declaration", "field_declaration")


class _Functions(NamedTuple):
    declared: set[str]
    defined: set[str]
    called: set[str]


def is_program(data: bytes) -> bool:
    return has_main(source := decode(data)) or is_harnessed(source)


def undefined_in(files: Iterable[bytes]) -> list[str]:
    declared, defined, called = (
        set().union(*names) for names in zip(*map(_functions, files), strict=True)
    )
    return sorted((declared & called) - defined)


def definer_of(name: str, program: Path, sources: Sequence[Path]) -> Path | None:
    """The nearest to `program`, since sibling programs often have a copy each. None if two are
    equally near."""

    def distance(path: Path) -> int:
        return -len(Path(os.path.commonpath([program, path])).parts)

    for _, equally_near in groupby(sorted(sources, key=distance), distance):
        if found := list(_defining(name, equally_near)):
            return found[0] if len(found) == 1 else None
    return None


def _defining(name: str, sources: Iterable[Path]) -> Iterator[Path]:
    for path in sources:
        with suppress(OSError):
            data = path.read_bytes()
            is_likely = os.fsencode(name) in data and not is_program(data)
            if is_likely and name in _functions(data).defined:
                yield path


@cache
def _functions(data: bytes) -> _Functions:
    found = _Functions(set(), set(), set())
    for node in syntax.descendants(syntax.parse(data)):
        declarator = syntax.part(node, "declarator")
        if node.type == "call_expression":
            found.called.add(syntax.callee(node))
        elif node.type == "function_definition":
            found.defined.add(syntax.declared_name(declarator))
        elif node.type in _DECLARATIONS and syntax.has_layer(declarator, "function"):
            found.declared.add(syntax.declared_name(declarator))
    return found
