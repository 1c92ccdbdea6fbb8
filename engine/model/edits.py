"""Turns a reply into a new source, whole or not at all."""

import re
from collections.abc import Iterator

from engine.limits import MAX_EDITS, MAX_SOURCE_BYTES, in_units
from engine.model.draft import Draft, indent_of, least_indent, squeezed
from engine.model.hunks import apply_hunk
from engine.model.placeholders import find_placeholder
from engine.model.reading import (
    EditError,
    Hunk,
    Passage,
    find_json,
    is_delimiter,
    marker_of,
    read_reply,
)
from engine.model.rewrites import (
    Rewrite,
    check_illustration,
    is_paired,
    loose_rewrites,
    marked_rewrites,
    may_be_code,
)
from engine.workload.blocks import encode

__all__ = ["EditError", "apply_reply", "find_json"]

_MAIN = re.compile(r"^[ \t]*(?:int|void|auto|def)\s+main\s*\(", re.MULTILINE)
_FORMATS = (
    "Send <<<<<<< SEARCH / ======= / >>>>>>> REPLACE edits, or whole blocks between their "
    "EVOLVE-BLOCK-START and EVOLVE-BLOCK-END lines."
)


def apply_reply(source: str, reply: str) -> str:
    """Raises EditError, with a complaint for the model, if any part cannot be applied."""
    draft, original = Draft(source), Draft(source)
    if not draft.spans:
        raise EditError("The source has no evolve block, so nothing in it may change.")
    changes = list(_changes(draft, read_reply(reply)))
    if not changes:
        raise EditError(f"The reply holds no edit. {_FORMATS}")
    if len(changes) > MAX_EDITS:
        raise EditError(f"The reply has over {MAX_EDITS:,} edits. Write whole blocks instead.")
    rewritten: set[int] = set()
    for change in changes:
        if isinstance(change, Hunk):
            apply_hunk(draft, change)
        elif _filled(change.lines) != _filled(original.body(change.block)):
            if change.block in rewritten:
                raise EditError(f"The reply has two versions of {draft.title(change.block)}.")
            rewritten.add(change.block)
            _rewrite(draft, change)
    _check(source, draft)
    return draft.text


def _changes(draft: Draft, parts: list[Hunk | Passage]) -> Iterator[Hunk | Rewrite]:
    passages = [part for part in parts if isinstance(part, Passage)]
    marked = marked_rewrites(draft, list(filter(is_paired, passages)))
    rewritten = {rewrite.block for rewrites in marked for rewrite in rewrites}
    has_markers = any(marker_of(line) for passage in passages for line in passage.lines)
    has_hunks = len(passages) < len(parts)
    has_fences = any(passage.fenced for passage in passages)
    for part in parts:
        if isinstance(part, Hunk):
            yield part
        elif is_paired(part):
            yield from marked.pop(0)
        elif any(map(marker_of, part.lines)):
            if has_hunks:
                raise EditError("Marker lines must pair up, with no SEARCH between a pair.")
            yield from loose_rewrites(draft, part)
        elif has_hunks or part.fenced != has_fences or not may_be_code(draft, part):
            continue
        elif has_markers:
            check_illustration(draft, part, rewritten)
        else:
            yield from loose_rewrites(draft, part)


def _filled(lines: list[str]) -> list[str]:
    """White space at the start of a line is kept, since in some languages it has a meaning."""
    least = len(least_indent(lines) or "")
    return [f"{len(indent_of(line)) - least}{squeezed(line)}" for line in lines if line.strip()]


def _rewrite(draft: Draft, rewrite: Rewrite) -> None:
    block, span = rewrite.block, draft.spans[rewrite.block]
    ours = least_indent(draft.body(block))
    known = {
        least_indent(rewrite.lines) or "": (
            indent_of(draft.lines[span.start - 1]) if ours is None else ours
        )
    }
    draft.write(block, span, draft.indented(block, rewrite.lines, known))


def _check(source: str, draft: Draft) -> None:
    if len(encode(draft.text)) > MAX_SOURCE_BYTES:
        raise EditError(
            f"The reply takes the source over {in_units(MAX_SOURCE_BYTES)}. Write less."
        )
    old = source.split("\n")
    if _filled(draft.lines) == _filled(old):
        raise EditError("The reply changes nothing: the code is the same after it as before.")
    known = {line.strip() for line in old}
    for block in range(len(draft.spans)):
        body = draft.body(block)
        if placeholder := find_placeholder(body, known):
            raise EditError(
                f"`{placeholder[:200]}` in {draft.title(block)} stands in for code, but nothing "
                "is filled in for it. Write the code out, or use SEARCH/REPLACE edits."
            )
        if any(is_delimiter(line) and line.strip() not in known for line in body):
            raise EditError(f"A ======= line is part of no whole edit. {_FORMATS}")
        if body and body[-1].rstrip().endswith("\\"):
            raise EditError(
                f"A backslash joins the last line of {draft.title(block)} to its marker."
            )
    if len(_MAIN.findall(draft.text)) > max(1, len(_MAIN.findall(source))):
        raise EditError("The reply adds a second `main`. Write only what belongs in the blocks.")
