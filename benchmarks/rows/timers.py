"""Times a row's programs side by side: on the card, or by the virtual clock."""

from collections.abc import Iterable
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path

from benchmarks.rows.row import Row
from engine.config import MeasureSettings
from engine.errors import CucoError
from engine.evaluate.build import Builder, default_cache
from engine.evaluate.cascade import Cascade
from engine.evaluate.choose import open_cascade
from engine.evaluate.referee import Entrant
from engine.machine.gpus import find_gpus
from engine.machine.target import choose_target
from engine.machine.toolchain import find_toolchain
from engine.propose.coverage import cautious_directive
from engine.propose.lowering import limit_probes, lower

ROUNDS = 61
# For the host-only candidates, which follow each other in a worker.
_SHARED_WORKERS = 2

Samples = dict[str, list[float]]  # by source or by name, one for each round


class Card:
    """Its workers take no part in the search, and none starts until `begin`."""

    def __init__(self, row: Row, cache: Path) -> None:
        workload, toolchain, self._gpus = row.load(), find_toolchain(), find_gpus()
        target = choose_target(row.placing("shared-gpu"), self._gpus, toolchain.nccl)
        self._link, self._cached = row.link, set(cache.resolve().iterdir())
        self._builder = Builder(toolchain, target.gpus[0].arch, cache)
        self.cascade = Cascade(workload, target, self._builder, MeasureSettings())

    def close(self) -> None:
        self.cascade.close()

    def prepare_row(self, row: Row) -> None:
        """Builds what that row's search needs first. Its errors are reported in its own turn."""
        with suppress(CucoError):
            workload, nccl = row.load(), self._builder.toolchain.nccl
            lacking = choose_target(row.placing("shared-gpu"), self._gpus, nccl).lacking
            seed, schedule = workload.seed, workload.spec.schedule
            compute, exchanges = limit_probes(seed, schedule, lacking)
            zero = lower(seed, schedule, cautious_directive(lacking, {}))
            for source in (seed, zero, compute, next(iter(exchanges.values()))):
                self._builder.candidate(workload, source)

    def cache_state(self, sources: Iterable[str]) -> dict[str, int]:
        """How many of the sources had been built before the row began."""
        builds = (self._builder.candidate(self.cascade.workload, each) for each in sources)
        prebuilt = sum(each.result() in self._cached for each in builds)
        return {"cold": self._builder.harness().result() not in self._cached, "prebuilt": prebuilt}

    def begin(self, programs: int) -> None:
        """The search has checked the seed."""
        with self.cascade.pool.turn():
            self.cascade.warm(1 + programs + _SHARED_WORKERS * (self._link == "hbm"))
            self.cascade.adopt_reference()
            self.cascade.time_seed()

    def side_by_side(self, programs: Iterable[str], probes: Iterable[str]) -> Samples:
        """Every round of every program is checked against the seed."""
        cascade = self.cascade
        is_probe = dict.fromkeys(programs, False) | dict.fromkeys(probes, True)
        wait([self._builder.candidate(cascade.workload, source) for source in is_probe])
        self._builder.close()  # no compiler runs during these rounds
        with cascade.pool.turn():
            entrants = [
                Entrant(cascade.load(source), on_trial=not probe, primed=probe)
                for source, probe in is_probe.items()
            ]
            with cascade.pool.quiet():
                times = cascade.referee.race(entrants, cascade.case, ROUNDS)
        return dict(zip(is_probe, times, strict=True))


class Model:
    """A modelled time has no spread, so there is one round."""

    def __init__(self, row: Row) -> None:
        self._is_cold = not any(default_cache().glob("emulator-*"))
        placing = row.placing("emulator")
        self.cascade = open_cascade(row.load(), placing, MeasureSettings(), default_cache, 1)

    def close(self) -> None:
        self.cascade.close()

    def prepare_row(self, row: Row) -> None:
        """Nothing starts early, since the search needs the whole processor."""

    def cache_state(self, sources: Iterable[str]) -> dict[str, int]:
        return {"cold": self._is_cold}

    def begin(self, programs: int) -> None:
        self.cascade.adopt_seed()

    def side_by_side(self, programs: Iterable[str], probes: Iterable[str]) -> Samples:
        times = {source: [self.cascade.model(source).ms] for source in programs}
        return times | {source: [self.cascade.model(source, primed=True).ms] for source in probes}
