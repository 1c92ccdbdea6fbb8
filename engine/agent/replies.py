"""Acts on stored replies: a directive, code or a summary is taken, or sent back with the reason."""

from engine.agent import outage
from engine.agent.vetting import UnusableError, Vetter, parse_directive
from engine.model.edits import find_json
from engine.model.provider import Stop
from engine.propose.family import family_of
from engine.session.calls import Call, CallState, Purpose
from engine.session.records import Candidate, Status
from engine.session.store import Store
from engine.session.summaries import BY_PERSON, MOST_CHARACTERS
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
        for call in store.calls.open():
            if call.state is CallState.DUE and call.candidate:
                self._drop_if_hopeless(call)
            elif call.state is CallState.REPLIED:
                try:
                    self._take(call)
                    store.calls.settle(call.id, None)
                except UnusableError as error:
                    store.calls.settle(call.id, str(error))
                    self._drop_if_hopeless(call)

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
        elif call.purpose is Purpose.DIRECTIVE:
            directive, rationale = parse_directive(store, draft, text)
            store.set_directive(draft.id, directive, rationale)
            store.journal.report("model", f"#{draft.id} states {directive.summary()}", draft.id)
        else:
            self._take_code(draft, text)

    def _take_code(self, draft: Candidate, text: str) -> None:
        source = self._vetter.code(draft, text)
        self._store.set_source(draft.id, source)
        self._store.change(draft.id, family=family_of(self._workload, source))
        outage.count_draft(self._store, has_code=True)

    def _take_summary(self, call: Call, text: str) -> None:
        store, before = self._store, self._store.summaries.latest()
        if before and before.author == BY_PERSON and before.time > (call.started or 0):
            raise UnusableError("a person edited the summary meanwhile")
        store.summaries.add(call.model, store.setup.name, _summary(text)[:MOST_CHARACTERS])
        store.journal.report("model", "the summary was brought up to date")

    def _drop_if_hopeless(self, call: Call) -> None:
        """It has no code, so it has cost none of the candidates."""
        store = self._store
        if call.candidate is None or not store.candidate(call.candidate).is_draft:
            return
        asked = [each for each in store.calls.about(call.candidate) if each.purpose is call.purpose]
        unusable = [each for each in asked if each.state is CallState.DISCARDED]
        too_long = [each for each in asked if each.is_too_long]
        if len(too_long) > 1:
            reason = str(too_long[-1].problem)
        elif call.stop is Stop.REFUSED or len(unusable) >= _MOST_ASKS:
            reason = str(unusable[-1].problem).partition("\n")[0]
        else:
            return
        store.change(call.candidate, status=Status.DROPPED, reason=reason)
        store.journal.report("warning", f"#{call.candidate} was dropped: {reason}", call.candidate)
        outage.count_draft(store, has_code=False)


def _summary(text: str) -> str:
    parts = find_json(text) or {}
    digest, scratchpad, advice = map(parts.get, ("digest", "scratchpad", "recommendations"))
    if not (isinstance(digest, str) and isinstance(scratchpad, str) and isinstance(advice, list)):
        raise UnusableError("it is not a JSON object with digest, scratchpad and recommendations")
    ranked = "\n".join(f"{rank}. {each}" for rank, each in enumerate(advice, 1))
    return f"# Digest\n{digest}\n\n# Scratchpad\n{scratchpad}\n\n# Recommendations\n{ranked}"
