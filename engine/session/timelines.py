"""A candidate's timeline. The emulator's target stores one as it goes; others get one on demand."""

import atexit
from contextlib import closing
from dataclasses import replace

from engine.emulate.cascade import DEFAULT_PROFILE, EmulatedCascade
from engine.emulate.run import Limits
from engine.emulate.toolkit import Toolkit
from engine.errors import CucoError
from engine.evaluate.build import default_cache
from engine.evaluate.process import OWNER, kill_marked
from engine.evaluate.results import RejectedError
from engine.session.restore import placing_of, workload_of
from engine.session.store import Store


def model_timeline(store: Store, number: int) -> None:
    """Stores it. That takes seconds, and a person may leave meanwhile."""
    atexit.register(kill_marked, OWNER)
    try:
        with closing(open_modeller(store)) as modeller:
            store.set_lanes(number, modeller.lanes(store.source(number)))
    except RejectedError as error:
        raise CucoError(str(error), "docs/emulator.md says what the emulator can run.") from None


def open_modeller(store: Store) -> EmulatedCascade:
    """On the profile nearest to the session's hardware."""
    placing, key = placing_of(store), store.progress().key
    if key.target != "emulator":
        profile = f"shared-gpu-{key.link}" if key.link else DEFAULT_PROFILE
        placing = replace(placing, target="emulator", link=None, profile=profile)
    limits = Limits(store.setup.config.measure.timeout)
    toolkit = Toolkit(default_cache())
    return EmulatedCascade(workload_of(store), placing, toolkit, limits, store.setup.seed)
