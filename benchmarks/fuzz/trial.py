"""Runs one parser on many inputs, and tells what is a finding."""

import signal
import time
import traceback
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.fuzz.inputs import Maker
from engine.errors import CucoError, as_cuco_errors

_ROOT = Path(__file__).parents[2]
_SMALL, _FACTOR = 16_000, 4
# For four times the text, linear work takes four times as long, and quadratic work sixteen.
_WORST_GROWTH = 9
_NOTICEABLE_SECONDS = 0.01  # at the small size
_HANG_SECONDS = 3


class Finding(NamedTuple):
    kind: str  # an exception's name, "hang" or "blow-up"
    where: str


class _OutOfTime(BaseException):
    pass


@dataclass
class Tally:
    outcomes: Counter = field(default_factory=Counter)
    findings: dict[Finding, str] = field(default_factory=dict)  # with the first input of each


class Trial:
    """Times are the processor's, so that a busy machine makes no finding."""

    def __init__(self, parser, seed):
        self.tally, self._parser = Tally(), parser
        self._maker = Maker(Random(f"{seed} {parser.name}"), parser.samples, parser.words)

    def outcome(self, text):
        """A finding, unless it is "taken" or "refused" in words."""
        return self._run(text, _HANG_SECONDS)[0]

    def damage(self, count):
        for _ in range(count):
            text = self._maker.damaged()
            self._note(self.outcome(text), ascii(text))

    def grow(self, count):
        for _ in range(count):
            growing = self._maker.growing()
            self._note(self._growth(growing), str(growing))

    def _growth(self, growing):
        outcome, small = self._run(growing.at(_SMALL), _HANG_SECONDS)
        if isinstance(outcome, Finding) or small < _NOTICEABLE_SECONDS:
            return outcome
        for _ in range(2):  # once may be the garbage collector
            outcome, _ = self._run(growing.at(_FACTOR * _SMALL), _WORST_GROWTH * small, "blow-up")
            if not isinstance(outcome, Finding):
                break
        return outcome

    def _run(self, text, seconds, if_late="hang"):
        start = time.process_time()
        try:
            with _limited(seconds), as_cuco_errors():
                self._parser.parse(text)
            outcome = "taken"
        except (CucoError, *self._parser.refusals):
            outcome = "refused"
        except _OutOfTime as error:
            outcome = Finding(if_late, _place_of(error))
        except Exception as error:  # noqa: BLE001 (these are what it looks for)
            outcome = Finding(type(error).__name__, _place_of(error))
        return outcome, time.process_time() - start

    def _note(self, outcome, text):
        if isinstance(outcome, Finding):
            self.tally.findings.setdefault(outcome, text)
        self.tally.outcomes["findings" if isinstance(outcome, Finding) else outcome] += 1


@contextmanager
def _limited(seconds):
    def stop(*_):
        raise _OutOfTime

    before = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def _place_of(error):
    """The innermost line of the product's."""
    frames = traceback.extract_tb(error.__traceback__)
    homes = str(_ROOT / "engine"), str(_ROOT / "cuco_tui")
    frame = ([each for each in frames if each.filename.startswith(homes)] or frames)[-1]
    return f"{frame.filename.removeprefix(f'{_ROOT}/')}:{frame.lineno}"
