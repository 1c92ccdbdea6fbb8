"""The jobs that the `slurm` launcher submits, on a real Slurm."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from engine.errors import JobLostError, MachineError
from engine.launch.ledger import UNSENT, Ledger
from engine.launch.squeue import Job
from tests.conftest import until
from tests.support.launching import launching_fixture  # noqa: F401


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "my jobs")


def test_the_job_is_as_configured_and_ends_with_its_launcher(slurm, launching, monkeypatch):
    monkeypatch.setenv("SBATCH_PARTITION", "usual")
    monkeypatch.setenv("A_SECRET", "hidden")
    settings = {"partition": "urgent", "account": "lab", "time": 90, "cpus_per_rank": 3}
    launcher = launching.open("slurm", sbatch={"comment": "two words"}, **settings)
    assert not slurm.jobs()
    launcher.acquire()
    launcher.acquire()
    assert (
        slurm("squeue", "-ho", "%P|%a|%l|%C|%k|%b") == "urgent|lab|1:30:00|6|two words|gres:gpu:2"
    )
    saved = [path.read_bytes() for path in slurm.conf.parent.glob("state/*/*/environment")]
    assert saved and not any(b"A_SECRET" in each for each in saved)
    launcher.close()
    assert not slurm.jobs() and not any(launching.folder.iterdir())


def test_no_step_is_signalled_before_the_time_is_up(slurm, launching):
    """Slurm looks at time limits twice a minute, so this reads what it was asked."""
    launching.open("slurm").acquire()
    script = slurm("scontrol", "write", "batch_script", *slurm.jobs(), "-")
    assert [line for line in script.splitlines() if "--signal" in line] == [
        "#SBATCH --signal=B:CONT@0"
    ]


def test_it_waits_in_the_queue_and_says_why(slurm, launching, caplog):
    other = slurm.fill()
    with ThreadPoolExecutor() as pool:
        acquired = pool.submit(launching.open("slurm").acquire)
        try:
            until(lambda: caplog.messages)
            assert not acquired.done()
        finally:
            slurm("scancel", other)
        acquired.result()
    [job] = slurm.jobs()
    assert caplog.messages[-1] in [
        f"waiting for Slurm job {job} ({reason})" for reason in ("Resources", "Priority")
    ]


@pytest.mark.parametrize("partition", ["usual", "gentle"])
def test_a_preempted_job_is_lost_and_another_is_submitted(slurm, launching, partition):
    """In the gentle partition a job goes on running for a while, after its steps are signalled."""
    launcher = launching.open("slurm", partition=partition)
    step = launching.start(launcher, "sleep", "600")
    until(lambda: len(launching.sleepers()) == 2)
    [first], urgent = slurm.jobs(), slurm.fill("urgent")
    assert step.wait()
    with pytest.raises(JobLostError, match=f"Slurm job {first} was pre-empted"):
        launcher.check()
    slurm("scancel", urgent)
    said = launching.said(launcher, 'echo "say $SLURM_JOB_ID"')
    assert said == [*slurm.jobs()] * 2 and first not in said


def test_the_end_of_the_users_allocation_is_a_lost_job(slurm, launching, monkeypatch):
    job = slurm.allocate(monkeypatch, 2)
    launcher = launching.open("srun")
    launcher.close()
    launcher.check()
    slurm("scancel", job)
    with pytest.raises(JobLostError, match=f"Slurm job {job} "):
        launcher.acquire()


def test_a_job_whose_id_was_never_recorded_is_found_by_its_name(slurm, launching, ledger):
    def acquire():
        launching.open("slurm", ledger=str(ledger.folder)).acquire()

    def forget():
        ledger.record(0, Job("", UNSENT, "None", ledger.jobs()[0].name))

    acquire()
    [job] = slurm.jobs()
    forget()
    acquire()
    assert [*slurm.jobs()] == [ledger.jobs()[0].id] == [job]
    forget()
    ledger.release()
    assert not slurm.jobs() and not ledger.jobs()


def test_a_job_ends_by_itself_once_its_lease_is_not_renewed(slurm, launching, ledger):
    visit = launching.open("slurm", grace=3)
    visit.acquire()
    [renewed] = slurm.jobs()
    launching.open("slurm", ledger=str(ledger.folder), grace=4).acquire()
    abandoned = ledger.jobs()[0].id
    until(lambda: abandoned not in slurm.jobs())
    assert [*slurm.jobs()] == [renewed]
    until(lambda: slurm("squeue", "-hj", abandoned, "-tall", "-o%T") == "COMPLETED")


def test_a_refused_job_is_explained_and_leaves_no_record(slurm, launching, ledger):
    launcher = launching.open("slurm", ledger=str(ledger.folder), partition="nowhere")
    with pytest.raises(
        MachineError, match=r"did not take the job: invalid partition specified: nowhere"
    ):
        launcher.acquire()
    assert not ledger.jobs()


def test_a_silent_controller_is_no_lost_job(slurm, launching, ledger, tmp_path, monkeypatch):
    launcher = launching.open("slurm", ledger=str(ledger.folder), grace=8)
    launcher.acquire()
    (mocks := tmp_path / "bin").mkdir()
    for name in ("squeue", "scancel"):
        (mocks / name).symlink_to(shutil.which("false"))
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(mocks), prepend=os.pathsep)
        launcher.check()
        with pytest.raises(MachineError, match="scancel failed"):
            ledger.release()
    assert ledger.jobs() and not any(ledger.folder.glob("*.lease"))
    until(lambda: not slurm.jobs())
