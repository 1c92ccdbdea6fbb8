"""A real Slurm, in namespaces of its own, which nothing else can reach.

The `slurm` fixture has one node. It moves the test, and so all that it starts, onto its network.
"""

import ctypes
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

GPUS = 8  # Slurm counts them and sets CUDA_VISIBLE_DEVICES, but no card is behind them
_PROGRAMS = ("slurmctld", "slurmd", "sbatch", "srun", "munged", "unshare", "ip")
_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
_UNSHARE = ("unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child")
_CONF = """
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool/%n
TmpFS={folder}/spool/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
KillWait=2
GresTypes=gpu
{nodes}
PartitionName=usual Nodes=ALL Default=YES PriorityTier=1
PartitionName=gentle Nodes=ALL PriorityTier=1 GraceTime=60
PartitionName=urgent Nodes=ALL PriorityTier=2
"""
# Names do not resolve on a network whose only address is 127.0.0.1. When the shell's input closes,
# however the tests ended, its namespace takes every daemon and job with it.
_BOOT = """
set -e
echo localhost >/proc/sys/kernel/hostname
ip link set lo up
ip address add 127.0.0.2/8 dev lo
munged -F -f --socket=$PWD/munge.socket --key-file=$PWD/munge.key --pid-file=$PWD/munge.pid \
  --seed-file=$PWD/munge.seed &
while [ ! -S munge.socket ]; do kill -0 $!; sleep 0.05; done
slurmctld -D &
for node; do slurmd -D -N $node & done
touch booted
read -r _
"""


class Slurm:
    def __init__(self, folder, pid):
        self.conf, self._pid = folder / "slurm.conf", pid

    def __call__(self, *command):
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def jobs(self):
        """The state of each that is queued or running, by its id."""
        listed = self("squeue", "--noheader", "--states=PENDING,RUNNING", "--format=%i %T")
        return dict(line.split() for line in listed.splitlines())

    def steps(self):
        listed = self("squeue", "--noheader", "--steps", "--format=%i").split()
        return [each for each in listed if not each.endswith(".batch")]

    def fill(self, partition="usual"):
        """Submits a job that takes the whole node, and returns its id. From the partition
        `urgent` it pre-empts the others."""
        options = "--parsable", "--exclusive", f"--partition={partition}", "--output=/dev/null"
        return self("sbatch", *options, "--wrap=sleep 600")

    def allocate(self, monkeypatch, gpus, nodes=1):
        """From now on the test is as if in a shell that salloc has started."""
        self("salloc", "--no-shell", f"--nodes={nodes}", f"--gres=gpu:{gpus}", "--job-name=mine")
        job = self("squeue", "--noheader", "--name=mine", "--states=RUNNING", "--format=%i")
        monkeypatch.setenv("SLURM_JOB_ID", job)
        return job

    @contextmanager
    def entered(self):
        with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
            patch.setenv("SLURM_CONF", str(self.conf))
            for kind in ("net", "uts"):
                outside = stack.enter_context(Path(f"/proc/thread-self/ns/{kind}").open("rb"))
                with Path(f"/proc/{self._pid}/ns/{kind}").open("rb") as inside:
                    _enter(inside)
                stack.callback(_enter, outside)
            yield self


def _enter(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
        raise OSError(ctypes.get_errno(), "setns failed")


def _why_not():
    if missing := [name for name in _PROGRAMS if not shutil.which(name, path=_PATH)]:
        return f"Slurm cannot be started without {', '.join(missing)}; .ci/run installs them"
    if os.geteuid():
        return "only root can start Slurm"
    tried = subprocess.run([*_UNSHARE, "true"], capture_output=True, text=True)
    return tried.returncode and f"Slurm cannot have namespaces here: {tried.stderr.strip()}"


def _configure(folder, names):
    for name in ("state", *(f"spool/{each}" for each in names)):
        (folder / name).mkdir(parents=True)
    nodes = "\n".join(
        f"NodeName={name} NodeHostname=localhost Port={port} CPUs=64 Gres=gpu:{GPUS}"
        for port, name in enumerate(names, 7001)
    )
    for number in range(GPUS):
        (folder / f"gpu{number}").symlink_to(os.devnull)
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-{GPUS - 1}]\n")
    (folder / "slurm.conf").write_text(_CONF.format(folder=folder, nodes=nodes))
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)


def _wait_until_up(cluster, node, folder):
    deadline = time.monotonic() + 120
    while node.poll() is None and time.monotonic() < deadline:
        time.sleep(0.1)
        if (folder / "booted").exists():
            with cluster.entered():
                said = subprocess.run(["sinfo", "--noheader", "--format=%t"], capture_output=True)
            if set(said.stdout.split()) == {b"idle"}:
                return
    pytest.fail(f"Slurm did not start:\n{(folder / 'log').read_text()}")


@contextmanager
def started(*names):
    """Each node has a daemon of its own, but all are this machine."""
    if reason := _why_not():
        pytest.skip(reason)
    with ExitStack() as stack:
        # Not under pytest's folder, whose name may be too long for a socket.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        _configure(folder, names)
        log = stack.enter_context((folder / "log").open("w"))
        env = {"PATH": _PATH, "SLURM_CONF": str(folder / "slurm.conf")}
        streams = {"stdin": subprocess.PIPE, "stdout": log, "stderr": log}
        boot = [*_UNSHARE, "sh", "-c", _BOOT, "sh", *names]
        node = stack.enter_context(subprocess.Popen(boot, cwd=folder, env=env, **streams))
        cluster = Slurm(folder, node.pid)
        _wait_until_up(cluster, node, folder)
        yield cluster


@pytest.fixture(scope="session")
def slurm_node():
    with started("localhost") as cluster:
        yield cluster


@pytest.fixture
def slurm(slurm_node):
    with slurm_node.entered():
        yield slurm_node
        slurm_node("scancel", "--user=root")
