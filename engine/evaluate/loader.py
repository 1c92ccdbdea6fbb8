"""Gets a source built, and into a worker."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from engine.config import MeasureSettings
from engine.evaluate.build import Builder
from engine.evaluate.harness import Harness
from engine.evaluate.pool import WorkerPool
from engine.evaluate.results import RejectedError
from engine.evaluate.stopwatch import Stopwatch
from engine.evaluate.worker import Case, Worker
from engine.machine.gpus import loads_of
from engine.machine.occupancy import Occupancy
from engine.machine.target import Target
from engine.ranks.hosts import Hosts
from engine.workload.load import Workload

_SPARE_WORKERS = 1
# Programs are never unloaded, and NCCL keeps a little of each.
_PROGRAMS_PER_WORKER = 8


class Loader:
    """Call `warm`, `load` and `loaded` during one of the pool's turns."""

    def __init__(
        self,
        workload: Workload,
        target: Target,
        builder: Builder,
        settings: MeasureSettings,
        cases: Sequence[Case],
        hosts: Hosts | None,
    ) -> None:
        """Its workers can run any of `cases`, of which the first is the one that is timed."""
        self._workload, self._target, self._builder = workload, target, builder
        self._cases, self._hosts, self._timeout = cases, hosts, settings.timeout
        self._folder = tempfile.TemporaryDirectory(prefix="cuco-")
        self._harness = builder.harness()
        self._plugin = builder.plugin() if target.shared and not hosts else None
        cards = [gpu.uuid for gpu in target.gpus]
        hold, look = (hosts.holding, hosts.loads) if hosts else (None, partial(loads_of, cards))
        occupancy = Occupancy(look, settings)
        self.pool = WorkerPool(self.start_worker, cards, _SPARE_WORKERS, hold, occupancy)
        self.stopwatch = Stopwatch()
        self.baseline: Worker | None = None  # it outlives the `loaded` that it came from
        self._reusable: Worker | None = None

    def close(self) -> None:
        self.pool.close()
        self._folder.cleanup()

    def built(self, source: str) -> Path:
        """Call it before a turn too, so that the cards are not held during a build."""
        with self.stopwatch.stage("build"):
            return self._builder.candidate(self._workload, source).result()

    def warm(self, workers: int) -> None:
        """Starts that many side by side, for the loads that follow."""
        with self.stopwatch.stage("build"):
            for own in filter(None, (self._harness, self._plugin)):
                own.result()
        with self.stopwatch.stage("worker"):
            self.pool.warm(workers)

    def load(self, source: str, trusted: bool = False) -> Worker:
        """The worker lives until it is retired or this is closed."""
        library = self.built(source)
        if trusted and self._reusable:
            worker, self._reusable = self._reusable, None
        else:
            with self.stopwatch.stage("worker"):
                worker = self.pool.take()
        try:
            with self.stopwatch.stage("load"):
                worker.load(library)
        except RejectedError:
            self.pool.retire(worker)
            raise
        return worker

    @contextmanager
    def loaded(self, source: str, trusted: bool = False) -> Iterator[Worker]:
        """Starting a worker costs more than judging a program. So programs that are trusted not
        to tamper with their process, as the rules' are, share one for as long as they pass."""
        worker = self.load(source, trusted)
        try:
            yield worker
            if trusted and worker is not self.baseline and worker.programs < _PROGRAMS_PER_WORKER:
                with self.stopwatch.stage("load"):
                    worker.release(self._cases[0])
                self._reusable = worker
        except RejectedError as error:
            error.log = error.log or worker.process.log()
            raise
        finally:
            if worker not in (self.baseline, self._reusable):
                self.pool.retire(worker)

    def start_worker(self) -> Worker:
        env, harness = self._environment(), self._harness.result()
        ranks = sorted({case.ranks for case in self._cases})
        if self._hosts:
            joined = self._hosts.start(harness, ranks, env, _PROGRAMS_PER_WORKER)
            return Worker(joined, self._timeout)
        arguments = ["shared" if self._target.shared else "separate", *map(str, ranks)]
        process = Harness([harness], arguments, env, Path(self._folder.name), _PROGRAMS_PER_WORKER)
        return Worker(process, self._timeout)

    def _environment(self) -> dict[str, str]:
        plugin, tools = self._plugin.result() if self._plugin else None, self._builder.toolchain
        env = self._workload.environment(self._target.environment(plugin) | tools.environment())
        if self._workload.spec.uses_cublas:
            env["CUCO_CUBLAS_LT"] = tools.cublas.companions[0]
        return env
