"""Whether the rules may go on from a source that they did not write."""

import hashlib

from engine.propose.coverage import gap
from engine.propose.knobs import find_knobs, retune
from engine.propose.lowering import lower
from engine.space.legality import refusal
from engine.space.readback import stated_directive
from engine.workload.blocks import encode, find_blocks, replace_block
from engine.workload.load import SCHEDULE_BLOCK, Workload


def family_of(workload: Workload, source: str) -> str | None:
    """A name for its text outside the schedule; '' is the seed's. None if the schedule is
    neither the seed's nor the rules', since they never overwrite another's. The values of knobs
    make no difference."""
    schedule, directive = workload.spec.schedule, stated_directive(source)
    if schedule is None:
        return None
    is_writable = (
        directive is not None and not refusal(directive, {}) and not gap(directive, schedule)
    )
    own, seed = _blank(source), _blank(workload.seed)
    by_rules = is_writable and directive and _blank(lower(source, schedule, directive)) == own
    if not by_rules and _schedule_text(own) != _schedule_text(seed):
        return None
    kernels, usual = (replace_block(each, SCHEDULE_BLOCK, "") for each in (own, seed))
    return "" if kernels == usual else hashlib.sha256(encode(kernels)).hexdigest()[:16]


def _blank(source: str) -> str:
    return retune(source, dict.fromkeys(find_knobs(source), 0))


def _schedule_text(source: str) -> str:
    return next(source[b.start : b.end] for b in find_blocks(source) if b.name == SCHEDULE_BLOCK)
