"""Orders a step's stages and transfers for a placement, as lines of C++.

The lines call `transport.send` and `transport.wait`, and know nothing of the backend. Each send
is matched by one wait with the same plan, in the same order on every rank. After `begin`, peers may
write to this rank's buffers; after `finish`, this rank may rewrite what it has sent.
"""

from engine.propose import phrases as say
from engine.propose.fused import straight_to_peers
from engine.propose.overlap import overlapped
from engine.propose.phrases import BEGIN, FINISH, Lines
from engine.space.directive import Backend, Completion, Directive, Placement
from engine.workload.stages import Exchange, Schedule, Stage


def step_body(schedule: Schedule, directive: Directive) -> Lines:
    paragraphs = [] if is_swapped(schedule.exchanges[0], directive) else [[BEGIN]]
    used: set[str] = set()
    for group in schedule.groups():
        if isinstance(group, Stage):
            paragraphs.append([say.call(group)])
            continue
        is_in_use = any(each.target_in_use or each.target in used for each in group)
        if is_in_use and not is_swapped(group[0], directive):
            paragraphs.append(
                ["// Peers may not write until this rank is done with the rows.", BEGIN]
            )
        used |= {buffer for each in group for buffer in (each.source, each.target)}
        paragraphs += _exchanges(schedule, group, directive)
        paragraphs[-1].append(FINISH)
    return [line for paragraph in paragraphs for line in ("", *paragraph)][1:]


def is_swapped(exchange: Exchange, directive: Directive) -> bool:
    """Whether one small kernel begins it, sends it and waits for it."""
    is_flagged = directive.backend is Backend.LSA and directive.completion is Completion.SIGNAL
    return is_flagged and exchange.control and exchange.pattern != "ring"


def compute_alone(schedule: Schedule) -> Lines:
    """The stages without the exchanges, on the data and counts that a whole step left behind."""
    lines = []
    for step in (step for step in schedule.steps if not step.control):
        if isinstance(step, Stage):
            lines.append(say.call(step))
        else:
            plan = say.plan_of(step)
            lines += [say.declare(schedule, step), *say.produce(step, plan)]
            lines += say.consume(step, plan)
    return lines


def exchanges_alone(schedule: Schedule) -> Lines:
    """Every transfer at once, so that no schedule can keep the link busier."""
    exchanges = [each for each in schedule.exchanges if not each.control]
    lines = [say.declare(schedule, each) for each in exchanges]
    for action in ("send", "wait"):
        for each in exchanges:
            lines += say.transfers(each, [action])
    return [*lines, FINISH]


def _exchanges(schedule: Schedule, group: list[Exchange], directive: Directive) -> list[Lines]:
    if directive.placement is Placement.DEFERRED or group[0].control:
        return [[say.declare(schedule, each), *_in_turn(each, directive)] for each in group]
    plans = [say.declare(schedule, each) for each in group]
    if directive.placement is Placement.TILE_FUSED and directive.backend is Backend.LSA:
        return [plans, *straight_to_peers(group)]
    return [plans, *overlapped(group, directive)]


def _in_turn(exchange: Exchange, directive: Directive) -> Lines:
    plan = say.plan_of(exchange)
    return [
        *say.produce(exchange, plan),
        say.keep(exchange),
        *say.transfers(exchange, ["swap"] if is_swapped(exchange, directive) else ["send", "wait"]),
        *say.consume(exchange, plan),
    ]
