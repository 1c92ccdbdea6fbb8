"""The event log, newest last."""

from collections.abc import Hashable

from rich.text import Text
from textual.app import ComposeResult

from cuco_tui import describe, theme
from cuco_tui.screens.pages import Page
from cuco_tui.text import one_line
from cuco_tui.widgets.footer import EVENT_STYLES, Hints
from cuco_tui.widgets.lines import Document
from cuco_tui.widgets.rows import Rows
from engine.session.records import Candidate, Event


class Events(Rows[Event]):
    EMPTY = "Nothing matches."

    def key_of(self, row: Event) -> Hashable:
        return row.id

    def draw_row(self, row: Event, width: int) -> Text:
        who = ("you    ", theme.KEY) if row.actor == "person" else ("engine ", theme.MUTED)
        text = one_line(describe.event(row), EVENT_STYLES.get(row.kind, ""))
        return Text.assemble((f"{describe.when(row.time)} ", theme.MUTED), who, text)


class LogPage(Page):
    IS_LIST = CAN_FILTER = True

    def body(self) -> ComposeResult:
        self._all: list[Event] = []
        self._events, self._whole = Events(), Document(id="event")
        self._events.border_title, self._whole.can_focus = "Events", False
        yield self._events
        yield self._whole

    @property
    def selected(self) -> Candidate | None:
        event = self._events.current
        return self.view.now.by_id.get(event.candidate or 0) if event else None

    def hints(self) -> Hints:
        about = [*super().hints(), ("o", "show its diff")] if self.selected else []
        return [*about, ("u", "undo"), ("/", "filter"), ("G", "follow")]

    def reload(self) -> None:
        self._read()
        words, shown = self.query_text.lower().split(), self._all
        for word in words:
            shown = [e for e in shown if word in f"{_who(e)} {e.kind} {e.text.lower()}"]
        is_following = self._events.cursor >= len(self._events.rows) - 1
        self._events.show(list(shown))
        if is_following:
            self._events.place(len(shown) - 1, -1)
        self.on_moved()

    def _read(self) -> None:
        """Only an undo changes an event that was read before."""
        journal = self.view.store.journal
        new = journal.events(after=self._all[-1].id if self._all else 0)
        is_stale = self._all and any(each.kind == "undo" for each in new)
        self._all = journal.events() if is_stale else self._all + new

    def on_moved(self) -> None:
        event = self._events.current
        self._whole.show(one_line(describe.event(event)) if event else "")
        self.show_hints()


def _who(event: Event) -> str:
    return "you" if event.actor == "person" else event.actor
