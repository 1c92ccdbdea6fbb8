"""What a model's directive and code must satisfy before they cost an evaluation."""

import textwrap
from functools import lru_cache

from engine.errors import InputError
from engine.fastpath.mark import mark
from engine.model.edits import EditError, apply_reply, find_json
from engine.model.novelty import fingerprint
from engine.propose.family import family_of
from engine.space.directive import DIMENSIONS, Backend, Directive
from engine.space.legality import refusal
from engine.space.pins import broken_rule
from engine.space.readback import (
    backends_chosen,
    backends_lacked,
    backends_used,
    broken_by_calls,
    contradiction,
    has_device_set_up,
    restate,
    stated_directive,
)
from engine.store.records import SEED_ID, Candidate, Operator, Origin, Status
from engine.store.store import Store
from engine.workload.load import Workload

_LONGEST_RATIONALE = 1500
_COMPARED_FOR_NOVELTY = 300  # the latest candidates
_fingerprint = lru_cache(2)(fingerprint)  # what is new now is compared with next time


class UnusableError(Exception):
    """Its text tells the model what to put right."""


def parse_directive(store: Store, draft: Candidate, reply: str) -> tuple[Directive, str]:
    answer = find_json(reply) or {}
    values, rationale = answer.get("directive"), answer.get("rationale")
    if not isinstance(values, dict) or not values.get("backend") or not isinstance(rationale, str):
        raise UnusableError('it is not a JSON object with a "directive" and a "rationale"')
    try:
        directive = Directive.of(**{name: values.get(name) or None for name in DIMENSIONS})
    except InputError as error:
        raise UnusableError(f"{error.cause}. {error.remedy}") from None
    if reason := refusal(directive, store.progress().lacking):
        raise UnusableError(f"{directive.summary()} cannot be used: {reason}")
    if rule := broken_rule(store.controls().rules, directive, draft.island):
        raise UnusableError(f"{directive.summary()} breaks the {rule}")
    return directive, _short(rationale)


def parse_idea(reply: str) -> tuple[Directive, str]:
    """For a source that is not CUDA. The directive only marks the draft as ready for its code."""
    if not isinstance(rationale := (find_json(reply) or {}).get("rationale"), str):
        raise UnusableError('it is not a JSON object with a "rationale"')
    return Directive.of(backend=Backend.HOST), _short(rationale)


def _short(rationale: str) -> str:
    """It is cut first, since textwrap is slow on a long text with no spaces."""
    words = " ".join(rationale.split())
    return textwrap.shorten(words[: 2 * _LONGEST_RATIONALE], _LONGEST_RATIONALE)


def base_of(store: Store, draft: Candidate) -> str:
    """What its edits apply to."""
    return mark(store.source(draft.parent or SEED_ID))


def _at(source: str, line: int) -> str:
    text = source.split("\n")[line - 1]
    return f"`{text.strip()}`"


def _is_coded(candidate: Candidate) -> bool:
    return candidate.has_code and candidate.stage is not Status.WITHDRAWN


class Vetter:
    def __init__(self, store: Store, workload: Workload) -> None:
        self._store, self._workload = store, workload
        self._fingerprints: dict[int, str] = {}

    def code(self, draft: Candidate, reply: str) -> str:
        """The source that the reply makes. Raises UnusableError."""
        assert draft.directive is not None
        try:
            source = apply_reply(base_of(self._store, draft), reply)
        except EditError as error:
            raise UnusableError(str(error)) from None
        if draft.operator is Operator.SET_UP:
            if not has_device_set_up(source):
                raise UnusableError("the code must register windows and call ncclDevCommCreate")
        elif self._workload.is_cuda:
            self._check_backends(draft, source)
            source = self._under(draft.directive, source)
        self._check_novelty(source)
        return source

    def _check_backends(self, draft: Candidate, source: str) -> None:
        assert draft.directive is not None
        lacking, rules = self._store.progress().lacking, self._store.controls().rules
        for backend, line in backends_lacked(source, lacking).items():
            raise UnusableError(f"{_at(source, line)} uses {backend}, but {lacking[backend]}")
        if draft.origin is Origin.FAST_PATH:
            if line := backends_chosen(source).get(Backend.HOST, 0):
                raise UnusableError(f"{_at(source, line)} is a host call, and none may remain")
        elif broken := broken_by_calls(rules, source, draft.directive, draft.island):
            raise UnusableError(f"{_at(source, broken[1])} breaks the {broken[0]}")

    def _under(self, directive: Directive, source: str) -> str:
        """With comments that state the directive, if the code bears it out."""
        has_rules_schedule = family_of(self._workload, source) is not None
        if has_rules_schedule and (stated := stated_directive(source)) != directive:
            raise UnusableError(f"the schedule is unchanged, so it is {stated}, not {directive}")
        has_exchanges = backends_used(self._workload.seed) or directive.backend is not Backend.HOST
        if has_exchanges and (problem := contradiction(source, directive)):
            raise UnusableError(f"the code contradicts its directive: {problem}")
        return source if has_rules_schedule else restate(source, directive)

    def _check_novelty(self, source: str) -> None:
        store, new = self._store, _fingerprint(source)
        coded = store.those(_is_coded)
        recent = (each for each in coded[-_COMPARED_FOR_NOVELTY:] if self._print(each.id) == new)
        if twin := store.find(source) or next(recent, None):
            raise UnusableError(
                f"apart from names and comments it is the same code as #{twin.id}, which is "
                f"{twin.status}. Make a change that alters what runs"
            )

    def _print(self, number: int) -> str:
        if number not in self._fingerprints:
            self._fingerprints[number] = _fingerprint(self._store.source(number))
        return self._fingerprints[number]
