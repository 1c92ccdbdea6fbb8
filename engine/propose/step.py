"""Orders a step's stages and transfers for a placement, as lines of C++.

The lines call `transport.send` and `transport.wait`, and know nothing of the backend. Each send
is matched by one wait with the same plan, in the same order on every rank. After `begin`, peers may
write to this rank's buffers; after `finish`, this rank may rewrite what it has sent.
"""

from collections.abc import Iterable
from itertools import pairwise

from engine.space.directive import Placement
from engine.workload.stages import Exchange, Schedule, Stage

Lines = list[str]

_BEGIN = "transport.begin(stream);"
_FINISH = "transport.finish(stream);"
_CHUNK = ".chunk(chunk, kChunks, kTileRows)"


def step_body(schedule: Schedule, placement: Placement) -> Lines:
    paragraphs = [[_BEGIN]]
    used: set[str] = set()
    for group in schedule.groups():
        if isinstance(group, Stage):
            paragraphs.append([_call(group)])
            continue
        if any(each.target_in_use or each.target in used for each in group):
            paragraphs.append(
                ["// Peers may not write until this rank is done with the rows.", _BEGIN]
            )
        used |= {buffer for each in group for buffer in (each.source, each.target)}
        if placement is Placement.DEFERRED or group[0].control:
            paragraphs += [[_declare(schedule, each), *_in_turn(each)] for each in group]
        else:
            paragraphs.append([_declare(schedule, each) for each in group])
            paragraphs += _overlapped(group, chunked=placement is Placement.TILE_PIPELINED)
        paragraphs[-1].append(_FINISH)
    return _join(paragraphs)


def compute_alone(schedule: Schedule) -> Lines:
    """The stages without the exchanges, on the data and counts that a whole step left behind."""
    lines = []
    for step in (step for step in schedule.steps if not step.control):
        if isinstance(step, Stage):
            lines.append(_call(step))
        else:
            plan = _plan(step)
            lines += [_declare(schedule, step), *_produce(step, plan), *_consume(step, plan)]
    return lines


def exchanges_alone(schedule: Schedule) -> Lines:
    """Every transfer at once, so that no schedule can keep the link busier."""
    exchanges = [each for each in schedule.exchanges if not each.control]
    lines = [_declare(schedule, each) for each in exchanges]
    for action in ("send", "wait"):
        for each in exchanges:
            lines += _transfers(each, [action])
    return [*lines, _FINISH]


def constant(exchange: Exchange) -> str:
    return "k" + exchange.exchange.title().replace("_", "")


def _in_turn(exchange: Exchange) -> Lines:
    plan = _plan(exchange)
    return [
        *_produce(exchange, plan),
        _keep(exchange),
        *_transfers(exchange, ["send", "wait"]),
        *_consume(exchange, plan),
    ]


def _transfers(exchange: Exchange, actions: list[str]) -> Lines:
    if exchange.pattern == "ring":
        hop = f"{_plan(exchange)}.hop(hop)"
        return _each_hop([_transport(action, exchange, hop) for action in actions])
    return [_transport(action, exchange, f"{_plan(exchange)}.remote()") for action in actions]


def _overlapped(group: list[Exchange], chunked: bool) -> list[Lines]:
    replies = {a.exchange: b for a, b in pairwise(group) if b.pattern == "reply"}
    heads = [each for each in group if each.pattern != "reply"]
    # Chunks that are answered keep the link busy only if they are computed as soon as they
    # arrive. Local rows then wait until the answers are on their way.
    late = [each for each in heads if chunked and each.exchange in replies]
    return [
        *(_depart(each, chunked) for each in heads),
        *(_stay(each) for each in heads if each not in late),
        *(_arrive(each, replies.get(each.exchange), chunked) for each in heads),
        *(_stay(each) for each in late),
        *(_stay(each) for each in replies.values()),
        *(_arrive(each, None, chunked) for each in replies.values()),
    ]


def _depart(exchange: Exchange, chunked: bool) -> Lines:
    first = "part.hop(0)" if exchange.pattern == "ring" else "part"
    body = [*_produce(exchange, "part"), _transport("send", exchange, first)]
    comment = f"// {exchange.exchange}: rows leave as soon as they are ready."
    return [comment, *_each_part(exchange, body, chunked)]


def _stay(exchange: Exchange) -> Lines:
    local = f"{_plan(exchange)}.local()"
    return [
        f"// {exchange.exchange}: this rank's own rows, while the others travel.",
        *([] if exchange.shares_source else _produce(exchange, local)),
        _keep(exchange),
        *([] if exchange.pattern == "reduce-scatter" else _consume(exchange, local)),
    ]


def _arrive(exchange: Exchange, reply: Exchange | None, chunked: bool) -> Lines:
    comment = f"// {exchange.exchange}: rows are used as they arrive"
    if exchange.pattern == "ring":
        body = [
            _transport("wait", exchange, "part.hop(hop)"),
            f"if (hop + 2 < ranks) {_transport('send', exchange, 'part.hop(hop + 1)')}",
            *_consume(exchange, "part.hop(hop)"),
        ]
        return [f"{comment}, and passed on.", *_each_hop(_each_part(exchange, body, chunked))]
    arrived = "part.remote()" if exchange.shares_source else "part"
    body = [_transport("wait", exchange, "part")]
    if exchange.pattern == "reduce-scatter":
        arrived = _plan(exchange) + (_CHUNK if chunked else "")
    body += _consume(exchange, arrived)
    if reply:
        body.append(_transport("send", reply, "part.reversed()"))
    return [comment + (", and answered." if reply else "."), *_each_part(exchange, body, chunked)]


def _each_part(exchange: Exchange, body: Lines, chunked: bool) -> Lines:
    # A shared source is produced with its local route too, or a lone rank would never produce it.
    part = _plan(exchange) + ("" if exchange.shares_source else ".remote()")
    head = "for (int chunk = 0; chunk < kChunks; ++chunk) " if chunked else ""
    return _block(head, [f"const cuco::Plan part = {part}{_CHUNK if chunked else ''};", *body])


def _each_hop(body: Lines) -> Lines:
    return _block("for (int hop = 0; hop + 1 < ranks; ++hop) ", body)


def _produce(exchange: Exchange, plan: str) -> Lines:
    return _on_rows(exchange.before, f"{plan}.sources()")


def _consume(exchange: Exchange, plan: str) -> Lines:
    ranges = "first_slot" if exchange.pattern == "reduce-scatter" else "targets"
    return _on_rows(exchange.after, f"{plan}.{ranges}()")


def _on_rows(stages: tuple[str, ...], ranges: str) -> Lines:
    head = f"for (const cuco::Rows rows : {ranges}) "
    calls = [f"{stage}(s, rows, stream);" for stage in stages]
    return _block(head, calls) if len(calls) > 1 else [head + call for call in calls]


def _declare(schedule: Schedule, exchange: Exchange) -> str:
    if exchange.pattern == "reply":
        asked = schedule.exchanges[schedule.exchanges.index(exchange) - 1]
        value = f"{_plan(asked)}.reversed()"
    else:
        value = f"cuco::Plan::of(s, rank, ranks, {exchange.route})"
    return f"const cuco::Plan {_plan(exchange)} = {value};"


def _plan(exchange: Exchange) -> str:
    return f"{exchange.exchange}_plan"


def _call(stage: Stage) -> str:
    return f"{stage.stage}(s, stream);"


def _keep(exchange: Exchange) -> str:
    return f"keep_own_rows(channels[{constant(exchange)}], {_plan(exchange)}, stream);"


def _transport(action: str, exchange: Exchange, plan: str) -> str:
    return f"transport.{action}({constant(exchange)}, {plan}, stream);"


def _block(head: str, body: Lines) -> Lines:
    return [f"{head}{{", *(f"  {line}" for line in body), "}"]


def _join(paragraphs: Iterable[Lines]) -> Lines:
    return [line for paragraph in paragraphs for line in ("", *paragraph)][1:]
