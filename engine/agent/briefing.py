"""Gathers from the store what a model needs for one call, and no more."""

import re
import shlex
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment

from engine.agent import evidence
from engine.agent.drafting import first_attempt
from engine.agent.vetting import base_of
from engine.clock.lanes import Lanes
from engine.clock.narrate import narrate
from engine.errors import CucoError
from engine.explain.timelines import model_timeline
from engine.fastpath.analyse import analyse
from engine.fastpath.refusal import TooComplexError
from engine.model.knowledge import Need, choose_cards
from engine.model.provider import Prompt
from engine.propose.coverage import cautious_directive
from engine.resources import NATIVE
from engine.session.restore import workload_of
from engine.space.legality import LIMITS
from engine.space.presets import PRESETS
from engine.store import standings
from engine.store.calls import Call, CallState, Purpose
from engine.store.records import SEED_ID, Candidate, Operator, Origin
from engine.store.store import Store
from engine.templates import templates_in
from engine.workload.blocks import decode, find_blocks
from engine.workload.load import MANIFEST
from engine.workload.shapes import shape_text

_SUMMARY_SCHEMA = {
    "type": "object",
    "properties": {
        "digest": {"type": "string"},
        "scratchpad": {"type": "string"},
        "recommendations": {"type": "array", "items": {"type": "string"}},
    },
    "required": ["digest", "scratchpad", "recommendations"],
    "additionalProperties": False,
}
_GEMM_HEADER = "cuco_projection.h"
_LONGEST_HEADER = 12_000
_MODELLING = threading.Lock()  # calls that share a parent would each model its timeline


def compose(store: Store, call: Call) -> Prompt:
    """A directive is asked for without a schema, because a change of schema empties the cache, and
    the call for its code would then pay for the parent again."""
    earlier = store.calls.about(call.candidate) if call.candidate else []
    facts = _facts(store) | {"is_lean": any(each.is_too_long for each in earlier)}
    if call.candidate is None:
        facts["results"] = evidence.recent(store.candidates())
        return Prompt((_render("system", facts),), _render("summary", facts), _SUMMARY_SCHEMA)
    draft = store.candidate(call.candidate)
    facts |= _about(store, draft, call.purpose)
    discarded = [c for c in earlier if c.purpose is call.purpose and c.state is CallState.DISCARDED]
    facts["sent_back"] = discarded
    facts["last_reply"] = store.calls.reply(discarded[-1].id) if discarded else ""
    stable = _render("system", facts), _render("parent", facts)
    return Prompt(stable, _render(call.purpose, facts))


def _facts(store: Store) -> dict[str, Any]:
    """Of the whole session."""
    workload, progress, candidates = workload_of(store), store.progress(), store.candidates()
    spec = workload.spec
    hidden = (MANIFEST, spec.source, spec.reference)
    own = {name: decode(data) for name, data in workload.files.items() if name not in hidden}
    has_rows = re.search(r"cuco::(Rows|Buffer|Route|Plan)\b|\.buffer\(", workload.seed)
    interface = ["cuco.h", "cuco_rows.h"] if has_rows else ["cuco.h"]
    if any(_GEMM_HEADER in text for text in (workload.seed, *own.values())):
        interface.append(_GEMM_HEADER)
    if spec.is_standalone:
        interface = []
    return {
        "key": progress.key,
        "lacking": progress.lacking,
        "limit": progress.limit,
        "limits": LIMITS,
        "has_rules": workload.spec.schedule is not None,
        "manifest": decode(workload.files.get(MANIFEST, b"")),
        "is_standalone": spec.is_standalone,
        "is_cuda": workload.is_cuda,
        "file": spec.source,
        "description": spec.description,
        "arguments": shlex.join(spec.arguments),
        "comment": "#" if re.search(r"(?m)^[ \t]*#[ \t#]*EVOLVE-BLOCK", workload.seed) else "//",
        "overrides": shape_text(workload.overrides),
        "interface": {name: (NATIVE / "include" / name).read_text() for name in interface},
        "headers": {name: evidence.clipped(text, _LONGEST_HEADER) for name, text in own.items()},
        "candidates": candidates,
        "champion": store.champion(),
        "vetoes": [each for each in candidates if each.veto is not None],
        "rejections": evidence.rejections(candidates),
        "notes": [each.text for each in store.journal.notes()],
        "summary": store.summaries.latest(),
        "rules": store.controls().rules,
    }


def _about(store: Store, draft: Candidate, purpose: Purpose) -> dict[str, Any]:
    parent, source = store.candidate(draft.parent or SEED_ID), base_of(store, draft)
    candidates, is_founding = store.candidates(), draft.origin is Origin.FAST_PATH
    is_repair = parent.finished is not None and not parent.admitted
    leaders, is_scored = evidence.leaders(candidates), store.progress().key.is_scored
    return {
        "draft": draft,
        "parent": parent,
        "source": source,
        "blocks": [each.name for each in find_blocks(source)],
        "is_founding": is_founding,
        "is_repair": is_repair,
        "goal": cautious_directive(store.progress().lacking, store.setup.pins),
        "operator": first_attempt(candidates, draft).operator,
        "rules": [r for r in store.controls().rules if r.binds(draft.island) and not is_founding],
        "analysis": _analysis(source) if is_founding else None,
        "findings": evidence.findings(parent, source) if is_repair else [],
        "log": evidence.log_of(store, parent) if is_repair else "",
        "feedback": evidence.log_of(store, parent) if is_scored and not is_repair else "",
        "lanes": _lanes(store, parent) if purpose is Purpose.DIRECTIVE else None,
        "leaders": leaders,
        "examples": [] if is_repair else evidence.examples(store, draft, source),
        "mate": draft.mate and evidence.example(store, store.candidate(draft.mate), source),
        "failures": evidence.failures(candidates, draft),
        "others": [each for each in standings.queue(candidates) if each.model and each.directive],
        "cards": _cards(store, draft, parent if is_repair else None),
    }


def _analysis(source: str) -> str | None:
    """A program that is beyond analysis can still be converted, within a person's own blocks."""
    try:
        return analyse(source).describe()
    except TooComplexError:
        return None


def _cards(store: Store, draft: Candidate, failed: Candidate | None) -> list[str]:
    if not workload_of(store).is_cuda:
        return []
    key, is_set_up = store.progress().key, draft.operator is Operator.SET_UP
    goal = cautious_directive(store.progress().lacking, store.setup.pins)
    version = re.search(r"NCCL (\d+)\.(\d+)\.(\d+)", key.toolchain)
    need = Need(
        task="set-up" if is_set_up else "code" if draft.directive else "directive",
        directive=goal if is_set_up else draft.directive,
        nccl=(int(version[1]), int(version[2]), int(version[3])) if version else None,
        hardware=key.hardware,
        link=key.link,
        findings=tuple(each.kind for each in failed.findings) if failed else (),
        preset=next((n for n in PRESETS if f"preset {n}." in draft.rationale), None),
    )
    shelf = choose_cards(need, store.root / ".cuco/knowledge")
    for warning in shelf.warnings:
        store.journal.warn_once(warning)
    return [each.text for each in shelf.cards]


def _lanes(store: Store, parent: Candidate) -> Lanes | None:
    """The measured one if there is one. Else one is modelled, but a prompt can do without."""
    if measured := store.studies.timeline(parent.id):
        return measured
    is_measured = store.progress().key.is_measured
    with _MODELLING, suppress(CucoError):
        if is_measured and store.lanes(parent.id) is None:
            model_timeline(store, parent.id)
    return store.lanes(parent.id)


def _render(name: str, facts: dict[str, Any]) -> str:
    if not facts["is_cuda"] and name in ("system", "directive"):
        name = f"scored_{name}"
    text = _templates().get_template(f"{name}.md.j2").render(facts).strip()
    return text.encode(errors="replace").decode()  # a source may hold bytes that are not UTF-8


@cache
def _templates() -> Environment:
    templates = templates_in(Path(__file__).with_name("prompts"))
    templates.filters |= {"row": evidence.row, "spans": evidence.spans, "clipped": evidence.clipped}
    templates.filters["narrate"] = narrate
    return templates
