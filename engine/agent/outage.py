"""What the search does about a model that does not answer, or answers nothing of use."""

import time
from dataclasses import replace

from engine.config import ModelSettings
from engine.model.provider import ModelError
from engine.store.calls import Health
from engine.store.store import Store

MOST_BARREN = 4
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 1, 60


def available_models(health: Health, settings: ModelSettings) -> list[str]:
    """The rules may have the share of any other."""
    if is_long_outage(health, settings):
        return []
    return [each for each in settings.models if each not in resting_models(health)]


def resting_models(health: Health) -> list[str]:
    return [model for model, drafts in health.barren.items() if drafts >= MOST_BARREN]


def is_long_outage(health: Health, settings: ModelSettings) -> bool:
    return health.outage is not None and health.retry_at - health.since > settings.patience


def back_off(store: Store, error: ModelError, started: float) -> None:
    """Calls that were in flight together count as one failure."""
    health, now = store.calls.health(), time.time()
    failures = health.failures + (started >= health.retry_at)
    wait = min(_FIRST_WAIT_SECONDS * 2 ** min(failures - 1, 16), _LONGEST_WAIT_SECONDS)
    retry_at = max(health.retry_at, now + max(wait, error.retry_after or 0))
    since = health.since if health.outage else now
    store.calls.set_health(Health(health.barren, error.cause, failures, since, retry_at))
    if health.outage is None:
        store.journal.report("warning", f"{error.cause}. The call will be tried again")


def recover(store: Store) -> None:
    if (health := store.calls.health()).outage:
        store.calls.set_health(Health(health.barren))
        store.journal.report("model", "the model is answering again")


def count_draft(store: Store, model: str, has_code: bool) -> None:
    health = store.calls.health()
    barren = 0 if has_code else health.barren.get(model, 0) + 1
    store.calls.set_health(replace(health, barren=health.barren | {model: barren}))
    if barren == MOST_BARREN:
        text = f"{barren} drafts in a row by {model} came to no code, so the model rests"
        store.journal.report("warning", f"{text} until a resume. `cuco calls` shows its replies")
