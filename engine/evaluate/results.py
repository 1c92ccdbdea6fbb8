"""What an evaluation yields."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from engine.clock.lanes import Lanes

_VAST = 1e150  # a ratio of two such is still finite


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str
    line: int | None = None
    lines: tuple[int, ...] = ()  # all that it names, `line` first
    ranks: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "lines", tuple(self.lines or filter(None, [self.line])))
        object.__setattr__(self, "ranks", tuple(self.ranks))


class RejectedError(Exception):
    """The program is at fault."""

    def __init__(self, finding: Finding, log: str = "", others: Sequence[Finding] = ()) -> None:
        super().__init__(finding.message)
        self.finding = finding
        self.log = log
        self.others = list(others)

    def outcome(self) -> "Outcome":
        return Outcome(self.finding, self.others, log=self.log)


class Timing(NamedTuple):
    """A median and its 95% interval, in milliseconds. A modelled time has no spread."""

    ms: float
    low: float
    high: float

    @classmethod
    def exactly(cls, ms: float) -> "Timing":
        return cls(ms, ms, ms)

    def __str__(self) -> str:
        spread = f" (95%: {self.low:.3f} to {self.high:.3f})" if self.low < self.high else ""
        return f"{self.ms:.3f} ms{spread}"


@dataclass(frozen=True)
class Measurement:
    """With a time, the score is the speed-up over the baseline in the same rounds. Without one it
    is an evaluator's, and may be any finite number."""

    score: float
    timing: Timing | None
    samples: tuple[float, ...] = ()

    @property
    def time(self) -> Timing:
        """For code that an evaluator's scores never reach."""
        assert self.timing is not None
        return self.timing

    @property
    def speedup(self) -> float | None:
        return self.score if self.timing else None

    @property
    def fitness(self) -> float:
        """In the score's order, and above zero, since the search takes ratios."""
        return self.speedup or math.exp(math.asinh(min(max(self.score, -_VAST), _VAST)))

    def __str__(self) -> str:
        if self.timing is None:
            return f"score {self.score:.6g}"
        return f"{self.timing.ms:.3f} ms, {self.score:.2f}x"


class Comparison(NamedTuple):
    """Two programs' times in the same rounds."""

    own: Sequence[float]
    other: Sequence[float]
    is_unchecked: bool = False  # the emulator could not run the other


@dataclass(frozen=True)
class MeasurementKey:
    """Only measurements with equal keys may be compared."""

    hardware: str
    toolchain: str
    target: str
    link: str | None
    ranks: int
    shape: dict[str, int | float]
    timing: str

    @property
    def is_modelled(self) -> bool:
        return self.timing.startswith("modelled")

    @property
    def is_measured(self) -> bool:
        """By the harness, on a GPU. A program's own figure is neither this nor modelled."""
        return self.timing.startswith("measured")

    @property
    def is_scored(self) -> bool:
        """An evaluator gives scores, and no times."""
        return self.target == "evaluator"


@dataclass(frozen=True)
class Limit:
    """What perfect overlap would take, with the seed's kernels."""

    compute: Timing
    exchanges: Timing
    transport: str

    @property
    def timing(self) -> Timing:
        return max(self.compute, self.exchanges)


@dataclass
class Outcome:
    failure: Finding | None = None
    flags: list[Finding] = field(default_factory=list)
    measurements: list[Measurement] = field(default_factory=list)  # the last one stands
    log: str = ""
    lanes: Lanes | None = None

    @property
    def is_unchecked(self) -> bool:
        """It passed on a GPU, but the emulator could not run it."""
        return not self.failure and any(flag.kind == "unchecked" for flag in self.flags)

    @property
    def findings(self) -> list[Finding]:
        return [self.failure, *self.flags] if self.failure else self.flags

    @property
    def score(self) -> float | None:
        return self.measurements[-1].fitness if self.measurements and not self.failure else None
