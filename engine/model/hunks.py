"""Applies one SEARCH/REPLACE block."""

import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher, get_close_matches

from engine.model.draft import Draft, indent_of, squeezed
from engine.model.reading import EditError, Hunk, marker_of, trimmed

FROZEN_RULE = (
    "Only the lines between EVOLVE-BLOCK-START and EVOLVE-BLOCK-END may change; the markers and "
    "everything outside them are frozen."
)
_SHOWN_LINES = 30


def apply_hunk(draft: Draft, hunk: Hunk) -> None:
    if not trimmed(hunk.search):
        raise EditError(
            f"Edit {hunk.number} has an empty SEARCH. To insert, search for a line next to the "
            "place and repeat it in REPLACE. To fill an empty block, write it with its markers."
        )
    hunk = _without_margins(hunk)
    frozen = False
    for places in _matches(draft, hunk):
        inside = [(lines, edit) for lines, edit in places if _reaches_a_block(draft, lines)]
        if len(inside) > 1:
            raise EditError(_matches_often(draft, hunk, [lines for lines, _ in inside]))
        if inside:
            return _replace(draft, *inside[0])
        frozen = frozen or bool(places)
    if frozen:
        raise EditError(f"The SEARCH of edit {hunk.number} matches only frozen text. {FROZEN_RULE}")
    raise EditError(_matches_nowhere(draft, hunk))


def _without_margins(hunk: Hunk) -> Hunk:
    """Blank lines around a SEARCH take no part in matching, so their copies in REPLACE go too."""
    search, replace = list(hunk.search), list(hunk.replace)
    for _ in range(2):
        search.reverse()
        replace.reverse()
        while not search[-1].strip():
            search.pop()
            if replace and not replace[-1].strip():
                replace.pop()
    return Hunk(hunk.number, search, replace if trimmed(replace) else [])


def _matches(draft: Draft, hunk: Hunk) -> Iterator[list[tuple[range, Hunk]]]:
    """The places that match, from the strictest reading to the loosest."""
    for key in (str.rstrip, squeezed):
        yield [(lines, hunk) for lines in _whole_lines(draft.lines, hunk.search, key)]
    yield list(_parts_of_lines(draft, hunk))


def _whole_lines(lines: list[str], search: list[str], key: Callable[[str], str]) -> list[range]:
    wanted = [key(line) for line in search if line.strip()]
    filled = [at for at, line in enumerate(lines) if line.strip()]
    keys = [key(lines[at]) for at in filled]
    return [
        range(filled[first], filled[first + len(wanted) - 1] + 1)
        for first, text in enumerate(keys)
        if text == wanted[0] and keys[first : first + len(wanted)] == wanted
    ]


def _parts_of_lines(draft: Draft, hunk: Hunk) -> Iterator[tuple[range, Hunk]]:
    """A SEARCH that begins or ends within a line, though not within a word, is widened."""
    text = "".join(f"{line.rstrip()}\n" for line in draft.lines)
    search = "\n".join(line.rstrip() for line in hunk.search).lstrip()
    if search not in text:  # a long pattern takes seconds to compile
        return
    before = r"(?<![\w.])" if re.match(r"\w", search) else ""
    after = r"(?!\w|\.\d)" if re.match(r"\w", search[-1]) else ""
    first = counted = 0
    for found in re.finditer(f"(?={before}{re.escape(search)}{after})", text):
        start, end = found.start(), found.start() + len(search)
        head, tail = text[text.rfind("\n", 0, start) + 1 : start], text[end : text.index("\n", end)]
        if "//" in head:
            continue  # code that is quoted in a comment is not the code that was meant
        first, counted = first + text.count("\n", counted, start), start
        old, new = (
            (head + middle + tail).split("\n")
            for middle in (search, "\n".join(hunk.replace).lstrip())
        )
        yield range(first, first + len(old)), Hunk(hunk.number, old, new)


def _reaches_a_block(draft: Draft, lines: range) -> bool:
    return any(lines.start <= span.stop and span.start <= lines.stop for span in draft.spans)


def _replace(draft: Draft, lines: range, hunk: Hunk) -> None:
    """The match may run over markers and frozen lines, provided that REPLACE repeats them."""
    quoted = [line for line in hunk.search if line.strip()]
    found = [draft.lines[at].removesuffix("\r") for at in lines if draft.lines[at].strip()]
    known = {indent_of(theirs): indent_of(ours) for theirs, ours in zip(quoted, found, strict=True)}
    kept = dict(zip(quoted, found, strict=True))
    old = _between_markers(draft.lines, lines)
    new = _between_markers(hunk.replace, range(len(hunk.replace)))
    complaint = EditError(f"Edit {hunk.number} changes frozen text. {FROZEN_RULE}")
    if [marker_of(draft.lines[part.stop]) for part in old[:-1]] != [
        marker_of(hunk.replace[part.stop]) for part in new[:-1]
    ]:
        raise complaint
    for was, now in reversed(list(zip(old, new, strict=True))):
        text = hunk.replace[now.start : now.stop]
        if (block := draft.block_holding(was)) is not None:
            moved = zip(text, draft.indented(block, text, known), strict=True)
            draft.write(block, was, [kept.get(line, fitted) for line, fitted in moved])
        elif "".join(text).split() != "".join(draft.lines[was.start : was.stop]).split():
            raise complaint


def _between_markers(lines: list[str], within: range) -> list[range]:
    markers = [at for at in within if marker_of(lines[at])]
    starts = [within.start, *(at + 1 for at in markers)]
    return [range(*ends) for ends in zip(starts, [*markers, within.stop], strict=True)]


def _matches_often(draft: Draft, hunk: Hunk, places: list[range]) -> str:
    shown = "\nand\n".join(_quote(draft, range(at.start - 2, at.stop + 2)) for at in places[:3])
    return (
        f"The SEARCH of edit {hunk.number} matches {len(places)} places. Add neighbouring lines "
        f"until it matches only one. The places include:\n{shown}"
    )


def _matches_nowhere(draft: Draft, hunk: Hunk) -> str:
    have = [squeezed(line) for line in draft.lines]
    want = [squeezed(line) for line in hunk.search]
    present = {"", *have}
    absent = next((line for line in want if line not in present), None)
    complaint = f"The SEARCH of edit {hunk.number} matches nothing. Copy its lines exactly"
    complaint += " from the code as the earlier edits leave it." if hunk.number > 1 else "."
    if absent:
        complaint += f" The code has no line `{absent[:200]}`."
    run = SequenceMatcher(lambda line: len(line) < 4, have, want, autojunk=False)
    at, offset, size = run.find_longest_match()
    if not size:
        longest = max(want, key=len)
        if not (close := get_close_matches(longest[:200], have, n=1, cutoff=0.3)):
            return complaint
        at, offset = have.index(close[0]), want.index(longest)
    # Of a long SEARCH, the part that went wrong is the one to show.
    skipped = max(0, want.index(absent) - _SHOWN_LINES // 2) if absent else 0
    near = range(at - offset + skipped - 2, at - offset + len(want) + 2)
    return f"{complaint} The nearest lines are:\n{_quote(draft, near)}"


def _quote(draft: Draft, lines: range) -> str:
    shown = draft.lines[max(0, lines.start) : lines.stop][:_SHOWN_LINES]
    return "\n".join(["```", *(line.rstrip()[:200] for line in shown), "```"])
