"""A candidate's result in a few lines, for whatever carries it away from the session."""

from engine.propose.knobs import describe_tuning
from engine.session import standings
from engine.session.records import SEED_ID, Candidate, Origin, Status
from engine.session.store import Store
from engine.standalone.judged import BLIND
from engine.workload.shapes import shape_text

_CAUTIONS = {
    "modelled": "Times are worked out from a hardware profile. This code has not run on a GPU.",
    "shared GPU": "The ranks shared one GPU, so times do not predict those on NVLink or a network.",
    "self-reported": "The verdict and the figures come from the program or its evaluator.",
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
    over, label = baseline_of(store)[1], store.progress().key.timing
    if measured.timing is None:
        return f"{measured}; {label}"
    return f"{measured.timing}, {measured.score:.2f}x over {over}; {label}"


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
    label = store.progress().key.timing
    found = [text for word, text in _CAUTIONS.items() if word in label]
    if candidate.stage is Status.UNCHECKED:
        found.append("This code has not been checked for races.")
    if any(each.kind == BLIND for each in store.candidate(SEED_ID).findings):
        found.append("Its own check was not seen to notice when its communication was broken.")
    return found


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
