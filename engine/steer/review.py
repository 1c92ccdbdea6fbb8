"""Decisions on candidates that have yet to run, and on those that could not be race-checked."""

from collections.abc import Sequence
from typing import Any

from engine.config import Review
from engine.errors import InputError
from engine.steer.branches import follow
from engine.store import standings
from engine.store.journal import Inverse
from engine.store.records import UNSTARTED, Candidate, Status
from engine.store.store import Store


def awaiting(store: Store) -> list[int]:
    queue = standings.queue(store.candidates())
    return [each.id for each in queue if each.stage is Status.AWAITING]


def approve(store: Store, numbers: Sequence[int]) -> str:
    """All of them or none. An unchecked one may then be a parent or the champion."""
    with store.transaction():
        chosen, review = _chosen(store, numbers), store.controls().review
        for each in chosen:
            if each.status is Status.UNCHECKED and not each.admitted:
                store.change(each.id, admitted=True)
            elif each.status is Status.AWAITING:
                store.change(each.id, status=Status.QUEUED, approved=_seen(each, review))
            else:
                raise InputError(
                    f"#{each.id} is {each.status}, and needs no approval",
                    "`cuco list` shows those that are awaiting or unchecked.",
                )
        places = [place_of(each, "status", "approved", "admitted") for each in chosen]
        text = _log(store, "approve", "approved", ("places", {"places": places}))
    return text + (follow(store) if any(each.finished for each in chosen) else "")


def reject(store: Store, numbers: Sequence[int], reason: str = "") -> str:
    """One that awaits approval is rejected, and a queued one dropped. Neither comes back."""
    with store.transaction():
        chosen = _chosen(store, numbers)
        for each in chosen:
            check_unstarted(each)
            status = Status.REJECTED if each.stage is Status.AWAITING else Status.DROPPED
            store.change(each.id, status=status, reason=reason.strip() or None)
        verb = "rejected" if any(each.stage is Status.AWAITING for each in chosen) else "dropped"
        places = [place_of(each, "status", "reason") for each in chosen]
        return _log(store, "reject", verb, ("requeue", {"places": places}), reason.strip())


def promote(store: Store, numbers: Sequence[int]) -> str:
    """To the head of the queue, in the order given. It is no approval."""
    with store.transaction():
        chosen = _chosen(store, numbers)
        for each in reversed(chosen):
            check_unstarted(each)
            store.change(each.id, priority=top_priority(store))
        places = [place_of(each, "priority") for each in chosen]
        return _log(store, "promote", "promoted", ("places", {"places": places}))


def top_priority(store: Store) -> int:
    return 1 + max(each.priority for each in store.candidates())


def check_unstarted(candidate: Candidate) -> None:
    if standings.is_baseline(candidate) and not candidate.model:
        raise InputError(
            f"#{candidate.id} is a baseline, which every search measures first",
            "Choose another candidate.",
        )
    if candidate.status not in UNSTARTED:
        has_started = candidate.finished or candidate.stage is Status.RUNNING
        raise InputError(
            f"#{candidate.id} is {candidate.status}, and no longer in the queue",
            f"To rule out one that has started, veto it: `cuco veto {candidate.id}`."
            if has_started and not candidate.is_vetoed
            else f"`cuco show {candidate.id}` says why.",
        )


def place_of(candidate: Candidate, *columns: str) -> dict[str, Any]:
    """What puts those columns back as they were."""
    values = candidate._asdict() | {"status": candidate.stage}
    return {name: values[name] for name in ("id", *columns)}


def _seen(candidate: Candidate, review: Review) -> Review:
    """No one has seen a diff that has not been written."""
    return review if candidate.has_code else Review.DIRECTIVES


def _chosen(store: Store, numbers: Sequence[int]) -> list[Candidate]:
    if not numbers:
        is_off = store.controls().review is Review.NONE
        remedy = "`cuco review directives` turns review on." if is_off else "See `cuco status`."
        raise InputError("nothing awaits approval", remedy)
    return [store.candidate(number) for number in dict.fromkeys(numbers)]


def _log(store: Store, kind: str, verb: str, inverse: Inverse, reason: str = "") -> str:
    numbers = [place["id"] for place in inverse[1]["places"]]
    text = f"{verb} {', '.join(f'#{each}' for each in numbers)}" + (reason and f": {reason}")
    return store.journal.steered(kind, text, inverse, numbers[0] if len(numbers) == 1 else None)
