"""Times a step's compute alone and its exchanges alone, which is what gives the limit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import median

from engine.evaluate.loader import Loader
from engine.evaluate.referee import Entrant, Referee
from engine.evaluate.results import Limit, RejectedError
from engine.evaluate.statistics import summarise
from engine.evaluate.worker import Case
from engine.space.directive import Backend

_STEADY = 1.25  # the most by which the ends of a limit's interval may differ


@dataclass(frozen=True)
class Probes:
    loader: Loader
    referee: Referee
    case: Case
    rounds: int

    def limit(
        self, compute: str, exchanges: Mapping[Backend, str], prepare: Callable[[str], None]
    ) -> Limit:
        """Transports are tried until one beats the compute, since none can then lower the limit."""
        alone, times = self._time(compute), {}
        for backend, source in exchanges.items():
            times[backend] = self._time(source)
            if median(times[backend]) <= median(alone):
                break
            for other in exchanges.values():  # all may be needed now, so build them at once
                prepare(other)
        fastest = min(times, key=lambda backend: median(times[backend]))
        return Limit(summarise(alone), summarise(times[fastest]), fastest)

    def _time(self, source: str) -> list[float]:
        """A session has one limit, so a shared card's hang or a busy moment gets a second try."""
        try:
            times = self._run(source)
        except RejectedError as error:
            if error.finding.kind != "hang":
                raise
            return self._run(source)
        timing = summarise(times)
        return self._run(source) if timing.high > _STEADY * timing.low else times

    def _run(self, source: str) -> list[float]:
        loader = self.loader
        loader.built(source)
        with loader.pool.turn(), loader.loaded(source, trusted=True) as worker:
            with loader.stopwatch.stage("set-up"):
                for _ in range(2):  # a failure here is the description's, not the card's
                    worker.run(self.case, [0])
            with loader.pool.quiet():
                return self.referee.race([Entrant(worker, primed=True)], self.case, self.rounds)[0]
