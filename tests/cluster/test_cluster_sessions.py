"""Whole sessions under a real Slurm and real mpirun, on the table's times."""

import re
import sys

import psutil
import pytest

from engine.explain.visiting import visiting
from tests.conftest import open_store, until
from tests.support.launched_engine import LaunchedCascade
from tests.support.launching import needs_mpirun, running_in
from tests.support.sessions import session_fixture  # noqa: F401

SLURM = "--launcher", "slurm"


@pytest.fixture(autouse=True)
def launched(pace, monkeypatch):
    engine = sys.executable, "-P", "-m", "tests.support.launched_engine"
    monkeypatch.setattr("engine.session.lifecycle.ENGINE", engine)
    monkeypatch.setattr("engine.machine.provisional.find_toolchain", lambda: "no tools")


def configure(repo, lines):
    (repo / ".cuco").mkdir(exist_ok=True)
    (repo / ".cuco/config.toml").write_text(f'[cluster]\nlauncher = "slurm"\n{lines}\n')


def ranks(session):
    """Those in which an evaluation hangs. A shell's forks look like it for a moment."""
    shells = running_in(session.pace.folder, "sh")
    try:
        return {each.pid for each in shells if each.parent() not in shells}
    except psutil.NoSuchProcess:
        return ranks(session)


def hold(session, *options):
    """Returns the candidate that is in hand."""
    session.pace.allow(1)
    session.start(*options, candidates=4)
    until(lambda: len(ranks(session)) == 2)
    return session.ids("running")[0]


def queued(session):
    """Returns the job's id."""
    until(lambda: (session.progress().activity or "").endswith(("(Resources)", "(Priority)")))
    status = session.status()
    [job] = status["jobs"]
    assert status["activity"].startswith(f"waiting for Slurm job {job['id']} (")
    assert (status["state"], job["state"], job["slot"]) == ("running", "PENDING", 0)
    return job["id"]


def has_all_results(session):
    statuses = [each["status"] for each in session.finish()]
    return len(statuses) == 4 and set(statuses) <= {"verified", "failed"}


def test_a_queued_job_is_cancelled_by_stop_and_found_again_after_a_kill(session, slurm):
    other = slurm.fill()
    session.start(*SLURM, "--timeout", 0.01, candidates=4)
    first = queued(session)
    assert first in session("status")
    session("stop")
    assert [*slurm.jobs()] == [other] and session.status()["jobs"] == []

    session("resume", "--detach")
    second = queued(session)
    session.kill()
    session("resume", "--detach")
    assert queued(session) == second != first
    assert slurm.jobs() == {other: "RUNNING", second: "PENDING"}

    slurm("scancel", other)
    assert has_all_results(session) and not slurm.jobs()
    assert not any("Slurm" in each for each in session.log("warning"))


def test_a_veto_ends_the_step_and_keeps_the_job_and_a_pause_gives_it_back(session, slurm):
    number = hold(session, *SLURM)
    jobs, [step], before = slurm.jobs(), slurm.steps(), ranks(session)
    assert "Slurm" not in session.progress().activity
    session("veto", number)
    until(lambda: (steps := slurm.steps()) and step not in steps)
    assert slurm.jobs() == jobs and not ranks(session) & before
    session("pause")
    assert not slurm.jobs()
    until(lambda: not ranks(session))


def test_a_preempted_candidate_is_tried_again_in_a_new_job(session, slurm):
    number = hold(session, *SLURM)
    [first], urgent = slurm.jobs(), slurm.fill("urgent")
    assert queued(session) != first
    lost = f"Slurm job {first} was pre-empted. #{number} goes back to the queue"
    assert session.log("warning") == [lost]
    slurm("scancel", urgent)
    assert has_all_results(session) and session.candidate(number).status == "verified"


def test_a_killed_engine_leaves_no_step_and_its_job_is_resumed_or_stopped(session, slurm):
    hold(session, *SLURM)
    jobs = slurm.jobs()
    session.kill()
    until(lambda: not ranks(session) and not slurm.steps())
    session("resume", "--detach")
    until(lambda: ranks(session))
    session.kill()
    assert slurm.jobs() == jobs and [each["id"] for each in session.status()["jobs"]] == [*jobs]
    session("stop")
    assert not slurm.jobs()


def test_jobs_that_are_lost_in_a_row_pause_the_session(session, slurm):
    other = slurm.fill()
    session.start(*SLURM)

    def cancel_ours():
        for job in slurm.jobs().keys() - {other}:
            slurm("scancel", job)
        return not session.progress().state.is_live

    until(cancel_ours)
    session.reach("paused")
    assert "jobs in a row were lost" in session.status()["reason"]
    assert [*slurm.jobs()] == [other] and not session.ids("failed")


def test_a_refused_job_stops_the_session_until_the_config_is_put_right(
    session, slurm, repo, monkeypatch
):
    configure(repo, 'partition = "nowhere"')
    session.start(candidates=4)
    session.reach("stopped")
    assert "invalid partition" in session.status()["reason"]
    configure(repo, 'partition = "urgent"')
    assert has_all_results(session)
    monkeypatch.setattr("engine.evaluate.choose.open_cascade", LaunchedCascade)
    with open_store() as store, visiting(store):  # as `cuco explain` does
        assert slurm("squeue", "--noheader", "--states=RUNNING", "--format=%P") == "urgent"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('time = "2h"', "cluster.time: write minutes"),
        ('partitoin = "a"', "Did you mean 'partition'?"),
        ('account = "a\\nb"', "account must be one line"),
        ('sbatch = { "a b" = 1 }', "'a b' is not the long name"),
        ("sbatch = { --job_name = 1 }", "cannot set 'job-name'"),
        ("ranks_per_node = 4", "6 ranks do not fill nodes of 4"),
    ],
)
def test_a_mistake_in_the_table_starts_no_session(cuco, repo, line, words):
    configure(repo, line)
    assert words in cuco("run", "moe", "--ranks", 6, "--detach", code=2).output
    assert not (repo / ".cuco/sessions").exists()


def test_each_slot_has_a_job_and_one_in_the_queue_holds_up_no_other(session, slurm, repo):
    configure(repo, "gpus_per_node = 5\ngrace = 30")
    hold(session, "--parallel", 2)
    until(lambda: re.search("waiting for Slurm job .*evaluating #", session.progress().activity))
    assert sorted(each["state"] for each in session.status()["jobs"]) == ["PENDING", "RUNNING"]
    first = {path: path.stat().st_mtime_ns for path in repo.glob(".cuco/sessions/s/jobs/*.lease")}
    until(lambda: sum(path.stat().st_mtime_ns > then for path, then in first.items()) == 2)
    assert has_all_results(session) and not slurm.jobs()


def test_the_end_of_the_users_allocation_pauses_the_session_at_once(session, slurm, monkeypatch):
    job = slurm.allocate(monkeypatch, 2)
    number = hold(session, "--launcher", "srun")
    slurm("scancel", job)
    session.reach("paused")
    assert session.status()["reason"].startswith(f"Slurm job {job} ")
    assert len(session.log("warning")) == 1 and session.candidate(number).status == "queued"
    slurm.allocate(monkeypatch, 2)
    assert has_all_results(session)


def test_a_resume_with_fewer_slots_gives_the_others_jobs_back(session, slurm):
    other = slurm.fill()
    session.start(*SLURM, "--parallel", 2)
    until(lambda: [each["state"] for each in session.status()["jobs"]] == ["PENDING"] * 2)
    first = session.status()["jobs"][0]["id"]
    session.kill()
    session("resume", "--detach", "--parallel", 1)
    until(lambda: slurm.jobs().keys() == {other, first})
    session("stop")


@needs_mpirun
def test_a_killed_engine_leaves_neither_mpirun_nor_a_rank(session):
    hold(session, "--launcher", "mpirun")
    assert running_in(session.pace.folder, "mpirun")
    session.kill()
    until(lambda: not ranks(session) and not running_in(session.pace.folder, "mpirun"))
    assert has_all_results(session)
