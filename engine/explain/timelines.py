"""A candidate's timeline. The emulator's target stores a modelled one as it goes. On a GPU either
kind is made on demand."""

import atexit
from contextlib import closing
from dataclasses import replace
from typing import cast

from engine.clock.lanes import Lanes
from engine.confine.process import OWNER, kill_marked
from engine.emulate.cascade import DEFAULT_PROFILE, EmulatedCascade
from engine.emulate.run import Limits
from engine.emulate.toolkit import Toolkit
from engine.errors import CucoError, InputError
from engine.evaluate.build import default_cache
from engine.evaluate.cascade import Cascade
from engine.evaluate.results import RejectedError
from engine.explain.visiting import storing, visiting
from engine.session.restore import nodes_of, placing_of, workload_of
from engine.store.store import Store


def measure_timeline(store: Store, number: int) -> Lanes:
    """Stores it too. Call it only for a session on a GPU."""
    _refuse_standalone(store)
    offer = f"`cuco timeline {number} --modelled` needs no GPU."
    with visiting(store, offer) as cascade:
        try:
            lanes = cast(Cascade, cascade).profile(store.source(number))
        except RejectedError as error:
            raise CucoError(f"#{number} could not be recorded: {error}", offer, error.log) from None
    with storing(store, cascade.key):
        store.studies.set_timeline(number, lanes)
    return lanes


def model_timeline(store: Store, number: int) -> Lanes:
    """Stores it too. That takes seconds, and a person may leave meanwhile."""
    _refuse_standalone(store)
    atexit.register(kill_marked, OWNER)
    try:
        with closing(open_modeller(store)) as modeller:
            lanes = modeller.lanes(store.source(number))
    except RejectedError as error:
        remedy = "docs/reference/emulator.md says what the emulator can run."
        raise CucoError(str(error), remedy) from None
    store.set_lanes(number, lanes)
    return lanes


def _refuse_standalone(store: Store) -> None:
    if workload_of(store).spec.is_standalone:
        raise InputError(
            "a standalone program has no step whose timeline could be taken",
            "A search with --target emulator keeps a modelled one of each whole run.",
        )


def open_modeller(store: Store) -> EmulatedCascade:
    """On the profile nearest to the session's hardware."""
    placing, key = placing_of(store), store.progress().key
    if key.target != "emulator":
        profile = f"shared-gpu-{key.link}" if key.link else DEFAULT_PROFILE
        nodes = nodes_of(store)
        placing = replace(placing, target="emulator", link=None, nodes=nodes, profile=profile)
    limits = Limits(store.setup.config.measure.timeout)
    toolkit = Toolkit(default_cache())
    return EmulatedCascade(workload_of(store), placing, toolkit, limits, store.setup.seed)
