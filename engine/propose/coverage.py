"""The part of the design space that the rules can write code for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import Any

from engine.errors import InputError
from engine.space.directive import (
    NAMED_VALUES,
    Backend,
    Completion,
    Contexts,
    Directive,
    Granularity,
    Issuer,
    Ordering,
    Placement,
    Scope,
    Value,
)
from engine.space.legality import Lacking, refusal
from engine.space.pins import Pins, Rule, as_pins, broken_rule, describe
from engine.workload.stages import Schedule

CHUNK_COUNTS = (2, 3, 4, 6, 8, 12, 16)

_Options = dict[str, tuple[Value, ...]]

_ON_DEVICE: _Options = {"completion": tuple(Completion), "issuer": tuple(Issuer)}
# What may vary for each backend. `refusal` and `gap` then take out what does not go together.
_CHOICES: dict[Backend, _Options] = {
    Backend.HOST: {},
    Backend.COPY_ENGINE: {},
    Backend.LSA: {
        "completion": (Completion.BARRIER, Completion.SIGNAL),
        "issuer": tuple(Issuer),
        "scope": (Scope.WORLD, Scope.LOCAL),
        "ordering": tuple(reversed(Ordering)),
    },
    Backend.GIN: _ON_DEVICE | {"contexts": tuple(Contexts)},
    Backend.HYBRID: _ON_DEVICE
    | {"contexts": tuple(Contexts), "scope": (Scope.WORLD, Scope.RAIL, Scope.HIERARCHICAL)},
}

_GAPS: list[tuple[Callable[[Directive], bool], str]] = [
    (
        lambda d: (
            d.ordering not in (None, Ordering.ACQ_REL)
            and (d.backend, d.completion) != (Backend.LSA, Completion.BARRIER)
        ),
        "the rules weaken the ordering only of an LSA barrier",
    ),
    (
        lambda d: d.backend.uses_gin and d.scope is Scope.LOCAL,
        "the rules keep within a node only on LSA",
    ),
    (
        lambda d: d.backend is Backend.GIN and d.scope is Scope.RAIL,
        "a rail reaches one rank of each node, so the rules need backend=hybrid for the others",
    ),
    (
        lambda d: (
            d.granularity is Granularity.PER_TILE
            and (d.completion in (None, Completion.BARRIER) or d.scope is Scope.RAIL)
        ),
        "ranks have different numbers of tiles, so the rules send them only from the device, "
        "straight to each peer and with no barrier",
    ),
    (
        lambda d: (
            d.scope is Scope.RAIL
            and (
                d.completion not in (Completion.BARRIER, Completion.SIGNAL)
                or d.contexts is not Contexts.ONE
            )
        ),
        "on a rail the rules use one context, with a barrier or a signal",
    ),
    (
        lambda d: d.scope is Scope.HIERARCHICAL and d.completion is Completion.BARRIER,
        "a barrier through other ranks says nothing of a put's arrival, so it needs signals too",
    ),
    (
        lambda d: (
            d.placement is Placement.TILE_FUSED
            and (
                d.backend is Backend.HYBRID
                or d.completion is not Completion.SIGNAL
                or d.contexts not in (None, Contexts.ONE)
            )
        ),
        "the rules fuse on LSA, or on one GIN context, with completion=signal",
    ),
]


def gap(directive: Directive, schedule: Schedule | None = None) -> str | None:
    """Why the rules cannot write this directive, or None if they can. Without a schedule, for any
    workload at all."""
    if reason := next((reason for applies, reason in _GAPS if applies(directive)), None):
        return reason
    if schedule and directive.placement is Placement.TILE_FUSED:
        key = "direct" if directive.backend is Backend.LSA else "gated"
        if not any(getattr(each, key) for each in schedule.exchanges):
            return f"to fuse on {directive.backend}, the rules need an exchange marked '{key}'"
        if key == "direct" and not schedule.needs_copies and directive.issuer is not Issuer.CTA:
            return "every exchange is direct, so there is no copy for an issuer to make"
    return None


def design_space(lacking: Lacking, pins: Pins, schedule: Schedule | None = None) -> list[Directive]:
    """Every directive that is legal, obeys the pins and can be written, in a fixed order."""
    counts = (pins["chunks"],) if "chunks" in pins else CHUNK_COUNTS
    space = [
        each
        for backend in Backend
        if backend not in lacking and pins.get("backend", backend) == backend
        for each in _written(backend, counts)
        if each.matches(pins)
        and not (each.placement is Placement.TILE_FUSED and gap(each, schedule))
    ]
    if pins and not space:
        raise InputError(
            f"no directive can have {describe(pins)}: {_obstacle(lacking, pins, schedule)}",
            "Remove or change a pin; docs/design-space.md lists what goes together.",
        )
    return space


@lru_cache(32)
def _written(backend: Backend, counts: tuple[Value, ...]) -> list[Directive]:
    pipelined = Directive.of(backend=backend, placement=Placement.TILE_PIPELINED)
    cuts = [
        Directive.of(backend=backend),
        Directive.of(backend=backend, placement=Placement.STREAM_SPLIT),
        *(replace(pipelined, chunks=int(count)) for count in counts),
        replace(pipelined, granularity=Granularity.PER_TILE),
        Directive.of(backend=backend, placement=Placement.TILE_FUSED),
    ]
    options = _CHOICES[backend]
    changes: list[dict[str, Any]] = [
        dict(zip(options, values, strict=True)) for values in product(*options.values())
    ]
    every = (replace(cut, **change) for cut in cuts for change in changes)
    return [each for each in every if not refusal(each, {}) and not gap(each)]


def island_space(
    lacking: Lacking, rules: Sequence[Rule], island: int, schedule: Schedule | None = None
) -> list[Directive]:
    """What the rules that bind an island leave it. Raises InputError if that is nothing."""
    binding = tuple(replace(each, island=None) for each in rules if each.binds(island))
    return _ruled_space(tuple(lacking.items()), binding, schedule)


def check_space(
    lacking: Lacking, rules: Sequence[Rule], island: int, has_model: bool, schedule: Schedule | None
) -> None:
    """Raises InputError if the rules that bind an island leave it nothing to try. A model can write
    any legal directive."""
    try:
        island_space(lacking, rules, island, schedule)
    except InputError:
        if not (has_model and _has_legal_directive(lacking, rules, island)):
            raise


def _has_legal_directive(lacking: Lacking, rules: Sequence[Rule], island: int) -> bool:
    pins = {r.dimension: (r.value,) for r in rules if r.kind == "pin" and r.binds(island)}
    options = {name: tuple(values) for name, values in NAMED_VALUES.items()} | pins
    every = (Directive.of(**dict(zip(options, v, strict=True))) for v in product(*options.values()))
    return any(not refusal(d, lacking) and not broken_rule(rules, d, island) for d in every)


@lru_cache(128)
def _ruled_space(
    lacking: tuple[tuple[Backend, str], ...], rules: tuple[Rule, ...], schedule: Schedule | None
) -> list[Directive]:
    pins = as_pins((each.dimension, each.value) for each in rules if each.kind == "pin")
    pinned = design_space(dict(lacking), pins, schedule)
    space = [each for each in pinned if not broken_rule(rules, each, None)]
    if pinned and not space:
        raise InputError(
            f"no directive would be left by {', '.join(map(str, rules))}",
            "Lift one of the others first.",
        )
    return space


def _obstacle(lacking: Lacking, pins: Pins, schedule: Schedule | None) -> str:
    """The objection to the directive that obeys the pins and gets furthest."""
    backends = (Backend.HYBRID, Backend.GIN, Backend.LSA)  # every dimension applies to the first
    names = "backend", "placement", "completion"
    choices = backends, (Placement.TILE_PIPELINED, *Placement), ("signal", "barrier")
    samples = [
        Directive.of(**(dict(zip(names, each, strict=True)) | pins)) for each in product(*choices)
    ]
    if not (pinned := [each for each in samples if each.matches(pins)]):
        if "chunks" in pins and not samples[0].applies("chunks"):
            return "chunks applies only to placement=tile-pipelined with granularity=per-chunk"
        unused = next(name for name in pins if not samples[0].applies(name))
        return f"{unused} does not apply to backend={samples[0].backend}"
    safe = [each for each in pinned if not refusal(each, {})]
    if not safe:
        return str(refusal(pinned[0], {}))
    best = min(safe, key=lambda each: (bool(gap(each, schedule)), each.backend in lacking))
    return str(refusal(best, lacking) or gap(best, schedule))


def cautious_directive(lacking: Lacking, pins: Pins) -> Directive | None:
    """Generation 0: LSA where it reaches every rank, else GIN, unless a pin chooses."""
    backends = [each for each in (Backend.LSA, Backend.GIN) if each not in lacking]
    backends.sort(key=lambda each: each != pins.get("backend"))
    return Directive.of(backend=backends[0]) if backends else None
