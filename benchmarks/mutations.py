"""Lowered code with one wait, flush or barrier taken out."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from engine.propose.coverage import design_space
from engine.propose.knobs import retune
from engine.space.directive import Directive
from engine.workload.load import load_workload

RELAY = load_workload(str(Path(__file__).with_name("relay")))

_ORDERING = re.compile(
    r"""\.(waitSignal\w*|waitCounter|flush|sync)\(
      | \b(barrier|announce_ready|await_\w+)<<<
      | \b(cudaStreamWaitEvent|cudaEventSynchronize|ncclWaitSignal)\(
      | \bcudaStreamSynchronize\(stream\)
      | \btransport\.(begin|wait|finish)\(
      | \.load\(cuda::memory_order_acquire\)""",
    re.VERBOSE,
)


class Mutant(NamedTuple):
    removed: str
    line: int
    source: str


def one_of_each_kind() -> list[Directive]:
    """A directive for each backend, placement and completion, which decide what waits."""
    space = design_space({}, {"issuer": "cta"}, RELAY.spec.schedule)
    space += [each for each in design_space({}, {}) if not each.backend.on_device]
    plain = (d for d in space if d.backend != "hybrid" and d.chunks in (None, 16))
    kinds: dict[object, Directive] = {}
    for each in plain:
        kinds.setdefault((each.backend, each.placement, each.completion), each)
    return list(kinds.values())


def mutants(source: str) -> Iterator[Mutant]:
    """A call of a function that this backend leaves empty is no wait. Nor is one for a stream
    that is not used, so sends get one of their own."""
    source = retune(source, {"kPriority": 1})
    schedule = source.index("// Directive:")
    for found in _ORDERING.finditer(source, schedule):
        if found[4] and _does_nothing(found[4], source[: found.start()]):
            continue
        start, end = _statement(source, found.start())
        blank = re.sub(r"[^\n]", " ", source[start:end])
        line = source.count("\n", 0, start) + 1
        removed = " ".join(source[start:end].split())
        yield Mutant(removed, line, source[:start] + blank + source[end:])


def _does_nothing(method: str, before: str) -> bool:
    """`transport` is of the class that precedes the caller's."""
    callee = before[: before.rindex("\nclass ")]
    *_, body = re.findall(rf"\bvoid {method}\([^)]*\) \{{([^}}]*)", callee)
    forwards = re.fullmatch(rf"\s*transport\.{method}\([^;]*;\s*", body)
    return _does_nothing(method, callee) if forwards else not body.strip()


def _statement(source: str, at: int) -> tuple[int, int]:
    line = source.rindex("\n", 0, at) + 1
    opening = source.rfind("{ ", line, at)
    start = opening + 2 if opening >= 0 else line
    is_loop = source[start:].lstrip().startswith("while")
    return start, source.index("}" if is_loop else ";", at) + 1
