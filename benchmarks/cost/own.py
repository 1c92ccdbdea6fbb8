"""Our own searches and commands, in a new repository."""

import os
import resource
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import click

from benchmarks.cost.meter import TALLY, Cost, Run, bare_environment, measure
from benchmarks.cost.mocks import answer_cuco
from engine.history.history import branch
from engine.session.project import Project
from tests.support.model_rules import MODELS
from tests.support.model_server import ModelServer

_INSTANT = sys.executable, "-m", "benchmarks.cost.instant"
_CUCO = sys.executable, "-c", "from cuco_tui.cli import main; main()"
_REPEATS = 5


def run_rules(folder: Path, count: int) -> Run:
    return _search(folder, count, "", {})


def run_model(folder: Path, count: int) -> Run:
    """The model has every turn."""
    with ModelServer(answer_cuco) as server:
        config = f"""[search]
            budget_usd = 1e6
            [model]
            models = ["{MODELS[0]}"]
            base_url = "{server.url}"
            min_share = 1"""
        return _search(folder, count, config, {"ANTHROPIC_API_KEY": server.key})


def _search(folder: Path, count: int, config: str, variables: dict[str, str]) -> Run:
    (folder / ".cuco").mkdir(parents=True)
    (folder / ".cuco/config.toml").write_text(config)
    _git(folder, "init", "--quiet")
    arguments = f"run moe --candidates {count} --seed 1 --headless".split()
    run = measure([*_INSTANT, *arguments], folder, _environment(folder) | variables)
    _check(folder, count)
    return run


def _check(folder: Path, count: int) -> None:
    """The figures count only if git has that many different programs."""
    with closing(Project(folder).open(None)) as store:
        tip = branch(store.setup.name, "all")
    trees = set(_git(folder, "log", "--no-merges", "--format=%T", tip).split())
    if len(trees) != count:
        raise click.ClickException(f"{tip} has {len(trees)} different programs, not {count}")


def time_commands(folder: Path, count: int) -> dict[str, Cost]:
    """On a finished session, which the last of them takes one candidate further."""
    costs = {f"`cuco {each}`": _typical(folder, each) for each in ("--help", "status")}
    resume = [*_INSTANT, *f"resume --candidates {count + 1} --headless".split()]
    costs["`cuco resume`, for one more"] = _once(folder, resume)
    _check(folder, count + 1)
    return costs


def _typical(folder: Path, arguments: str) -> Cost:
    costs = [_once(folder, [*_CUCO, *arguments.split()]) for _ in range(_REPEATS)]
    return Cost(*map(median, zip(*costs, strict=True)))


def _once(folder: Path, command: list[str]) -> Cost:
    environment = _environment(folder) | {TALLY: os.devnull}
    began, spent = time.monotonic(), _children_seconds()
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return Cost(1000 * (time.monotonic() - began), 1000 * (_children_seconds() - spent))


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _environment(folder: Path) -> dict[str, str]:
    return bare_environment(folder.parent) | {"PYTHONPATH": str(Path(__file__).parents[2])}


def _git(folder: Path, *arguments: str) -> str:
    command = ["git", *arguments]
    return subprocess.check_output(command, cwd=folder, env=_environment(folder), text=True)
