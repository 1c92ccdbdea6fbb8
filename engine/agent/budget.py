"""Admits a call only if the budget can bear the most that it and all in flight can cost."""

from typing import NamedTuple

from engine.store.calls import CallState
from engine.store.records import Status
from engine.store.store import Store


class Shortfall(NamedTuple):
    cause: str
    remedy: str
    may_pass: bool  # calls in flight may cost less than they might, and paid code is judged first


def shortfall(store: Store, most_usd: float | None) -> Shortfall | None:
    """Call it within the transaction that begins the call. `most_usd` is None without a price."""
    spending, otherwise = store.calls.spending(), "or `cuco resume --model none` goes on without it"
    is_busy = _has_paid_work(store)
    if most_usd is None:
        if spending.unpriced_calls < (most := store.model_settings().max_calls):
            return None
        cause = f"all {most} calls that the model is allowed have been made"
        return Shortfall(cause, f"`cuco resume --max-calls N` allows more, {otherwise}.", is_busy)
    budget = store.controls().budget_usd
    if spending.usd + spending.reserved_usd + most_usd <= budget:
        return None
    cause = (
        f"the budget is spent: ${spending.usd:,.2f} of ${budget:,.2f}, "
        f"and the next call could cost ${most_usd:,.2f}"
    )
    return Shortfall(cause, f"`cuco resume --budget USD` allows more, {otherwise}.", is_busy)


def _has_paid_work(store: Store) -> bool:
    ready = (c for c in store.queue() if c.status in (Status.QUEUED, Status.RUNNING))
    is_calling = any(each.state is not CallState.DUE for each in store.calls.open())
    return is_calling or any(each.model and each.has_code for each in ready)
