"""Turns what a person supplies into a candidate, or says why it cannot be one."""

import re
from dataclasses import replace

from engine.errors import InputError
from engine.fastpath.mark import mark
from engine.loop.families import Families
from engine.propose.coverage import gap
from engine.propose.family import family_of
from engine.propose.knobs import Tuning, retune
from engine.propose.lowering import lower
from engine.search.population import Option
from engine.session.restore import workload_of
from engine.space.directive import Directive, Value
from engine.space.legality import refusal
from engine.space.pins import Pins, describe
from engine.space.readback import stated_directive
from engine.store import standings
from engine.store.records import SEED_ID, Operator, Origin
from engine.store.store import Draft, Store
from engine.workload.blocks import check_source_size, find_blocks, first_frozen_change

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
    store: Store, directive: Directive, rationale: str, parent: int = SEED_ID, knobs: Tuning = ()
) -> Draft:
    """The rules write it, on the parent's kernels, with these knobs. What they cannot write
    goes to the model."""
    schedule, models = workload_of(store).spec.schedule, store.model_settings().models
    if reason := refusal(directive, store.progress().lacking):
        raise InputError(f"{directive.summary()} cannot be used: {reason}", _DESIGN_SPACE)
    if models and (schedule is None or gap(directive, schedule)):
        start = standings.founder(store.candidates()).id if parent == SEED_ID else parent
        lineage = start, None, None, None
        return Draft(Origin.MODEL, directive, rationale, *lineage, models[0], Operator.REWRITE)
    if schedule is None:
        remedy = "Seed from a file, or name a model: `cuco resume --model ID`."
        raise InputError("this workload has no [schedule] for the rules", remedy)
    if reason := gap(directive, schedule):
        remedy = f"A model can write it: `cuco resume --model ID`. Otherwise, {_DESIGN_SPACE}"
        raise InputError(f"{directive.summary()} cannot be used: {reason}", remedy)
    if (family := store.candidate(parent).family) is not None:
        source = Families(store, schedule).write(Option(directive, knobs, family))
    else:
        source = retune(lower(store.source(parent), schedule, directive), dict(knobs))
    return _with_family(store, Draft(Origin.PERSON, directive, rationale, parent), source)


def from_code(store: Store, source: str, name: str, rationale: str, parent: int = SEED_ID) -> Draft:
    check_source_size(source, name)
    workload = workload_of(store)
    source = re.sub(r"\r\n?", "\n", source)
    frame = _frame(store, workload.seed)
    _check_frozen_text(frame, source, name)
    source = _within_seed(frame, source)
    draft = Draft(Origin.PERSON, stated_directive(source), rationale, parent)
    return _with_family(store, draft, source)


def _with_family(store: Store, draft: Draft, source: str) -> Draft:
    workload = workload_of(store)
    family = family_of(workload, source)
    knobs = Families(store, workload.spec.schedule).tuning_of(source, family)
    return replace(draft, source=source, family=family, knobs=knobs)


def _frame(store: Store, seed: str) -> str:
    """The seed with its evolve blocks, which the fast path marks if it has none."""
    if find_blocks(seed):
        return seed
    later = (each.id for each in store.candidates()[1:] if each.has_code)
    return store.source(first) if (first := next(later, None)) else mark(seed)


def _check_frozen_text(seed: str, source: str, name: str) -> None:
    if find_blocks(seed) and not find_blocks(source, name):
        raise InputError(
            f"{name} {'has no evolve blocks' if source.strip() else 'is empty'}",
            "Start from `cuco show ID --source`, and save the whole file as UTF-8.",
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
