"""A candidate's result in a few lines, for whatever carries it away from the session."""

from engine.evaluate.results import BLIND, MeasurementKey, Timing
from engine.propose.knobs import describe_tuning
from engine.store import standings
from engine.store.records import SEED_ID, Candidate, Origin, Status
from engine.store.store import Store
from engine.workload.shapes import shape_text

_CAUTIONS = {
    "modelled": "Times are worked out from a hardware profile. This code has not run on a GPU.",
    "shared GPU": "The ranks shared one GPU, so times do not predict those on NVLink or a network.",
}


def baseline_of(store: Store) -> tuple[Candidate | None, str]:
    """What speed-ups are over, and its name. On a slow link the seed has no time."""
    candidates = store.candidates()
    if candidates[0].measurement:
        return candidates[0], "the seed"
    return standings.baseline(candidates, Origin.FAST_PATH), "generation 0"


def result_of(store: Store, candidate: Candidate) -> str:
    """With its label."""
    if (measured := candidate.measurement) is None:
        return "verified, but not timed"
    (base, over), label = baseline_of(store), store.progress().key.timing
    figure = measured.timing or f"score {measured.score:.8g}"
    if base and base.id == candidate.id:
        return f"{figure}, as the baseline; {label}"
    if measured.timing is None:
        return f"{figure}{against(base, over)}; {label}"
    return f"{measured.timing}, {measured.score:.2f}x over {over}; {label}"


def against(base: Candidate | None, name: str) -> str:
    """A score means nothing alone."""
    return f" against {base.measurement.score:.8g} for {name}" if base and base.measurement else ""


def intervals_meet(one: Timing, other: Timing) -> bool:
    return one.low <= other.high and other.low <= one.high


def conditions_of(store: Store) -> list[tuple[str, str]]:
    key = store.progress().key
    link = f", {key.link} link" if key.link else ""
    rows = {
        "Target": f"{key.target}{link}, {key.ranks} rank{'s' * (key.ranks != 1)}",
        "Hardware": key.hardware,
        "Toolchain": key.toolchain,
        "Shape": shape_text(key.shape).replace(",", ", "),
    }
    if key.is_scored:
        rows = {"Evaluator": f"{key.hardware}, {key.toolchain}"}
    return [(name, text) for name, text in rows.items() if text]


def cautions_of(store: Store, candidate: Candidate) -> list[str]:
    """What a reader who does not know this tool could otherwise take the figures for."""
    key, (base, name) = store.progress().key, baseline_of(store)
    found = [text for word, text in _CAUTIONS.items() if word in key.timing]
    if "self-reported" in key.timing:
        found.append(_own_word(key))
    if base and _may_be_noise(base, candidate):
        found.append(f"Its interval overlaps that of {name}, so the difference may be noise.")
    if candidate.stage is Status.UNCHECKED:
        found.append("This code has not been checked for races.")
    if any(each.kind == BLIND for each in store.candidate(SEED_ID).findings):
        found.append("Its check still passed with all communication removed, so it proves little.")
    return found


def _own_word(key: MeasurementKey) -> str:
    if key.is_scored:
        return "The verdict and the score come from the evaluator."
    if "modelled" in key.timing:
        return "The verdict is the program's own. The time is for all of main, set-up included."
    return "The verdict and the time come from the program itself."


def _may_be_noise(base: Candidate, own: Candidate) -> bool:
    one, other = (each.measurement.timing if each.measurement else None for each in (base, own))
    if one is None or other is None or base.id == own.id:
        return False
    return other.low < other.high and intervals_meet(one, other)


def facts_of(store: Store, candidate: Candidate) -> list[tuple[str, str]]:
    rows = [
        ("Result", result_of(store, candidate)),
        ("Directive", str(candidate.directive or "").replace(",", " ")),
        ("Knobs", describe_tuning(candidate.knobs)),
        *conditions_of(store),
        ("Session", store.setup.name),
        ("Commit", (candidate.commit or "")[:12]),
    ]
    return [(name, text) for name, text in rows if text]
