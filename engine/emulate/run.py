"""Runs a program in the emulator, one process for each schedule, and reads its report."""

import json
import os
import re
import tempfile
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from engine.clock.trace import Trace, read_trace
from engine.confine import sight
from engine.confine.leftovers import read_left
from engine.confine.limits import Allowance
from engine.confine.process import describe_exit
from engine.confine.sandbox import Box
from engine.emulate.build import Program
from engine.emulate.locate import locate
from engine.emulate.output import abridged
from engine.evaluate.results import Finding, RejectedError
from engine.evaluate.tensors import STORAGE, Tensor
from engine.evaluate.worker import Tensors
from engine.storage import check_program_had_room

MOST_RANKS = 8
# The runtime limits processor time. This only catches a process that sleeps.
_WALL_FACTOR = 10
_REPORT_MEGABYTES = 256
_SYMPTOMS = ("out-of-range", "crash", "exit")


@dataclass(frozen=True)
class Limits:
    seconds: float = 30
    megabytes: int = 2048


@dataclass(frozen=True)
class Trial:
    """One run. Equal trials of one program give equal reports."""

    ranks: int
    ranks_per_node: int
    schedule: int = 0  # see choose_policy in runtime/scheduler.cpp
    seed: int = 0
    arguments: tuple[str, ...] = ()
    # For a workload:
    steps: int = 0
    shape: Mapping[str, float] = field(default_factory=dict)
    key: int = 0
    traced: bool = False
    primed: bool = False
    shape_only: bool = False


@dataclass
class Report:
    findings: list[Finding]
    output: str
    inputs: Tensors  # of the first step
    outputs: list[Tensors]  # by step
    trace: Trace


def run_all(
    program: Program, trials: Sequence[Trial], limits: Limits
) -> Generator[Report, None, None]:
    return in_order(lambda trial: run(program, trial, limits), trials)


def in_order(
    runner: Callable[[Trial], Report], trials: Sequence[Trial]
) -> Generator[Report, None, None]:
    """A few run at once. Those not yet begun are dropped when it is closed."""
    pool = ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0))))
    try:
        yield from pool.map(runner, trials)
    finally:
        pool.shutdown(cancel_futures=True)


def with_cause(report: Report, later: Iterable[Report]) -> Report:
    """A value read too early can stop a run before the other side of its race has happened.
    Another schedule then shows the race, which goes first."""
    if all(finding.kind in _SYMPTOMS for finding in report.findings):
        for other in later:
            if races := [finding for finding in other.findings if finding.kind == "race"]:
                return replace(report, findings=races + report.findings)
    return report


def run(program: Program, trial: Trial, limits: Limits) -> Report:
    with tempfile.TemporaryDirectory(prefix="cuco-") as temporary:
        folder, toolkit, output = Path(temporary), program.toolkit, ""
        own = [toolkit.folder / "runtime", program.library, *sight.files_named(trial.arguments)]
        # The runtime's own limit comes first, because it can name the line.
        box = replace(toolkit.box(folder, own), allowance=Allowance(2 * limits.megabytes))
        command, seconds = _command(program, trial, limits), _WALL_FACTOR * limits.seconds
        try:
            code, printed = toolkit.processes.run(
                command, program.environment, folder, seconds, box, whole_log=True
            )
            check_program_had_room(folder)
            output = abridged(printed)
            return _read_report(program, trial, box, code, output)
        except RejectedError as error:
            inputs, *outputs = _tensors([], b"", trial)
            return Report([error.finding], error.log or output, inputs, outputs, [])


def _read_report(program: Program, trial: Trial, box: Box, code: int | None, output: str) -> Report:
    """The program could have written any of it."""
    report = read_left(box.folder / ".report", _REPORT_MEGABYTES)
    data = read_left(box.folder / ".tensors", box.allowance.files)
    try:
        entries = _entries(report)
        findings = locate(program, [entry for entry in entries if "kind" in entry])
        inputs, *outputs = _tensors(entries, data, trial)
        trace = read_trace(next((entry["trace"] for entry in entries if "trace" in entry), []))
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
        message = f"the emulator's report was garbled: {error!r}"
        raise RejectedError(Finding("protocol", message)) from None
    findings = [_naming_what_is_missing(finding, program) for finding in findings]
    if code is None:
        findings.append(Finding("hang", "it waits for something outside the program"))
    elif not entries or "ended" not in entries[-1]:
        findings.append(Finding("crash", f"the emulated process {describe_exit(code)}"))
    return Report(findings, output, inputs, outputs, trace)


def _naming_what_is_missing(finding: Finding, program: Program) -> Finding:
    missing = re.search(r"cannot be loaded: .*undefined symbol: (\w+)", finding.message)
    if not missing:
        return finding
    name = program.toolkit.inspect(["c++filt", missing[1]], program.library).strip()
    if libraries := ", ".join(f"lib{each}" for each in program.unlinked):
        return replace(
            finding, message=f"it calls {name}, and the emulator cannot link {libraries}"
        )
    message = (
        f"it uses {name}, which neither its sources nor the emulator define; if it is your own, "
        "name its file in `sources` under [build]"
    )
    return replace(finding, message=message)


def _command(program: Program, trial: Trial, limits: Limits) -> list[str | Path]:
    options = {
        "report": ".report",
        "tensors": ".tensors",
        "library": program.library,
        "traced": int(trial.traced),
        "primed": int(trial.primed),
        "shape_only": int(trial.shape_only),
        **vars(limits),
        **{
            n: getattr(trial, n)
            for n in ("ranks", "ranks_per_node", "schedule", "seed", "steps", "key")
        },
        **{f"shape.{name}": value for name, value in trial.shape.items()},
    }
    arguments = [f"argument={each}" for each in trial.arguments]
    return [
        program.toolkit.folder / "runtime",
        *(f"{k}={v}" for k, v in options.items()),
        *arguments,
    ]


def _entries(report: bytes) -> list[dict[str, Any]]:
    """A crash may cut the last line short."""
    entries = []
    with suppress(ValueError):
        for line in report.decode(errors="replace").splitlines():
            entries.append(json.loads(line))
    return entries


def _tensors(entries: list[dict[str, Any]], data: bytes, trial: Trial) -> list[Tensors]:
    """The inputs, and then each step's outputs."""
    groups: list[Tensors] = [[{} for _ in range(trial.ranks)] for _ in range(1 + trial.steps)]
    for entry in (entry for entry in entries if "tensor" in entry):
        values = np.frombuffer(data, STORAGE[entry["type"]], entry["count"], entry["offset"])
        group = groups[0 if entry["input"] else 1 + entry["step"]]
        group[entry["rank"]][entry["tensor"]] = Tensor(entry["type"], values)
    return groups
