"""Keeps the queue in line with the pins, the review mode and the budget."""

from engine.config import Review
from engine.session import standings
from engine.session.records import SEED_ID, UNSTARTED, Candidate, Controls, Origin, Status
from engine.session.store import Store
from engine.space.legality import Lacking, refusal
from engine.space.pins import broken_rule


def reconcile(store: Store) -> None:
    """Call it within a transaction. It touches only what the rules proposed and has not started."""
    controls, lacking = store.controls(), store.progress().lacking
    for each in _proposals(store):
        if objection := _objection(
            each, store.candidate(each.parent or SEED_ID), controls, lacking
        ):
            store.withdraw(each.id, objection)
        else:
            _gate(store, each, controls.review)
    surplus = standings.committed(store.candidates()) - controls.candidates
    last_first = reversed(_proposals(store))
    for each in sorted(last_first, key=lambda each: bool(each.approved))[: max(0, surplus)]:
        store.withdraw(each.id, "the budget has no room for it")


def waiting_status(review: Review, approved: str | None) -> Status:
    """Approving a directive does not approve its diff."""
    needs = {
        Review.NONE: False,
        Review.DIRECTIVES: approved is None,
        Review.DIFFS: approved != Review.DIFFS,
    }
    return Status.AWAITING if needs[review] else Status.QUEUED


def is_proposal(candidate: Candidate) -> bool:
    return candidate.origin is Origin.RULES and candidate.stage in UNSTARTED


def _proposals(store: Store) -> list[Candidate]:
    return [each for each in standings.queue(store.candidates()) if is_proposal(each)]


def _gate(store: Store, candidate: Candidate, review: Review) -> None:
    if (status := waiting_status(review, candidate.approved)) is not candidate.stage:
        store.change(candidate.id, status=status)
    if review is Review.DIRECTIVES and status is Status.AWAITING and candidate.has_code:
        store.clear_source(candidate.id)  # so that rejecting it costs none of the budget


def _objection(
    candidate: Candidate, parent: Candidate, controls: Controls, lacking: Lacking
) -> str | None:
    assert candidate.directive is not None and candidate.island is not None
    if candidate.island >= controls.islands:
        return "its island was removed"
    if rule := broken_rule(controls.rules, candidate.directive, candidate.island):
        return f"it breaks the {rule}"
    if not parent.admitted:
        return f"its parent, #{parent.id}, is no longer approved"
    return refusal(candidate.directive, lacking)
