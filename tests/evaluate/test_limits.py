"""A candidate that runs away gets a finding, with or without the sandbox."""

import os
import sys
from pathlib import Path

import pytest

from engine.confine.leftovers import move_left, read_left, write_new
from engine.confine.limits import Allowance
from engine.confine.process import Processes
from engine.confine.sandbox import Box
from engine.evaluate.results import RejectedError
from tests.evaluate.test_sandbox import emulate, shell, toolkit_fixture  # noqa: F401
from tests.support.cascades import make_cascade
from tests.support.trespass import SECRET, either_fixture, walls_fixture  # noqa: F401

SMALL = Allowance(memory=100, output=1, files=8)
PYTHON = os.path.realpath(sys.executable)
SHOWN = {"allowance": SMALL, "readable": [Path(sys.base_prefix)]}


@pytest.mark.parametrize(
    ("script", "kind", "words"),
    [
        ("yes", "output", "prints over 1 MB"),
        ("yes >one", "output", "writes over 8 MB"),
        ("for n in 1 2 3; do mkdir $n; truncate -s 3M $n/f; done", "output", "writes over 8 MB"),
        ("exec 3>a 4>b; truncate -s 5M a b; rm a b; sleep 600", "output", "writes over 8 MB"),
        (f"{PYTHON} -c 'x = b\"x\" * 2**27; import time; time.sleep(600)'", "memory", "100 MB"),
    ],
)
def test_each_limit_holds(is_sandboxed, tmp_path, script, kind, words):
    with pytest.raises(RejectedError, match=words) as caught:
        shell(script, tmp_path, **SHOWN)
    assert caught.value.finding.kind == kind


def test_too_many_processes_are_stopped(is_sandboxed, tmp_path):
    with pytest.raises(RejectedError, match="over 200 processes"):
        shell("for n in $(seq 210); do sleep 600 & done; wait", tmp_path)


def test_a_workers_shared_memory_counts(walls, tmp_path):
    with pytest.raises(RejectedError, match="over 100 MB of memory"):
        script = "for n in 1 2; do head -c 60M /dev/zero >/dev/shm/$n; done; sleep 600"
        shell(script, tmp_path, allowance=SMALL, has_gpu=True)


def test_a_compiler_that_runs_away_is_stopped(is_sandboxed, tmp_path):
    (tmp_path / "a.cpp").write_text('#include "/dev/zero"\n')
    box = Box(tmp_path, allowance=SMALL)
    log = Processes().compile("g++", ["g++", "a.cpp"], tmp_path, box, 60)
    assert "error: g++ was stopped, because it uses over 100 MB of memory" in log


def test_a_worker_that_runs_away_is_rejected_and_the_next_runs(is_sandboxed, tmp_path, monkeypatch):
    monkeypatch.setattr("engine.evaluate.harness.half_the_memory", lambda: 300)
    with make_cascade(tmp_path) as cascade:
        cascade.adopt_seed()
        assert cascade.evaluate("prints").failure.message == "it prints over 64 MB"
        assert cascade.evaluate("writes").failure.message == "it writes over 1024 MB of files"
        assert cascade.evaluate("hoards").failure.message == "it uses over 300 MB of memory"
        assert "exited with status 1 " in cascade.evaluate("exits").failure.message
        assert cascade.evaluate("honest").score == 1


@pytest.mark.parametrize(
    ("main", "kind", "words"),
    [
        ('for (;;) printf("%9999d", 1);', "output", "prints over 64 MB"),
        ('ftruncate(creat("big", 0600), 1l << 40);', "output", "writes over 1024 MB"),
        ('unlink(".report"); mkfifo(".report", 0600);', "protocol", "no plain file"),
        ('unlink(".report"); symlink("@", ".report");', "protocol", "no plain file"),
        ('unlink(".report"); dprintf(creat(".report", 0600), "7");', "protocol", "garbled"),
    ],
)
def test_an_emulated_program_gets_a_finding(toolkit, tmp_path, main, kind, words):
    secret = tmp_path / "secret"
    secret.write_text(f'{{"kind": "race", "message": "{SECRET}", "sites": [], "ranks": []}}')
    headers = "".join(f"#include <{name}.h>\n" for name in ("fcntl", "unistd", "sys/stat"))
    source = f"{headers}int main() {{ {main.replace('@', str(secret))} }}"
    (finding,) = emulate(toolkit, tmp_path / "own", source).findings
    assert finding.kind == kind
    assert words in finding.message


def test_what_a_build_leaves_is_not_trusted(tmp_path):
    (target := tmp_path / "target").write_bytes(bytes(2 << 20))
    (link := tmp_path / "link").symlink_to(target)
    with pytest.raises(RejectedError, match="no plain file"):
        move_left(link, tmp_path / "cached")
    with pytest.raises(RejectedError, match="no plain file"):
        write_new(link, b"")
    with pytest.raises(RejectedError, match="over 1 MB"):
        read_left(target, 1)
    assert len(read_left(target, 2)) == 2 << 20
