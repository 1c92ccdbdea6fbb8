"""Every call to the model, with the selected one's reply and prompt."""

from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Static

from cuco_tui import calls, theme
from cuco_tui.account import counted
from cuco_tui.pages.base import Page
from cuco_tui.state.view import SessionView, Snapshot
from cuco_tui.text import one_line
from cuco_tui.widgets.calls import CallTable, Ledger, matching
from cuco_tui.widgets.footer import Hints
from cuco_tui.widgets.prose import Reader
from engine.store.calls import Call, CallState
from engine.store.records import Candidate

_SIDE_BY_SIDE = 220  # columns, at which neither text needs much wrapping


class ModelPage(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("1", "pane('calls')"),
        Binding("2", "pane('reply')"),
        Binding("3", "pane('prompt')"),
        Binding("z", "zoom"),
        Binding("J", "scroll_text(3)"),
        Binding("K", "scroll_text(-3)"),
    ]
    AUTO_FOCUS = "#calls"
    IS_LIST = CAN_FILTER = True

    def __init__(self, view: SessionView) -> None:
        super().__init__(view)
        self._ledger, self._table = Ledger(view.store), CallTable(id="calls")
        self._reply, self._prompt = Reader(id="reply"), Reader(id="prompt")
        self._reader = self._reply  # the one in sight, where there is room for only one
        self._overview, self._said = Static(id="overview"), Text()
        self._shown: Call | None = None
        self._is_following = True

    def body(self) -> ComposeResult:
        self._table.border_title = "1 Calls"
        yield self._overview
        yield self._table
        yield Horizontal(self._reply, self._prompt, id="texts")

    def on_mount(self) -> None:
        self.set_interval(1, self._count_seconds)

    @property
    def selected(self) -> Candidate | None:
        call = self._table.current
        return self.view.now.by_id.get(call.candidate or 0) if call else None

    def hints(self) -> Hints:
        if self._table.current is None:
            return [*self.steering_hints(), ("N", "summary")]
        reading = ("2", "reply"), ("3", "prompt"), ("z", "zoom"), ("J K", "scroll")
        about = [("o", "show its diff"), *super().hints()] if self.selected else []
        return [*reading, ("N", "summary"), ("G", "follow"), ("/", "filter"), *about]

    def turn_to(self, candidate: Candidate | None) -> None:
        self._is_following, self._reader = True, self._reply
        if self.is_mounted:
            self._zoom(False, None)
            self.set_focus(self._table)
        super().turn_to(candidate)

    def reload(self) -> None:
        table, every = self._table, self._ledger.update()
        if (said := _overview(self.view.now)) != self._said:
            self._said = said
            self._overview.update(said)
        table.EMPTY = "Nothing matches." if every else "No call has been made."
        table.show(matching(every, self.query_text))
        if (total := counted(len(every), "call")) != table.border_subtitle:
            table.border_subtitle = total
        if self._is_following:
            self._follow()
        self.on_moved()

    def _follow(self) -> None:
        """To the last call about the candidate that it was opened on. Or else from each reply on
        its way, once that has ended, to the newest."""
        table, number, self.number = self._table, self.number, 0
        begun = [index for index, each in enumerate(table.rows) if each.started]
        if its := [index for index in begun if table.rows[index].candidate == number]:
            self._is_following = False
            table.place(its[-1])
        elif begun and not (table.current and table.current.state is CallState.SENT):
            sent = [index for index in begun if table.rows[index].state is CallState.SENT]
            table.place((sent or begun)[-1])

    def on_moved(self) -> None:
        call = self._table.current
        if call != self._shown or call is None or call.state is CallState.SENT:
            self._show(call)
        self._shown = call
        self.show_hints()

    def _show(self, call: Call | None) -> None:
        stored, number = self.view.store.calls, call.id if call else 0
        is_growing = call is not None and call.state is CallState.SENT
        reply, is_live = stored.reply(number), self.view.now.progress.state.is_live
        self._reply.show(number, reply, _note(call, reply, is_live) if call else Text(), is_growing)
        if call is None or call != self._shown:
            self._prompt.show(number, stored.prompt(number), Text())
            of = f" of call {number}" if call else ""
            self._reply.border_title, self._prompt.border_title = f"2 Reply{of}", f"3 Prompt{of}"
            self._reply.border_subtitle = one_line(call.model) if call else ""
            self._prompt.border_subtitle = (call and calls.tokens(call)) or ""

    async def on_event(self, event: events.Event) -> None:
        """The cursor stays put while a person reads."""
        if isinstance(event, events.Key):
            self._is_following = event.key in ("G", "end") and self.focused is self._table
        elif isinstance(event, events.MouseDown | events.MouseScrollUp):
            self._is_following = False
        await super().on_event(event)

    def on_resize(self) -> None:
        is_wide = self.size.width >= _SIDE_BY_SIDE and not self.has_class("zoomed")
        for each in (self._reply, self._prompt):
            each.display = is_wide or each is self._reader

    def on_descendant_focus(self) -> None:
        if isinstance(self.focused, Reader):
            self._reader = self.focused

    def action_pane(self, name: str) -> None:
        pane = self.query_one(f"#{name}")
        self._reader = pane if isinstance(pane, Reader) else self._reader
        self._zoom(self.has_class("zoomed"), name)
        self.set_focus(pane)

    def action_zoom(self) -> None:
        self._zoom(not self.has_class("zoomed"), self.focused.id if self.focused else None)

    def _zoom(self, is_on: bool, pane: str | None) -> None:
        self.set_classes(f"zoomed on-{pane}" if is_on else "")
        self.on_resize()

    def leave(self) -> None:
        if self.has_class("zoomed"):
            self._zoom(False, None)
        else:
            super().leave()

    def action_scroll_text(self, step: int) -> None:
        self._reader.action_move(step)

    def _count_seconds(self) -> None:
        if self.is_current and self.view.now.progress.state.is_live:
            self._table.show(self._table.rows)


def _overview(now: Snapshot) -> Text:
    account = now.account
    if account.models:
        through = f" ({account.settings.provider})  ", theme.MUTED
        text = Text.assemble(one_line(account.models, theme.HEADING, 200), through)
    else:
        remedy = "`cuco resume --model ID` names one.  "
        text = Text.assemble("No model is named; ", (remedy, theme.MUTED))
    text.append(account.in_full() if account.is_used else "")
    if reason := now.progress.unsandboxed:
        text += Text.assemble("\n", one_line(f"Not sandboxed: {reason}", theme.ORANGE, 300))
    return text


def _note(call: Call, reply: str, is_live: bool) -> Text:
    if call.problem:
        return Text(f"{calls.state(call)[0]}: {call.problem}\n\n", theme.RED)
    if call.state is CallState.SENT and not is_live:
        return Text("The engine died before the reply ended.\n\n", theme.RED)
    waiting = {CallState.DUE: "It has yet to be sent.", CallState.SENT: "The model is thinking…"}
    return Text("" if reply else waiting.get(call.state, "The reply is empty."), theme.MUTED)
