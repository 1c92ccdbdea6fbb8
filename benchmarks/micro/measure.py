"""Runs the micro-benchmarks in real workers, so that they are timed as candidates are."""

import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Annotated, Any

from pydantic import Field

from benchmarks.micro.points import SUITES
from benchmarks.micro.script import Step, shape_of
from benchmarks.results import Positive, Results
from engine.config import MeasureSettings
from engine.evaluate.build import default_cache
from engine.evaluate.cascade import Cascade
from engine.evaluate.choose import open_gpu_cascade
from engine.evaluate.results import RejectedError
from engine.evaluate.worker import Case, Worker
from engine.machine.placing import Placing
from engine.workload.load import load_workload

MICRO = load_workload(str(Path(__file__).parent))
ROUNDS = 11
SUITE_SECONDS = 7  # after which it starts no new round, once it has a few
FEWEST_ROUNDS = 3
TRIES = 3
SETTINGS = MeasureSettings(timeout=6)

# By suite, then by point: each rank's time in microseconds.
Times = dict[str, dict[str, Annotated[list[Positive], Field(min_length=2, max_length=2)]]]
# By point, then by round: each rank's time in milliseconds.
Samples = dict[str, list[list[float]]]


class Micro(Results):
    hbm: Times
    pcie: Times

    def times(self, link: str) -> Times:
        return self.hbm if link == "hbm" else self.pcie


class Bench:
    """Keeps one worker for as long as it lives."""

    def __init__(self, cascade: Cascade, failures: list[dict[str, str | None]]) -> None:
        self.cascade, self.failures = cascade, failures
        self.worker: Worker | None = None
        self.playing: str | None = None

    def run_suite(self, transport: str, points: dict[str, Step], samples: Samples) -> None:
        """A point that fails is dropped, and the others go on in a new worker."""
        for _ in range(TRIES):
            case = Case(shape_of(transport, list(points.values())), ranks=2)
            self.playing = None
            try:
                self.worker = self.worker or self.cascade.load(MICRO.seed, trusted=True)
                with self.cascade.pool.quiet():
                    self.play(self.worker, case, list(points), samples)
                return
            except RejectedError as error:
                self.note(transport, case, error)
                points = {name: step for name, step in points.items() if name != self.playing}
            if len(samples) >= len(points) and min(map(len, samples.values())) >= FEWEST_ROUNDS:
                return

    def play(self, worker: Worker, case: Case, names: list[str], samples: Samples) -> None:
        deadline = time.monotonic() + SUITE_SECONDS
        for turn in range(-1, ROUNDS):  # the first is a warm-up
            if turn >= FEWEST_ROUNDS and time.monotonic() > deadline:
                break
            for name in names:
                self.playing = name
                rank_ms = worker.run(case, [turn + 1]).rank_ms
                if turn >= 0:
                    samples.setdefault(name, []).append(rank_ms)
        self.playing = None
        worker.release(case)

    def note(self, transport: str, case: Case, error: RejectedError) -> None:
        message = error.finding.message.replace(str(case), transport)
        self.failures.append({"point": self.playing, "error": message, "log": error.log[-300:]})
        print(self.failures[-1], file=sys.stderr)
        if self.worker:
            self.cascade.pool.retire(self.worker)
        self.worker = None


def median_microseconds(samples: list[list[float]]) -> list[float]:
    """By rank."""
    return [round(1000 * median(own), 1) for own in zip(*samples, strict=True)]


def measure_link(link: str, results: dict[str, Any]) -> None:
    """Fills `results` as it goes, so that an interruption loses little."""
    placing = Placing("shared-gpu", link, 2)
    with closing(open_gpu_cascade(MICRO, placing, SETTINGS, default_cache)) as cascade:
        results |= {"hardware": cascade.key.hardware, "toolchain": cascade.key.toolchain}
        cascade.prepare(MICRO.seed)
        bench = Bench(cascade, results.setdefault("failures", []))
        with cascade.pool.turn():
            for suite, (transport, points) in SUITES[link].items():
                samples: Samples = {}
                start = time.monotonic()
                try:
                    bench.run_suite(transport, dict(points()), samples)
                finally:
                    times = {name: median_microseconds(own) for name, own in samples.items()}
                    results.setdefault(link, {})[suite] = times
                seconds = time.monotonic() - start
                print(f"{link} {suite}: {len(times)} points in {seconds:.1f} s", file=sys.stderr)
