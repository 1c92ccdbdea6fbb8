"""Which candidate is meant, and how it came about."""

from engine.errors import InputError
from engine.propose.knobs import describe_tuning
from engine.store.records import Candidate, Status
from engine.store.store import Store

Change = tuple[str, object, object]  # a dimension or a knob, before and after


def candidate_or_champion(store: Store, number: int | None) -> Candidate:
    found = store.champion() if number is None else store.candidate(number)
    if found is None:
        raise InputError(
            f"{store.setup.name} has no champion yet", "`cuco status` shows what it is doing."
        )
    return found


def passed_candidate(store: Store, number: int | None) -> Candidate:
    """By default the champion."""
    found = candidate_or_champion(store, number)
    if found.status not in (Status.VERIFIED, Status.UNCHECKED):
        raise InputError(
            f"#{found.id} is {found.status}, so it is no result",
            f"Choose a verified one in `cuco list`; `cuco show {found.id}` shows this one.",
        )
    return found


def lineage(store: Store, candidate: Candidate) -> list[Candidate]:
    """As in git: the seed first, and only those ancestors that have a commit."""
    line = [candidate]
    while candidate.parent is not None:
        candidate = store.candidate(candidate.parent)
        line += [candidate] if candidate.commit else []
    return line[::-1]


def changes(before: Candidate, after: Candidate) -> list[Change]:
    """None is a dimension that does not apply, or a knob at its default."""
    old, new = _choices(before), _choices(after)
    return [(n, old.get(n), new.get(n)) for n in old | new if old.get(n) != new.get(n)]


def changes_in_words(before: Candidate, after: Candidate) -> list[str]:
    """A dimension that merely ceases to apply goes without saying."""
    return [
        f"{name}={new}" if old is None else f"{name}: {old} → {'default' if new is None else new}"
        for name, old, new in changes(before, after)
        if new is not None or name in dict(before.knobs)
    ]


def summary(candidate: Candidate) -> str:
    directive = candidate.directive.summary() if candidate.directive else ""
    return f"{directive} {describe_tuning(candidate.knobs)}".strip() or str(candidate.origin)


def _choices(candidate: Candidate) -> dict[str, object]:
    return {
        **(candidate.directive.values() if candidate.directive else {}),
        **dict(candidate.knobs),
    }
