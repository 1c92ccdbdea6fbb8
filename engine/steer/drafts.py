"""Turns what a person supplies into a candidate, or says why it cannot be one."""

import hashlib
import re
from dataclasses import replace

from engine.errors import InputError
from engine.propose.coverage import gap
from engine.propose.lowering import lower
from engine.session.records import SEED_ID, Origin
from engine.session.restore import workload_of
from engine.session.store import Draft, Store
from engine.space.directive import Directive, Value
from engine.space.legality import refusal
from engine.space.pins import Pins, describe
from engine.space.readback import stated_directive
from engine.workload.blocks import encode, find_blocks, first_frozen_change, replace_block
from engine.workload.load import SCHEDULE_BLOCK, Workload

_DESIGN_SPACE = "docs/design-space.md lists what goes together."


def directive_from(given: Pins, base: Directive | None = None) -> Directive:
    """What is not given stays as in `base`, or else is the most cautious choice."""
    values: dict[str, Value | None] = {"backend": "gin"} if base is None else base.values()
    if base is None and "backend" not in given:
        raise InputError("a directive needs a backend", "Begin with backend=gin, for example.")
    if "chunks" in given and "placement" not in given:
        given = given | {"placement": "tile-pipelined"}
    if "placement" in given:
        values.pop("granularity", None)  # it follows from the placement
    directive = Directive.of(**values | given)
    if unused := {name: value for name, value in given.items() if not directive.applies(name)}:
        cause = f"{describe(unused)} does not apply to {directive.summary()}"
        raise InputError(cause, f"Leave it out; {_DESIGN_SPACE}")
    return directive


def from_directive(
    store: Store, directive: Directive, rationale: str, parent: int = SEED_ID
) -> Draft:
    """The rules write it, on the parent's kernels."""
    if (schedule := workload_of(store).spec.schedule) is None:
        raise InputError("this workload has no [schedule] for the rules", "Seed from a file.")
    if reason := refusal(directive, store.progress().lacking) or gap(directive):
        raise InputError(f"{directive.summary()} cannot be used: {reason}", _DESIGN_SPACE)
    source, family = (
        lower(store.source(parent), schedule, directive),
        store.candidate(parent).family,
    )
    return Draft(Origin.PERSON, directive, rationale, parent, family=family, source=source)


def from_code(store: Store, source: str, name: str, rationale: str, parent: int = SEED_ID) -> Draft:
    workload = workload_of(store)
    source = re.sub(r"\r\n?", "\n", source)
    _check_frozen_text(workload.seed, source, name)
    source = _within_seed(workload.seed, source)
    draft = Draft(Origin.PERSON, stated_directive(source), rationale, parent, source=source)
    return replace(draft, family=_family(workload, source, draft.directive))


def _check_frozen_text(seed: str, source: str, name: str) -> None:
    if find_blocks(seed) and not find_blocks(source, name):
        raise InputError(
            f"{name} {'has no evolve blocks' if source.strip() else 'is empty'}",
            f"Start from `cuco show {SEED_ID} --source`, and save the whole file as UTF-8.",
        )
    if (line := first_frozen_change(_trimmed(seed), _trimmed(source), name)) is not None:
        raise InputError(
            f"{name}:{line}: text outside the evolve blocks differs from the seed's",
            "Change only what is between EVOLVE-BLOCK-START and EVOLVE-BLOCK-END.",
        )


def _within_seed(seed: str, source: str) -> str:
    """Its blocks in the seed's own text, so that what an editor does to line ends, trailing spaces
    or the byte-order mark makes no new program."""
    pairs = list(zip(find_blocks(seed), find_blocks(source), strict=True))
    for old, new in reversed(pairs):
        line_end = "\r\n" if seed.endswith("\r\n", 0, old.start) else "\n"
        text = source[new.start : new.end].replace("\n", line_end)
        is_same = _trimmed(text) == _trimmed(seed[old.start : old.end])
        seed = seed if is_same else seed[: old.start] + text + seed[old.end :]
    return seed


def _trimmed(text: str) -> str:
    return "\n".join(line.rstrip(" \t\r") for line in text.split("\n"))


def _family(workload: Workload, source: str, directive: Directive | None) -> str | None:
    schedule = workload.spec.schedule
    if schedule is None:
        return None
    is_writable = directive is not None and not refusal(directive, {}) and not gap(directive)
    by_rules = is_writable and directive and lower(source, schedule, directive) == source
    if not by_rules and _schedule_text(source) != _schedule_text(workload.seed):
        return None
    kernels, usual = (replace_block(each, SCHEDULE_BLOCK, "") for each in (source, workload.seed))
    return "" if kernels == usual else hashlib.sha256(encode(kernels)).hexdigest()[:16]


def _schedule_text(source: str) -> str:
    return next(source[b.start : b.end] for b in find_blocks(source) if b.name == SCHEDULE_BLOCK)
