"""Works out which blocks a passage of code replaces."""

import re
from collections.abc import Callable
from typing import NamedTuple

from engine.model.draft import Draft, squeezed
from engine.model.hunks import FROZEN_RULE
from engine.model.placeholders import is_ellipsis
from engine.model.reading import EditError, Passage, marker_of, trimmed

_COMMENT = re.compile(r"\s*(//|/\*.*\*/\s*$|/\*(?!.*\*/)|\*(\s|/|$)|#(\s|$))")
_CODE_START = re.compile(r"\s*+(#\w|//|/\*|template\b|.*[;{},(]\s*(//.*)?$)")
_CODE_END = re.compile(r"\s*#endif|.*[;})]\s*(//.*)?$")
_SMALL_BLOCK = 12  # lines


class Rewrite(NamedTuple):
    block: int
    lines: list[str]


class _Marked(NamedTuple):
    name: str
    lines: list[str]
    above: list[str]  # what the passage holds between the previous block and this one


def is_paired(passage: Passage) -> bool:
    starts = [marker.starts for marker in map(marker_of, passage.lines) if marker]
    return bool(starts) and starts == [True, False] * (len(starts) // 2)


def marked_rewrites(draft: Draft, passages: list[Passage]) -> list[list[Rewrite]]:
    """For each of the passages, whose markers pair up."""
    pieces = [_split(passage.lines) for passage in passages]
    marked = [each for blocks, _ in pieces for each in blocks]
    in_order = len(marked) == len(draft.names) and all(
        each.name == name or not each.name or not any(draft.names)
        for each, name in zip(marked, draft.names, strict=True)
    )
    places = iter(range(len(marked)) if in_order else [_place(draft, each) for each in marked])
    for passage, (blocks, below) in zip(passages, pieces, strict=True):
        _check_frozen(draft, [*(each.above for each in blocks), below], passage.fenced)
    return [[Rewrite(next(places), each.lines) for each in blocks] for blocks, _ in pieces]


def loose_rewrites(draft: Draft, passage: Passage) -> list[Rewrite]:
    """Of code that lacks one or all of its markers."""
    markers = [(at, marker) for at, line in enumerate(passage.lines) if (marker := marker_of(line))]
    lines = [line for line in passage.lines if not marker_of(line)]
    if whole := _whole_file(draft, lines, str.strip) or _whole_file(draft, lines, _is_code):
        return whole
    if len(markers) > 1 or (markers and not passage.fenced):
        raise EditError(f"The markers do not pair up, so code may be missing. {_ask(draft)}")
    name, above = "", list[str]()
    if markers:
        at, (starts, name) = markers[0]
        above, below = (lines[:at], []) if starts else ([], lines[at:])
        _check_frozen(draft, [above, below], fenced=True)
        lines = lines[at:] if starts else lines[:at]
    block = _place(draft, _Marked(name, lines, above))
    if not _can_stand_for(draft, block, lines):
        raise EditError(f"The code is not a whole {draft.title(block)} alone. {_ask(draft)}")
    return [Rewrite(block, trimmed(lines))]


def check_illustration(draft: Draft, passage: Passage, rewritten: set[int]) -> None:
    """Beside marked blocks, code with no markers is ignored, unless it looks like one more."""
    new = _code(passage.lines)
    for block in set(range(len(draft.names))) - rewritten:
        old = _code(draft.body(block))
        if _resembles(draft, block, passage.lines) and len(new) > 3 and set(new) - set(old):
            raise EditError(f"Code for {draft.title(block)} has no markers. {_ask(draft)}")


def may_be_code(draft: Draft, passage: Passage) -> bool:
    lines = trimmed(passage.lines)
    if passage.fenced or not lines:
        return bool(lines)
    bare = _CODE_START.match(lines[0]) and _CODE_END.match(lines[-1])
    return bool(bare or _whole_file(draft, lines, _is_code))


def _ask(draft: Draft) -> str:
    ask = "Write each block whole, between its EVOLVE-BLOCK-START and EVOLVE-BLOCK-END lines."
    if all(draft.names) and len(set(draft.names)) == len(draft.names):
        return f"{ask} The blocks are: {', '.join(draft.names)}."
    return f"{ask} Write all {len(draft.names)} in order." if len(draft.names) > 1 else ask


def _split(lines: list[str]) -> tuple[list[_Marked], list[str]]:
    markers = [(at, marker) for at, line in enumerate(lines) if (marker := marker_of(line))]
    blocks, done = [], 0
    for (start, marker), (end, _) in zip(markers[::2], markers[1::2], strict=True):
        blocks.append(_Marked(marker.name, lines[start + 1 : end], lines[done:start]))
        done = end + 1
    return blocks, lines[done:]


def _is_code(line: str) -> bool:
    return bool(line.strip()) and not _COMMENT.match(line)


def _code(lines: list[str]) -> list[str]:
    """What is compared with frozen text: a changed comment or indentation is of no account."""
    return [_key(line) for line in lines if _is_code(line)]


def _key(line: str) -> str:
    before, quote, rest = line.rpartition('"')
    return squeezed(before + quote + re.sub(r"\s//.*", "", rest))


def _words(lines: list[str]) -> set[str]:
    return set(re.findall(r"[A-Za-z_]\w*", "\n".join(_code(lines))))


def _place(draft: Draft, marked: _Marked) -> int:
    """By its name, or else by the frozen line above it, or else by the names in its code."""
    blocks = range(len(draft.names))
    named = [b for b in blocks if not marked.name or draft.names[b] in (marked.name, "")]
    if marked.name in draft.names and marked.name:
        named = [b for b in named if draft.names[b]]
    if not named:
        raise EditError(f"There is no block named '{marked.name}'. {_ask(draft)}")
    above, gaps = _code(marked.above)[-1:], draft.gaps()
    anchored = [b for b in named if above and _code(gaps[b])[-1:] == above]
    alike = [b for b in named if _resembles(draft, b, marked.lines)]
    for found in (named, anchored, alike):
        if len(found) == 1:
            return found[0]
    raise EditError(f"It is not clear which block the code replaces. {_ask(draft)}")


def _resembles(draft: Draft, block: int, lines: list[str]) -> bool:
    """Whether it has most of the names that set this block apart from the others."""
    others = [_words(draft.body(b)) for b in range(len(draft.names)) if b != block]
    own = _words(draft.body(block)).difference(*others)
    return len(own & _words(lines)) * 2 > len(own)


def _can_stand_for(draft: Draft, block: int, lines: list[str]) -> bool:
    """Not if it is a fragment of the block, or brings frozen code along."""
    old, new = _code(draft.body(block)), _code(lines)
    if not new or _open_braces(old) != _open_braces(new):
        return False
    frozen = {line for gap in draft.gaps() for line in _code(gap)} - set(old)
    if any(line in frozen and len(line) > 12 and not line.endswith(";") for line in new):
        return False
    anew = len(old) <= _SMALL_BLOCK and len(new) * 2 >= len(old)
    return anew or _resembles(draft, block, lines)


def _open_braces(code: list[str]) -> int:
    return sum(line.count("{") - line.count("}") for line in code)


def _occurrences(run: list[str], lines: list[str]) -> list[int]:
    return [at for at in range(len(lines) - len(run) + 1) if lines[at : at + len(run)] == run]


def _whole_file(draft: Draft, lines: list[str], counts: Callable[[str], object]) -> list[Rewrite]:
    """Empty unless the frozen text is all there and divides the rest in just one way."""
    filled = [at for at, line in enumerate(lines) if counts(line)]
    keys = [_key(lines[at]) for at in filled]
    head, *middles, tail = ([_key(line) for line in gap if counts(line)] for gap in draft.gaps())
    end = len(keys) - len(tail)
    if not (head or tail) or end < len(head) or keys[: len(head)] != head or keys[end:] != tail:
        return []
    edges = [len(head)]
    for middle in middles:
        found = _occurrences(middle, keys[edges[-1] : end])
        if len(found) != 1:
            return []
        edges += [edges[-1] + found[0], edges[-1] + found[0] + len(middle)]
    edges.append(end)
    limits = [-1, *filled, len(lines)]
    return [
        Rewrite(block, trimmed(lines[limits[start] + 1 : limits[stop + 1]]))
        for block, (start, stop) in enumerate(zip(edges[::2], edges[1::2], strict=True))
    ]


def _check_frozen(draft: Draft, around: list[list[str]], fenced: bool) -> None:
    """Code around the blocks must be frozen text as it stands, in whole or in excerpts."""
    gaps = [_code(gap) for gap in draft.gaps()]
    frozen = [line for gap in gaps for line in gap]
    shown = [
        "" if is_ellipsis(line) else _key(line)
        for lines in around
        for line in lines
        if is_ellipsis(line) or _is_code(line)
    ]
    if not fenced:  # prose, unless the whole file lies within it
        if not frozen or frozen[0] not in shown or frozen[-1] not in shown:
            return
        shown = shown[shown.index(frozen[0]) : len(shown) - shown[::-1].index(frozen[-1])]
    whole = len(around) == len(gaps) and "" not in shown and len(shown) * 2 > len(frozen)
    rest = iter(frozen)
    wrong = next((line for line in shown if line and line not in rest), None)
    if wrong is not None:
        raise EditError(f"The line `{wrong[:200]}` changes frozen text. {FROZEN_RULE}")
    if whole and shown[0] == frozen[0] and shown[-1] == frozen[-1] and shown != frozen:
        lost = next(a for a, b in zip(frozen, [*shown, ""], strict=False) if a != b)
        raise EditError(f"The frozen line `{lost[:200]}` is left out. {FROZEN_RULE}")
