"""One verdict on one standalone source, outside any session."""

from dataclasses import replace

from engine.evaluate.checks import SeedError
from engine.evaluate.results import Finding, Outcome, Timing
from engine.machine.placing import Placing
from engine.standalone.by_script import ScriptedFile
from engine.standalone.judged import SelfJudged
from engine.standalone.mpi import has_mpi
from engine.standalone.printed import TIME_LINE
from engine.workload.load import Workload


def within_reach(workload: Workload, placing: Placing) -> Placing:
    """A card is no use to a program without MPI, but the emulator is."""
    is_open = workload.spec.is_standalone and not workload.spec.evaluator
    if is_open and placing.target == "auto" and not placing.link and not has_mpi():
        return replace(placing, target="emulator")
    return placing


def judge(
    evaluator: SelfJudged, source: str, max_ms: float | None, min_score: float | None
) -> tuple[Outcome, Timing | None]:
    outcome = _outcome(evaluator, source)
    return _hold_to(evaluator, outcome, max_ms, min_score), _timing(evaluator, outcome)


def _outcome(evaluator: SelfJudged, source: str) -> Outcome:
    """When the source is the seed, its faults are a verdict and not a mistake in the request."""
    evaluator.is_strict, is_seed = False, source == evaluator.workload.seed
    try:
        seed = evaluator.adopt_seed()
    except SeedError as error:
        if not is_seed:
            raise
        return error.outcome
    outcome = seed if is_seed else evaluator.evaluate(source)
    if not is_seed:
        outcome.flags += [each for each in seed.flags if each.kind != "unchecked"]
    # As in a session, no one is held to a race check that the seed cannot have. Real programs are
    # often too large for it, and `git bisect` could then judge no commit at all.
    if seed.is_unchecked:
        outcome.flags = [
            replace(each, kind="note") if each.kind == "unchecked" else each
            for each in outcome.flags
        ]
    return outcome


def _hold_to(
    evaluator: SelfJudged, outcome: Outcome, max_ms: float | None, min_score: float | None
) -> Outcome:
    if outcome.failure:
        return outcome
    timing = _timing(evaluator, outcome)
    if max_ms is not None and timing is None:
        line = "public time_ms" if isinstance(evaluator, ScriptedFile) else TIME_LINE
        failure = Finding("unsupported", f"--max-ms needs a time, and there is no {line}")
    elif max_ms is not None and timing and timing.ms > max_ms:
        failure = Finding("slow", f"{timing.ms:.3f} ms is over {max_ms:g} ms")
    elif min_score is not None and (score := outcome.measurements[-1].score) < min_score:
        failure = Finding("score", f"{score:g} is under {min_score:g}")
    else:
        return outcome
    return replace(outcome, failure=failure)


def _timing(evaluator: SelfJudged, outcome: Outcome) -> Timing | None:
    if not outcome.measurements:
        return None
    if isinstance(evaluator, ScriptedFile) and (ms := evaluator.last_ms) is not None:
        return Timing.exactly(ms)
    return outcome.measurements[-1].timing
