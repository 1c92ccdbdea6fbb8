"""Stands for a session's hardware until a queued job shows what that is."""

from dataclasses import replace

from engine.evaluate.results import MeasurementKey
from engine.launch.sbatch import job_options
from engine.machine.placing import Placing
from engine.machine.target import timing_of
from engine.machine.toolchain import find_toolchain
from engine.ranks.layout import check_request
from engine.workload.load import Workload

_UNSEEN = "GPUs that Slurm has yet to give"


def provisional_key(workload: Workload, placing: Placing) -> MeasurementKey | None:
    """None if the hardware can be seen at once. Nothing is ever measured under it."""
    if placing.cluster.launcher != "slurm" or placing.is_emulated:
        return None
    check_request(placing)
    name = "shared-gpu" if placing.link or placing.target == "shared-gpu" else "gpu"
    link, tools = "hbm" if name == "shared-gpu" else None, str(find_toolchain())
    job_options(replace(placing, target=name))  # which refuses what can be seen to be wrong
    shape = workload.spec.shape
    return MeasurementKey(_UNSEEN, tools, name, link, placing.ranks, shape, timing_of(name))


def is_provisional(key: MeasurementKey) -> bool:
    return key.hardware == _UNSEEN
