"""Ruling out a candidate and all that descends from it."""

from engine.errors import InputError
from engine.loop.queueing import is_proposal
from engine.steer.branches import follow
from engine.steer.settings import make_room
from engine.store import standings
from engine.store.records import Candidate, Origin, Status
from engine.store.store import Store


def veto(store: Store, number: int, reason: str = "") -> str:
    with store.transaction():
        candidate, reason = store.candidate(number), reason.strip()
        check_vetoable(store, candidate)
        others = set_veto(store, number, reason)
        text = f"vetoed #{number}{_and(others)}" + (reason and f": {reason}")
        store.journal.steered("veto", text, ("veto", {"number": number, "reason": None}), number)
    return text + follow(store)


def unveto(store: Store, number: int) -> str:
    with store.transaction():
        candidate = store.candidate(number)
        if candidate.veto is None:
            raise _not_the_vetoed_one(store, candidate)
        others = set_veto(store, number, None)
        text = f"lifted the veto of #{number}{_and(others)}{make_room(store)}"
        if (lifted := store.candidate(number)).is_vetoed:
            text += f"; {_not_the_vetoed_one(store, lifted).cause}"
        inverse = "veto", {"number": number, "reason": candidate.veto}
        store.journal.steered("veto", text, inverse, number)
    return text + follow(store)


def set_veto(store: Store, number: int, reason: str | None) -> int:
    """None lifts it. Returns how many descendants that changes."""
    store.change(number, veto=reason)
    candidates = store.candidates()
    vetoed = {each.id for each in candidates if each.is_vetoed}
    changed = 0
    for each in (store.candidate(number), *standings.descendants(candidates, number)):
        is_vetoed = each.veto is not None or each.parent in vetoed or each.mate in vetoed
        (vetoed.add if is_vetoed else vetoed.discard)(each.id)
        if is_vetoed and each.veto is None and is_proposal(each):
            # Its directive is not to blame, and has cost nothing yet.
            store.withdraw(each.id, f"it descends from #{number}, which was vetoed")
        elif is_vetoed != each.is_vetoed and each.stage is not Status.WITHDRAWN:
            store.change(each.id, is_vetoed=is_vetoed)
            changed += each.id != number and each.is_listed
    return changed


def check_vetoable(store: Store, candidate: Candidate) -> None:
    number, seed = candidate.id, store.candidates()[0]
    may_be_retried = candidate.model and not candidate.admitted
    if candidate.origin is Origin.SEED or (
        candidate.origin is Origin.FAST_PATH and not seed.measurement and not may_be_retried
    ):
        raise InputError(
            f"#{number} is the baseline, which every other candidate is compared with",
            "Veto another candidate, or start a session from another seed.",
        )
    if candidate.veto is not None:
        raise InputError(f"#{number} is vetoed already", f"`cuco unveto {number}` lifts that.")
    if candidate.stage is Status.WITHDRAWN:
        raise InputError(f"#{number} was withdrawn: {candidate.reason}", "It will not run.")


def _not_the_vetoed_one(store: Store, candidate: Candidate) -> InputError:
    if not candidate.is_vetoed:
        return InputError(f"#{candidate.id} is not vetoed", "`cuco list` shows which are.")
    source = candidate
    while source.veto is None and source.parent:
        parent = store.candidate(source.parent)
        source = parent if parent.is_vetoed else store.candidate(source.mate or parent.id)
    return InputError(
        f"#{candidate.id} is vetoed because it descends from #{source.id}",
        f"Lift the veto of #{source.id}.",
    )


def _and(count: int) -> str:
    return f" and {count} descendant{'s' * (count != 1)}" if count else ""
