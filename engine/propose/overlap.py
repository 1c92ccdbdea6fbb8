"""A group of exchanges whose rows travel, whole or in parts, while stages run on others."""

from itertools import pairwise

from engine.propose import phrases as say
from engine.propose.phrases import Lines
from engine.space.directive import Directive, Granularity, Placement
from engine.workload.stages import Exchange


def overlapped(group: list[Exchange], directive: Directive) -> list[Lines]:
    replies = {a.exchange: b for a, b in pairwise(group) if b.pattern == "reply"}
    heads = [each for each in group if each.pattern != "reply"]
    # Parts that are answered keep the link busy only if they are computed as soon as they
    # arrive. Local rows then wait until the answers are on their way.
    is_split = directive.granularity is not Granularity.PER_PEER
    late = [each for each in heads if is_split and each.exchange in replies]
    return [
        *(_depart(each, directive) for each in heads),
        *(_stay(each) for each in heads if each not in late),
        *(_arrive(each, replies.get(each.exchange), directive) for each in heads),
        *(_stay(each) for each in late),
        *(_stay(each) for each in replies.values()),
        *(_arrive(each, None, directive) for each in replies.values()),
    ]


def _depart(exchange: Exchange, directive: Directive) -> Lines:
    first = "part.hop(0)" if exchange.pattern == "ring" else "part"
    body = [*say.produce(exchange, "part"), say.transport("send", exchange, first)]
    comment = f"// {exchange.exchange}: rows leave as soon as they are ready."
    return [comment, *_each_part(exchange, body, directive)]


def _stay(exchange: Exchange) -> Lines:
    comment = f"// {exchange.exchange}: this rank's own rows, while the others travel."
    return [comment, *say.own_rows(exchange)]


def _arrive(exchange: Exchange, reply: Exchange | None, directive: Directive) -> Lines:
    comment = f"// {exchange.exchange}: rows are used as they arrive"
    if exchange.pattern == "ring":
        hop = _each_part(exchange, _one_hop(exchange, directive), directive)
        return [f"{comment}, and passed on.", *say.each_hop(hop)]
    arrived = "part.remote()" if exchange.shares_source else "part"
    if exchange.pattern == "reduce-scatter":
        arrived = say.plan_of(exchange) + _cut(exchange, directive)[1]
    body = _use(exchange, "part", arrived, directive)
    if reply:
        body.append(say.transport("send", reply, "part.reversed()"))
    comment += ", and answered." if reply else "."
    return [comment, *_each_part(exchange, body, directive)]


def _one_hop(exchange: Exchange, directive: Directive) -> Lines:
    is_fused = directive.placement is Placement.TILE_FUSED
    action = say.transport("pass_on" if is_fused else "send", exchange, "part.hop(hop + 1)")
    lines = _use(exchange, "part.hop(hop)", "part.hop(hop)", directive)
    lines.insert(0 if is_fused else 1, f"if (hop + 2 < ranks) {action}")
    return lines


def _use(exchange: Exchange, awaited: str, arrived: str, directive: Directive) -> Lines:
    wait = say.transport("wait", exchange, awaited)
    if not (exchange.gated and directive.placement is Placement.TILE_FUSED):
        return [wait, *say.consume(exchange, arrived)]
    summed = str(exchange.pattern == "reduce-scatter").lower()
    name = say.constant(exchange)
    return [
        f"transport.through_gates({name}, {arrived}, /*summed=*/{summed}, stream,",
        f"    [&](cuco::Rows rows, Gate gate) {{ {exchange.after[0]}(s, rows, stream, gate); }});",
        wait,
        *say.consume(exchange, arrived, skip=1),
    ]


def _each_part(exchange: Exchange, body: Lines, directive: Directive) -> Lines:
    # A shared source is produced with its local route too, or a lone rank would never produce it.
    whole = say.plan_of(exchange) + ("" if exchange.shares_source else ".remote()")
    loop, part = _cut(exchange, directive)
    return say.block(loop, [f"const cuco::Plan part = {whole}{part};", *body])


def _cut(exchange: Exchange, directive: Directive) -> tuple[str, str]:
    """The loop over the parts, and what selects one of them from a plan."""
    if directive.granularity is Granularity.PER_CHUNK:
        loop = "for (int chunk = 0; chunk < kParts; ++chunk) "
        return loop, ".chunk(chunk, kChunks, kTileRows, kTaper)"
    if directive.placement is Placement.TILE_PIPELINED:
        pieces = f"{say.plan_of(exchange)}.pieces(kPieceRows)"
        return f"for (int piece = 0; piece < {pieces}; ++piece) ", ".piece(piece, kPieceRows)"
    return "", ""
