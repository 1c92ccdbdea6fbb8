"""The event log, newest last."""

from collections.abc import Hashable, Sequence

from rich.text import Text
from textual.app import ComposeResult

from cuco_tui import describe, theme
from cuco_tui.pages.base import Page
from cuco_tui.text import one_line
from cuco_tui.widgets.footer import EVENT_STYLES, Hints
from cuco_tui.widgets.lines import Document
from cuco_tui.widgets.matching import has_words
from cuco_tui.widgets.rows import OnDemand, Rows
from engine.store.records import Candidate, Event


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
        journal, words = self.view.store.journal, self.query_text.lower().split()
        # Events are numbered from 1, and none is ever deleted.
        shown: Sequence[Event] = OnDemand(range(1, journal.latest() + 1), journal.event)
        if words:
            shown = [each for each in journal.events() if _matches(each, words)]
        is_following = self._events.cursor >= len(self._events.rows) - 1
        self._events.show(shown)
        if is_following:
            self._events.place(len(shown) - 1, -1)
        self.on_moved()

    def on_moved(self) -> None:
        event = self._events.current
        self._whole.show(one_line(describe.event(event)) if event else "")
        self.show_hints()


def _matches(event: Event, words: list[str]) -> bool:
    who = "you" if event.actor == "person" else event.actor
    return has_words(f"{who} {event.kind} {describe.event(event)}", words)
