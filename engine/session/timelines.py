"""A candidate's timeline. The emulator's target stores one as it goes; others get one on demand."""

from dataclasses import replace

from engine.emulate.cascade import DEFAULT_PROFILE, EmulatedCascade
from engine.emulate.run import Limits
from engine.emulate.toolkit import Toolkit
from engine.evaluate.build import default_cache
from engine.session.restore import placing_of, workload_of
from engine.session.store import Store


def open_modeller(store: Store) -> EmulatedCascade:
    """On the profile nearest to the session's hardware. Closing it ends its work."""
    placing, key = placing_of(store), store.progress().key
    if key.target != "emulator":
        profile = f"shared-gpu-{key.link}" if key.link else DEFAULT_PROFILE
        placing = replace(placing, target="emulator", link=None, profile=profile)
    limits = Limits(store.setup.config.measure.timeout)
    toolkit = Toolkit(default_cache())
    return EmulatedCascade(workload_of(store), placing, toolkit, limits, store.setup.seed)
