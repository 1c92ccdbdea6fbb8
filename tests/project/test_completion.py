"""Shell completion, through the script that bash is given and the answers that the others get."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import ROOT

CUCO = Path(sys.executable).with_name("cuco")


@pytest.fixture(autouse=True)
def this_checkout(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)


def bash(*words):
    """The words are as bash breaks them, so each `=` is one."""
    script = (
        'eval "$(_CUCO_COMPLETE=bash_source "$1")"; compopt() { echo "(files)"; }\n'
        'COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _cuco_completion "$1"; echo "${COMPREPLY[@]}"'
    )
    return subprocess.check_output(["bash", "-c", script, "bash", CUCO, *words], text=True).split()


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("unv", "unveto"),
        ("run moe --tar", "--target"),
        ("run moe --target = em", "emulator"),
        ("check gemm_a", "(files) gemm_allgather"),
        ("run kv_transfer --shape pa", "paper paper-small"),
        ("demo --profile ro", "(files) roce"),
        ("seed --preset gin", "gin-split gin-pipeline"),
        ("pin backend = gin,completion = c", "counter"),
        ("ban issuer = warp issuer = t", "thread tile"),
        ("unpin pl", "placement"),
    ],
)
def test_bash(repo, line, offered):
    assert bash(*line.split()) == offered.split()


def test_sessions_from_a_folder_within_the_repository(cuco, repo, table, monkeypatch):
    cuco("run", "moe", "--candidates", 1, "--session", "try")
    (strange := repo / ".cuco/sessions/t$(date)").mkdir()
    (strange / "created").touch()
    monkeypatch.chdir(repo / ".cuco")
    assert bash("status", "--session", "t") == ["try"]
    assert bash("run", "moe", "--session", "t") == []


def test_zsh_gets_whole_words_and_waits_for_nothing_heavy(repo):
    asked = {"COMP_WORDS": "cuco run moe --pin=backend=g", "COMP_CWORD": "3"}
    env = os.environ | asked | {"_CUCO_COMPLETE": "zsh_complete", "PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run([CUCO], env=env, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["plain", "--pin=backend=gin", "_"]
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"pydantic", "numpy", "rich", "git"}
