"""Stores what an evaluation came to, commits it and announces it."""

from engine.evaluate.results import Outcome
from engine.loop.shop import Shop
from engine.store.records import Candidate, Status


def record(shop: Shop, number: int, outcome: Outcome) -> None:
    store = shop.store
    with store.transaction():
        store.finish(number, outcome)
        champion = store.champion()
        is_champion = champion is not None and champion.id == number
        kind = "champion" if is_champion else "failure" if outcome.failure else "result"
        store.journal.report(kind, _result(store.candidate(number), is_champion), number)
        shop.planner.migrate()
    shop.history.update()
    shop.observer.finished(store.candidate(number), is_champion)


def record_again(shop: Shop, number: int, outcome: Outcome) -> None:
    """Another run of one that has passed counts only if it lacks a time on this hardware."""
    store = shop.store
    if not store.candidate(number).is_stale:
        return
    store.add_measurements(number, outcome)
    if outcome.failure:
        text = f"#{number} fails here, so is not ranked: {outcome.failure.message}"
        store.journal.report("warning", text)
    shop.history.update()


def _result(candidate: Candidate, is_champion: bool) -> str:
    text = f"#{candidate.id} {'is the new champion' if is_champion else candidate.stage}"
    if candidate.stage is Status.FAILED:
        return f"{text}: {candidate.findings[0].kind}: {candidate.findings[0].message}"
    measured = candidate.measurement
    return f"{text}: {measured}" if measured else text
