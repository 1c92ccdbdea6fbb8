"""Times a candidate's ablations against it, and says what each choice is worth."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Protocol

from engine.evaluate.results import Comparison, Finding, Timing
from engine.evaluate.statistics import summarise
from engine.explain.ablations import Ablation, Ablations
from engine.space.directive import Backend


class Comparer(Protocol):
    def compare(
        self, source: str, others: Sequence[str], trusted: bool
    ) -> Generator[Comparison | Finding, None, None]: ...


@dataclass(frozen=True)
class Worth:
    """Differences and ratios are taken within a round, so drift cancels."""

    ms_with: float
    ms_without: float
    saved: Timing
    speedup: Timing  # a ratio

    @classmethod
    def of(cls, comparison: Comparison) -> "Worth":
        own, other = comparison.own, comparison.other
        pairs = list(zip(own, other, strict=True))
        saved, speedup = summarise([b - a for a, b in pairs]), summarise([b / a for a, b in pairs])
        return cls(summarise(own).ms, summarise(other).ms, saved, speedup)

    @property
    def is_within_noise(self) -> bool:
        return self.saved.low <= 0 <= self.saved.high


@dataclass(frozen=True)
class Row:
    choice: str
    value: str
    undone: str
    note: str
    worth: Worth | None = None

    def as_json(self) -> dict[str, Any]:
        worth = self.worth
        return {
            "choice": self.choice,
            "value": self.value,
            "undone": self.undone,
            "note": self.note or None,
            "ms_with": worth and worth.ms_with,
            "ms_without": worth and worth.ms_without,
            "saved_ms": worth and worth.saved.ms,
            "saved_interval_ms": worth and list(worth.saved[1:]),
            "speedup": worth and worth.speedup.ms,
            "speedup_interval": worth and list(worth.speedup[1:]),
            "within_noise": worth and worth.is_within_noise,
        }


def weigh(
    cascade: Comparer, source: str, ablations: Ablations, zero: Backend, tell: Callable[[str], None]
) -> list[Row]:
    """A schedule that the rules did not write comes first, and then the most valuable."""
    # Only the rules' code on the seed's kernels is trusted to share a worker.
    trusted = ablations.base == ablations.on_seed_kernels
    first = []
    if schedule := ablations.of_the_schedule():
        first = _rows(cascade, source, [schedule], trusted, tell)
        if first[0].worth is None:
            return first
    rest = _rows(cascade, ablations.base, list(ablations.of_the_base(zero)), trusted, tell)
    return first + sorted(rest, key=lambda row: (not row.worth, row.worth and -row.worth.saved.ms))


def _rows(
    cascade: Comparer,
    source: str,
    ablations: list[Ablation],
    trusted: bool,
    tell: Callable[[str], None],
) -> list[Row]:
    """Two choices that can only be undone together are timed once."""
    choices = {each.source: each.choice for each in ablations if each.source}
    results: dict[str | None, Comparison | Finding] = {}
    with closing(cascade.compare(source, list(choices), trusted)) as compared:
        for number, (other, choice) in enumerate(choices.items(), 1):
            tell(f"undoing {choice} ({number} of {len(choices)})")
            results[other] = next(compared)
    return [_row(each, results.get(each.source)) for each in ablations]


def _row(ablation: Ablation, result: Comparison | Finding | None) -> Row:
    row = Row(ablation.choice, ablation.value, ablation.undone, ablation.note)
    if isinstance(result, Finding):
        return _noted(row, f"undone, it fails: {result.kind}: {result.message[:300]}")
    if result and result.is_unchecked:
        row = _noted(row, "undone, it could not be checked for races")
    return replace(row, worth=result and Worth.of(result))


def _noted(row: Row, note: str) -> Row:
    return replace(row, note="; ".join(filter(None, (row.note, note))))
