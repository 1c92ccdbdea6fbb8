"""Opens the evaluator that suits a standalone workload and this machine."""

from collections.abc import Callable
from pathlib import Path

from engine.config import MeasureSettings
from engine.errors import InputError
from engine.machine import gpus
from engine.machine.placing import Placing
from engine.standalone.by_script import TARGET, ScriptedFile
from engine.standalone.judged import SelfJudged
from engine.standalone.on_emulator import EmulatedProgram
from engine.standalone.on_gpu import GpuProgram
from engine.standalone.ranks import is_local
from engine.workload.load import Workload


def open_standalone(
    workload: Workload,
    placing: Placing,
    settings: MeasureSettings,
    cache: Callable[[], Path],
    seed: int,
) -> SelfJudged:
    if workload.spec.evaluator:
        is_placed = placing.link or placing.nodes or placing.profile
        if placing.target not in ("auto", TARGET) or is_placed:
            raise InputError(
                "the evaluator decides where the program runs",
                "Drop --target, --link, --nodes and --profile.",
            )
        return ScriptedFile(workload, placing, settings, seed)
    if is_emulated(placing):
        return EmulatedProgram(workload, placing, settings.timeout, seed)
    return GpuProgram(workload, placing, settings, cache, seed)


def is_emulated(placing: Placing) -> bool:
    is_open = placing.target == "auto" and not placing.link and is_local(placing)
    return placing.is_emulated or (is_open and not gpus.has_gpu())


def why_unconfined(workload: Workload, placing: Placing) -> str | None:
    """Even where there is a sandbox."""
    if workload.spec.evaluator:
        return "the evaluator runs candidates with your own rights"
    if workload.spec.is_standalone and not is_emulated(placing) and not is_local(placing):
        return "MPI needs the network between its hosts"
    return None
