"""The statements that a step is made of, as lines of C++. A `plan` is an expression for one."""

from engine.workload.stages import RULES_CONSTANTS, Exchange, Schedule, Stage

Lines = list[str]

BEGIN = "transport.begin(stream);"
FINISH = "transport.finish(stream);"


def constant(exchange: Exchange) -> str:
    name = "k" + exchange.exchange.title().replace("_", "")
    return f"{name}Exchange" if name in RULES_CONSTANTS else name


def plan_of(exchange: Exchange) -> str:
    return f"{exchange.exchange}_plan"


def declare(schedule: Schedule, exchange: Exchange) -> str:
    if exchange.pattern == "reply":
        asked = schedule.exchanges[schedule.exchanges.index(exchange) - 1]
        value = f"{plan_of(asked)}.reversed()"
    else:
        value = f"cuco::Plan::of(s, rank, ranks, {exchange.route})"
    return f"const cuco::Plan {plan_of(exchange)} = {value};"


def call(stage: Stage) -> str:
    return f"{stage.stage}(s, stream);"


def transport(action: str, exchange: Exchange, plan: str) -> str:
    return f"transport.{action}({constant(exchange)}, {plan}, stream);"


def transfers(exchange: Exchange, actions: list[str]) -> Lines:
    """Of all of its remote rows."""
    if exchange.pattern == "ring":
        hop = f"{plan_of(exchange)}.hop(hop)"
        return each_hop([transport(action, exchange, hop) for action in actions])
    return [transport(action, exchange, f"{plan_of(exchange)}.remote()") for action in actions]


def produce(exchange: Exchange, plan: str) -> Lines:
    return on_rows(exchange.before, f"{plan}.sources()")


def consume(exchange: Exchange, plan: str, skip: int = 0) -> Lines:
    ranges = "first_slot" if exchange.pattern == "reduce-scatter" else "targets"
    return on_rows(exchange.after[skip:], f"{plan}.{ranges}()")


def keep(exchange: Exchange) -> str:
    return f"keep_own_rows(channels[{constant(exchange)}], {plan_of(exchange)}, stream);"


def store_direct(exchange: Exchange, plan: str) -> Lines:
    head = f"store_direct(s.{exchange.source}, {exchange.target}_window, {plan},"
    return _with_stages(head, exchange.before)


def load_direct(exchange: Exchange, plan: str) -> Lines:
    head = f"load_direct({exchange.source}_window, s.{exchange.target}, {plan},"
    return _with_stages(head, exchange.after)


def own_rows(exchange: Exchange) -> Lines:
    """All that happens to them, except what needs the other ranks' too."""
    local = f"{plan_of(exchange)}.local()"
    if exchange.direct == "before":
        made = store_direct(exchange, local)
    else:
        made = [] if exchange.shares_source else produce(exchange, local)
    if exchange.direct == "after":
        return [*made, *load_direct(exchange, local)]
    return [
        *made,
        *([] if exchange.direct else [keep(exchange)]),
        *([] if exchange.pattern == "reduce-scatter" else consume(exchange, local)),
    ]


def on_rows(stages: tuple[str, ...], ranges: str) -> Lines:
    head = f"for (const cuco::Rows rows : {ranges}) "
    calls = _calls(stages)
    return block(head, calls) if len(calls) > 1 else [head + each for each in calls]


def each_hop(body: Lines) -> Lines:
    return block("for (int hop = 0; hop + 1 < ranks; ++hop) ", body)


def block(head: str, body: Lines, tail: str = "") -> Lines:
    return [f"{head}{{", *(f"  {line}" for line in body), f"}}{tail}"]


def _with_stages(head: str, stages: tuple[str, ...]) -> Lines:
    return block(f"{head} [&](cuco::Rows rows) ", _calls(stages), ");")


def _calls(stages: tuple[str, ...]) -> Lines:
    return [f"{stage}(s, rows, stream);" for stage in stages]
