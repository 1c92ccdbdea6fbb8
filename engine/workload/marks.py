"""Reads the comments that offer a constant to the search: `// cuco: tune 16 32 64`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from engine.errors import InputError
from engine.workload.blocks import find_blocks, line_at

_INTEGER = r"-?(?:0|[1-9][0-9]{0,17})"  # C reads a leading zero as octal
_MARKED_LINE = re.compile(r"^(?P<code>.*?)//[ \t]*cuco:[ \t]*tune\b(?P<options>.*)", re.MULTILINE)
_VALUE = rf"(?P<value>{_INTEGER})[uUlL]*"
_DECLARATIONS = (
    re.compile(rf"[\w:\s]*\bconst(?:expr)?\s[\w:\s]*?\b(?P<name>\w+)\s*=\s*{_VALUE}\s*;\s*"),
    re.compile(rf"\s*#\s*define\s+(?P<name>\w+)\s+\(?{_VALUE}\)?\s*"),
)


class Mark(NamedTuple):
    name: str
    value: int
    options: tuple[int, ...]
    span: tuple[int, int]  # of the value in the source


class _Malformed(NamedTuple):
    offset: int
    problem: str


def find_marks(source: str) -> list[Mark]:
    """Those in evolve blocks that are well formed."""
    return [each for each in _read_all(source) if isinstance(each, Mark)]


def check_marks(source: str, file: str) -> None:
    for each in _read_all(source):
        if isinstance(each, _Malformed):
            raise InputError(
                f"{file}:{line_at(source, each.offset)}: {each.problem}",
                "Write it on one line, as in `constexpr int kTile = 32;  // cuco: tune 16 32 64`.",
            )


def _read_all(source: str) -> Iterator[Mark | _Malformed]:
    names = set()
    for block in find_blocks(source) if "cuco:" in source else ():
        for line in _MARKED_LINE.finditer(source, block.start, block.end):
            if line["code"].lstrip().startswith("//"):  # commented out
                continue
            mark = _read(line)
            if isinstance(mark, Mark) and mark.name in names:
                mark = _Malformed(line.start(), f"another knob is already named {mark.name}")
            if isinstance(mark, Mark):
                names.add(mark.name)
            yield mark


def _read(line: re.Match[str]) -> Mark | _Malformed:
    at, words = line.start(), line["options"].replace(",", " ").split()
    found = next(filter(None, (each.fullmatch(line["code"]) for each in _DECLARATIONS)), None)
    if not found:
        return _Malformed(at, "`cuco: tune` must follow one constant that is set to an integer")
    if not words or not all(re.fullmatch(_INTEGER, word) for word in words):
        return _Malformed(at, f"`cuco: tune` must list the integers to try for {found['name']}")
    span = at + found.start("value"), at + found.end("value")
    return Mark(found["name"], int(found["value"]), tuple(map(int, words)), span)
