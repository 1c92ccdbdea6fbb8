import gc
import json
import os
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

from cuco_tui.cli import main
from engine.errors import MachineError
from engine.machine.gpus import find_gpus
from engine.session.project import Project
from engine.workload.load import load_workload
from tests.support.slurm import slurm, slurm_node  # noqa: F401 (fixtures)
from tests.support.table import TableCascade, lacking_on
from tests.support.table_engine import PACE, Pace

ROOT = Path(__file__).parent.parent
_OUTSIDE = ("ANTHROPIC_", "AWS_", "GOOGLE_", "CLAUDE_", "GIT_", "EMAIL", "FORCE_COLOR")
_CLUSTER = ("SLURM_", "SBATCH_", "SALLOC_", "SQUEUE_", "SCANCEL_")
_PERSONAL = ("NO_COLOR", "EDITOR", "VISUAL", "TMUX")
_MOST_WORKERS = 4


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, because many tests wait for an engine or a terminal."""
    return min(len(os.sched_getaffinity(0)) + 1, _MOST_WORKERS)


def pytest_collection_finish():
    """What has been imported stays, so the garbage collector need not keep going through it."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(10_000)


def pytest_collection_modifyitems(items):
    try:
        find_gpus()
    except MachineError as error:
        for item in (item for item in items if item.get_closest_marker("gpu")):
            item.add_marker(pytest.mark.skip(reason=error.cause))


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(_OUTSIDE + _CLUSTER + _PERSONAL)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture(scope="session")
def moe():
    return load_workload("moe")


@pytest.fixture(scope="session")
def build_cache(tmp_path_factory):
    """One for the whole run, shared by pytest-xdist's processes."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "builds"
    folder.mkdir(exist_ok=True)
    return folder


@pytest.fixture
def emulator(build_cache, monkeypatch):
    """One cache serves all tests, so that the emulator is built once."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(build_cache))


@pytest.fixture
def shared_builds(build_cache, monkeypatch):
    """In place of each repository's own cache, so that the harness is built once."""
    monkeypatch.setattr(Project, "cache", lambda _: build_cache)


def git(*arguments, cwd=None):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    done = subprocess.run(["git", *who, *arguments], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """The working directory: a repository with one commit."""
    root = tmp_path / "my repo"
    root.mkdir()
    monkeypatch.chdir(root)
    git("init", "-q", "-b", "main")
    (root / "notes.txt").write_text("first\n")
    git("add", ".")
    git("commit", "-qm", "First")
    return root


@pytest.fixture
def cuco():
    """Runs a command. An exception that would print a traceback fails the test."""

    def invoke(*arguments, code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return invoke


@pytest.fixture
def table(monkeypatch):
    """`cuco run` takes its times from a table. Returns the cascades that were opened."""
    opened = []

    def open_table(workload, placing, settings, cache, seed):
        opened.append(TableCascade(workload, lacking_on(placing)))
        return opened[-1]

    monkeypatch.setattr("engine.evaluate.choose.open_cascade", open_table)
    return opened


@pytest.fixture
def listed(cuco):
    return lambda *arguments: json.loads(cuco("list", "--json", *arguments).stdout)


@pytest.fixture
def status(cuco):
    return lambda *arguments: json.loads(cuco("status", "--json", *arguments).stdout)


@pytest.fixture
def pace(repo, table, tmp_path, monkeypatch, no_engine_left):
    """Detached engines take their times from the table too. Returns what sets their pace."""
    (folder := tmp_path / "pace").mkdir()
    monkeypatch.setenv(PACE, str(folder))
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    command = sys.executable, "-P", "-m", "tests.support.table_engine"
    monkeypatch.setattr("engine.session.lifecycle.ENGINE", command)
    return Pace(folder)


@pytest.fixture
def no_engine_left(tmp_path):
    yield
    for process in psutil.process_iter(["cmdline"]):
        last = (process.info["cmdline"] or [""])[-1]
        if last.startswith(f"{tmp_path}/") and last.endswith("store.db"):
            with suppress(psutil.NoSuchProcess):
                process.kill()


def open_store(name=None):
    return closing(Project.find().open(name))


def until(condition, seconds=60):
    """Returns its first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return value
