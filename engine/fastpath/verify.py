"""Runs versions of a program in the emulator, as `cuco check` does, but without timing them."""

import tempfile
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from pathlib import Path

from engine.emulate.build import build_workload
from engine.emulate.race import Layout, RaceCheck
from engine.emulate.run import Limits, Trial
from engine.emulate.standalone import check_program, check_schedules
from engine.emulate.toolkit import Toolkit
from engine.evaluate.build import default_cache
from engine.evaluate.results import Outcome, RejectedError
from engine.workload.blocks import encode
from engine.workload.load import Workload


def verify_workload(
    workload: Workload, sources: Iterable[str], layout: Layout, seed: int, limits: Limits
) -> Generator[Outcome, None, None]:
    """Each is checked for races, and its outputs are compared with the seed's."""
    with closing(RaceCheck(Toolkit(default_cache()), workload, layout, seed, limits)) as races:
        for source in sources:
            try:
                races.check(source)
                races.check_reference()
            except RejectedError as error:
                yield error.outcome()
            else:
                yield Outcome()


def verify_standalone(
    workload: Workload, sources: Iterable[str], ranks: int, limits: Limits
) -> Generator[Outcome, None, None]:
    """Each is built as workload.toml says, and checks itself."""
    trial = Trial(ranks, ranks, arguments=workload.spec.arguments)
    with closing(Toolkit(default_cache())) as toolkit:
        for source in sources:
            try:
                program = build_workload(toolkit, workload, source)
            except RejectedError as error:
                yield error.outcome()
            else:
                yield check_schedules(program, trial, limits)


def verify_program(
    path: Path, sources: Iterable[str], flags: Sequence[str], trial: Trial, limits: Limits
) -> Generator[Outcome, None, None]:
    """Each stands in for the file at `path`, finds the headers beside it, and checks itself."""
    flags = [*flags, "-iquote", str(path.resolve().parent)]
    with closing(Toolkit(default_cache())) as toolkit:
        for source in sources:
            with tempfile.TemporaryDirectory(prefix="cuco-") as folder:
                (copy := Path(folder, path.name)).write_bytes(encode(source))
                outcome = check_program(toolkit, copy, flags, trial, limits)
            yield outcome
