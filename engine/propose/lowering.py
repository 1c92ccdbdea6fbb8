"""Writes the schedule block of a source for a directive. The kernels stay as they are."""

from pathlib import Path

from engine.propose import step
from engine.propose.coverage import gap
from engine.space.directive import Backend, Completion, Directive, Placement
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
    likely = (Backend.LSA, Backend.GIN, Backend.COPY_ENGINE, Backend.HOST)
    backends = [each for each in likely if each not in lacking]
    whole_gpu = schedule.model_copy(update={"leave_sms": None})
    cautious = Directive.of(backend=backends[0])
    exchanges = step.exchanges_alone(schedule)
    return _render(source, whole_gpu, cautious, step.compute_alone(schedule)), {
        each: _render(source, schedule, Directive.of(backend=each, completion="signal"), exchanges)
        for each in backends
    }


def _render(
    source: str, schedule: Schedule, directive: Directive, probe: step.Lines | None = None
) -> str:
    if reason := refusal(directive, {}) or gap(directive):
        raise ValueError(reason)
    # A GIN put returns at once. Every other way of sending occupies its stream.
    only_posts = directive.backend is Backend.GIN and directive.completion is not Completion.BARRIER
    text = (
        templates_in(Path(__file__).with_name("templates"))
        .get_template("schedule.cu.j2")
        .render(
            d=directive,
            directive=directive_lines(directive),
            schedule=schedule,
            constant=step.constant,
            buffers=list(
                dict.fromkeys(b for x in schedule.exchanges for b in (x.source, x.target))
            ),
            signalled=directive.completion not in (None, Completion.BARRIER),
            side_stream=directive.placement is not Placement.DEFERRED and not only_posts,
            body=step.step_body(schedule, directive.placement),
            probe=probe,
        )
    )
    return replace_block(source, SCHEDULE_BLOCK, text)
