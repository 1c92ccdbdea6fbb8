"""A group of exchanges on LSA whose stages store to, or load from, their peers' memory."""

from engine.propose import phrases as say
from engine.propose.phrases import Lines
from engine.workload.stages import Exchange


def straight_to_peers(group: list[Exchange]) -> list[Lines]:
    paragraphs = [_depart(each) for each in group if each.pattern != "reply"]
    for each in group:
        paragraphs += [_depart(each)] if each.pattern == "reply" else []
        paragraphs.append(_arrive(each))
    if any(each.direct == "after" for each in group):
        paragraphs.append(["// Later work may rewrite rows that a peer is loading.", say.BEGIN])
    return paragraphs


def _depart(exchange: Exchange) -> Lines:
    plan = say.plan_of(exchange)
    notify = say.transport("notify", exchange, f"{plan}.remote()")
    if exchange.direct == "before":
        return [
            f"// {exchange.exchange}: each tile crosses the link as it is stored.",
            *say.store_direct(exchange, f"{plan}.remote()"),
            notify,
            *say.store_direct(exchange, f"{plan}.local()"),
        ]
    if exchange.direct == "after":
        comment = f"// {exchange.exchange}: rows stay where they are made."
        return [comment, *say.produce(exchange, plan), notify]
    actions = ["send", "wait"] if exchange.pattern == "ring" else ["send"]
    return [*say.produce(exchange, plan), *say.transfers(exchange, actions), say.keep(exchange)]


def _arrive(exchange: Exchange) -> Lines:
    plan = say.plan_of(exchange)
    wait = say.transport("wait", exchange, f"{plan}.remote()")
    if exchange.direct == "after":
        return [
            f"// {exchange.exchange}: each tile crosses the link as it is loaded.",
            *say.load_direct(exchange, f"{plan}.local()"),
            wait,
            *say.load_direct(exchange, f"{plan}.remote()"),
        ]
    return [*([] if exchange.pattern == "ring" else [wait]), *say.consume(exchange, plan)]
