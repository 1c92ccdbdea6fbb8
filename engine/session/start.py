"""Checks a request, and makes a new session for it."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from engine import consent
from engine.clock.profile import profile_names
from engine.config import Config, load_config
from engine.errors import InputError
from engine.evaluate import choose
from engine.evaluate.results import MeasurementKey
from engine.fastpath.mark import mark
from engine.history.base import choose_base
from engine.history.gitrepo import GitRepo
from engine.history.history import PREFIX
from engine.loop.planner import Planner
from engine.machine.placing import Placing
from engine.machine.provisional import provisional_key
from engine.propose.coverage import check_space
from engine.session.liveness import EngineLock
from engine.session.project import Project, check_session_name
from engine.space.legality import Lacking
from engine.space.pins import Pins, Rule
from engine.store.records import Setup
from engine.store.store import Store
from engine.workload.blocks import find_blocks
from engine.workload.load import Workload
from engine.workload.marks import check_searched


@dataclass(frozen=True)
class Request:
    workload: Workload
    placing: Placing
    config: Config
    seed: int
    pins: Pins
    name: str | None = None


@contextmanager
def new_session(project: Project, request: Request) -> Iterator[tuple[Store, EngineLock]]:
    """Mistakes in the request are reported before the machine's, and before anything is written.
    Run or launch its engine within the block."""
    workload, repo = request.workload, GitRepo(project.root)
    _check_pins({}, request)
    marked = mark(workload.seed)
    check_searched(workload.seed, marked, str(workload.seed_path))
    if request.config.model.models and not find_blocks(marked):
        raise InputError(
            f"{workload.seed_path} has no kernel, collective or evolve block for a model to change",
            "Put what may change between `// EVOLVE-BLOCK-START` and `// EVOLVE-BLOCK-END`.",
        )
    consent.require_for_config(project.root, request.config.model, request.placing.cluster)
    consent.require(consent.workload_claims(workload))
    setup = _describe(project, repo, request)
    key, lacking = _survey(project, request)
    _check_pins(lacking, request)
    # Resumed where the GPU is missing, a measured session must not turn into a modelled one.
    setup = replace(setup, placing=_anchored(replace(request.placing, target=key.target)))
    while not project.claim(setup.name):  # another run has taken it meanwhile
        setup = replace(setup, name=_free_name(project, repo, request))
    with project.new_session(setup.name) as (store, lock):
        store.begin(setup, key, lacking, workload.files)
        store.set_model_settings(request.config.model, load_config(project.root).model)
        if request.config.model.models:
            _inherit_summary(project, store)
        Planner(store, workload).plan()
        project.announce(store)
        yield store, lock


def _survey(project: Project, request: Request) -> tuple[MeasurementKey, Lacking]:
    """A queue is for the engine to wait in. A standalone workload's key needs no job."""
    workload = request.workload
    if not workload.spec.is_standalone and (key := provisional_key(workload, request.placing)):
        return key, {}
    options = request.placing, request.config.measure, project.cache, request.seed
    with closing(choose.open_cascade(workload, *options)) as cascade:
        return cascade.key, cascade.target.lacking


def _check_pins(lacking: Lacking, request: Request) -> None:
    if request.pins and not request.workload.is_cuda:
        raise InputError("only a CUDA + NCCL program has directives to pin", "Drop --pin.")
    rules = [Rule("pin", name, value) for name, value in request.pins.items()]
    check_space(
        lacking, rules, 0, bool(request.config.model.models), request.workload.spec.schedule
    )


def _inherit_summary(project: Project, store: Store) -> None:
    """From the newest session on the same workload that has one."""
    for name in reversed(project.session_names()):
        with suppress(InputError, sqlite3.Error), closing(project.open(name)) as other:
            is_same = other.setup.path_of(other.setup.source) == store.setup.path_of(
                store.setup.source
            )
            if is_same and (summary := other.summaries.latest()):
                store.summaries.add(summary.author, summary.session, summary.text)
                store.journal.report("model", f"the summary was carried over from {name}")
                return


def _anchored(placing: Placing) -> Placing:
    """The engine has another working directory."""
    if placing.profile and placing.profile.lower() not in profile_names():
        return replace(placing, profile=str(Path(placing.profile).resolve()))
    return placing


def _describe(project: Project, repo: GitRepo, request: Request) -> Setup:
    workload = request.workload
    return Setup(
        name=_free_name(project, repo, request),
        workload=workload.name,
        source=workload.spec.source,
        config=request.config,
        seed=request.seed,
        pins=request.pins,
        git=choose_base(repo, project.root, workload),
        folder=str(workload.folder),
        shape=workload.overrides,
        given=dict(workload.given),
    )


def _free_name(project: Project, repo: GitRepo, request: Request) -> str:
    """Branches count too: they outlive a deleted session, and linked worktrees share them."""
    branches = repo.branches(PREFIX)
    if PREFIX in branches:
        raise InputError(
            f"a branch named '{PREFIX}' leaves git no room for the branches {PREFIX}/<session>/...",
            f"Rename it: `git branch -m {PREFIX} {PREFIX}-work`.",
        )
    in_git = {name.split("/")[1] for name in branches}
    if request.name is None:
        taken = in_git | project.used_names()
        stem = re.sub(r"[^A-Za-z0-9_]+", "-", request.workload.name).strip("-_")[:60] or "session"
        return next(name for n in count(1) if (name := f"{stem}-{n}") not in taken)
    check_session_name(request.name)
    if request.name not in in_git:
        project.clear_abandoned(request.name)
    if request.name in in_git | project.used_names():
        raise InputError(
            f"the session '{request.name}' or its branches already exist",
            "Choose another --session.",
        )
    return request.name
