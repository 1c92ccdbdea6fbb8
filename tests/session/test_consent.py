import json
import os
import pty
import subprocess
import sys

import pytest

from engine.errors import InputError
from engine.resources import bundled
from engine.session.project import Project
from tests.conftest import ROOT, git

RUN = ("run", "moe", "--candidates", "1")
COMMAND = '[model]\nmodels = ["mine"]\nprovider = "command"\ncommand = "true --first"\n'


def configure(repo, text, tracked=True):
    (repo / ".cuco").mkdir(exist_ok=True)
    (repo / ".cuco/config.toml").write_text(text)
    if tracked:
        git("add", ".cuco/config.toml")


@pytest.mark.parametrize(
    ("text", "key"),
    [
        (COMMAND, "model.command"),
        ('[model]\nmodels = ["m"]\nbase_url = "http://127.0.0.1:9"\n', "model.base_url"),
        ('[model]\nmodels = ["claude-sonnet-5-6"]\n', "model.models"),
        ('[cluster]\nlauncher = "mpirun"\nargs = "--prefix /x"\n', "cluster.args"),
        ('[cluster]\nhostfile = "hosts"\n', "cluster.hostfile"),
        ('[cluster]\nlauncher = "slurm"\nsbatch = { comment = "x" }\n', "cluster.sbatch"),
    ],
)
def test_a_tracked_setting_is_refused_before_anything_starts(text, key, repo, cuco, table):
    configure(repo, text)
    said = cuco(*RUN, code=2).stderr
    assert f"{key} = " in said and "`cuco trust`" in said
    assert not table and not (repo / ".cuco/sessions").exists()


def test_consent_is_given_once_and_holds_for_that_value_alone(repo, cuco, table):
    configure(repo, COMMAND)
    assert 'trusted: model.command = ["true", "--first"]' in cuco("trust").stdout
    cuco(*RUN)
    configure(repo, COMMAND.replace("first", "second"))
    assert "--second" in cuco(*RUN, code=2).stderr
    assert "--second" in cuco("resume", "--candidates", "3", code=2).stderr
    configure(repo, COMMAND)
    cuco(*RUN)
    cuco("trust", "--revoke")
    cuco(*RUN, code=2)


def test_consent_does_not_travel_with_a_clone(repo, cuco, table, tmp_path, monkeypatch):
    configure(repo, COMMAND)
    git("commit", "-qm", "Configure")
    cuco("trust")
    git("worktree", "add", "-q", str(tmp_path / "linked"))
    git("clone", "-q", ".", str(tmp_path / "clone"))
    monkeypatch.chdir(tmp_path / "linked")
    cuco(*RUN)
    monkeypatch.chdir(tmp_path / "clone")
    cuco(*RUN, code=2)


def test_the_users_own_file_needs_none_even_once_it_is_committed(repo, cuco, table):
    configure(repo, COMMAND, tracked=False)
    cuco(*RUN)
    git("add", ".cuco/config.toml")
    cuco(*RUN)


def test_a_setting_that_a_flag_replaces_needs_none(repo, cuco, table):
    configure(repo, COMMAND + '[cluster]\nlauncher = "mpirun"\n')
    cuco(*RUN, "--model", "none", "--launcher", "threads")


def test_a_link_does_not_hide_that_it_is_tracked(repo, cuco, table):
    (repo / "elsewhere").mkdir()
    (repo / "elsewhere/config.toml").write_text(COMMAND)
    (repo / ".cuco").symlink_to("elsewhere")
    git("add", ".")
    cuco(*RUN, code=2)


def test_a_tracked_evaluator_runs_only_with_consent(repo, cuco):
    (repo / "job").mkdir()
    (repo / "job/workload.toml").write_text('source = "a.txt"\nevaluator = "score.py"\n')
    (repo / "job/a.txt").write_text("text\n")
    (repo / "job/score.py").write_text(
        f"open({str(repo / 'ran')!r}, 'w')\ndef evaluate(path): return {{'combined_score': 1}}\n"
    )
    git("add", ".")
    assert "cuco trust" in cuco("check", "job", code=125).stderr
    assert not (repo / "ran").exists()
    cuco("trust", "job")
    assert json.loads(cuco("check", "job", "--json").stdout)["verdict"] == "pass"


def test_a_copy_of_a_bundled_reference_is_trusted_until_it_is_edited(repo, cuco, table):
    cuco("init", "moe")
    git("add", ".")
    cuco(*RUN)
    text = (bundled("workloads") / "moe/reference.py").read_text()
    (repo / "workloads/moe/reference.py").write_text(text + "print()\n")
    assert 'reference = "reference.py"' in cuco(*RUN, code=2).stderr


@pytest.mark.parametrize(("answer", "code"), [(b"y\n", 0), (b"\n", 125)])
def test_a_terminal_is_asked(answer, code, repo):
    (repo / "workload.toml").write_text('source = "notes.txt"\nevaluator = "score.py"\n')
    (repo / "score.py").write_text("def evaluate(path): return {'combined_score': 1}\n")
    git("add", ".")
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    command = [sys.executable, "-P", "-c", "from cuco_tui.cli import main; main()", "check", "."]
    env = os.environ | {"PYTHONPATH": str(ROOT), "NO_COLOR": "1"}
    done = subprocess.run(command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, env=env)
    assert done.returncode == code and b'evaluator = "score.py"' in os.read(ours, 1 << 16)
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize("name", ["sessions", "cache"])
def test_state_that_came_in_a_commit_is_refused(name, repo, cuco, table):
    cuco(*RUN)
    (repo / ".cuco" / name).mkdir(exist_ok=True)
    (repo / ".cuco" / name / "planted").write_text("x")
    git("add", "--force", f".cuco/{name}/planted")
    with pytest.raises(InputError, match="git tracks"):
        Project(repo).open(None) if name == "sessions" else Project(repo).cache()


def test_state_is_private_whatever_the_umask(repo, cuco, table):
    before = os.umask(0)
    try:
        cuco(*RUN)
        (repo / ".cuco/sessions").chmod(0o777)
        cuco(*RUN)
    finally:
        os.umask(before)
    modes = {each.name: each.stat().st_mode & 0o777 for each in (repo / ".cuco").iterdir()}
    assert "inbox" in modes and set(modes.values()) == {0o700}
    assert not (repo / ".cuco").stat().st_mode & 0o022
