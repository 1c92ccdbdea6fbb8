"""The keys that steer the search. They work on the selected candidate of any screen."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

from textual.app import SuspendNotSupported
from textual.binding import BindingType

from cuco_tui.keyboard import keys
from cuco_tui.screens.looking import LookingScreen
from cuco_tui.state.view import Action
from cuco_tui.widgets.footer import Hints
from engine.errors import CucoError, InputError
from engine.store import standings
from engine.store.records import UNSTARTED, Candidate, State, Status
from engine.store.store import Store

if TYPE_CHECKING:
    from cuco_tui.dialogs.base import Dialog

# The modules that steer are imported on first use, to keep them off the way to the first paint.


class SteeringScreen(LookingScreen):
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(*keys.STEER, *keys.ENGINE)

    @property
    def island(self) -> int:
        """The one that a pin or a seed is offered for."""
        return (self.selected and self.selected.island) or 0

    def chosen(self) -> list[int]:
        return [self.needs_one().id]

    def steering_hints(self) -> Hints:
        """The keys that matter most for the selected candidate, first."""
        each, now = self.selected, self.view.now
        first = [] if now.progress.state.is_live or now.is_over else [("R", "resume")]
        is_void = each and each.model and not each.has_code and each.stage not in UNSTARTED
        if each is None or each.stage is Status.WITHDRAWN or is_void:
            return first
        if each.status is Status.AWAITING:
            return [*first, ("a", "approve"), ("A", "all"), ("e", "edit"), ("x", "reject")]
        if each.status is Status.QUEUED and not standings.is_baseline(each):
            return [*first, ("+", "promote"), ("x", "drop"), ("e", "edit")]
        if each.status is Status.UNCHECKED and not each.admitted:
            first.append(("a", "approve"))
        if each.id == now.baseline.id:
            return first
        return [*first, ("v", "veto" if each.veto is None else "lift veto")]

    def ask(self, dialog: Callable[[], "Dialog"]) -> None:
        self.attempt(lambda: self.app.push_screen(dialog(), self.acted))

    def acted(self, message: str | None) -> None:
        super().acted(message and message + "; R resumes" * self.view.now.is_held_up)

    def action_approve(self) -> None:
        from engine.steer.review import approve

        self._act_on_chosen(approve)

    def action_approve_all(self) -> None:
        """Those on the screen, not any that arrive before the key takes effect."""
        from engine.steer.review import approve

        numbers = [each.id for each in self.view.now.awaiting]
        self.act(lambda store: approve(store, numbers))

    def action_promote(self) -> None:
        from engine.steer.review import promote

        self._act_on_chosen(promote)

    def _act_on_chosen(self, steer: Callable[[Store, list[int]], str]) -> None:
        def start() -> None:
            numbers = self.chosen()
            self.act(lambda store: steer(store, numbers))

        self.attempt(start)

    def action_reject(self) -> None:
        from cuco_tui.dialogs import questions

        self.ask(lambda: questions.reject(self.view, self.chosen()))

    def action_veto(self) -> None:
        from cuco_tui.dialogs import questions
        from engine.steer.veto import unveto

        if (each := self.selected) and each.veto is not None:
            self.act(lambda store: unveto(store, each.id))
        else:
            self.ask(lambda: questions.veto(self.view, self.needs_one()))

    def action_pin(self) -> None:
        from cuco_tui.dialogs.pins import PinDialog

        self.ask(lambda: PinDialog(self.view, self.selected))

    def action_seed(self) -> None:
        from cuco_tui.dialogs.seeds import seed_menu

        self.ask(lambda: seed_menu(self))

    def action_note(self) -> None:
        from cuco_tui.dialogs import questions

        self.ask(lambda: questions.note(self.view))

    def action_budget(self) -> None:
        from cuco_tui.dialogs import questions

        self.ask(lambda: questions.budget(self.view))

    def action_review(self) -> None:
        from cuco_tui.dialogs import questions

        self.ask(lambda: questions.review_menu(self.view, self.set_review))

    def set_review(self, action: Action) -> None:
        self.act(action)

    def action_undo(self) -> None:
        from engine.steer.undo import undo

        self.act(undo)

    def action_halt(self, state: str) -> None:
        from engine.session.lifecycle import halt

        self.act(lambda store: halt(store, State(state)))

    def action_resume(self) -> None:
        from cuco_tui.dialogs import questions
        from engine.session.lifecycle import resume_detached

        now = self.view.now
        is_all_tried = now.progress.state is State.FINISHED and now.done >= now.controls.candidates
        if is_all_tried or now.is_out_of_money:
            self.ask(lambda: questions.budget(self.view, then=resume_detached))
        else:
            self.act(resume_detached)

    def action_edit(self) -> None:
        self.attempt(lambda: self._edit(self.needs_one()))

    def _edit(self, each: Candidate) -> None:
        from cuco_tui.dialogs.seeds import changed_directive
        from engine.steer import review, seeding

        if each.model and not each.has_code and not each.is_draft:
            cause = f"#{each.id} was {each.status} before it had code"
            raise InputError(cause, "To try its directive again, seed an island with the key s.")
        if each.status not in UNSTARTED:
            self.seed_edit(each.id, self.island)
            return
        review.check_unstarted(each)
        if each.has_code:
            self._with_editor(each.id, lambda s, *edit: seeding.approve_edit(s, each.id, *edit))
        else:
            self.ask(lambda: changed_directive(self.view, each))

    def seed_edit(self, number: int, island: int) -> None:
        from engine.steer.seeding import seed_edit

        self._with_editor(number, lambda store, *edit: seed_edit(store, island, number, *edit))

    def _with_editor(self, number: int, take: Callable[[Store, str, str], str]) -> None:
        from cuco_tui import editor

        self.with_editor(
            lambda store: editor.edit(store, number),
            lambda store: editor.hand_over(store, number, take),
            "cuco seed --edit",
        )

    def with_editor(self, edit: Callable[[Store], None], then: Action, otherwise: str) -> None:
        try:
            with self.app.suspend():
                failure = _failure_of(edit, self.view.store)
        except SuspendNotSupported:
            failure = InputError("this terminal cannot run an editor", f"Use `{otherwise}`.")
        if failure:
            self.complain(failure)
        else:
            self.act(then)


def _failure_of(edit: Callable[[Store], None], store: Store) -> CucoError | None:
    """An exception that leaves `App.suspend` leaves the terminal dead."""
    try:
        edit(store)
    except CucoError as error:
        return error
    except (OSError, KeyboardInterrupt) as error:
        return CucoError(str(error) or "the editor was interrupted", "Press e to try again.")
    return None
