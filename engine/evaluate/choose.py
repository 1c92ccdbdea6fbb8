"""Opens the cascade that suits a request and this machine."""

import secrets
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from engine.config import MeasureSettings
from engine.emulate.cascade import EmulatedCascade
from engine.emulate.race import Layout, RaceCheck
from engine.emulate.run import Limits
from engine.emulate.toolkit import Toolkit
from engine.evaluate.build import Builder, default_cache
from engine.evaluate.cascade import Cascade
from engine.machine.gpus import find_gpus, has_gpu
from engine.machine.placing import Placing
from engine.machine.target import choose_target
from engine.machine.toolchain import find_toolchain
from engine.ranks.hosts import Hosts
from engine.standalone.choose import open_standalone
from engine.standalone.judged import SelfJudged
from engine.workload.load import Workload

AnyCascade = Cascade | EmulatedCascade | SelfJudged


def open_cascade(
    workload: Workload,
    placing: Placing,
    settings: MeasureSettings,
    cache: Callable[[], Path],
    seed: int | None = None,
) -> AnyCascade:
    """`seed` fixes the race check's shapes, inputs and schedules."""
    seed = secrets.randbits(32) if seed is None else seed
    if workload.spec.is_standalone:
        return open_standalone(workload, placing, settings, cache, seed)
    # With a card but no toolkit, a user wants to hear what to install, and not a modelled time.
    is_here = placing.cluster.launcher == "threads"
    may_emulate = placing.target == "auto" and not placing.link and is_here
    if placing.is_emulated or (may_emulate and not has_gpu()):
        limits = Limits(settings.timeout)
        return EmulatedCascade(workload, placing, Toolkit(default_cache()), limits, seed)
    return open_gpu_cascade(workload, placing, settings, cache, seed)


def open_gpu_cascade(
    workload: Workload,
    placing: Placing,
    settings: MeasureSettings,
    cache: Callable[[], Path],
    race_seed: int | None = None,
) -> Cascade:
    """Without `race_seed` nothing is checked for races.

    The cache's folder is asked for, and so created, only once the machine is known to suit.
    """
    toolchain = find_toolchain()
    with ExitStack() as stack:
        hosts, races = None, None
        if placing.cluster.launcher != "threads":
            hosts = stack.enter_context(closing(Hosts(placing, toolchain.nccl, cache().resolve())))
        target = hosts.target if hosts else choose_target(placing, find_gpus(), toolchain.nccl)
        if race_seed is not None:
            layout, limits = Layout(target.ranks, target.nodes), Limits(settings.timeout)
            races = RaceCheck(Toolkit(default_cache()), workload, layout, race_seed, limits)
        builder = Builder(toolchain, target.gpus[0].arch, cache())
        cascade = Cascade(workload, target, builder, settings, races, hosts)
        stack.pop_all()
    return cascade
