"""The short questions: reasons, notes, the budget and the review mode."""

from collections.abc import Callable
from functools import partial

from cuco_tui import describe
from cuco_tui.account import counted
from cuco_tui.dialogs.base import Form, Item, Menu
from cuco_tui.state.view import Action, SessionView
from cuco_tui.widgets.fields import Field, Typed, dollars, whole_number
from engine.config import Review
from engine.loop.queueing import is_proposal
from engine.steer import review, settings
from engine.steer.veto import check_vetoable
from engine.steer.veto import veto as apply_veto
from engine.store import standings
from engine.store.records import Candidate, Status
from engine.store.store import Store

_REVIEWS = {
    Review.NONE: ("n", "nothing waits for you"),
    Review.DIRECTIVES: ("d", "approve each directive before code is written"),
    Review.DIFFS: ("f", "approve each diff before it runs"),
}


def reject(view: SessionView, numbers: list[int]) -> Form:
    chosen = [view.now.by_id[number] for number in numbers]
    for each in chosen:
        review.check_unstarted(each)
    verb = "Reject" if any(each.stage is Status.AWAITING for each in chosen) else "Drop"
    what = describe.title(chosen[0]) if len(chosen) == 1 else f"These {len(chosen)}"
    fate = f"{what} will neither run nor be proposed again."
    if any(each.model for each in chosen):
        told = ", and the model is told" if verb == "Reject" else ""
        fate = f"{what} will not run{told}. What was paid stays spent."
    is_charged = any(each.stage is Status.AWAITING and each.has_code for each in chosen)
    reason = _reason(view)
    return Form(
        view,
        f"{verb} {', '.join(f'#{each}' for each in numbers)}",
        fate + " Its code counts as tried." * is_charged,
        [Field("Reason", reason)],
        lambda store: review.reject(store, numbers, reason.value),
    )


def veto(view: SessionView, candidate: Candidate) -> Form:
    check_vetoable(view.store, candidate)
    reason = _reason(view)
    return Form(
        view,
        f"Veto #{candidate.id}: {describe.title(candidate)}",
        _what_a_veto_does(view, candidate),
        [Field("Reason", reason)],
        lambda store: apply_veto(store, candidate.id, reason.value),
    )


def _reason(view: SessionView) -> Typed:
    where = "the model is told" if view.now.account.models else "it goes into the log"
    return Typed(hint=f"optional; {where}")


def _what_a_veto_does(view: SessionView, candidate: Candidate) -> str:
    if not candidate.finished:
        return "It is cancelled." if candidate.stage is Status.RUNNING else "It will never run."
    line = standings.descendants(view.now.candidates, candidate.id)
    count = sum(each.is_listed and not (each.is_vetoed or is_proposal(each)) for each in line)
    others = f" and its {counted(count, 'descendant')}" if count else ""
    moves = " The best branch moves." * any(map(view.now.is_champion, (candidate, *line)))
    return f"It{others} can no longer be a parent or the champion.{moves}"


def note(view: SessionView) -> Form:
    text = Typed(hint="such as: keep the tile size at 128")
    intro = "It is kept with the session. The rules, which write this search, do not read notes."
    if view.now.account.models:
        intro = "It goes into every prompt from now on. The rules do not read notes."
    fields = [Field("Note", text)]
    return Form(view, "Add a note", intro, fields, lambda store: settings.note(store, text.value))


def budget(view: SessionView, then: Action | None = None) -> Form:
    """With `then`, the budget is used up, and more is offered."""
    now, controls, account = view.now, view.now.controls, view.now.account
    is_short_of_money = bool(then) and now.is_out_of_money
    count = Typed(str(controls.candidates + (20 if then and not is_short_of_money else 0)))
    usd = Typed(f"{controls.budget_usd:.2f}")
    has_dollars = account.is_used and account.counts_dollars
    fields = [Field("Candidates", count), *[Field("Dollars", usd)] * has_dollars]

    def change(store: Store) -> str:
        wanted = whole_number(count.value, "candidates"), dollars(usd.value)
        message = settings.set_budget(store, *wanted)
        return then(store) if then else message

    title = "Resume with a larger budget" if then else "Set the budget"
    spent = f", and {account.in_full()}" if account.is_used else "; with no model, nothing is spent"
    intro = f"{now.done} tried so far{spent}. Give the total{'s' * (len(fields) > 1)}."
    return Form(view, title, intro, fields[::-1] if is_short_of_money else fields, change)


def review_menu(view: SessionView, act: Callable[[Action], None]) -> Menu:
    items = [
        Item(key, mode, meaning, partial(act, partial(settings.set_review, review=mode)))
        for mode, (key, meaning) in _REVIEWS.items()
    ]
    current = view.now.controls.review
    return Menu(f"Review mode, now {current}", items, list(_REVIEWS).index(current))
