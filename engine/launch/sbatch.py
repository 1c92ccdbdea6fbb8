"""What we ask Slurm for, and the asking."""

import json
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from engine.errors import InputError, MachineError
from engine.launch.launcher import inherited
from engine.machine.placing import Placing

Options = dict[str, str | int | bool]

_HOLDER = (sys.executable, "-P", str(Path(__file__).with_name("holder.py")))
_FOR_SBATCH = ("PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "HOME", "USER", "LOGNAME", "SLURM_CONF*")
# Sites set these in the environment, where they would override the config.
_SITE_DEFAULTS = ("account", "partition", "qos", "reservation")
_OURS = ("job-name", "output", "error", "array", "wrap", "wait", "signal", "requeue", "clusters")
_GPU_OPTIONS = ("gres", "gpus", "gpus-per-node", "gpus-per-task")


def require_submitit() -> None:
    if not find_spec("submitit"):
        raise MachineError(
            "--launcher slurm needs submitit; --launcher srun does not",
            "Install it with `pip install 'cuco-tui[slurm]'`.",
        )


def job_options(placing: Placing) -> Options:
    """By sbatch's long names."""
    require_submitit()
    cluster, per_node = placing.cluster, _ranks_per_node(placing)
    extra = {key.lstrip("-").replace("_", "-"): value for key, value in cluster.sbatch.items()}
    if taken := [key for key in extra if key in _OURS]:
        raise InputError(
            f"[cluster.sbatch] cannot set '{taken[0]}', which cuco relies on", "Remove that key."
        )
    gpus = cluster.gpus_per_node
    if gpus is None and not any(key in _GPU_OPTIONS for key in extra):
        gpus = 1 if placing.target == "shared-gpu" else per_node
    usual = {
        "nodes": placing.ranks // per_node,
        "ntasks-per-node": per_node,
        "cpus-per-task": cluster.cpus_per_rank,
        "gpus-per-node": gpus,
        "time": cluster.time,
        "partition": cluster.partition,
        "account": cluster.account,
        "no-requeue": True,  # a job that came back under its old id could hide its loss
        # submitit asks for a warning that the time is nearly up, which would kill the ranks while
        # the job still ran. It can only be replaced, so this one does nothing.
        "signal": "B:CONT@0",
    }
    given: Options = {key: value for key, value in usual.items() if value}
    return {key: value for key, value in (given | extra).items() if value is not False}


def submit(options: Options, lease: Path, grace: float, lock: int) -> str:
    """Returns the job's id. Its log is beside its lease."""
    order = {"folder": str(lease.parent / "logs"), "options": options, "lease": str(lease)}
    defaults = [f"SBATCH_{key.upper()}" for key in _SITE_DEFAULTS if key not in options]
    # Not `run`, which would kill it halfway if we were interrupted.
    holder = subprocess.Popen(
        [*_HOLDER, json.dumps(order | {"grace": grace})],
        cwd=lease.parent,
        env=inherited([*_FOR_SBATCH, *defaults]),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        pass_fds=[lock],
        start_new_session=True,
    )
    said, log = (each.decode(errors="replace").strip() for each in holder.communicate())
    if holder.returncode:
        why = re.sub(r"^sbatch: (error: )?", "", said.partition("\n")[0]) or "submitit failed"
        remedy = "Check [cluster] in .cuco/config.toml against `sinfo`; see docs/commands.md."
        raise MachineError(f"Slurm did not take the job: {why}", remedy, log)
    return said


def _ranks_per_node(placing: Placing) -> int:
    ranks = placing.ranks
    if placing.target == "shared-gpu":
        return ranks
    per_node = min(placing.cluster.ranks_per_node or ranks, ranks)
    if ranks % per_node:
        raise InputError(
            f"{ranks} ranks do not fill nodes of {per_node}",
            "Make --ranks a multiple of ranks_per_node in [cluster].",
        )
    return per_node
