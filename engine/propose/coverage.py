"""The part of the design space that the rules can write code for."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product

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

_WRITTEN: dict[str, tuple[Value, ...]] = {
    "backend": (Backend.HOST, Backend.COPY_ENGINE, Backend.LSA, Backend.GIN),
    "placement": (Placement.DEFERRED, Placement.STREAM_SPLIT, Placement.TILE_PIPELINED),
    "granularity": (Granularity.PER_PEER, Granularity.PER_CHUNK),
    "completion": (Completion.BARRIER, Completion.SIGNAL, Completion.SIGNAL_SHADOW),
    "scope": (Scope.WORLD,),
    "issuer": (Issuer.CTA, Issuer.WARP, Issuer.THREAD),
    "ordering": (Ordering.ACQ_REL,),
    "contexts": (Contexts.ONE,),
}


def gap(directive: Directive, schedule: Schedule | None = None) -> str | None:
    """Why the rules cannot write this directive, or None if they can."""
    for dimension, value in directive.values().items():
        if value is not None and value not in _WRITTEN.get(dimension, (value,)):
            return f"the rules cannot write {dimension}={value}"
    if directive.backend is Backend.LSA and directive.issuer is not Issuer.CTA:
        return "the rules copy with whole blocks on LSA (issuer=cta)"
    return None


def design_space(lacking: Lacking, pins: Pins, schedule: Schedule | None = None) -> list[Directive]:
    """Every directive that is legal, obeys the pins and can be written, in a fixed order."""
    options = _WRITTEN | {"chunks": CHUNK_COUNTS} | {name: (value,) for name, value in pins.items()}
    every = (
        Directive.of(**dict(zip(options, values, strict=True)))
        for values in product(*options.values())
    )
    pinned = (directive for directive in dict.fromkeys(every) if directive.matches(pins))
    space = [each for each in pinned if not refusal(each, lacking) and not gap(each, schedule)]
    if pins and not space:
        raise InputError(
            f"no directive can have {describe(pins)}: {_obstacle(lacking, pins)}",
            "Remove or change a pin; docs/design-space.md lists what goes together.",
        )
    return space


def island_space(
    lacking: Lacking, rules: Sequence[Rule], island: int, schedule: Schedule | None = None
) -> list[Directive]:
    """What the rules that bind an island leave it. Raises InputError if that is nothing."""
    binding = tuple(replace(each, island=None) for each in rules if each.binds(island))
    return _ruled_space(tuple(lacking.items()), binding, schedule)


def check_space(lacking: Lacking, rules: Sequence[Rule], island: int, has_model: bool) -> None:
    """Raises InputError if the rules that bind an island leave it nothing to try. A model can write
    any legal directive."""
    try:
        island_space(lacking, rules, island)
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


def _obstacle(lacking: Lacking, pins: Pins) -> str:
    """The objection to the directive that obeys the pins and gets furthest."""
    backends = (Backend.GIN, Backend.HYBRID)  # every dimension applies to these
    samples = [
        Directive.of(**({"backend": backend, "placement": each, "completion": "signal"} | pins))
        for backend, each in product(backends, (Placement.TILE_PIPELINED, *Placement))
    ]
    if not (pinned := [each for each in samples if each.matches(pins)]):
        if "chunks" in pins and not samples[0].applies("chunks"):
            return "chunks applies only to placement=tile-pipelined with granularity=per-chunk"
        unused = next(name for name in pins if not samples[0].applies(name))
        return f"{unused} does not apply to backend={samples[0].backend}"
    safe = [each for each in pinned if not refusal(each, {})]
    if not safe:
        return str(refusal(pinned[0], {}))
    return str(refusal(safe[0], lacking) or gap(safe[0]))


def cautious_directive(lacking: Lacking, pins: Pins) -> Directive | None:
    """Generation 0: LSA where it reaches every rank, else GIN, unless a pin chooses."""
    backends = [each for each in (Backend.LSA, Backend.GIN) if each not in lacking]
    backends.sort(key=lambda each: each != pins.get("backend"))
    return Directive.of(backend=backends[0]) if backends else None
