"""Starting, ending and resuming the detached engine."""

import os
import pty
import shlex
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from engine.session.liveness import has_engine
from engine.store import standings
from tests.conftest import until
from tests.support.sessions import session_fixture  # noqa: F401
from tests.support.table_engine import COMMAND

CUCO = [*COMMAND, "cuco"]


@pytest.fixture
def spawn():
    """Runs a command as a process of its own."""
    started = []

    def start(*arguments, **options):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started.append(subprocess.Popen(arguments, **streams | options))
        return started[-1]

    yield start
    for each in started:
        with each:
            each.kill()


def engines(repo):
    commands = (each.info["cmdline"] or [""] for each in psutil.process_iter(["cmdline"]))
    return [each for each in commands if each[-1] == f"{repo}/.cuco/sessions/s/store.db"]


def test_it_survives_its_terminal_closing(session, pace, spawn):
    pace.allow(1)
    command = shlex.join([*CUCO, "run", "moe", "--session", "s", "--candidates", "5", "--detach"])
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    shell = spawn("setsid", "--ctty", "sh", "-c", f"{command}; exec sleep 600", **streams)
    os.close(theirs)
    session.held(1)
    until(lambda: psutil.Process(shell.pid).name() == "sleep")
    engine = psutil.Process(session.status()["pid"])
    assert psutil.Process(shell.pid).terminal() and not engine.terminal()
    os.close(ours)
    assert shell.wait(60) == -signal.SIGHUP
    assert session.step() == 4
    assert session.status()["pid"] == engine.pid
    assert len(session.finish()) == 5


def test_two_resumes_at_once_start_one_engine(session, repo, spawn):
    session.prepare(candidates=6)
    both = [spawn(*CUCO, "resume", "--detach") for _ in range(2)]
    said = [each.communicate(timeout=60)[0] for each in both]
    assert sorted("already" in each for each in said) == [False, True], said
    session.held(1)
    assert len(engines(repo)) == 1
    assert "already has an engine" in session("resume", "--headless", code=2)
    session.finish()
    assert len(session.pace.ended()) == 5
    assert session.log("resume") == ["resumed"]


def test_two_sessions_in_one_repository_are_apart(session, pace):
    other = session.another("other")
    pace.allow(0)
    session.start(candidates=6)
    other.start("--pin", "backend=gin", candidates=8)
    until(lambda: len(pace.started()) == 2)
    session("pause")
    assert (session.status()["state"], other.status()["state"]) == ("paused", "running")
    assert other.hanging()
    session("resume", "--detach")
    assert (len(session.finish()), len(other.listed()) > 1) == (6, True)
    other.reach("finished")
    assert {each["directive"]["backend"] for each in other.listed()[1:]} == {"gin"}
    assert session.status()["rules"] == []
    session.check_git()
    other.check_git()


@pytest.mark.parametrize(("command", "state"), [("pause", "paused"), ("stop", "stopped")])
def test_halting_during_a_hang_leaves_no_process(session, repo, command, state):
    number = session.hold(candidates=5)
    assert session(command) == f"s is {state}\n"
    assert not session.hanging()
    assert (session.status()["state"], session.status()["pid"]) == (state, None)
    assert session.candidate(number).status == "queued"
    assert session(command) == f"s was {state} already\n"
    until(lambda: not engines(repo))
    assert session.read(lambda store: store.path.with_name("engine.log").read_text()) == ""
    assert len(session.finish()) == 5
    assert session.order() == [1, 2, 3, 4, 5]
    assert session("pause") == "s was finished already\n"


def test_an_engine_that_cannot_be_interrupted_is_killed(session, pace, monkeypatch):
    monkeypatch.setattr("engine.session.lifecycle._GRACE_SECONDS", 0.5)
    pace.deafen()
    number = session.hold(candidates=5)
    assert session("stop") == "s is stopped\n"
    until(lambda: not session.hanging())
    assert session.status()["reason"] == "a person asked for it"
    assert session.candidate(number).status == "queued"
    assert session.log("stopped") == ["stopped: a person asked for it"]
    assert len(session.finish()) == 5


def test_a_suspended_engine_can_be_stopped(session):
    session.hold(candidates=5)
    engine = psutil.Process(session.status()["pid"])
    engine.suspend()
    until(lambda: engine.status() == psutil.STATUS_STOPPED)
    assert session("stop") == "s is stopped\n"
    assert not session.read(has_engine)
    until(lambda: not session.hanging())


@pytest.mark.parametrize("hold_up", ["kill -STOP $PPID", "while kill -0 $PPID; do sleep 0.1; done"])
def test_even_one_held_up_while_it_holds_the_store(session, pace, tmp_path, monkeypatch, hold_up):
    (folder := tmp_path / "bin").mkdir()
    git = subprocess.check_output(["which", "git"], text=True).strip()
    once = f'mkdir "{tmp_path}/once" 2>/dev/null && {hold_up}'
    script = f'#!/bin/sh\ncase "$*" in *update-ref*) {once};; esac\nexec {git} "$@"\n'
    (folder / "git").write_text(script)
    (folder / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    pace.allow(0)
    session.start()
    engine = psutil.Process(session.status()["pid"])
    until(lambda: (tmp_path / "once").exists())
    until(lambda: "STOP" not in hold_up or engine.status() == psutil.STATUS_STOPPED)
    assert session("stop") == "s is stopped\n"


def test_a_dead_engine_is_reported_dead(session):
    number = session.hold(candidates=5)
    pid = session.status()["pid"]
    os.kill(pid, signal.SIGKILL)
    session.reach("stopped")
    assert (session.status()["reason"], session.status()["pid"]) == ("the engine died", None)
    until(lambda: not session.hanging())
    assert len(session.finish()) == 5
    assert session.log("warning", "cancelled") == [
        f"the engine (pid {pid}) had died",
        f"#{number} was cut short",
    ]


def test_a_terminated_engine_says_so(session):
    number = session.hold()
    os.kill(session.status()["pid"], signal.SIGTERM)
    session.reach("stopped")
    assert session.status()["reason"] == "interrupted"
    assert session.candidate(number).status == "queued"
    assert not session.hanging()


@pytest.mark.parametrize(("command", "code"), [("pause", 3), ("stop", 1)])
def test_the_exit_code_of_a_halted_headless_run(session, pace, spawn, command, code):
    pace.allow(1)
    run = spawn(*CUCO, "run", "moe", "--session", "s", "--headless")
    session.held(1)
    session(command)
    assert "`cuco resume` goes on" in run.communicate(timeout=60)[0]
    assert run.returncode == code


def test_a_failure_to_start_is_the_reason(session):
    Path(".cuco").mkdir()
    Path(".cuco/inbox").write_text("in the way")
    session.start(candidates=3)
    session.reach("stopped")
    assert ".cuco/inbox" in session.status()["reason"]
    Path(".cuco/inbox").unlink()
    assert len(session.finish()) == 3


def test_a_failure_to_launch_is_the_reason(session, monkeypatch):
    monkeypatch.setattr("engine.session.lifecycle.ENGINE", ["no-such-python"])
    session("run", "moe", "--detach", code=1)
    assert "no-such-python" in session.status()["reason"]


def test_on_other_hardware_only_what_is_measured_again_is_ranked(session, pace):
    session.prepare(results=13, candidates=18)
    boards = standings.islands(before := session.candidates(), 2, 2)
    again = {1, 2} | {each.id for board in boards for each in board[:3]}
    pace.move_to("Card GPU")
    listed = session.finish()
    new = {each.id for each in session.candidates()[14:] if each.stage == "verified"}
    assert len(again) < sum(each.admitted for each in before)
    assert {each["id"] for each in listed if each["score"]} == again | new
    assert len(pace.ended()) == 17 + len(again - {1})
    assert (session.status()["hardware"], session.status()["candidates"]) == ("Card GPU", 18)
    assert "Card GPU" in session.log("warning")[0]
    session.check_git()

    left_out = next(each.id for each in before if each.admitted and each.id not in again)
    session("seed", left_out, "--island", 2)
    session.finish()
    assert session.candidate(left_out).score == before[left_out - 1].score


def test_moving_back_halfway_measures_nothing_twice(session, pace):
    session.prepare(results=5, candidates=8)
    home = pace.hardware()
    pace.move_to("Card GPU")
    session("resume", "--detach")
    until(session.hanging)
    session("pause")
    pace.move_to(home)
    assert len(session.finish()) == 8
    assert len(set(pace.ended())) == len(pace.ended()) == 7


def test_on_the_slow_link_generation_zero_is_still_the_baseline(session, pace):
    session.prepare("--link", "pcie", results=0, candidates=6)
    session("resume", "--detach")
    session.step(2)
    assert "is the baseline" in session.refuses("veto", 2)
    session("pause")
    zero = session.candidate(2)
    listed = session.finish()
    assert pace.ended()[2] == pace.ended()[0] == str(zero.directive)
    assert session.candidate(2) == zero
    assert [each["score"] is not None for each in listed] == [False, *[True] * 5]
    session.check_git()
