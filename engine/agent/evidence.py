"""Chooses, from all that a search has tried, the little that is worth a prompt's tokens."""

import difflib
from collections.abc import Sequence
from typing import NamedTuple

from engine.clock.lanes import Spans
from engine.propose.knobs import describe_tuning
from engine.search.population import Cell, cell_of
from engine.standalone.scores import for_a_model
from engine.store import standings
from engine.store.records import Candidate, Status
from engine.store.store import Store

_TOP = _ARCHIVED = 3
_FAILURES, _REJECTIONS, _FINDINGS, _RECENT, _SPANS = 4, 8, 4, 24, 12
# In characters. Choosing a directive needs only a glance at code.
_DIFFS_FOR_A_DIRECTIVE, _DIFFS_FOR_CODE, _LONGEST_LOG, _LONGEST_MESSAGE = 4_000, 12_000, 4_000, 600


class Example(NamedTuple):
    candidate: Candidate
    diff: str  # from the parent


def leaders(candidates: Sequence[Candidate]) -> list[Candidate]:
    """The top few, and the best of other strategies in the archive. Best first."""
    ranked = [each for each in standings.ranked(candidates) if each.score]
    archive: dict[Cell | None, Candidate] = {}
    for each in ranked:
        archive.setdefault(cell_of(each.directive) if each.directive else None, each)
    top = ranked[:_TOP]
    return top + [each for each in archive.values() if each not in top][:_ARCHIVED]


def examples(store: Store, draft: Candidate, base: str) -> list[Example]:
    """As many of its island's leaders as fit, so that code spreads only by migration. For code,
    those nearest to its directive come first."""
    best = leaders(store.candidates() if draft.island is None else store.board(draft.island))
    chosen = [each for each in best if each.id not in (draft.parent, draft.mate)]
    room = _DIFFS_FOR_A_DIRECTIVE
    if (wanted := draft.directive) is not None:
        room = 0 if draft.mate else _DIFFS_FOR_CODE
        alike = [c for c in chosen if c.directive and c.directive.backend is wanted.backend]
        chosen = sorted(alike, key=lambda each: wanted.distance(each.directive or wanted))
    found = []
    for each in (example(store, candidate, base) for candidate in chosen):
        if len(each.diff) <= room:
            found.append(each)
            room -= len(each.diff)
    return found


def example(store: Store, candidate: Candidate, base: str) -> Example:
    lines = base.splitlines(), store.source(candidate.id).splitlines()
    return Example(candidate, "\n".join(list(difflib.unified_diff(*lines, n=2, lineterm=""))[2:]))


def failures(candidates: Sequence[Candidate], draft: Candidate) -> list[Candidate]:
    """The latest of the same parent or backend, or of any while there is no directive."""

    def is_related(each: Candidate) -> bool:
        if draft.directive is None or each.directive is None or each.parent == draft.parent:
            return True
        return each.directive.backend is draft.directive.backend

    failed = (c for c in candidates if c.status is Status.FAILED and c.id != draft.parent)
    return list(filter(is_related, failed))[-_FAILURES:]


def rejections(candidates: Sequence[Candidate]) -> list[Candidate]:
    return [each for each in candidates if each.stage is Status.REJECTED][-_REJECTIONS:]


def recent(candidates: Sequence[Candidate]) -> list[Candidate]:
    """The baselines, the leaders and the latest results, in the order in which they were made."""
    done = [each for each in candidates if each.finished]
    shown = (*filter(standings.is_baseline, done), *leaders(candidates), *done[-_RECENT:])
    return sorted({each.id: each for each in shown}.values(), key=lambda each: each.id)


def findings(failed: Candidate, source: str) -> list[str]:
    """With the lines that they name, since the source is shown without numbers."""
    lines = source.split("\n")
    return [
        f"{finding.kind}: {clipped(finding.message, 3 * _LONGEST_MESSAGE)}"
        + "".join(f"\n  line {n}: {lines[n - 1].strip()}" for n in finding.lines if n <= len(lines))
        for finding in failed.findings[:_FINDINGS]
    ]


def log_of(store: Store, failed: Candidate) -> str:
    return clipped(for_a_model(store.log(failed.id)).strip(), _LONGEST_LOG)


def row(candidate: Candidate) -> str:
    """One line about it."""
    author = "model" if candidate.model else candidate.origin
    words = [
        f"#{candidate.id} by {author}",
        f"from #{candidate.parent}" if candidate.parent else "",
    ]
    words.append(f"[{candidate.directive}]" if candidate.directive else "")
    if candidate.knobs:
        words.append(f"Knobs: {describe_tuning(candidate.knobs)}.")
    if (measured := candidate.measurement) and measured.timing:
        words.append(f"{measured.timing.ms:.4g} ms, {measured.score:.3f}x.")
    elif measured:
        words.append(f"Score {measured.score:.8g}.")
    if candidate.is_vetoed:
        words.append("VETOED.")
    if candidate.stage in (Status.FAILED, Status.UNCHECKED) and candidate.findings:
        first = candidate.findings[0]
        words.append(
            f"{candidate.stage.upper()}, {first.kind}: {first.message[:_LONGEST_MESSAGE]}."
        )
    if candidate.model and candidate.rationale:
        words.append(f"Idea: {candidate.rationale}")
    return " ".join(" ".join(words).split())


def spans(lane: Spans) -> str:
    """The narrowest gaps are closed, until few enough are left to read."""
    gaps = sorted(range(1, len(lane)), key=lambda i: lane[i - 1][1] - lane[i][0])[: _SPANS - 1]
    starts = [0, *sorted(gaps)]
    pairs = zip(starts, [*starts[1:], len(lane)], strict=True)
    return ", ".join(f"{lane[a][0]:.3f}-{lane[b - 1][1]:.3f}" for a, b in pairs if lane) or "none"


def clipped(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    return f"{text[: most * 3 // 4]}\n[...]\n{text[-(most // 4) :]}"
