"""Options that several commands share."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from engine.limits import MAX_RANKS

if TYPE_CHECKING:
    from engine.agent.choosing import ModelFlags
    from engine.store.store import Store

F = TypeVar("F", bound=Callable[..., Any])


class Positive(click.ParamType[float]):
    name = "number"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        number = click.FLOAT.convert(value, param, ctx)
        if not (math.isfinite(number) and 0 < number <= 1e6):
            self.fail(f"{value} is not above 0 and at most 1000000.", param, ctx)
        return number


class _Id(click.ParamType[int]):
    """As cuco prints it, with a #, or without."""

    name = "id"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            return int(str(value).removeprefix("#"))
        except ValueError:
            self.fail(f"{value!r} is not a candidate's number; `cuco list` has them.", param, ctx)


ID = _Id()
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
session = click.option("--session", metavar="NAME", help="The session.  [default: the newest]")
candidate_id = click.argument("number", metavar="ID", type=ID)
optional_id = click.argument("number", metavar="[ID]", type=ID, required=False)
shape = click.option(
    "--shape",
    metavar="PRESET|NAME=VALUE",
    multiple=True,
    help="Override numbers of the workload's [shape]; repeatable.",
)
REVIEW = click.Choice(["none", "directives", "diffs"], case_sensitive=False)

_BUDGETS = (
    click.option(
        "--candidates",
        type=click.IntRange(1, 10**6),
        metavar="N",
        help="How many to try in all, the seed and generation 0 included.",
    ),
    click.option(
        "--budget",
        type=Positive(),
        metavar="USD",
        help="The most to spend on a model.  [default: 10]",
    ),
)

_MODEL = (
    click.option(
        "--model",
        metavar="ID",
        multiple=True,
        help="Let this model propose too, such as claude-sonnet-5-6; repeatable.  [default: none]",
    ),
    click.option(
        "--provider",
        type=click.Choice(["anthropic", "bedrock", "vertex", "command"], case_sensitive=False),
        help="Who serves the model.  [default: anthropic]",
    ),
    click.option("--base-url", metavar="URL", help="Another server of the Messages API."),
    click.option(
        "--command", metavar="'PROGRAM ARGS'", help="Pipe each prompt to this, and read its reply."
    ),
    click.option(
        "--max-calls",
        type=click.IntRange(0, 10**6),
        metavar="N",
        help="The most calls to a model that has no price.  [default: 100]",
    ),
)

_MANNER = (
    click.option("--headless", is_flag=True, help="Run in the foreground; progress is on stderr."),
    click.option("--detach", is_flag=True, help="Leave it running in the background."),
)

_PROGRAM = (
    click.option(
        "-D", "macros", metavar="NAME[=VALUE]", multiple=True, help="A macro for a program."
    ),
    click.option(
        "-I",
        "folders",
        type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
        metavar="FOLDER",
        multiple=True,
        help="Where a program's headers are.",
    ),
    click.option("--arg", "arguments", metavar="TEXT", multiple=True, help="For a program's main."),
)

_EVALUATOR = (
    click.option(
        "--evaluator",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        metavar="SCRIPT",
        help="Score the file with this CUCo, ShinkaEvolve or OpenEvolve evaluator.",
    ),
    click.option("--python", metavar="PROGRAM", help="What runs it.  [default: python3 on PATH]"),
)

_PLACING = (
    click.option(
        "--target",
        type=click.Choice(["auto", "gpu", "shared-gpu", "emulator"], case_sensitive=False),
        default="auto",
        show_default=True,
        help="A GPU for each rank, all ranks on one GPU, or no GPU.",
    ),
    click.option(
        "--link",
        type=click.Choice(["hbm", "pcie"], case_sensitive=False),
        help="What joins the ranks of a shared GPU.  [default: hbm]",
    ),
    click.option(
        "--ranks",
        type=click.IntRange(1, MAX_RANKS),
        metavar="N",
        help="How many ranks.  [default: the workload's]",
    ),
    click.option(
        "--nodes",
        type=click.IntRange(1, MAX_RANKS),
        metavar="N",
        help="Spread the ranks over this many nodes, emulated or on a shared GPU.",
    ),
    click.option(
        "--profile",
        metavar="NAME|FILE",
        help="Emulate, and model time on this hardware, such as roce.  [default: nvlink]",
    ),
    click.option(
        "--timeout",
        type=Positive(),
        metavar="SECONDS",
        help="When a candidate's set-up or step counts as hung.  [default: 20; 600 for a whole "
        "program or an evaluator]",
    ),
)

_LAUNCHING = (
    click.option(
        "--launcher",
        type=click.Choice(["threads", "mpirun", "srun", "slurm"], case_sensitive=False),
        help="What starts the ranks; slurm submits a job, srun uses yours.  [default: threads]",
    ),
    click.option(
        "--hostfile",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="The hosts for mpirun, with a slot for each GPU.",
    ),
)
parallel = click.option(
    "--parallel",
    type=click.IntRange(1, 64),
    metavar="N",
    help="Evaluate this many at once, each on GPUs of its own.  [default: 1]",
)


def _together(options: tuple[Callable[[Any], Any], ...]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


placing, budgets, manner = _together(_PLACING), _together(_BUDGETS), _together(_MANNER)
model, program, launching = _together(_MODEL), _together(_PROGRAM), _together(_LAUNCHING)
evaluator = _together(_EVALUATOR)


def model_flags(flags: dict[str, Any]) -> "ModelFlags":
    """Takes them out of `flags`."""
    from dataclasses import fields

    from engine.agent.choosing import ModelFlags

    return ModelFlags(**{each.name: flags.pop(each.name) for each in fields(ModelFlags)})


def open_store(name: str | None) -> "Store":
    """The one that --session names. It is closed when the command ends."""
    from engine.session.project import Project

    store = Project.find().open(name)
    click.get_current_context().call_on_close(store.close)
    return store
