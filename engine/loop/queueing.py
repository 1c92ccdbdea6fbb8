"""Keeps the queue in line with the pins, the review mode and the budget."""

from engine.config import Review
from engine.space.legality import Lacking, refusal
from engine.space.pins import broken_rule
from engine.space.readback import broken_by_calls
from engine.store.records import SEED_ID, UNSTARTED, Candidate, Controls, Operator, Origin, Status
from engine.store.store import Store


def reconcile(store: Store) -> None:
    """Call it within a transaction. It touches only what was proposed and has not started."""
    controls, lacking = store.controls(), store.progress().lacking
    for each in _proposals(store):
        if objection := _objection(store, each, controls, lacking):
            store.withdraw(each.id, objection)
        else:
            _gate(store, each, controls.review)
    for each in store.queue():
        if each.origin is Origin.FAST_PATH and each.model and each.stage in UNSTARTED:
            _gate_generation_zero(store, each, controls.review)
    surplus = store.committed() - controls.candidates
    last_first = reversed(_proposals(store))
    cheapest = sorted(
        last_first,
        key=lambda each: (
            bool(each.model and each.priority),
            bool(each.approved),
            bool(each.model),
        ),
    )
    for each in cheapest[: max(0, surplus)]:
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
    return candidate.origin in (Origin.RULES, Origin.MODEL) and candidate.stage in UNSTARTED


def _proposals(store: Store) -> list[Candidate]:
    return [each for each in store.queue() if is_proposal(each)]


def _gate(store: Store, candidate: Candidate, review: Review) -> None:
    status = waiting_status(review, candidate.approved)
    if candidate.is_draft and (review is Review.DIFFS or candidate.directive is None):
        status = Status.QUEUED  # there is nothing to approve yet
    if status is not candidate.stage:
        store.change(candidate.id, status=status)
    is_free_to_write = candidate.has_code and not candidate.model
    if review is Review.DIRECTIVES and status is Status.AWAITING and is_free_to_write:
        store.clear_source(candidate.id)  # so that rejecting it costs none of the budget


def _gate_generation_zero(store: Store, candidate: Candidate, review: Review) -> None:
    """Its directive is fixed, but a model's code is reviewed as any other."""
    _gate(store, candidate, review if review is Review.DIFFS else Review.NONE)


def _objection(
    store: Store, candidate: Candidate, controls: Controls, lacking: Lacking
) -> str | None:
    parent = store.candidate(candidate.parent or SEED_ID)
    assert candidate.island is not None
    if candidate.island >= controls.islands:
        return "its island was removed"
    if parent.finished and not parent.admitted and candidate.operator is not Operator.REPAIR:
        return f"its parent, #{parent.id}, is no longer approved"
    if candidate.directive is None:
        return None
    if rule := broken_rule(controls.rules, candidate.directive, candidate.island):
        return f"it breaks the {rule}"
    if candidate.model and candidate.has_code:
        source = store.source(candidate.id)
        if broken := broken_by_calls(controls.rules, source, candidate.directive, candidate.island):
            return f"its line {broken[1]} breaks the {broken[0]}"
    return refusal(candidate.directive, lacking)
