"""One verdict on one source, outside any session."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from engine.errors import InputError, MachineError
from engine.evaluate.build import Builder
from engine.evaluate.checks import SeedError, check_backends
from engine.evaluate.choose import AnyCascade
from engine.evaluate.results import Finding, Outcome, RejectedError
from engine.fastpath.mark import mark
from engine.machine.gpus import find_gpus
from engine.machine.toolchain import Compiler, architectures, find_toolchain
from engine.propose.lowering import lower
from engine.space.directive import Backend, Directive
from engine.standalone.mpi import find_mpi
from engine.workload.blocks import first_frozen_change
from engine.workload.load import Workload


def frozen_text_finding(workload: Workload, source: str, file: str) -> Finding | None:
    """A seed without blocks has those that the fast path gives it."""
    if source == workload.seed:
        return None
    line = first_frozen_change(mark(workload.seed), source, file)
    message = f"text outside the evolve blocks differs from {workload.seed_path}"
    return None if line is None else Finding("frozen", message, line)


def build_only(
    workload: Workload, source: str, arch: str | None, cache: Callable[[], Path]
) -> Outcome:
    """For the seed it also builds generation 0, which holds [schedule] to the source."""
    toolchain, schedule = find_toolchain(), workload.spec.schedule
    with closing(Builder(toolchain, _architecture(toolchain.nvcc, arch), cache())) as builder:
        if workload.spec.is_standalone:
            try:
                builder.program(workload, source, find_mpi()).result()
            except RejectedError as error:
                return error.outcome()
            return Outcome()
        own, harness, zero = builder.candidate(workload, source), builder.harness(), None
        if schedule and source == workload.seed:
            zero = builder.candidate(workload, lower(source, schedule, Directive.of(backend="lsa")))
        for build in filter(None, (own, harness, zero)):
            try:
                build.result()
            except RejectedError as error:
                misfit = Finding("build", f"[schedule] does not fit the source: {error}")
                return Outcome(misfit if build is zero else error.finding, log=error.log)
    return Outcome()


def _architecture(nvcc: Compiler, wanted: str | None) -> str:
    if wanted is None:
        try:
            return find_gpus()[0].arch
        except MachineError as error:
            raise MachineError(error.cause, "Name an architecture, as in --arch sm_90.") from None
    known, wanted = architectures(nvcc), wanted.lower()
    with_own_features = [f"{each}a" for each in known if int(each[3:]) >= 90]
    if wanted not in known + with_own_features:
        raise InputError(f"nvcc cannot build for '{wanted}'", f"Choose from: {', '.join(known)}.")
    return wanted


def run_and_judge(cascade: AnyCascade, source: str) -> Outcome:
    """When the source is the seed, its faults are a verdict and not a mistake in the request."""
    is_seed = source == cascade.workload.seed
    cascade.prepare(source)
    try:
        # The seed may use host calls on any link; it is then only not timed.
        check_backends(cascade.workload.seed, cascade.target, but=Backend.HOST)
        outcome = cascade.adopt_seed()
    except RejectedError as error:
        return Outcome(error.finding)
    except SeedError as error:
        if not is_seed or error.blames_the_request:
            raise
        return error.outcome
    return outcome if is_seed else cascade.evaluate(source)


def hold_to(outcome: Outcome, max_ms: float) -> Outcome:
    if outcome.failure:
        return outcome
    if not (timing := outcome.measurements and outcome.measurements[-1].timing):
        message = "it was not timed, because it uses host calls, which bypass this link"
        return replace(outcome, failure=Finding("unsupported", message))
    if (ms := timing.ms) > max_ms:
        return replace(outcome, failure=Finding("slow", f"{ms:.3f} ms is over {max_ms:g} ms"))
    return outcome
