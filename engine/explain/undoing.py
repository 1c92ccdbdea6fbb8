"""The directives that lie one choice nearer to generation 0."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from engine.propose.coverage import CHUNK_COUNTS, design_space
from engine.space.directive import DIMENSIONS, Backend, Directive, Placement, Value
from engine.space.legality import Lacking
from engine.workload.stages import Schedule


class Undoing(NamedTuple):
    dimension: str
    cautious: Value
    directive: Directive | None  # None if it cannot be undone
    note: str


def undoings(
    directive: Directive, zero: Backend, lacking: Lacking, schedule: Schedule
) -> Iterator[Undoing]:
    """`zero` is generation 0's backend. Its other values are the cautious ones."""
    space = writable(directive, lacking, schedule)
    # Granularity and chunks follow from the placement, so they are cautious for this one.
    cautious = Directive.of(backend=directive.backend, placement=directive.placement).values()
    cautious |= {"backend": zero, "placement": Placement.DEFERRED}
    if directive.backend is zero and lacking.keys() >= set(Backend) - {zero}:
        cautious["backend"] = Backend.HOST  # so that its absence from the list is explained
    for dimension, value in directive.values().items():
        wanted = cautious[dimension]
        if value is None or wanted is None or value == wanted:
            continue
        if options := [each for each in space if each.matches({dimension: wanted})]:
            found = nearest(directive, options)
            others = differences(directive, found, but=dimension)
            yield Undoing(dimension, wanted, found, others and f"this also needs {others}")
        else:
            why = lacking.get(Backend(str(wanted))) if dimension == "backend" else None
            why = why or f"the rules can write nothing here with {dimension}={wanted}"
            yield Undoing(dimension, wanted, None, f"it cannot be undone: {why}")


def writable(like: Directive, lacking: Lacking, schedule: Schedule) -> list[Directive]:
    """With its count of chunks too, which a person or a model may have chosen freely."""
    space = design_space(lacking, {}, schedule)
    chunked = (each for each in space if like.chunks and each.chunks == CHUNK_COUNTS[0])
    return [*space, *(replace(each, chunks=like.chunks) for each in chunked)]


def nearest(directive: Directive, options: Sequence[Directive]) -> Directive:
    """The fewest changes; then the smallest, and the most cautious."""
    placements = list(Placement)

    def cost(other: Directive) -> tuple[int, ...]:
        return (
            len(_changed(directive, other)),
            other.backend is not directive.backend,
            abs(placements.index(other.placement) - placements.index(directive.placement)),
            other.distance(Directive.of(backend=other.backend, placement=other.placement)),
        )

    return min(options, key=cost)


def differences(before: Directive, after: Directive, but: str = "") -> str:
    """With the values that only `after` has, unless they are the cautious ones."""
    cautious = Directive.of(backend=after.backend).values()
    names = [
        name
        for name, value in after.values().items()
        if name in _changed(before, after) or (not before.applies(name) and value != cautious[name])
    ]
    return ", ".join(f"{name}={getattr(after, name)}" for name in names if name != but)


def _changed(before: Directive, after: Directive) -> list[str]:
    """What applies to only one, or follows from a new placement, is no change of its own."""
    usual = Directive.of(backend=after.backend, placement=after.placement).granularity
    follows = after.placement is not before.placement and after.granularity is usual
    return [
        name
        for name in DIMENSIONS
        if before.applies(name) and after.applies(name)
        if getattr(before, name) != getattr(after, name) and not (name == "granularity" and follows)
    ]
