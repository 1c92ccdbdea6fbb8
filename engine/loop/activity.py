"""Says what the engine is doing, or what it waits for."""

import re
from collections.abc import Mapping, Sequence

from engine.loop.roles import Observer
from engine.store.records import Candidate, State, Status
from engine.store.store import Store

_ASKING = "waiting for the model"


def show_doing(store: Store, observer: Observer, activity: str) -> None:
    store.set_state(State.RUNNING, None, activity)
    observer.doing(activity)


def show_waiting(store: Store, observer: Observer, queue: Sequence[Candidate]) -> None:
    """Call it when nothing in the queue can run yet. It writes only what is new."""
    if awaiting := [each.id for each in queue if each.stage is Status.AWAITING]:
        reason = f"{len(awaiting)} to approve or reject: {' '.join(map(str, awaiting))}"
        if store.progress().reason != reason:
            store.set_state(State.WAITING, reason)
            observer.waiting(reason)
    elif store.progress().activity != _ASKING:
        show_doing(store, observer, _ASKING)


def combined(activities: Mapping[int, str]) -> str:
    """Those of several slots on one line, such as "evaluating #7 #9; starting (slots 2, 3)"."""
    candidates: dict[str, list[int]] = {}
    slots: dict[str, list[str]] = {}
    for slot, activity in activities.items():
        if match := re.fullmatch(r"(.*) #(\d+)", activity):
            candidates.setdefault(match[1], []).append(int(match[2]))
        else:
            slots.setdefault(activity, []).append(str(slot))
    parts = [
        " ".join([text, *(f"#{each}" for each in sorted(numbers))])
        for text, numbers in candidates.items()
    ]
    parts += [f"{text} (slot{'s' * (len(at) > 1)} {', '.join(at)})" for text, at in slots.items()]
    return "; ".join(parts)
