"""Takes a reply apart: SEARCH/REPLACE blocks, evolve blocks, loose code, JSON and prose."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from engine.workload.markers import MARKER

_SEARCH = re.compile(r"\s*<{4,} ?SEARCH\b.*")
_DIVIDER = re.compile(r"\s*={5,}\s*")
_REPLACE = re.compile(r"\s*>{4,} ?REPLACE\b.*")
_BROKEN = re.compile(r"\s*(<{4,}|>{5,}).*")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*+([\w+#-]*+)[^`~]*")
_FENCE_AFTER_PROSE = re.compile(r"[^`]*[:.] *(`{3,})([\w+#-]+)\s*")
_NOT_CODE = {"json", "text", "txt", "diff", "patch", "toml", "yaml", "bash", "sh", "console"}
_MOST_BREAKS = 1000  # for each, the JSON library counts the lines above it
_SHAPE = (
    "Write each edit as the line <<<<<<< SEARCH, the old lines, the line =======, the new lines, "
    "and the line >>>>>>> REPLACE."
)


class EditError(Exception):
    """Its text is written for the model to act on."""


class Hunk(NamedTuple):
    number: int
    search: list[str]
    replace: list[str]


class Marker(NamedTuple):
    starts: bool
    name: str


@dataclass
class Passage:
    """What one code fence holds, or a stretch of text outside any."""

    fenced: bool
    lines: list[str] = field(default_factory=list)


class _Fence(NamedTuple):
    line: int
    ticks: str
    language: str


def marker_of(line: str) -> Marker | None:
    found = MARKER.match(line)
    return Marker(found[1] == "START", found[2]) if found else None


def is_delimiter(line: str) -> bool:
    return bool(_DIVIDER.fullmatch(line))


def read_reply(reply: str) -> list[Hunk | Passage]:
    lines = _fenced_lines(reply.removeprefix("\ufeff").replace("\r\n", "\n").split("\n"))
    parts: list[Hunk | Passage] = []
    pending: list[tuple[_Fence | None, str]] = []
    hunks = 0
    for fence, line in lines:
        if _SEARCH.fullmatch(line):
            hunks += 1
            parts += [*_passages(pending), _read_hunk(hunks, lines)]
            pending = []
        elif _REPLACE.fullmatch(line) or _BROKEN.fullmatch(line):
            raise EditError(f"The line {line.strip()[:80]!r} is part of no whole edit. {_SHAPE}")
        else:
            pending.append((fence, line))
    return [*parts, *_passages(pending)]


def _fenced_lines(lines: list[str]) -> Iterator[tuple[_Fence | None, str]]:
    """Each line with the fence that it is in. The fences' own lines are left out."""
    fence = None
    for number, line in enumerate(lines):
        found = _FENCE.fullmatch(line)
        if fence is None and (found := found or _FENCE_AFTER_PROSE.fullmatch(line)):
            fence = _Fence(number, found[1], found[2].lower())
        elif fence and found and found[1].startswith(fence.ticks):
            if found[2]:
                break
            fence = None
        else:
            yield fence, line
    if fence:
        raise EditError("A code fence is never closed, so code may be missing. Send all of it.")


def _read_hunk(number: int, lines: Iterator[tuple[_Fence | None, str]]) -> Hunk:
    sides: list[list[str]] = [[]]
    for _, line in lines:
        if _REPLACE.fullmatch(line):
            if len(sides) != 2:
                raise EditError(f"Edit {number} must have exactly one ======= line. {_SHAPE}")
            return Hunk(number, *sides)
        if _BROKEN.fullmatch(line):
            break
        if is_delimiter(line):
            sides.append([])
        else:
            sides[-1].append(line)
    raise EditError(f"Edit {number} is not closed by a >>>>>>> REPLACE line. {_SHAPE}")


def _passages(lines: list[tuple[_Fence | None, str]]) -> list[Passage]:
    passages: list[Passage] = []
    for fence, group in groupby(lines, key=lambda pair: pair[0]):
        text = [line for _, line in group]
        marked = any(map(marker_of, text))
        if fence and fence.language in _NOT_CODE and (fence.language == "diff" or not marked):
            continue
        passages.append(Passage(fence is not None, text))
    return _join_outer_markers(passages)


def _join_outer_markers(passages: list[Passage]) -> list[Passage]:
    """Marker lines that stand just outside a fence are moved into it."""
    for before, inside, after in zip(passages, passages[1:], passages[2:], strict=False):
        if inside.fenced and not before.fenced and not after.fenced:
            above, below = trimmed(before.lines), trimmed(after.lines)
            first, last = (marker_of("".join(edge)) for edge in (above[-1:], below[:1]))
            if first and last and first.starts and not last.starts:
                inside.lines = [above[-1], *inside.lines, below[0]]
                before.lines, after.lines = above[:-1], below[1:]
    return passages


def trimmed(lines: list[str]) -> list[str]:
    """Without the blank lines at either end."""
    filled = [at for at, line in enumerate(lines) if line.strip()]
    return lines[filled[0] : filled[-1] + 1] if filled else []


def find_json(text: str) -> dict[str, Any] | None:
    """The object in the last JSON fence that holds one, or else the longest in the text."""
    fences = re.findall(r"^[ \t]*```json[ \t\r]*\n(.*?)^[ \t]*```", text, re.DOTALL | re.M | re.I)
    for place in (*reversed(fences), text):
        if found := list(_objects(place)):
            return sorted(found, key=lambda pair: pair[0])[-1][1]
    return {} if text.strip() == "{}" else None


def _objects(text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Outermost objects with their lengths. A part of one that breaks off is not an object."""
    decoder, opening, at = json.JSONDecoder(strict=False), re.compile(r'\{\s*"'), 0
    breaks = 0
    while breaks < _MOST_BREAKS and (found := opening.search(text, at)):
        try:
            value, at = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            at, breaks = max(error.pos, found.end()), breaks + 1
        except (RecursionError, ValueError):
            return
        else:
            yield at - found.start(), value
