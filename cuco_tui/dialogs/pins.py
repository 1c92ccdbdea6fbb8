"""Pinning and banning on the grid. Each key takes effect at once."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from cuco_tui import theme
from cuco_tui.dialogs.base import Dialog
from cuco_tui.state.view import Action, SessionView
from cuco_tui.widgets.fields import Choice, Field
from cuco_tui.widgets.grid import Grid
from engine.errors import CucoError
from engine.space.directive import Value
from engine.space.pins import Rule
from engine.steer import rules
from engine.store.records import Candidate

_LOOKS = {"pin": ("=", theme.BEST), "ban": ("≠", f"bold {theme.RED}")}


class PinDialog(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("p,space,enter", "pin"),
        Binding("b,x", "ban"),
        Binding("w", "pin_whole"),
        Binding("c", "clear"),
        Binding("i,tab", "next_scope"),
    ]

    def __init__(self, view: SessionView, selected: Candidate | None) -> None:
        self._like = selected if selected and selected.directive else None
        whole = [("w", f"pin all of #{self._like.id}")] if self._like else []
        hints = [("p", "pin"), ("b", "ban"), *whole, ("c", "unpin all"), ("i", "island")]
        super().__init__("Pin (=) or ban (≠) for every later proposal", hints, "done")
        self._view, now = view, view.now
        self._scope = Choice(["session", *(f"island {n}" for n in range(now.controls.islands))])
        self._scope.can_focus = False
        ruled = [(each.dimension, each.value) for each in now.controls.rules]
        own = self._like.directive.values().items() if self._like and self._like.directive else ()
        values = [*ruled, *((name, value) for name, value in own if value)]
        self._grid = Grid(self._look, now, values)
        self._message: str | None = None

    def body(self) -> ComposeResult:
        yield Field("For", self._scope).add_class("intro")
        yield self._grid

    @property
    def _island(self) -> int | None:
        return None if self._scope.value == "session" else int(self._scope.value.split()[1])

    def _look(self, name: str, value: Value) -> tuple[str, str]:
        """On an island, the session's rules show too, but faintly."""
        in_force = self._view.now.controls.rules
        for island in dict.fromkeys((self._island, None)):
            for each in in_force:
                if (each.dimension, each.value, each.island) == (name, value, island):
                    sign, style = _LOOKS[each.kind]
                    return sign, style if island == self._island else theme.MUTED
        directive = self._like and self._like.directive
        return " ", theme.CYAN if directive and directive.values()[name] == value else ""

    def on_choice_changed(self) -> None:
        self._grid.refresh()

    def action_next_scope(self) -> None:
        self._scope.action_turn(1)

    async def action_pin(self) -> None:
        (name, value), island = self._grid.current, self._island
        if Rule("pin", name, value, island) in self._view.now.controls.rules:
            await self._act(lambda store: rules.unpin(store, [name], island))
        else:
            await self._act(lambda store: rules.pin(store, {name: value}, island))

    async def action_ban(self) -> None:
        pair, island = self._grid.current, self._island
        is_banned = Rule("ban", *pair, island) in self._view.now.controls.rules
        change = rules.unban if is_banned else rules.ban
        await self._act(lambda store: change(store, [pair], island))

    async def action_pin_whole(self) -> None:
        if like := self._like:
            await self._act(lambda store: rules.pin_like(store, like.id, self._island))

    async def action_clear(self) -> None:
        await self._act(lambda store: rules.unpin(store, [], self._island))

    def action_close(self) -> None:
        self.dismiss(self._message)

    async def _act(self, action: Action) -> None:
        try:
            self._message = await self._view.act(action)
            self.outcome.tell(self._message)
        except CucoError as error:
            self.outcome.complain(error)
        self._grid.refresh()
