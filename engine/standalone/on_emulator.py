"""A program with no GPU. What it prints as its time means nothing there, so the virtual clock
prices all of its GPU work, from the start of `main` to the end."""

from engine.clock.lanes import lanes_of
from engine.clock.simulate import simulate
from engine.emulate.cascade import emulated_machine
from engine.evaluate.results import (
    Finding,
    Measurement,
    MeasurementKey,
    Outcome,
    RejectedError,
    Timing,
)
from engine.machine.placing import Placing
from engine.standalone import printed
from engine.standalone.emulation import Emulation
from engine.standalone.judged import SelfJudged
from engine.workload.load import Workload

_LABEL = "modelled (self-reported check)"


class EmulatedProgram(SelfJudged):
    _is_noisy = False

    def __init__(self, workload: Workload, placing: Placing, seconds: float, seed: int) -> None:
        super().__init__(workload)
        self._profile, self.layout, self.target, hardware = emulated_machine(placing)
        self._emulation = Emulation(workload, self.layout, seed, seconds)
        toolchain = str(self._emulation.toolkit)
        self.key = MeasurementKey(hardware, toolchain, "emulator", None, placing.ranks, {}, _LABEL)
        self._passes, self._seed_ms = 0, 0.0

    def close(self) -> None:
        self._emulation.close()

    def prepare(self, source: str, is_probe: bool = False) -> None:
        """Nothing starts early: one check fills the processor."""

    def _screen(self, source: str) -> list[Finding]:
        output = self._emulation.check(source)
        if source == self.workload.seed:
            # The ranks share one output here, so their verdicts are counted.
            self._passes = min(printed.read_verdicts(output, "it", output), self.target.ranks)
            if not self._passes and self._owes_verdict():
                raise printed.missing(printed.PASS_LINE, output)
        self._hold_to_seed(output)
        return []

    def _hold_to_seed(self, output: str) -> None:
        if (passes := printed.read_verdicts(output, "it", output)) < self._passes:
            message = f"{passes} ranks print {printed.PASS_LINE}, and in the seed {self._passes} do"
            raise RejectedError(Finding("protocol", message), output)

    def _run_seed(self) -> Outcome:
        try:
            return self._measure(self.workload.seed)
        except RejectedError as error:
            if self.is_strict:
                raise
            return Outcome(log=error.log)

    def _run_once(self, source: str) -> Outcome:
        return Outcome(log=self._emulation.check(source))

    def _measure(self, source: str) -> Outcome:
        report = self._emulation.trace(self.workload, source)
        self._hold_to_seed(report.output)
        lanes = lanes_of(simulate(report.trace, self._profile), self._profile.name)
        if not (ms := lanes.ms):
            message = "it gives the GPU no work, so the virtual clock has nothing to time"
            raise RejectedError(Finding("unsupported", message), report.output)
        self._seed_ms = self._seed_ms or ms
        measured = Measurement(self._seed_ms / ms, Timing.exactly(ms))
        return Outcome(measurements=[measured], log=report.output, lanes=lanes)

    def _run_broken(self, broken: Workload) -> None:
        self._hold_to_seed(self._emulation.trace(broken, broken.seed).output)
