"""The `cuco` command with an evaluator that takes no time. All else is the product's own."""

import re
import sys
import zlib
from functools import lru_cache

from benchmarks.cost.meter import count_one
from cuco_tui.cli import main
from engine.evaluate import choose
from engine.evaluate.results import Outcome
from engine.evaluate.statistics import measurement
from engine.space.directive import Directive
from engine.space.pins import parse_pins
from tests.support.table import SEED_MS, TableCascade, table_ms

_ROUNDS = 11
_SCATTER = 0.05  # between programs that have the same directive


class InstantCascade(TableCascade):
    """Every candidate passes, so each costs a commit."""

    def prepare(self, source: str, is_probe: bool = False) -> None:
        pass

    def evaluate(self, source: str, to_beat: float | None, trusted: bool) -> Outcome:
        count_one()
        stated = " ".join(re.findall(r"\n// Directive: (.*)", source))
        ms = _directive_ms(stated) * (1 + _SCATTER * zlib.crc32(source.encode()) / 2**32)
        samples = [ms * (1 + index / 997) for index in range(_ROUNDS)]
        return Outcome(measurements=[measurement(samples, [SEED_MS] * _ROUNDS)])


@lru_cache(None)
def _directive_ms(stated: str) -> float:
    return table_ms(Directive.of(**{"backend": "host"} | parse_pins(stated.split())))


if __name__ == "__main__":
    choose.open_cascade = lambda workload, *_: InstantCascade(workload)
    main(sys.argv[1:], "cuco")
