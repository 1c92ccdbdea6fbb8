"""Putting a person's own candidates into the search. They face the same cascade as any other."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from engine.config import Review
from engine.errors import InputError
from engine.limits import MAX_ISLANDS
from engine.loop.queueing import is_proposal
from engine.space.directive import Directive
from engine.space.legality import refusal
from engine.space.pins import Pins, broken_rule, parse_pins
from engine.space.presets import PRESETS, preset
from engine.steer import drafts
from engine.steer.review import check_unstarted, place_of, top_priority
from engine.steer.rules import check_island
from engine.steer.settings import make_room
from engine.store import standings
from engine.store.records import PENDING, SEED_ID, UNSTARTED, Candidate, Origin, Status
from engine.store.store import Draft, Store
from engine.workload import blocks


def seed(store: Store, island: int, what: str) -> str:
    """`what` is tried as a candidate's id, a file, a directive, a preset and a git revision."""
    number, path = what.removeprefix("#"), expanded(what)
    if number.isdecimal() and len(number) < 7:  # seven digits may be a commit
        return seed_candidate(store, island, int(number))
    if os.path.isfile(path):  # noqa: PTH113 (a name that is too long does not raise)
        return seed_file(store, island, path)
    if "=" in what:
        return seed_directive(store, island, parse_pins(what.replace(",", " ").split()))
    if what.lower() in PRESETS:
        return seed_preset(store, island, what)
    if _read_revision(store, what) is None:
        source = _path(store)
        raise InputError(
            f"'{what}' is no candidate, file or preset, and no git revision that has {source}",
            f"A directive is DIM=VALUE,... The presets are {', '.join(PRESETS)}.",
        )
    return seed_revision(store, island, what)


def expanded(path: str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (an unknown user does not raise)


def seed_directive(store: Store, island: int, given: Pins) -> str:
    return _seed_written(store, island, drafts.directive_from(given), "a directive")


def seed_preset(store: Store, island: int, name: str) -> str:
    return _seed_written(store, island, preset(name), f"the preset {name}")


def seed_file(store: Store, island: int, path: Path) -> str:
    draft = drafts.from_code(store, read_source(path), str(path), f"Seeded from {path.name}.")
    return _plant(store, island, draft, path.name)


def seed_revision(store: Store, island: int, revision: str) -> str:
    if (data := _read_revision(store, revision)) is None:
        cause = f"'{revision}' is no git revision that has {_path(store)}"
        raise InputError(cause, "Give a branch, a tag or a commit of this repository.")
    name = f"{revision}:{_path(store)}"
    draft = drafts.from_code(store, blocks.decode(data), name, f"Seeded from {revision}.")
    return _plant(store, island, draft, revision)


def read_source(path: Path) -> str:
    is_there = os.path.exists(path)  # noqa: PTH110 (a name that is too long does not raise)
    if is_there and not path.is_file():
        raise InputError(f"{path} is not a source file", "Give a plain file.")
    return blocks.read_source(path)


def seed_candidate(store: Store, island: int, number: int) -> str:
    """It joins that island too, and is not evaluated again."""
    with store.transaction():
        inverse = _open_island(store, island)
        return _invite(store, island, store.candidate(number), inverse)


def seed_edit(store: Store, island: int, number: int, source: str, file: str) -> str:
    """The edit of one that has run is its child."""
    edited = store.candidate(number)
    parent = number if edited.finished and not edited.is_vetoed else SEED_ID
    draft = drafts.from_code(store, source, file, f"An edit of #{number}.", parent)
    return _plant(store, island, draft, f"an edit of #{number}")


def approve_edit(store: Store, number: int, source: str, file: str) -> str:
    """The search goes on while a person edits. If it has started by now, the edit is seeded."""
    with store.transaction():
        if (candidate := store.candidate(number)).status in UNSTARTED:
            return approve_code(store, number, source, file)
        seeded = seed_edit(store, candidate.island or 0, number, source, file)
        return f"#{number} is {candidate.status} by now, so {seeded}"


def approve_code(store: Store, number: int, source: str, file: str) -> str:
    """Other code takes the place of one that has yet to run, approved."""
    old = store.candidate(number)
    draft = drafts.from_code(store, source, file, f"#{number}, edited.", old.parent or SEED_ID)
    if old.origin is Origin.FAST_PATH:  # it stands for that stage, which is not asked for again
        draft = replace(draft, origin=old.origin, directive=old.directive, operator=old.operator)
    return _replace(store, number, draft)


def approve_changed(store: Store, number: int, changes: Pins) -> str:
    """Another directive takes the place of one that has yet to run, approved."""
    candidate = store.candidate(number)
    check_unstarted(candidate)
    if not is_proposal(candidate):
        raise InputError(f"#{number} is not a proposal", "Drop it, and seed another.")
    directive = drafts.directive_from(changes, candidate.directive)
    rationale, parent = f"#{number} with another directive.", candidate.parent or SEED_ID
    if not candidate.model:
        draft = drafts.from_directive(store, directive, rationale, parent, candidate.knobs)
        return _replace(store, number, draft)
    if reason := refusal(directive, store.progress().lacking):
        raise InputError(f"{directive.summary()} cannot be used: {reason}", "Choose other values.")
    rationale = f"{candidate.rationale} The engineer has since changed the directive.".strip()
    making = candidate.model, candidate.operator, candidate.mate
    draft = Draft(Origin.MODEL, directive, rationale, parent, None, None, None, *making)
    return _replace(store, number, draft)


def _seed_written(store: Store, island: int, directive: Directive, name: str) -> str:
    draft = drafts.from_directive(store, directive, f"Seeded from {name}.")
    return _plant(store, island, draft, name)


def _read_revision(store: Store, revision: str) -> bytes | None:
    from engine.history.gitrepo import GitRepo  # slow to import

    return GitRepo(store.root).read_file(revision, _path(store)) if revision.isprintable() else None


def _path(store: Store) -> str:
    return store.setup.path_of(store.setup.source)


def _plant(store: Store, island: int, draft: Draft, name: str) -> str:
    with store.transaction():
        inverse = _open_island(store, island)
        if (twin := _twin(store, draft)) is not None:
            return _invite(store, island, twin, inverse, f" ({name} is the same code)")
        if draft.model:  # a proposal like any other, which a pin would withdraw at once
            _check_pins(store, draft, island)
        number = _add(store, replace(draft, island=island))
        budget = store.controls().candidates
        text = f"seeded island {island} with #{number}, from {name}{make_room(store)}"
        inverse |= {"added": number, "growth": store.controls().candidates - budget}
        return store.journal.steered("seed", text, ("seed", inverse), number)


def _replace(store: Store, number: int, draft: Draft) -> str:
    with store.transaction():
        old = store.candidate(number)
        check_unstarted(old)
        if not standings.is_baseline(old):
            _check_pins(store, draft, old.island)
        if twin := old if _is_same(old, draft) else _twin(store, draft):
            raise InputError(f"that is the same code as #{twin.id}", "Change something else.")
        new = _add(store, replace(draft, island=old.island))
        store.change(number, status=Status.DROPPED, reason=f"replaced by #{new}")
        inverse = "seed", {"added": new, "places": [place_of(old, "status", "reason")]}
        return store.journal.steered("seed", f"replaced #{number} with #{new}", inverse, new)


def _check_pins(store: Store, draft: Draft, island: int | None) -> None:
    if draft.directive and (rule := broken_rule(store.controls().rules, draft.directive, island)):
        raise InputError(f"that would break the {rule}", "Lift it first, or seed an island.")


def _twin(store: Store, draft: Draft) -> Candidate | None:
    """One with the same code. A proposal of it that has yet to run gives way instead."""
    for each in store.candidates():
        if is_proposal(each) and _is_same(each, draft) and not each.is_vetoed:
            store.withdraw(each.id, "a person supplied the same")
    return store.find(draft.source or "")


def _is_same(proposal: Candidate, draft: Draft) -> bool:
    """Even if its code is not written yet."""
    parts = [(each.family, each.directive, each.knobs) for each in (proposal, draft)]
    return parts[0] == parts[1] and draft.family is not None and proposal.origin is Origin.RULES


def _add(store: Store, draft: Draft) -> int:
    number = store.add(draft)
    approved = Review.DIRECTIVES if draft.model else None  # but not the code that it will write
    store.change(number, priority=top_priority(store), approved=approved)
    return number


def _invite(
    store: Store, island: int, candidate: Candidate, inverse: dict[str, Any], why: str = ""
) -> str:
    number = candidate.id
    if candidate.is_vetoed or not (candidate.admitted or candidate.stage in PENDING):
        remedy = f"`cuco show {number}` says why. Change the code, or undo that decision."
        if candidate.status is Status.UNCHECKED:
            remedy = f"`cuco approve {number}` lets it count."
        raise InputError(f"#{number}{why} is {candidate.status}, so cannot seed an island", remedy)
    founded = store.setup.config.search.islands
    is_founder = island < founded and standings.founder(store.candidates()).id == number
    if is_founder or island in (candidate.island, *candidate.visits):
        raise InputError(f"#{number}{why} is on island {island} already", "Choose another.")
    store.set_visits(number, {*candidate.visits, island})
    if candidate.admitted and not candidate.measurement and not standings.is_baseline(candidate):
        store.change(number, is_stale=True)  # it was timed only on other hardware
    inverse |= {"visitor": number}
    text = f"seeded island {island} with #{number}{why}"
    return store.journal.steered("seed", text, ("seed", inverse), number)


def _open_island(store: Store, island: int) -> dict[str, Any]:
    """Makes it if it is the next one. Returns what an undo must restore."""
    controls = store.controls()
    check_island(store, island, may_be_new=controls.islands < MAX_ISLANDS)
    store.change_controls(islands=max(controls.islands, island + 1))
    return {"island": island, "is_new_island": island == controls.islands}
