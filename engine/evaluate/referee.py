"""Judges programs from outside their processes, by the bytes that they produce."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from statistics import median

from engine.errors import MachineError, SetbackError
from engine.evaluate.results import Finding, RejectedError
from engine.evaluate.stopwatch import Stopwatch
from engine.evaluate.tensors import differences
from engine.evaluate.worker import Case, Round, Tensors, Worker

# One round of each: short delays shuffle neighbours, and long ones outlast a whole stage.
_DELAYS_MICROSECONDS = (100, 1000, 3000)
_WARM_UP_ROUNDS = 2
_CLOCK_SLACK_MS = 0.3


@dataclass(frozen=True, eq=False)
class Entrant:
    """A program to be timed."""

    worker: Worker
    on_trial: bool = False  # its outputs and its clock are checked, and failing is its own fault
    primed: bool = False  # a probe: each key is run twice, and the second run counts


class Referee:
    def __init__(
        self, reference: Worker, tolerances: Mapping[str, float], stopwatch: Stopwatch | None = None
    ) -> None:
        self._stopwatch = stopwatch or Stopwatch()
        self._reference = reference
        self._tolerances = tolerances

    def verify(self, worker: Worker, case: Case) -> None:
        """Steps run back to back under delays, after a calm one."""
        for delay in (0, *_DELAYS_MICROSECONDS):
            self.check_once(worker, case, delay)

    def check_once(self, worker: Worker, case: Case, delay: int = 0) -> None:
        keys = [_fresh_key() for _ in range(case.depth if delay else 1)]
        actual = worker.run(case, keys, delay)
        with blaming_the_machine():
            expected = self._reference.run(case, keys, min(delay, 1))
        self._judge(actual, expected, case, " under delays" if delay else "")

    def race(self, entrants: Sequence[Entrant], case: Case, rounds: int) -> list[list[float]]:
        """Each entrant's times, the slowest rank's in each round. They take turns on one input."""
        for last_try in (False, True):
            with self._stopwatch.stage("measure"):
                results = self._rounds(entrants, case, rounds)
            try:
                _check_clocks(entrants, results)
                break
            except RejectedError:
                if last_try:  # once may be a busy machine
                    raise
        return [[max(each.rank_ms) for each in own] for own in results]

    def check_card(self, case: Case) -> None:
        """Raises MachineError unless a program known to be good can still be set up and run."""
        fresh = replace(case)
        with blaming_the_machine():
            self._reference.run(fresh, [_fresh_key()])
            self._reference.release(fresh)

    def _rounds(self, entrants: Sequence[Entrant], case: Case, rounds: int) -> list[list[Round]]:
        # A delayed round falls somewhere among the timed ones, so no stretch of steps is safe.
        delayed_at = secrets.randbelow(rounds)
        results = []
        for index in range(-_WARM_UP_ROUNDS, rounds):
            if index == delayed_at:
                for entrant in (each for each in entrants if each.on_trial):
                    self.check_once(entrant.worker, case, _DELAYS_MICROSECONDS[1])
            results.append(self._timed_round(entrants, case, index))
        return [[each[entrant] for each in results[_WARM_UP_ROUNDS:]] for entrant in entrants]

    def _timed_round(
        self, entrants: Sequence[Entrant], case: Case, turn: int
    ) -> dict[Entrant, Round]:
        """Those on trial go first, in rotation: the answer does not exist yet when they run."""
        key = _fresh_key()
        tried = [each for each in entrants if each.on_trial]
        first = turn % max(1, len(tried))
        results = {each: each.worker.run(case, [key]) for each in tried[first:] + tried[:first]}
        with blaming_the_machine():
            for entrant in (each for each in entrants if not each.on_trial):
                for _ in range(1 + entrant.primed):
                    results[entrant] = entrant.worker.run(case, [key])
            expected = next((r for e, r in results.items() if e.worker is self._reference), None)
            if tried and expected is None:
                expected = self._reference.run(case, [key])
        for entrant in tried:
            assert expected is not None
            self._judge(results[entrant], expected, case)
        return results

    def _judge(self, actual: Round, expected: Round, case: Case, how: str = "") -> None:
        where = f"({case}){how}"
        for rank, name in _first(actual.changed_inputs):
            raise _reject("input-changed", f"rank {rank} overwrote its input '{name}' {where}")
        for rank, name in _first(actual.late_outputs):
            raise _reject(
                "late-write",
                f"rank {rank}'s '{name}' changed after the step's stream had drained {where}: "
                "work was left on another stream or in flight",
            )
        with self._stopwatch.stage("compare"):
            for got, wanted in zip(actual.outputs, expected.outputs, strict=True):
                if problem := mismatch(got, wanted, self._tolerances):
                    raise _reject("mismatch", f"{problem} {where}")


def mismatch(actual: Tensors, expected: Tensors, tolerances: Mapping[str, float]) -> str | None:
    if [sorted(rank) for rank in actual] != [sorted(rank) for rank in expected]:
        return f"the outputs are {list(map(sorted, actual))}, not {list(map(sorted, expected))}"
    pairs = {
        f"rank {rank}'s '{name}'": (actual[rank][name], tensor, tolerances.get(name, 0))
        for rank, outputs in enumerate(expected)
        for name, tensor in outputs.items()
    }
    problems = zip(pairs, differences(list(pairs.values())), strict=True)
    return next((f"{which}: {problem}" for which, problem in problems if problem), None)


@contextmanager
def blaming_the_machine() -> Iterator[None]:
    try:
        yield
    except RejectedError as error:
        # Ranks that share a card hang now and then, and new workers put that right.
        kind = SetbackError if error.finding.kind == "hang" else MachineError
        raise kind(
            f"a program that had been running correctly has failed: {error}",
            "Check with `nvidia-smi` that the card is healthy and has memory free.",
            error.log,
        ) from None


def _check_clocks(entrants: Sequence[Entrant], results: list[list[Round]]) -> None:
    """Our clock exceeds a worker's by the harness's own work, which is the same for all. Time
    that a program hides from its own clock shows as more of that."""

    def unreported(rounds: list[Round]) -> float:
        return median(each.outside_ms - max(each.rank_ms, default=0) for each in rounds)

    pairs = list(zip(entrants, results, strict=True))
    usual = max((unreported(own) for entrant, own in pairs if not entrant.on_trial), default=None)
    for own in (own for entrant, own in pairs if entrant.on_trial):
        if not all(r.rank_ms and all(0 < ms <= r.outside_ms for ms in r.rank_ms) for r in own):
            raise _reject("clock", "it reported a time that an outside clock shows is impossible")
        if usual is not None and unreported(own) > 1.5 * usual + _CLOCK_SLACK_MS:
            hidden = unreported(own) - usual
            raise _reject("clock", f"an outside clock saw {hidden:.2f} ms more than it reported")


def _first(names_by_rank: list[list[str]]) -> list[tuple[int, str]]:
    return [(rank, name) for rank, names in enumerate(names_by_rank) for name in names][:1]


def _fresh_key() -> int:
    return secrets.randbits(64)


def _reject(kind: str, message: str) -> RejectedError:
    return RejectedError(Finding(kind, message))
