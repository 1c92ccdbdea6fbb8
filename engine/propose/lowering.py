"""Writes the schedule block of a source for a directive. The kernels stay as they are."""

from pathlib import Path

from engine.propose import step
from engine.propose.coverage import gap
from engine.propose.phrases import Lines, constant
from engine.space.directive import Backend, Completion, Contexts, Directive, Placement, Scope
from engine.space.legality import Lacking, refusal
from engine.space.readback import directive_lines
from engine.templates import templates_in
from engine.workload.blocks import replace_block
from engine.workload.load import SCHEDULE_BLOCK
from engine.workload.stages import Schedule


def lower(source: str, schedule: Schedule, directive: Directive) -> str:
    return _render(source, schedule, directive)


def limit_probes(
    source: str, schedule: Schedule, lacking: Lacking
) -> tuple[str, dict[Backend, str]]:
    """Programs whose every second step runs only the compute, with the whole GPU to itself, or
    only the exchanges, on each legal transport. The likely fastest transport comes first."""
    likely = (Backend.LSA, Backend.HYBRID, Backend.GIN, Backend.COPY_ENGINE, Backend.HOST)
    backends = [each for each in likely if each not in lacking]
    if Backend.LSA in backends and Backend.HYBRID in backends:  # on one node they are the same
        backends.remove(Backend.HYBRID)
    whole_gpu = schedule.model_copy(update={"leave_sms": None})
    cautious = Directive.of(backend=backends[0])
    exchanges = step.exchanges_alone(schedule)
    return _render(source, whole_gpu, cautious, step.compute_alone(schedule)), {
        each: _render(source, schedule, _least_traffic(schedule, each), exchanges)
        for each in backends
    }


def _least_traffic(schedule: Schedule, backend: Backend) -> Directive:
    gathers = any(x.pattern == "all-gather" and not x.control for x in schedule.exchanges)
    scope = Scope.RAIL if gathers and backend is Backend.HYBRID else Scope.WORLD
    return Directive.of(backend=backend, completion=Completion.SIGNAL, scope=scope)


def _render(
    source: str, schedule: Schedule, directive: Directive, probe: Lines | None = None
) -> str:
    if reason := refusal(directive, {}) or gap(directive, schedule):
        raise ValueError(reason)
    template = templates_in(Path(__file__).with_name("templates")).get_template("schedule.cu.j2")
    text = template.render(
        d=directive,
        directive=directive_lines(directive),
        schedule=schedule,
        constant=constant,
        buffers=list(dict.fromkeys(b for x in schedule.exchanges for b in (x.source, x.target))),
        body=step.step_body(schedule, directive),
        probe=probe,
        swaps=any(step.is_swapped(each, directive) for each in schedule.exchanges),
        **_traits(directive),
        **_fusion(schedule, directive),
    )
    return replace_block(source, SCHEDULE_BLOCK, text)


def _traits(d: Directive) -> dict[str, object]:
    """What the templates ask about the transport."""
    is_fused = d.placement is Placement.TILE_FUSED
    transport = "rail" if d.scope is Scope.RAIL else str(d.backend)
    posted = d.completion in (Completion.SIGNAL, Completion.SIGNAL_SHADOW)
    return {
        "transport": "gin_tiles" if is_fused and d.backend is Backend.GIN else transport,
        "signalled": d.completion not in (None, Completion.BARRIER),
        "striped": d.contexts in (Contexts.TWO, Contexts.MANY),
        # A GIN put returns at once. Every other way of sending occupies its stream.
        "only_posts": posted and transport in ("gin", "rail"),
        "peer_pointer": "ncclGetLsaPointer" if d.scope is Scope.LOCAL else "ncclGetPeerPointer",
    }


def _fusion(schedule: Schedule, d: Directive) -> dict[str, object]:
    moved = [each for each in schedule.exchanges if not each.control]
    overlaps = d.placement is not Placement.DEFERRED
    reaches_peers = d.placement is Placement.TILE_FUSED and d.backend is Backend.LSA
    return {
        "direct": {each.direct for each in moved if each.direct and overlaps},
        "copies": schedule.needs_copies or not reaches_peers,
        "reaches_peers": reaches_peers,
        "side_stream": overlaps and not reaches_peers,
        "has_ring": any(each.pattern == "ring" for each in moved),
    }
