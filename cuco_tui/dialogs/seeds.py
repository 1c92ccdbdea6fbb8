"""Seeding an island, and writing a directive on the grid."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from cuco_tui import describe, theme
from cuco_tui.dialogs.base import Dialog, Form, Item, Menu
from cuco_tui.state.view import SessionView
from cuco_tui.widgets.fields import Field, PathSuggester, Typed
from cuco_tui.widgets.grid import Grid
from engine.config import MAX_ISLANDS
from engine.errors import CucoError, InputError
from engine.propose.coverage import gap
from engine.space.directive import Directive, Value
from engine.space.legality import refusal
from engine.space.pins import Pins
from engine.space.presets import PRESETS
from engine.steer import seeding
from engine.steer.drafts import directive_from
from engine.store.records import Candidate
from engine.store.store import Store

if TYPE_CHECKING:
    from cuco_tui.screens.steering import SteeringScreen


class DirectiveDialog(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "choose"), Binding("enter", "submit")]

    def __init__(
        self, view: SessionView, title: str, first: Directive, use: Callable[[Store, Pins], str]
    ) -> None:
        hints = ("space", "choose a value"), ("enter", title.split()[0].lower())
        super().__init__(title, hints)
        self._view, self._directive, self._use = view, first, use
        self._grid = Grid(self._look, view.now, self._values().items())

    def body(self) -> ComposeResult:
        yield self._grid

    def _values(self) -> Pins:
        return {name: value for name, value in self._directive.values().items() if value}

    def _look(self, name: str, value: Value) -> tuple[str, str]:
        if self._values().get(name) == value:
            return "●", f"bold {theme.GREEN}"
        return " ", "" if self._directive.applies(name) else theme.FAINT

    def action_choose(self) -> bool:
        try:
            self._directive = directive_from(dict([self._grid.current]), self._directive)
        except CucoError as error:
            self.outcome.complain(error)
            return False
        self._assess(self._directive)
        self._grid.refresh()
        return True

    def _assess(self, directive: Directive) -> None:
        """The way to a sound directive may lead through others, so these only get a warning."""
        view, name = self._view, directive.summary()
        if reason := refusal(directive, view.now.progress.lacking):
            self.outcome.warn(f"{name} cannot be used: {reason}")
        elif not view.now.account.models and (reason := gap(directive, view.schedule)):
            self.outcome.warn(f"{name} (needs a model): {reason}")
        else:
            self.outcome.tell(name + _by_whom(view, directive))

    async def action_submit(self) -> None:
        if not self._grid.is_aimed or self.action_choose():
            await self.submit(self._view, lambda store: self._use(store, self._values()))


def changed_directive(view: SessionView, candidate: Candidate) -> Dialog:
    def use(store: Store, values: Pins) -> str:
        return seeding.approve_changed(store, candidate.id, values)

    title = f"Approve #{candidate.id} with another directive"
    parent = view.now.by_id.get(candidate.parent or 0)
    return DirectiveDialog(
        view, title, _directive_of(candidate if candidate.directive else parent), use
    )


def seed_menu(screen: "SteeringScreen") -> Menu:
    """First where, and then from what."""
    now, items = screen.view.now, []
    for island in range(min(now.controls.islands + 1, MAX_ISLANDS)):
        is_new = island == now.controls.islands
        best = None if is_new else next((each for each in now.boards[island] if each.score), None)
        detail = f"led by #{best.id}, {describe.title(best)}" if best else ""
        label, key = ("a new island", "n") if is_new else (f"island {island}", str(island))
        ask = partial(screen.ask, partial(_source_menu, screen, island))
        items.append(Item(key if len(key) == 1 else "", label, detail, ask))
    return Menu("Seed which island?", items, screen.island)


def _source_menu(screen: "SteeringScreen", island: int) -> Menu:
    view, each, title = screen.view, screen.selected, f"Seed island {island}"

    def from_directive() -> Dialog:
        def use(store: Store, values: Pins) -> str:
            return seeding.seed_directive(store, island, values)

        return DirectiveDialog(view, title, _directive_of(each), use)

    forms: dict[tuple[str, str, str], Callable[[], Dialog]] = {
        ("d", "a directive", "choose its values on a grid"): from_directive,
        ("p", "a preset", "a named directive"): partial(_preset_menu, screen, island),
        ("f", "a file", "or save one into .cuco/inbox/"): partial(_file_form, view, island),
        ("r", "a git revision", "its source"): partial(_revision_form, view, island),
    }
    items = [Item(*words, partial(screen.ask, form)) for words, form in forms.items()]
    if each and each.has_code:
        join = partial(screen.act, lambda store: seeding.seed_candidate(store, island, each.id))
        edit = partial(screen.seed_edit, each.id, island)
        items.append(Item("c", f"#{each.id} as it is", describe.title(each), join))
        items.append(Item("e", f"#{each.id}, edited", "in $EDITOR", edit))
    return Menu(f"{title} from", items)


def _preset_menu(screen: "SteeringScreen", island: int) -> Menu:
    items = []
    for number, (name, directive) in enumerate(PRESETS.items(), 1):
        plant = partial(screen.act, partial(seeding.seed_preset, island=island, name=name))
        is_lacking = directive.backend in screen.view.now.progress.lacking
        note = " (not on this target)" if is_lacking else _by_whom(screen.view, directive)
        items.append(
            Item(str(number) if number < 10 else "", name, directive.summary() + note, plant)
        )
    return Menu(f"Seed island {island} from a preset", items)


def _by_whom(view: SessionView, directive: Directive) -> str:
    if view.schedule and not gap(directive, view.schedule):
        return ""
    return " (by the model)" if view.now.account.models else " (needs a model)"


def _file_form(view: SessionView, island: int) -> Form:
    path = Typed(hint="a path; → completes it")
    path.suggester = PathSuggester(use_cache=False, case_sensitive=True)

    def plant(store: Store) -> str:
        return seeding.seed_file(store, island, seeding.expanded(_given(path, "file")))

    intro = "A copy of the workload's source, changed only within its evolve blocks."
    return Form(view, f"Seed island {island} from a file", intro, [Field("File", path)], plant)


def _revision_form(view: SessionView, island: int) -> Form:
    name, setup = Typed(hint="a branch, a tag or a commit"), view.now.setup

    def plant(store: Store) -> str:
        return seeding.seed_revision(store, island, _given(name, "revision"))

    intro, fields = f"{setup.path_of(setup.source)}, as it is there.", [Field("Revision", name)]
    return Form(view, f"Seed island {island} from a git revision", intro, fields, plant)


def _given(typed: Typed, what: str) -> str:
    if not (text := typed.value.strip()):
        raise InputError(f"no {what} is named", "Type one, or press Esc.")
    return text


def _directive_of(candidate: Candidate | None) -> Directive:
    return (candidate and candidate.directive) or Directive.of(backend="gin")
