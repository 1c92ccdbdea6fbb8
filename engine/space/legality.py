"""Which directives are safe and possible, and why the others are not."""

from collections.abc import Callable, Mapping

from engine.space.directive import (
    Backend,
    Completion,
    Directive,
    Granularity,
    Issuer,
    Ordering,
    Placement,
    Scope,
)

# The backends that a target lacks, each with the reason.
Lacking = Mapping[Backend, str]

_GRANULARITIES = {
    Placement.DEFERRED: {Granularity.PER_PEER},
    Placement.STREAM_SPLIT: {Granularity.PER_PEER},
    Placement.TILE_PIPELINED: {Granularity.PER_CHUNK, Granularity.PER_TILE},
    Placement.TILE_FUSED: {Granularity.PER_TILE},
}

_RULES: list[tuple[Callable[[Directive], bool], str]] = [
    (
        lambda d: d.granularity not in _GRANULARITIES[d.placement],
        "deferred and stream-split send whole blocks (per-peer), tile-pipelined sends per-chunk "
        "or per-tile, and tile-fused sends per-tile",
    ),
    (
        lambda d: d.placement is Placement.TILE_FUSED and not d.backend.on_device,
        "only a device backend can communicate from inside a compute kernel",
    ),
    (
        lambda d: d.placement is Placement.TILE_FUSED and d.completion is Completion.BARRIER,
        "a barrier for each tile deadlocks unless every rank's grid is resident at once",
    ),
    (
        lambda d: (
            d.completion in (Completion.SIGNAL_SHADOW, Completion.COUNTER)
            and not d.backend.uses_gin
        ),
        "signal shadows and counters exist only in GIN",
    ),
    (
        lambda d: (
            d.ordering is Ordering.RELAXED
            and (d.backend, d.completion) != (Backend.LSA, Completion.BARRIER)
        ),
        "with relaxed ordering a peer may see the flag before the data; only an LSA barrier in a "
        "kernel of its own needs no order",
    ),
    (
        lambda d: (
            d.placement is Placement.TILE_FUSED
            and d.backend is not Backend.GIN
            and d.ordering is not Ordering.ACQ_REL
        ),
        "stores read by a peer's running kernel need both the release and the acquire",
    ),
    (
        lambda d: d.scope is Scope.HIERARCHICAL and d.backend is not Backend.HYBRID,
        "a hierarchical scope needs both LSA and GIN, which is the hybrid backend",
    ),
    (
        lambda d: d.scope is Scope.RAIL and not d.backend.uses_gin,
        "a rail joins nodes, and LSA cannot leave one",
    ),
    (
        lambda d: d.issuer is Issuer.THREAD and d.backend is Backend.LSA,
        "LSA moves data with the issuer's own stores, and one thread cannot fill a link",
    ),
]
LIMITS = tuple(reason for _, reason in _RULES)


def refusal(directive: Directive, lacking: Lacking) -> str | None:
    """Why the directive may not be used, or None if it may."""
    if directive.backend in lacking:
        return lacking[directive.backend]
    return next((reason for is_broken, reason in _RULES if is_broken(directive)), None)
