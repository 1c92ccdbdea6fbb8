"""A candidate's commit message. Commit ids depend on it, so its wording must not change."""

from engine.evaluate.results import Measurement, MeasurementKey
from engine.propose.knobs import describe_tuning
from engine.store.records import Candidate, Operator, Origin, Status
from engine.store.store import Store
from engine.workload.shapes import shape_text


def commit_message(store: Store, candidate: Candidate, mates_commit: str | None) -> str:
    setup, (measured, key) = store.setup, store.first_measurement(candidate.id)
    trailers = {
        "Session": setup.name,
        "Id": candidate.id,
        "Directive": candidate.directive,
        "Knobs": describe_tuning(candidate.knobs),
        "Model": candidate.model,
        "Crossed-With": mates_commit,
        **(_figures(measured, key) if measured else {}),
        "Unchecked": "for races" if candidate.stage is Status.UNCHECKED else None,
        "Hardware": key.hardware,
        "Link": key.link,
        "Ranks": None if key.is_scored else key.ranks,
        "Shape": shape_text(setup.shape),
    }
    lines = [f"Cuco-{name}: {one_line(str(text))}" for name, text in trailers.items() if text]
    subject = _subject(candidate, setup.workload)
    return "\n".join([one_line(subject), "", one_line(candidate.rationale), "", *lines, ""])


def _subject(candidate: Candidate, workload: str) -> str:
    if candidate.origin is Origin.SEED:
        return f"Start from the {workload} seed"
    if candidate.operator is Operator.SET_UP:
        return f"Set up NCCL's device API in {workload}"
    if candidate.origin is Origin.RULES and candidate.family is None:
        return f"Tune the knobs of {workload}"
    if candidate.model and candidate.directive is None:
        return f"Change {workload} with {candidate.model}"
    if candidate.directive is None or (candidate.family is None and not candidate.operator):
        return f"Schedule {workload} by hand"
    return f"Schedule {workload} as {candidate.directive.headline()}"


def _figures(measured: Measurement, key: MeasurementKey) -> dict[str, object]:
    return {
        "Time": measured.timing,
        "Speedup": measured.timing and f"{measured.score:.3f}",
        "Score": None if measured.timing else repr(measured.score),
        "Timing": key.timing,
    }


def one_line(text: str) -> str:
    """So that no name or rationale can pass itself off as a trailer."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else " " for each in text)
