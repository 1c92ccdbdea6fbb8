"""Checks an MPI + NCCL program that has its own `main`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from engine.emulate.build import Program, build_program
from engine.emulate.output import FAILURE
from engine.emulate.run import Limits, Trial, run_all, with_cause
from engine.emulate.toolkit import Toolkit
from engine.evaluate.results import Finding, Outcome, RejectedError

# Six that each force one kind of hazard, and two that are drawn from the seed.
_SCHEDULES = 8
_PRINTED_FAILURE = re.compile(f"^.*{FAILURE}.*", re.MULTILINE)
_LONGEST_QUOTE = 200


def flags_of(macros: Sequence[str], folders: Sequence[Path]) -> list[str]:
    return [*(f"-D{each}" for each in macros if each), *(f"-I{each}" for each in folders)]


def check_program(
    toolkit: Toolkit, path: Path, flags: Sequence[str], trial: Trial, limits: Limits
) -> Outcome:
    """It is built where it lies."""
    try:
        program = build_program(
            toolkit, path.resolve().parent, f"./{path.resolve().name}", "main", flags
        )
    except RejectedError as error:
        return error.outcome()
    return check_schedules(program, trial, limits)


def check_schedules(program: Program, trial: Trial, limits: Limits) -> Outcome:
    """The findings are those of the first schedule that has any."""
    trials = [replace(trial, schedule=number) for number in range(_SCHEDULES)]
    reports = run_all(program, trials, limits)
    for report in reports:
        if quote := printed_failure(report.output):
            report.findings.append(Finding("exit", f"it prints: {quote}"))
        if report.findings:
            findings = with_cause(report, reports).findings
            return Outcome(findings[0], findings[1:], log=report.output)
    return Outcome(log=report.output)


def printed_failure(output: str) -> str | None:
    found = _PRINTED_FAILURE.search(output)
    return found[0].strip()[:_LONGEST_QUOTE] if found else None
