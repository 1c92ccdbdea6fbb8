"""Keeps the calls that are due in line with the queue."""

from engine.agent.outage import available_models
from engine.store import standings
from engine.store.calls import Call, CallState, Purpose
from engine.store.records import SEED_ID, Candidate, Status
from engine.store.store import Store


def request_calls(store: Store) -> None:
    """Call it within a transaction, once the queue is full."""
    settings, calls = store.model_settings(), store.calls
    for call in calls.open():
        if not is_wanted(store, call):
            calls.forget(call.id)
    if not settings.models:
        return
    queue, busy = store.queue(), {call.candidate for call in calls.open()}
    results = store.count_of(standings.is_result)
    for each in (c for c in queue if _needs_a_call(c) and c.id not in busy):
        if not store.candidate(each.parent or SEED_ID).finished:  # seeded at the very start
            continue
        # Directives are asked for one at a time, so that each can differ from those before it.
        if each.model and (each.directive or not _is_choosing(store)):
            purpose = Purpose.CODE if each.directive else Purpose.DIRECTIVE
            calls.request(purpose, each.model, each.id, results)
    if None not in busy and _can_summarise(store):
        _request_summary(store, results, is_last=not queue)


def _request_summary(store: Store, results: int, is_last: bool) -> None:
    """The last one is for later sessions."""
    settings, before = store.model_settings(), store.calls.last_summary()
    news = results - (before.results if before else 0)
    if settings.summary_interval and news >= (1 if is_last else settings.summary_interval):
        model = available_models(store.calls.health(), settings)[0]
        store.calls.request(Purpose.SUMMARY, model, None, results)


def is_wanted(store: Store, call: Call) -> bool:
    if call.model not in store.model_settings().models:
        return False
    if call.candidate is None:
        return call.state is not CallState.DUE or _can_summarise(store)
    candidate = store.candidate(call.candidate)
    # Turning review on does not throw away a reply that is being paid for.
    return _needs_a_call(candidate) if call.state is CallState.DUE else candidate.is_draft


def _needs_a_call(candidate: Candidate) -> bool:
    return candidate.is_draft and candidate.stage is Status.QUEUED


def _is_choosing(store: Store) -> bool:
    return any(each.purpose is Purpose.DIRECTIVE for each in store.calls.open())


def _can_summarise(store: Store) -> bool:
    health = store.calls.health()
    return bool(available_models(health, store.model_settings())) and not health.outage
