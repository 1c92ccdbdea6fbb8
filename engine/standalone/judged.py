"""What the three standalone evaluators share: the order of their stages, and the blind check."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

from engine.evaluate.checks import SeedError, check_backends
from engine.evaluate.results import BLIND, Finding, Limit, MeasurementKey, Outcome, RejectedError
from engine.machine.target import Target
from engine.space.directive import Backend
from engine.standalone.breaking import without_communication
from engine.workload.blocks import decode
from engine.workload.comments import without_comments
from engine.workload.load import MANIFEST, Workload

_IS_BLIND = (
    "its check cannot be trusted: it still passes when no data travels between the ranks, so a "
    "candidate that drops or spoils a transfer would pass too. Compare what each rank receives "
    "with what it should, on inputs that differ between ranks"
)
_UNKNOWN = "it is not known whether its check can fail: with no data sent, it gives no verdict"
_NOTICED = ("exit", "protocol", "incorrect")


class SelfJudged(ABC):
    """Call `adopt_seed` first."""

    key: MeasurementKey
    target: Target
    limit: Limit | None = None
    # A search needs a verdict and a time. `cuco check` also takes a program that gives neither.
    is_strict = True
    _is_noisy = True

    def __init__(self, workload: Workload) -> None:
        self.workload = workload

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def prepare(self, source: str, is_probe: bool = False) -> None: ...

    def adopt_seed(self) -> Outcome:
        try:
            flags = self._screen(self.workload.seed)
            outcome = self._run_seed()
        except RejectedError as error:
            raise SeedError(self.workload, error) from None
        outcome.flags += flags + self._blindness()
        return outcome

    def verify(self, source: str) -> Outcome:
        return self._judge(source, lambda: self._run_once(source))

    def evaluate(self, source: str, to_beat: float | None = None, trusted: bool = False) -> Outcome:
        """One that scores above `to_beat` is measured again, and the second measurement stands."""

        def measure() -> Outcome:
            outcome = self._measure(source)
            if to_beat is not None and (outcome.score or 0) > to_beat and self._is_noisy:
                first, outcome = outcome, self._measure(source)
                outcome.measurements[:0] = first.measurements
            return outcome

        return self._judge(source, measure)

    def measure_limit(self, compute: str, exchanges: Mapping[Backend, str]) -> Limit:
        raise RejectedError(Finding("unsupported", "a standalone program has no stages"))

    def _owes_verdict(self) -> bool:
        """A comment that speaks of one is no promise, and `cuco init` writes such a comment."""
        sources = (decode(data) for name, data in self.workload.files.items() if name != MANIFEST)
        return self.is_strict or any("Verification:" in without_comments(each) for each in sources)

    def _judge(self, source: str, work: Callable[[], Outcome]) -> Outcome:
        try:
            check_backends(source, self.target)
            flags = self._screen(source)
            outcome = work()
        except RejectedError as error:
            return error.outcome()
        outcome.flags += flags
        return outcome

    def _blindness(self) -> list[Finding]:
        """A hang or a crash says nothing of the check, so then the next way is tried."""
        doubts = []
        for broken in without_communication(self.workload) if self.workload.is_cuda else ():
            try:
                self._run_broken(broken)
                return [Finding(BLIND, _IS_BLIND)]
            except RejectedError as error:
                if error.finding.kind in _NOTICED:
                    return []
                doubts.append(Finding("note", f"{_UNKNOWN} ({error.finding.kind})"))
        return doubts[:1]

    # Each of these raises RejectedError if the program is at fault.

    @abstractmethod
    def _screen(self, source: str) -> list[Finding]:
        """What comes before any run: the build and the race check. Returns flags."""

    @abstractmethod
    def _run_seed(self) -> Outcome: ...

    @abstractmethod
    def _run_once(self, source: str) -> Outcome: ...

    @abstractmethod
    def _measure(self, source: str) -> Outcome: ...

    @abstractmethod
    def _run_broken(self, broken: Workload) -> None: ...
