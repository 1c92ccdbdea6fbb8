"""The two lines at the bottom: the latest news, and the keys that apply now."""

import time
from collections.abc import Sequence

from rich.text import Text
from textual.widget import Widget

from cuco_tui import describe, theme
from cuco_tui.text import one_line
from engine.session.records import Event

Hints = Sequence[tuple[str, str]]

EVENT_STYLES = {
    "champion": theme.YELLOW,
    "failure": theme.RED,
    "warning": theme.ORANGE,
    "stopped": theme.ORANGE,
}
_URGENT = ("failure", "warning")


class Line(Widget):
    """One line of text, redrawn only when it changes."""

    _text = Text()

    def show(self, text: Text) -> None:
        if (text.plain, text.style) != (self._text.plain, self._text.style):
            self._text = text
            self.refresh()

    def render(self) -> Text:
        text = self._text.copy()
        text.truncate(self.size.width, overflow="ellipsis")
        return text


class News(Line):
    """The latest event. What a person has just been told stays for a while first."""

    _SECONDS = 5
    _latest = Text()
    _is_held = False
    _told = 0
    _heard: Event | None = None

    def hear(self, event: Event | None, has_died: bool) -> None:
        is_new, self._heard = event != self._heard, event
        if has_died or (event and is_new and event.actor == "engine" and event.kind in _URGENT):
            self._is_held = False
        if event:
            clock = (time.strftime("%H:%M:%S ", time.localtime(event.time)), theme.FAINT)
            style = EVENT_STYLES.get(event.kind, theme.MUTED)
            self._latest = Text.assemble(clock, one_line(describe.event(event), style))
        if not self._is_held:
            self.show(self._latest)

    def tell(self, message: str) -> None:
        self._is_held, self._told = True, self._told + 1
        self.show(one_line(f"› {message}", theme.HEADING))  # noqa: RUF001 (a mark, not a sign)
        self.set_timer(self._SECONDS, lambda told=self._told: self._release(told))

    def _release(self, told: int) -> None:
        if told == self._told:
            self._is_held = False
            self.show(self._latest)


class KeyBar(Widget):
    """As many of `hints` as fit, then all of `always`."""

    def __init__(self, hints: Hints = (), always: Hints = ()) -> None:
        super().__init__()
        self._hints, self._always = hints, always

    def show(self, hints: Hints, always: Hints = ()) -> None:
        if (hints, always) != (self._hints, self._always):
            self._hints, self._always = hints, always
            self.refresh()

    def render(self) -> Text:
        text, last = Text(), Text("  ").join(map(_hint, self._always))
        for each in map(_hint, self._hints):
            if len(text) + len(each) + 2 * bool(last) + len(last) <= self.size.width:
                text += each + Text("  ")
        text.rstrip()
        text.pad_right(max(0, self.size.width - len(text) - len(last)))
        return text + last


def _hint(pair: tuple[str, str]) -> Text:
    return Text.assemble((pair[0], theme.KEY), " ", (pair[1], theme.MUTED))
