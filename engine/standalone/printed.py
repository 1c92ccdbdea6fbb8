"""Reads a program's verdict and time from what its ranks print."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from engine.emulate.standalone import printed_failure
from engine.evaluate.results import Finding, RejectedError

PASS_LINE, TIME_LINE = "`Verification: PASS`", "`Time: X ms`"
# Only a word in capitals is a verdict: "Verification: max error 0" is not.
_VERDICT = re.compile(r"Verification:[ \t]*([A-Z]{3,})\b")
_TIME = re.compile(r"^[ \t]*(?:\[[^\]\n]*\][ \t]*)?Time:[ \t]*(\S+?)[ \t]*ms\b", re.MULTILINE)


class Printed(NamedTuple):
    """By one rank."""

    passes: int
    ms: float | None  # the longest, so that printing one more cannot lower it


def read_verdicts(output: str, who: str, log: str) -> int:
    """How often it says that it passed. Raises RejectedError if it ever says otherwise."""
    verdicts = list(_VERDICT.finditer(output))
    others = (each[0] for each in verdicts if not each[1].startswith("PASS"))
    if quote := printed_failure(output) or next(others, None):
        raise RejectedError(Finding("exit", f"{who} prints: {quote}"), log)
    return len(verdicts)


def read_rank(output: str, rank: int, log: str) -> Printed:
    passes = read_verdicts(output, f"rank {rank}", log)
    times = [_milliseconds(text) for text in _TIME.findall(output)]
    if not all(0 <= each < math.inf for each in times):
        message = f"rank {rank} prints a time that is negative or no number"
        raise RejectedError(Finding("protocol", message), log)
    return Printed(passes, max(times, default=None))


def hold_to_seed(own: Sequence[Printed], seed: Sequence[Printed], log: str) -> None:
    """Many programs report from rank 0 alone. But a rank that reports in the seed must go on."""
    for rank, (ours, theirs) in enumerate(zip(own, seed, strict=True)):
        lacks_verdict = theirs.passes and not ours.passes
        if lacks_verdict or (theirs.ms is not None and ours.ms is None):
            line = PASS_LINE if lacks_verdict else TIME_LINE
            message = f"rank {rank} does not print {line}, as it does in the seed"
            raise RejectedError(Finding("protocol", message), log)


def slowest(ranks: Sequence[Printed]) -> float | None:
    """None if none prints a time above zero."""
    return max((each.ms or 0 for each in ranks), default=0) or None


def missing(line: str, log: str) -> RejectedError:
    return RejectedError(Finding("protocol", f"no rank prints {line}"), log)


def _milliseconds(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
