"""What every launcher promises, with real Open MPI and a real Slurm; then what is mpirun's own."""

import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from engine.config import load_config
from engine.errors import InputError, MachineError
from engine.launch import rank_of
from engine.launch.hostfile import read_hostfile
from engine.launch.ranks import RANK_IN_SHELL as RANK
from tests.conftest import ROOT, until
from tests.support.launching import launching_fixture, needs_mpirun  # noqa: F401
from tests.support.slurm import started

SUM = r"""
#include <mpi.h>
#include <stdio.h>
int main(int argc, char** argv) {
  int rank, sum;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("say %d %d\n", rank, sum);
  return MPI_Finalize();
}
"""
GPUS = f'echo "say {RANK} $CUDA_VISIBLE_DEVICES"'


@pytest.fixture(params=[pytest.param("mpirun", marks=needs_mpirun), "srun", "slurm"])
def kind(request, monkeypatch):
    if request.param != "mpirun":
        slurm = request.getfixturevalue("slurm")
    if request.param == "srun":
        slurm.allocate(monkeypatch, 6)
    return request.param


def test_each_rank_knows_its_place_and_gets_what_it_was_given(kind, launching, monkeypatch):
    monkeypatch.setenv("SITE_NIC", "ib0")
    monkeypatch.setenv("A_SECRET", "hidden")
    launcher = launching.open(kind, ranks=3, forward=["SITE_*"])
    place = "import os; from engine.launch import rank_of; print(rank_of(os.environ))"
    script = 'echo "say $("$1" -c "$2")|$3|$4|$ODD|$SITE_NIC|$A_SECRET|$(pwd)"'
    env = {"ODD": "a, 'b' $c", "PYTHONPATH": str(ROOT)}
    said = launching.said(launcher, script, sys.executable, place, ":", "-mca", ranks=3, env=env)
    assert said == [f"{r}|:|-mca|a, 'b' $c|ib0||{launching.folder}" for r in range(3)]
    assert "'b'" not in " ".join(launcher.command(["true"], 3, env)[0])
    launcher.check()


def test_an_mpi_program_is_one_world(kind, launching):
    if not shutil.which("mpicc"):
        pytest.skip("mpicc is missing; .ci/run installs Open MPI")
    program = launching.folder / "sum"
    subprocess.run(["mpicc", "-xc", "-", "-o", program], input=SUM, text=True, check=True)
    said = launching.said(launching.open(kind, ranks=3), 'exec "$1"', program, ranks=3)
    assert said == ["0 3", "1 3", "2 3"]


def test_one_failing_rank_fails_the_command_and_is_no_lost_job(kind, launching):
    launcher = launching.open(kind)
    assert launching.start(launcher, "sh", "-c", f"exit $((7 * {RANK}))").wait() == 7
    launcher.check()


def test_commands_run_side_by_side_and_killing_one_ends_only_its_ranks(kind, launching):
    launcher = launching.open(kind)
    first, second = launching.sleep(launcher), launching.sleep(launcher)
    until(lambda: len(launching.sleepers()) == 4)
    first.popen.kill()  # only that process, as if the ranks were on other hosts
    until(lambda: len(launching.sleepers()) == 2)
    assert second.popen.poll() is None
    second.kill()
    until(lambda: not launching.sleepers())


@needs_mpirun
def test_ranks_are_bound_to_no_core_unless_the_user_asks(launching):
    script = 'echo "say $(nproc)"'
    cores = str(len(os.sched_getaffinity(0)))
    assert launching.said(launching.open("mpirun"), script) == [cores, cores]
    bound = launching.open("mpirun", args="--bind-to hwthread")
    assert launching.said(bound, script, ranks=1) == ["1"]


@needs_mpirun
def test_mpirun_starts_on_a_machine_with_no_network(slurm, launching):
    assert launching.said(launching.open("mpirun"), f"echo say {RANK}") == ["0", "1"]


@needs_mpirun
def test_a_hostfile_is_shared_out_between_slots(launching):
    """In place of ssh, a script starts each host's daemon here."""
    ssh = launching.folder.parent / "remote-shell"
    ssh.write_text(
        '#!/bin/sh\nexport ON=$1 TMPDIR="$0.$1"; mkdir -p "$TMPDIR"; shift; exec sh -c "$*"\n'
    )
    ssh.chmod(0o700)
    hostfile = launching.hostfile("127.0.0.11 slots=3\n127.0.0.12:3\n")
    args = ["--mca", "plm_rsh_agent", str(ssh), "--mca", "plm_rsh_no_tree_spawn", "1"]
    args += ["--mca", "oob_tcp_if_include", "lo"]
    settings = {"hostfile": hostfile, "parallel": 3, "args": args}
    said = [
        launching.said(launching.open("mpirun", slot=slot, **settings), f'{GPUS} "$ON"')
        for slot in range(3)
    ]
    assert said == [
        ["0 0,1 127.0.0.11", "1 0,1 127.0.0.11"],
        ["0 2 127.0.0.11", "1 0 127.0.0.12"],
        ["0 1,2 127.0.0.12", "1 1,2 127.0.0.12"],
    ]


def test_an_allocation_is_shared_out_between_slots(slurm, launching, monkeypatch):
    slurm("salloc", "--no-shell", "--gres=gpu:1")  # so that ours do not begin at 0
    slurm.allocate(monkeypatch, 4)
    said = [launching.said(launching.open("srun", slot=s, parallel=2), GPUS) for s in (0, 1)]
    assert said == [["0 1,2", "1 1,2"], ["0 3,4", "1 3,4"]]
    with pytest.raises(InputError, match="3 evaluations of 2 ranks need 6 slots, but Slurm job"):
        launching.open("srun", parallel=3)
    shared = launching.open("srun", slot=2, parallel=3, target="shared-gpu")
    assert launching.said(shared, GPUS) == ["0 3", "1 3"]


@needs_mpirun
def test_mpirun_alone_cannot_share_an_allocation_out(slurm, launching, monkeypatch):
    slurm.allocate(monkeypatch, 4)
    with pytest.raises(InputError, match="cannot share out a Slurm allocation"):
        launching.open("mpirun", parallel=2)


def test_ranks_fill_one_node_after_another(launching, monkeypatch):
    script = f"{GPUS} $SLURM_LOCALID $SLURMD_NODENAME"
    with started("a", "b") as cluster, cluster.entered():
        with closing(launching.open("slurm", ranks=4, ranks_per_node=2)) as job:
            said = launching.said(job, script, ranks=4)
        assert said == ["0 0,1 0 a", "1 0,1 1 a", "2 0,1 0 b", "3 0,1 1 b"]
        until(lambda: not cluster("squeue", "--noheader"))
        cluster.allocate(monkeypatch, 3, nodes=2)
        astride = launching.open("srun", slot=1, parallel=3)
        assert launching.said(astride, script) == ["0 2 0 a", "1 0 0 b"]


@pytest.mark.parametrize("asked", ["--ntasks=1 --gres=gpu:2", "--ntasks=2"])
def test_srun_works_from_a_shell_that_is_itself_a_step(slurm, launching, asked):
    inside = """
from pathlib import Path
from tests.support.launching import ExitStack, Launching
with ExitStack() as stack:
    launching = Launching(Path.cwd(), stack)
    print(*launching.said(launching.open("srun"), "echo say $SLURM_PROCID"))
"""
    shell = f"--chdir={ROOT}", "--output=0", sys.executable, "-c", inside
    assert slurm("srun", *asked.split(), *shell) == "0 1"


@pytest.mark.parametrize("version", ["HYDRA build details:", "Some MPI 1.0"])
def test_another_mpirun_is_known_by_its_version(launching, monkeypatch, version):
    mock = launching.folder / "mpirun"
    mock.write_text(f'#!/bin/sh\necho "{version}"; echo say $1 $2 $3 $4 $5\n')
    mock.chmod(0o700)
    monkeypatch.setenv("PATH", str(launching.folder), prepend=os.pathsep)
    if "HYDRA" in version:
        launcher = launching.open("mpirun", hostfile=launching.hostfile("a\nb slots=4"))
        assert launching.said(launcher, "true") == ["-hosts a:1,b:1 -n 2 /bin/sh"]
    else:
        with pytest.raises(MachineError, match="neither Open MPI's nor MPICH's"):
            launching.open("mpirun")


def test_a_hostfile_is_read_as_people_write_it(launching, tmp_path):
    text = "\ufeff# ours\r\na slots=2 max_slots=8\r\n\r\nb.example:3  # big\r\nc\r\n\ta\tSlots = 1"
    launching.hostfile(text)
    assert read_hostfile(launching.folder / "hosts") == {"a": 3, "b.example": 3, "c": 1}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a\nb slot=2", "hosts:2: 'b slot=2' is not a host"),
        ("a slots=0", "hosts:1"),
        ("a,b", "hosts:1"),
        ("-v", "hosts:1"),
        ("# none", "names no host"),
        ("a", "2 ranks need 2 slots, but .*hosts has 1"),
    ],
)
def test_a_wrong_hostfile_is_explained(launching, text, words):
    with pytest.raises(InputError, match=words):
        launching.open("mpirun", hostfile=launching.hostfile(text))


def test_what_is_missing_is_named(launching, monkeypatch):
    with pytest.raises(InputError, match="SLURM_JOB_ID is not set"):
        launching.open("srun")
    with pytest.raises(MachineError, match="did not tell this process its rank"):
        rank_of({})
    monkeypatch.setenv("PATH", str(launching.folder))
    for kind, program in (("mpirun", "mpirun"), ("slurm", "srun")):
        with pytest.raises(MachineError, match=f"{program} was not found"):
            launching.open(kind)


def test_mpirun_in_an_allocation_is_believed_over_slurm():
    assert rank_of({"SLURM_PROCID": "0", "PMI_RANK": "5"}) == 5


def test_flags_override_the_table(repo, cuco):
    (repo / ".cuco").mkdir()
    (repo / ".cuco/config.toml").write_text('[cluster]\nhostfile = "hosts"\nargs = "-v -x A"\n')
    table = load_config(repo).cluster
    assert (table.launcher, table.hostfile) == ("mpirun", str(repo / "hosts"))
    assert table.with_flags(None, None, 3).args == ("-v", "-x", "A")
    other = table.with_flags("slurm", None, 3)
    assert (other.launcher, other.hostfile, other.args, other.parallel) == ("slurm", None, (), 3)
    refused = cuco("run", "moe", "--launcher", "SRUN", "--hostfile", "hosts", code=2)
    assert "--hostfile does not go with --launcher srun" in refused.output
