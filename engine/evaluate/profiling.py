"""Records a few steps of a program, apart from any round that is scored."""

import secrets
from statistics import median

from engine.evaluate.recording import Recording, step_ms
from engine.evaluate.results import Finding, RejectedError
from engine.evaluate.worker import Case, Worker

_WARM_UP_STEPS, _STEPS = 2, 7


def median_recording(worker: Worker, case: Case) -> tuple[Recording, float]:
    """The recorded step of median length, and the median time of the same steps unrecorded."""
    keys = [secrets.randbits(64) for _ in range(_WARM_UP_STEPS + _STEPS)]
    pairs = [(worker.record(case, key), worker.run(case, [key])) for key in keys][_WARM_UP_STEPS:]
    try:
        unrecorded = median(step_ms(plain.rank_ms) for _, plain in pairs)
    except ValueError as error:
        raise RejectedError(Finding("clock", str(error))) from None
    recordings = sorted((recorded for recorded, _ in pairs), key=lambda each: each.ms)
    return recordings[_STEPS // 2], unrecorded
