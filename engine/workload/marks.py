"""Reads the comments that offer a constant to the search: `// cuco: tune 16 32 64`."""

import difflib
import re
from collections.abc import Iterator
from typing import NamedTuple

from engine.errors import InputError
from engine.workload.blocks import find_blocks, line_at

_INTEGER = r"-?(?:0|[1-9][0-9]{0,17})"  # C reads a leading zero as octal
_OPENING = r"^(?P<code>.*?)(?://|/\*|#)[ \t#/*]{0,80}+"
_MARKED_LINE = re.compile(
    r"^(?>(?P<code>.*?)(?://|/\*|#(?![ \t]*define\b)))"
    r"(?P<remark>.*?)\bcuco:[ \t\xa0]*tune\b:?(?P<options>.*)",
    re.MULTILINE | re.IGNORECASE,
)
_TO_LINE_END = re.compile(r":(?<=(?i:cuco):).*")
_WORDS_THEN_NUMBER = re.compile(
    rf"{_OPENING}(?P<words>[a-z][a-z \t:=_-]{{1,14}})\[?\d", re.M | re.I
)
_VALUE = rf"(?P<value>{_INTEGER})[uUlL]*"
_DECLARATIONS = (
    re.compile(
        rf"[\w:\s]*\bconst(?:expr)?\s[\w:\s]*?\b(?P<name>\w+)\s*[={{]\s*{_VALUE}[\s}}]*;\s*"
    ),
    re.compile(rf"\s*#\s*define\s+(?P<name>\w+)\s+\(?{_VALUE}\)?\s*"),
    re.compile(rf"\s*(?P<name>\w+)\s*(?::\s*int\s*)?=\s*{_VALUE}\s*"),  # in a Python source
)
_COMMENTED_OUT = re.compile(r"\s*(//|/\*|\*\s|#(?!\s*define\b))")
_ONE_LINE = "Write it on one line, as in `constexpr int kTile = 32;  // cuco: tune 16 32 64`."
_LIKENESS = 0.75
_LONGEST_DECLARATION = 500  # characters; the patterns are slow on many more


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
    if "cuco:" not in source.lower():
        return []
    spans = [(block.start, block.end) for block in find_blocks(source)]
    return [each for each in _read_all(source, spans) if isinstance(each, Mark)]


def check_marks(source: str, file: str) -> None:
    """Where a source has no blocks yet, `check_searched` must follow once it has them."""
    for each in (*_read_all(source, [(0, len(source))]), *_mistyped(source)):
        if isinstance(each, _Malformed):
            raise InputError(f"{file}:{line_at(source, each.offset)}: {each.problem}", _ONE_LINE)
    if find_blocks(source):
        check_searched(source, source, file)


def check_searched(source: str, searched: str, file: str) -> None:
    """Each knob of `source` must be in a block of `searched`."""
    names = {mark.name for mark in find_marks(searched)}
    for each in _read_all(source, [(0, len(source))]):
        if isinstance(each, Mark) and each.name not in names:
            raise InputError(
                f"{file}:{line_at(source, each.span[0])}: {each.name} is marked `cuco: tune`, but "
                "is in no evolve block, so it would never change",
                "Put it between `// EVOLVE-BLOCK-START` and `// EVOLVE-BLOCK-END` in the "
                "workload's main source, or remove the mark.",
            )


def _read_all(source: str, spans: list[tuple[int, int]]) -> Iterator[Mark | _Malformed]:
    names = set()
    for line in (line for span in spans for line in _marked_lines(source, *span)):
        if _COMMENTED_OUT.match(line["code"]) or _is_prose(line):
            continue
        mark = _read(line)
        if isinstance(mark, Mark) and mark.name in names:
            mark = _Malformed(line.start(), f"another knob is already named {mark.name}")
        if isinstance(mark, Mark):
            names.add(mark.name)
        yield mark


def _marked_lines(source: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """The pattern is slow to turn a line down, so it is shown only those that might do."""
    for word in _TO_LINE_END.finditer(source, start, end):
        begins = max(start, source.rfind("\n", start, word.start()) + 1)
        if line := _MARKED_LINE.match(source, begins, word.end()):
            yield line


def _is_prose(line: re.Match[str]) -> bool:
    """A remark may come before a mark, but then code must come before it, and numbers after."""
    is_like_a_mark = line["code"].strip() and line["options"].strip()[:1] in set("-0123456789")
    return bool(re.search(r"\w", line["remark"])) and not is_like_a_mark


def _read(line: re.Match[str]) -> Mark | _Malformed:
    options = line["options"].rstrip().removesuffix("*/")
    at, words, found = line.start(), options.replace(",", " ").split(), _declaration(line)
    if not found:
        return _Malformed(at, "`cuco: tune` must follow one constant that is set to an integer")
    if not words or not all(re.fullmatch(_INTEGER, word) for word in words):
        return _Malformed(at, f"`cuco: tune` must list the integers to try for {found['name']}")
    span = at + found.start("value"), at + found.end("value")
    return Mark(found["name"], int(found["value"]), tuple(map(int, words)), span)


def _declaration(line: re.Match[str]) -> re.Match[str] | None:
    patterns = _DECLARATIONS if len(line["code"]) <= _LONGEST_DECLARATION else ()
    return next(filter(None, (each.fullmatch(line["code"]) for each in patterns)), None)


def _mistyped(source: str) -> Iterator[_Malformed]:
    """A constant's comment that has a near miss of the mark, and then a number."""
    for line in _WORDS_THEN_NUMBER.finditer(source):
        letters = re.sub("[^a-z]", "", line["words"].lower())
        is_near = difflib.SequenceMatcher(None, letters, "cucotune").ratio() >= _LIKENESS
        is_ours = letters.startswith("cuco") or (is_near and letters.startswith("c"))
        if is_ours and _declaration(line) and not _MARKED_LINE.match(source, line.start()):
            problem = f"`{line['words'].strip()}` is not a mark. Did you mean `cuco: tune`?"
            yield _Malformed(line.start(), problem)
