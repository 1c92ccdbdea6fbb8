"""The emulator as a target: build, check for races, compare outputs, and model the time."""

import hashlib
from collections.abc import Generator, Mapping, Sequence
from functools import cached_property

from engine.clock.lanes import Lanes, lanes_of
from engine.clock.profile import DEFAULT_PROFILE as DEFAULT_PROFILE
from engine.clock.profile import Profile, load_profile, profile_names
from engine.clock.simulate import simulate
from engine.clock.trace import Trace
from engine.emulate.build import build_workload
from engine.emulate.race import Layout, RaceCheck
from engine.emulate.run import MOST_RANKS, Limits
from engine.emulate.timing import Traced, check_real_shape, trace_at_real_shape
from engine.emulate.toolkit import Toolkit
from engine.errors import InputError
from engine.evaluate.checks import SeedError, check_backends
from engine.evaluate.referee import mismatch
from engine.evaluate.results import (
    Comparison,
    Finding,
    Limit,
    Measurement,
    MeasurementKey,
    Outcome,
    RejectedError,
    Timing,
)
from engine.machine.placing import Placing
from engine.machine.target import NO_LSA_ACROSS_NODES, Target, shared_lacking
from engine.space.directive import Backend
from engine.space.readback import backends_lacked
from engine.workload.load import Workload

# Every trace has the same inputs, so that a program has one modelled time.
_TRACE_KEY = 1


class EmulatedCascade:
    """Call `adopt_seed` first."""

    def __init__(
        self, workload: Workload, placing: Placing, toolkit: Toolkit, limits: Limits, seed: int
    ) -> None:
        self.workload = workload
        self.profile, layout, self.target, hardware = emulated_machine(placing)
        self.key = MeasurementKey(
            hardware, str(toolkit), "emulator", None, layout.ranks, workload.spec.shape, "modelled"
        )
        self._toolkit, self._layout, self._limits = toolkit, layout, limits
        self._races = RaceCheck(toolkit, workload, layout, seed, limits)
        self.limit: Limit | None = None
        self._baseline_ms: float | None = None

    def close(self) -> None:
        self._races.close()

    def prepare(self, source: str, is_probe: bool = False) -> None:
        """Nothing starts early: all of the work needs the processor, and one check fills it."""

    def adopt_seed(self) -> Outcome:
        seed = self.workload.seed
        try:
            program = self._races.check(seed)
            check_real_shape(program, self.workload.spec, self._layout, self._limits)
            self._races.check_reference()
            if backends_lacked(seed, self.target.lacking):
                return Outcome()
            return self._measure(seed)
        except RejectedError as error:
            raise SeedError(self.workload, error) from None

    def verify(self, source: str) -> Outcome:
        """It is not timed, so it may use host calls on any link."""
        try:
            self._races.check(source)
        except RejectedError as error:
            return error.outcome()
        return Outcome()

    def evaluate(self, source: str, to_beat: float | None = None, trusted: bool = False) -> Outcome:
        """The first program to pass becomes the baseline, if the seed is not."""
        try:
            check_backends(source, self.target)
            self._races.check(source)
            return self._measure(source)
        except RejectedError as error:
            return error.outcome()

    def measure_limit(self, compute: str, exchanges: Mapping[Backend, str]) -> Limit:
        """Transports are tried until one beats the compute, since none can then lower the limit."""
        alone, times = self.model(compute, primed=True), {}
        for backend, source in exchanges.items():
            times[backend] = self.model(source, primed=True)
            if times[backend] <= alone:
                break
        fastest = min(times, key=times.__getitem__)
        self.limit = Limit(alone, times[fastest], fastest)
        return self.limit

    def compare(
        self, source: str, others: Sequence[str], trusted: bool = False
    ) -> Generator[Comparison | Finding, None, None]:
        """Verifies each of the others, and models it beside `source`, which has passed."""
        own = self.model(source).ms
        for outcome in map(self.evaluate, others):
            yield outcome.failure or Comparison([own], [outcome.measurements[-1].time.ms])

    def trace(self, source: str, primed: bool = False) -> Trace:
        return self._traced(source, primed).trace

    def model(self, source: str, primed: bool = False) -> Timing:
        ms = simulate(self._traced(source, primed).trace, self.profile).ms
        return Timing.exactly(ms)

    def lanes(self, source: str) -> Lanes:
        return self._play(self.trace(source))

    def _traced(self, source: str, primed: bool = False) -> Traced:
        program, spec = build_workload(self._toolkit, self.workload, source), self.workload.spec
        return trace_at_real_shape(program, spec, self._layout, self._limits, _TRACE_KEY, primed)

    def _play(self, trace: Trace) -> Lanes:
        return lanes_of(simulate(trace, self.profile), self.profile.name)

    @cached_property
    def _traced_seed(self) -> Traced:
        return self._traced(self.workload.seed)

    def _measure(self, source: str) -> Outcome:
        """The priced steps are checked too, so that skipping work in them gains nothing."""
        traced = self._traced_seed if source == self.workload.seed else self._traced(source)
        for got, wanted in zip(traced.outputs, self._traced_seed.outputs, strict=True):
            if problem := mismatch(got, wanted, self.workload.spec.tolerances()):
                raise RejectedError(Finding("mismatch", f"{problem} (in the step that is timed)"))
        lanes = self._play(traced.trace)
        ms = lanes.ms
        self._baseline_ms = self._baseline_ms or ms
        measured = Measurement(self._baseline_ms / ms, Timing.exactly(ms))
        return Outcome(measurements=[measured], lanes=lanes)


def emulated_machine(placing: Placing) -> tuple[Profile, Layout, Target, str]:
    """The last is its hardware, in words."""
    profile = load_profile(placing.profile or DEFAULT_PROFILE)
    layout = choose_layout(placing, profile.ranks_per_node)
    target = Target("emulator", None, layout.ranks, (), _lacking(profile, layout), layout.nodes)
    fitted = profile.model_copy(update={"ranks_per_node": layout.per_node})
    return fitted, layout, target, _hardware(profile, layout)


def choose_layout(placing: Placing, most_per_node: int | None = None) -> Layout:
    ranks = placing.ranks
    if placing.link:
        remedy = f"On the emulator, use --profile shared-gpu-{placing.link}."
        raise InputError("--link applies only to shared-gpu", remedy)
    if ranks > MOST_RANKS:
        raise InputError(f"the emulator holds at most {MOST_RANKS} ranks", "Use fewer --ranks.")
    return Layout(ranks, placing.node_count(-(-ranks // (most_per_node or ranks))))


def _lacking(profile: Profile, layout: Layout) -> dict[Backend, str]:
    lacking = dict(profile.lacking)
    if layout.nodes == 1:
        return lacking
    if profile.name in ("shared-gpu-hbm", "shared-gpu-pcie"):  # as on the card that it models
        on_card = shared_lacking(profile.name.rpartition("-")[2], layout.ranks, layout.nodes)
        return {backend: lacking.get(backend, reason) for backend, reason in on_card.items()}
    return {Backend.LSA: NO_LSA_ACROSS_NODES} | lacking


def _hardware(profile: Profile, layout: Layout) -> str:
    """A user's profile is told from other versions of itself by a digest."""
    is_bundled = profile.name in profile_names() and profile == load_profile(profile.name)
    digest = hashlib.sha256(profile.model_dump_json().encode()).hexdigest()[:8]
    name = profile.name if is_bundled else f"{profile.name} {digest}"
    return f"the {name} profile" + (f", {layout.nodes} nodes" if layout.nodes > 1 else "")
