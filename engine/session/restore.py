"""What a session was started with."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from engine.config import load_config
from engine.machine.placing import Placing
from engine.store.store import Store
from engine.workload.load import Workload, restore_workload


def workload_of(store: Store) -> Workload:
    setup = store.setup
    folder = Path(setup.folder) if setup.folder else store.root / setup.git.folder
    workload = restore_workload(setup.workload, folder, store.files(), setup.given)
    return workload.overridden(setup.shape)


def warn_of_edits(store: Store, workload: Workload) -> None:
    """Whoever edits a file and resumes may think that the edit counts."""
    for name, data in store.files().items():
        with suppress(OSError):  # the folder may be gone, which is no trouble
            path = workload.folder / name
            if path.stat().st_size != len(data) or path.read_bytes() != data:
                is_seed = name == workload.spec.source
                how = "`cuco seed FILE` tries" if is_seed else "A new session would use"
                text = f"{path} has changed, and the session keeps to its own copy"
                store.journal.warn_once(f"{text}. {how} the new one")


def nodes_of(store: Store) -> int:
    """An emulator's profile or a launcher may have chosen the number, and then the key has it."""
    key = store.progress().key
    if named := re.search(r", (\d+) nodes$| on (\d+) hosts \(\w+\)$", key.hardware):
        return int(named[1] or named[2])
    return placing_of(store).nodes or (key.ranks if key.link == "pcie" else 1)


def placing_of(store: Store) -> Placing:
    placing = _first_placing(store)
    if parallel := store.controls().parallel:
        return replace(placing, cluster=placing.cluster.model_copy(update={"parallel": parallel}))
    return placing


def placing_now(store: Store) -> Placing:
    """A wrong partition, or too short a time, can be put right in the config before a resume."""
    placing = placing_of(store)
    if placing.cluster.launcher != "slurm":
        return placing
    return replace(placing, cluster=placing.cluster.with_jobs_of(load_config(store.root).cluster))


def _first_placing(store: Store) -> Placing:
    """The first schema kept only the measurement key, which names the profile and the nodes."""
    if store.setup.placing:
        return store.setup.placing
    key = store.progress().key
    if emulated := re.fullmatch(r"the (.+) profile(?:, (\d+) nodes)?", key.hardware):
        return Placing(key.target, None, key.ranks, int(emulated[2] or 1), emulated[1])
    return Placing(key.target, key.link, key.ranks)
