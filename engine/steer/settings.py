"""The review mode, the budget, and what a person tells the model."""

from engine.agent.choosing import check_priced
from engine.config import Review
from engine.errors import InputError
from engine.loop.queueing import is_proposal, reconcile
from engine.store import standings
from engine.store.store import Store
from engine.store.summaries import BY_PERSON, MOST_CHARACTERS

MOST_CANDIDATES = MOST_USD = 10**6
_MOST_NOTE_CHARACTERS = 10_000


def set_review(store: Store, review: Review) -> str:
    with store.transaction():
        inverse = "review", {"review": store.controls().review}
        store.change_controls(review=review)
        reconcile(store)
        return store.journal.steered("review", f"set review to {review}", inverse)


def set_budget(store: Store, candidates: int | None = None, usd: float | None = None) -> str:
    """A value that is None stays as it is."""
    with store.transaction():
        before = store.controls()
        candidates = before.candidates if candidates is None else candidates
        usd = before.budget_usd if usd is None else usd
        if not 0 <= usd <= MOST_USD or candidates > MOST_CANDIDATES:
            raise InputError("that budget is out of range", f"Give figures from 0 to {MOST_USD}.")
        check_room(store, candidates)
        check_funds(store, usd)
        if usd != before.budget_usd:
            check_priced(store.model_settings())
        store.change_controls(candidates=candidates, budget_usd=usd)
        reconcile(store)
        inverse = "budget", {"candidates": before.candidates, "budget_usd": before.budget_usd}
        text = f"set the budget to {candidates} candidates and ${usd:,.2f}"
        return store.journal.steered("budget", text, inverse)


def check_room(store: Store, candidates: int) -> None:
    if candidates < (least := spoken_for(store)):
        raise InputError(
            f"{least} candidates have been tried or are under way, so {candidates} is too few",
            f"Give at least {least}, or end the search with `cuco stop`.",
        )


def check_funds(store: Store, usd: float) -> None:
    spending = store.calls.spending()
    if usd < (least := spending.usd + spending.reserved_usd):
        raise InputError(
            f"${least:,.4f} is spent or reserved for calls in flight, so ${usd:,.2f} is too little",
            "Give at least that, or stop the spending with `cuco pause`.",
        )


def make_room(store: Store) -> str:
    """For what a person has added: a proposal gives way, or else the budget grows. Says which."""
    if must_grow := (needed := spoken_for(store)) > store.controls().candidates:
        store.change_controls(candidates=needed)
    reconcile(store)
    return f"; the budget grew to {needed}" if must_grow else ""


def spoken_for(store: Store) -> int:
    """The least that the budget can be."""
    candidates = store.candidates()
    queue = standings.queue(candidates)
    yielding = (c for c in queue if is_proposal(c) and not (c.model and c.priority))
    return standings.committed(candidates) - len(list(yielding))


def note(store: Store, text: str) -> str:
    if not 0 < len(text := text.strip()) <= _MOST_NOTE_CHARACTERS:
        problem = f"has {len(text)} characters" if text else "is empty"
        raise InputError(f"the note {problem}", f"Write 1 to {_MOST_NOTE_CHARACTERS} characters.")
    store.journal.steered("note", text, ("nothing", {}))
    if store.model_settings().models:
        return "kept the note; it goes into every prompt from now on"
    return "kept the note for the model; the rules do not read notes"


def set_summary(store: Store, text: str) -> str:
    """An empty one makes the model start afresh."""
    if len(text := text.strip()) > MOST_CHARACTERS:
        cause = f"the summary has {len(text)} characters"
        raise InputError(cause, f"Cut it to {MOST_CHARACTERS}; it goes into every prompt.")
    with store.transaction():
        if text == (((before := store.summaries.latest()) and before.text) or ""):
            return "the summary is unchanged"
        inverse = "summary", {"number": store.summaries.add(BY_PERSON, store.setup.name, text)}
        return store.journal.steered("summary", "edited the summary", inverse)
