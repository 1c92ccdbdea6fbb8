"""Acts on stored replies: a directive, code or a summary is taken, or sent back with the reason."""

from engine.agent import outage
from engine.agent.vetting import UnusableError, Vetter, parse_directive, parse_idea
from engine.loop.families import Families
from engine.model.edits import find_json
from engine.model.provider import Stop
from engine.propose.family import family_of
from engine.store.calls import Call, CallState, Purpose
from engine.store.records import Candidate, Status
from engine.store.store import Store
from engine.store.summaries import BY_PERSON, MOST_CHARACTERS
from engine.workload.load import Workload

_MOST_ASKS = 3  # for one directive, or one program
_CUT_OFF = "the reply was cut off, so none of it was used. Think less, and write less"


class Reader:
    def __init__(self, store: Store, workload: Workload) -> None:
        self._store, self._workload = store, workload
        self._vetter = Vetter(store, workload)

    def read_replies(self) -> None:
        """Call it within a transaction."""
        store = self._store
        for call in (each for each in store.calls.open() if each.state is CallState.REPLIED):
            try:
                self._take(call)
                store.calls.settle(call.id, None)
            except UnusableError as error:
                store.calls.settle(call.id, str(error))
        for draft in store.drafts():
            if reason := _why_hopeless(store.calls.about(draft.id)):
                self._drop(draft, reason)

    def _take(self, call: Call) -> None:
        store = self._store
        if call.stop is Stop.REFUSED:
            raise UnusableError(f"the model refused: {call.problem or 'it gave no reason'}")
        if call.stop is Stop.CUT_OFF:
            raise UnusableError(_CUT_OFF)
        text = store.calls.reply(call.id)
        if call.candidate is None:
            self._take_summary(call, text)
        elif not (draft := store.candidate(call.candidate)).is_draft:
            raise UnusableError(f"#{draft.id} was {draft.status} by the time that it came")
        elif call.purpose is Purpose.DIRECTIVE and not self._workload.is_cuda:
            store.set_directive(draft.id, *parse_idea(text))
        elif call.purpose is Purpose.DIRECTIVE:
            directive, rationale = parse_directive(store, draft, text)
            store.set_directive(draft.id, directive, rationale)
            store.journal.report("model", f"#{draft.id} states {directive.summary()}", draft.id)
        else:
            self._take_code(draft, text)

    def _take_code(self, draft: Candidate, text: str) -> None:
        source = self._vetter.code(draft, text)
        family = family_of(self._workload, source)
        knobs = Families(self._store, self._workload.spec.schedule).tuning_of(source, family)
        self._store.set_source(draft.id, source)
        self._store.set_family(draft.id, family, knobs)
        if not self._workload.is_cuda:
            self._store.change(draft.id, directive=None)
        outage.count_draft(self._store, str(draft.model), has_code=True)

    def _take_summary(self, call: Call, text: str) -> None:
        store, before = self._store, self._store.summaries.latest()
        if before and before.author == BY_PERSON and before.time > (call.started or 0):
            raise UnusableError("a person edited the summary meanwhile")
        store.summaries.add(call.model, store.setup.name, _summary(text)[:MOST_CHARACTERS])
        store.journal.report("model", "the summary was brought up to date")

    def _drop(self, draft: Candidate, reason: str) -> None:
        """It has no code, so it has cost none of the candidates."""
        self._store.change(draft.id, status=Status.DROPPED, reason=reason)
        self._store.journal.report("warning", f"#{draft.id} was dropped: {reason}", draft.id)
        outage.count_draft(self._store, str(draft.model), has_code=False)


def _why_hopeless(calls: list[Call]) -> str | None:
    if not calls or (last := calls[-1]).state not in (CallState.DISCARDED, CallState.FAILED):
        return None
    asked = [each for each in calls if each.purpose is last.purpose]
    is_over = (
        last.stop is Stop.REFUSED
        or sum(each.is_too_long for each in asked) > 1
        or sum(each.state is CallState.DISCARDED for each in asked) >= _MOST_ASKS
    )
    return str(last.problem).partition("\n")[0] if is_over else None


def _summary(text: str) -> str:
    parts = find_json(text) or {}
    digest, scratchpad, advice = map(parts.get, ("digest", "scratchpad", "recommendations"))
    if not (isinstance(digest, str) and isinstance(scratchpad, str) and isinstance(advice, list)):
        raise UnusableError("it is not a JSON object with digest, scratchpad and recommendations")
    ranked = "\n".join(f"{rank}. {each}" for rank, each in enumerate(advice, 1))
    return f"# Digest\n{digest}\n\n# Scratchpad\n{scratchpad}\n\n# Recommendations\n{ranked}"
