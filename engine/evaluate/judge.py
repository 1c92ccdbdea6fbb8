"""One verdict on one source, outside any session."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from engine.errors import InputError
from engine.evaluate.build import Builder
from engine.evaluate.cascade import Cascade
from engine.evaluate.checks import SeedError, check_backends
from engine.evaluate.gpus import find_gpus
from engine.evaluate.results import Finding, Outcome, RejectedError
from engine.evaluate.toolchain import architectures, find_toolchain
from engine.space.directive import Backend
from engine.workload.blocks import first_frozen_change
from engine.workload.load import Workload


def frozen_text_finding(workload: Workload, source: str, file: str) -> Finding | None:
    line = first_frozen_change(workload.seed, source, file)
    message = f"text outside the evolve blocks differs from {workload.seed_path}"
    return None if line is None else Finding("frozen", message, line)


def build_only(
    workload: Workload, source: str, arch: str | None, cache: Callable[[], Path]
) -> Outcome:
    toolchain = find_toolchain()
    if arch is not None and arch.rstrip("af") not in (known := architectures(toolchain.nvcc)):
        raise InputError(f"nvcc cannot build for '{arch}'", f"Choose from: {', '.join(known)}.")
    with closing(Builder(toolchain, arch or find_gpus()[0].arch, cache())) as builder:
        builds = [builder.candidate(workload, source), builder.harness()]
        try:
            for build in builds:
                build.result()
        except RejectedError as error:
            return Outcome(error.finding, log=error.log)
    return Outcome()


def run_and_judge(cascade: Cascade, source: str) -> Outcome:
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
        if not is_seed:
            raise
        return Outcome(error.finding, log=error.detail)
    return outcome if is_seed else cascade.evaluate(source)


def hold_to(outcome: Outcome, max_ms: float) -> Outcome:
    if outcome.failure:
        return outcome
    if not outcome.measurements:
        message = "it was not timed, because it uses host calls, which bypass this link"
        return replace(outcome, failure=Finding("unsupported", message))
    if (ms := outcome.measurements[-1].timing.ms) > max_ms:
        return replace(outcome, failure=Finding("slow", f"{ms:.3f} ms is over {max_ms:g} ms"))
    return outcome
