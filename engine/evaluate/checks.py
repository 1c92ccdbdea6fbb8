"""What a program is checked on, and the checks that need no GPU."""

import random
import shlex

from engine.errors import InputError
from engine.evaluate.results import Finding, RejectedError
from engine.evaluate.worker import Case
from engine.machine.target import Target
from engine.space.directive import Backend
from engine.space.readback import backends_lacked
from engine.workload.load import MANIFEST, Workload
from engine.workload.shapes import shape_text

_STEPS_BACK_TO_BACK = 3


def unseen_cases(workload: Workload, target: Target) -> list[Case]:
    """Every check shape, and the first of them on another rank count too."""
    shapes = workload.spec.draw_checks(random.SystemRandom()) or [workload.spec.shape]
    cases = [Case(shape, target.ranks, _STEPS_BACK_TO_BACK) for shape in shapes]
    other = workload.spec.check_ranks or _another_count(target)
    if other != target.ranks and 1 <= other <= target.most_ranks:
        cases.append(Case(shapes[0], other, _STEPS_BACK_TO_BACK))
    return cases


def _another_count(target: Target) -> int:
    """Three where possible: it is odd, it has a third party, and it is cheap."""
    if target.ranks != 3 and target.most_ranks >= 3:
        return 3
    return 2 if target.ranks != 2 else 1


def check_backends(source: str, target: Target, but: Backend | None = None) -> None:
    for backend, line in backends_lacked(source, target.lacking).items():
        if backend is not but:
            message = f"it uses the {backend} backend, but {target.lacking[backend]}"
            raise RejectedError(Finding("unsupported", message, line))


def check_outputs_declared(workload: Workload, declared: set[str]) -> None:
    if not declared:
        raise InputError(
            f"{workload.seed_path} declares no output, so nothing about it can be verified",
            "Call context.output<T>(name, count) in the state's constructor.",
        )
    for name in sorted(workload.spec.outputs.keys() - declared):
        raise InputError(
            f"{workload.folder / MANIFEST} has [outputs.{name}], which the source does not declare",
            f"Use one of: {', '.join(sorted(declared))}.",
        )


class SeedError(InputError):
    def __init__(self, workload: Workload, error: RejectedError, is_shared: bool = False) -> None:
        self.outcome, finding = error.outcome(), error.finding
        self.blames_the_request = finding.kind == "shape" and bool(workload.overrides)
        if self.blames_the_request:
            shape = shape_text(workload.overrides)
            cause = f"{workload.name} refuses --shape {shape}: {finding.message}"
            super().__init__(cause, "Choose another --shape.", error.log)
            return
        where = f"{workload.seed_path}:{finding.line}" if finding.line else workload.seed_path
        problems = {
            "build": "does not build",
            "unsupported": "cannot be run here",
            "shape": "refuses a shape",
        }
        problem = problems.get(finding.kind, "fails its own check")
        remedy = f"Correct it; `cuco check {shlex.join(workload.named)}` tries it again."
        if is_shared and finding.kind == "hang":
            remedy += (
                " If it passes with --target emulator, sharing one GPU may be the cause: see"
                " docs/targets.md."
            )
        super().__init__(f"{where}: the seed {problem}: {finding.message}", remedy, error.log)
