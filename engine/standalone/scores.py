"""Reads the files that an evaluator writes, and keeps what is private apart from the rest."""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple

from engine.confine.leftovers import read_left
from engine.confine.process import describe_exit
from engine.evaluate.results import Finding, RejectedError
from engine.limits import MAX_RESULT_BYTES, MIB
from engine.standalone.running import Ending

# Scripts print their private metrics too, so all that they print goes below this line of a log.
_PRIVATE = "--- not shown to a model ---"
_LONGEST_ERROR, _LONGEST_PART = 1_000, 16_000


class Scored(NamedTuple):
    score: float
    ms: float | None  # its public `time_ms`
    log: str


def for_a_model(log: str) -> str:
    return log.partition(_PRIVATE)[0]


def read_results(folder: Path, ending: Ending) -> Scored:
    """Raises RejectedError unless it ended well, says "correct" and gives a finite score."""
    metrics, verdict = (_object(folder / name) for name in ("metrics.json", "correct.json"))
    log = _log(metrics or {}, ending.log)
    if ending.stopped:
        message = ending.stopped.message.replace("it ", "the evaluator ", 1)
        raise RejectedError(Finding(ending.stopped.kind, message), log)
    if problem := _problem(metrics, verdict, ending.code):
        raise RejectedError(Finding("incorrect", problem), log)
    assert metrics is not None
    if (score := _number(given := metrics.get("combined_score"))) is None:
        message = f"its combined_score is {json.dumps(given)[:40]}, which cannot be ranked"
        raise RejectedError(Finding("score", message), log)
    public = metrics.get("public")
    return Scored(score, _number(public.get("time_ms")) if isinstance(public, dict) else None, log)


def _problem(metrics: object, verdict: dict[str, Any] | None, code: int) -> str | None:
    if verdict is not None and verdict.get("correct") is not True:
        return _text(verdict.get("error") or 'correct.json does not say "correct": true')[
            :_LONGEST_ERROR
        ]
    if verdict is None or metrics is None:
        name = "correct.json" if verdict is None else "metrics.json"
        return f"the evaluator {describe_exit(code)}, and left no valid {name}"
    return f"the evaluator {describe_exit(code)}" if code else None


def _object(path: Path) -> dict[str, Any] | None:
    try:
        found = json.loads(read_left(path, MAX_RESULT_BYTES // MIB))
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def _number(value: Any) -> float | None:
    is_finite = type(value) in (int, float) and abs(value) < 1e300 and not math.isnan(value)
    return float(value) if is_finite else None


def _log(metrics: dict[str, Any], output: str) -> str:
    def part(name: str) -> str:
        return f"{name}: {_text(metrics[name])[:_LONGEST_PART]}" if metrics.get(name) else ""

    private = [each for each in (part("private"), output) if each]
    parts = [part("public"), part("text_feedback"), *([_PRIVATE, *private] if private else [])]
    return "\n".join(filter(None, parts))


def _text(value: Any) -> str:
    """JSON may hold half of a surrogate pair, which the store cannot."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="replace").decode()
