"""What one step of a program does at the workload's real shape."""

from dataclasses import replace
from typing import NamedTuple

from engine.clock.scaling import Probe, scale
from engine.clock.trace import Trace
from engine.emulate.build import Program
from engine.emulate.race import Layout, raise_findings
from engine.emulate.run import Limits, Trial, run, run_all
from engine.evaluate.worker import Tensors
from engine.workload.spec import Spec

_STEPS = 2  # the first warms up


class Traced(NamedTuple):
    trace: Trace
    outputs: list[Tensors]  # of the traced step, in each run


def check_real_shape(program: Program, spec: Spec, layout: Layout, limits: Limits) -> None:
    """No other run has the real widths, so a seed would get no chance to refuse them."""
    trial = Trial(layout.ranks, layout.per_node, steps=1, shape=spec.shape, shape_only=True)
    report = run(program, trial, limits)
    if any(finding.kind == "shape" for finding in report.findings):
        raise_findings(report, trial)


def trace_at_real_shape(
    program: Program, spec: Spec, layout: Layout, limits: Limits, key: int, primed: bool = False
) -> Traced:
    """Runs it with every width small, then with each one larger, and extrapolates."""
    widths = spec.emulator.widths
    narrow = spec.shape | {name: small for name, (small, _) in widths.items()}
    shapes = [narrow, *(narrow | {name: larger} for name, (_, larger) in widths.items())]
    first = Trial(layout.ranks, layout.per_node, steps=_STEPS, key=key, traced=True, primed=primed)
    trials = [replace(first, shape=shape) for shape in shapes]
    traces, outputs = [], []
    for trial, report in zip(trials, run_all(program, trials, limits), strict=True):
        raise_findings(report, trial)
        traces.append(report.trace)
        outputs.append(report.outputs[-1])
    probes = [
        Probe(small, larger, spec.emulator.real_width(name, spec.shape, layout.ranks), trace)
        for (name, (small, larger)), trace in zip(widths.items(), traces[1:], strict=True)
    ]
    return Traced(scale(traces[0], probes), outputs)
