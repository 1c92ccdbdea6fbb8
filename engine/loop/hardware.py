"""Settles which hardware a session ranks, once an evaluator has shown what it runs on."""

from engine.evaluate.results import MeasurementKey
from engine.machine.provisional import is_provisional
from engine.propose.coverage import check_space
from engine.space.legality import Lacking
from engine.store import standings
from engine.store.records import Candidate
from engine.store.store import Store
from engine.workload.stages import Schedule

_LEADERS_MEASURED_AGAIN = 3  # of each island


def adopt_key(
    store: Store, key: MeasurementKey, lacking: Lacking, schedule: Schedule | None
) -> None:
    with store.transaction():
        before, candidates = store.progress().key, store.candidates()
        store.set_key(key, lacking)
        if is_provisional(before):  # the pins were taken on trust while the hardware was unknown
            has_model = bool(store.model_settings().models)
            check_space(store.progress().lacking, store.controls().rules, 0, has_model, schedule)
        elif key != before:
            _mark_stale(store, candidates)
            store.journal.report("warning", _moved(before, key))


def _mark_stale(store: Store, candidates: list[Candidate]) -> None:
    """`candidates` are as they stood on the earlier hardware."""
    founded = store.setup.config.search.islands
    fit = standings.fit_islands(candidates, store.controls().islands, founded)
    leaders = [each for board in fit for each in board[:_LEADERS_MEASURED_AGAIN]]
    overdue = [each for each in candidates if each.is_stale]  # from an earlier move
    for each in (*filter(standings.is_baseline, candidates), *leaders, *overdue):
        store.change(each.id, is_stale=each.admitted and not store.candidate(each.id).measurement)


def _moved(before: MeasurementKey, key: MeasurementKey) -> str:
    return (
        f"this is {key.hardware} with {key.toolchain}, and not {before.hardware} with "
        f"{before.toolchain}. Only what is measured here is ranked, the leaders first"
    )
