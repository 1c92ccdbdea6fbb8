"""The two lines at the bottom: the latest news, and the keys that apply now."""

import time
from collections.abc import Sequence

from rich.text import Text
from textual.timer import Timer
from textual.widget import Widget

from cuco_tui import describe, theme
from cuco_tui.text import one_line
from engine.store.records import Event

Hints = Sequence[tuple[str, str]]

EVENT_STYLES = {
    "champion": theme.YELLOW,
    "failure": theme.RED,
    "warning": theme.ORANGE,
    "stopped": theme.ORANGE,
}
_URGENT = ("failure", "warning")


class News(Widget):
    """The latest event. What a person has just been told stays for a while first."""

    _SECONDS, _LASTING_SECONDS = 5, 60
    _event: Event | None = None
    _message: str | None = None
    _timer: Timer | None = None

    def hear(self, event: Event | None, has_died: bool) -> None:
        is_new, self._event = event != self._event, event
        if has_died or (event and is_new and event.kind in _URGENT):
            self._forget()
        elif is_new:
            self.refresh()

    def tell(self, message: str, lasts: bool = False) -> None:
        """It lasts if it is about slow work, which a person may have looked away from."""
        self._forget()
        seconds = self._LASTING_SECONDS if lasts else self._SECONDS
        self._message, self._timer = message, self.set_timer(seconds, self._forget)

    def _forget(self) -> None:
        if self._timer:
            self._timer.stop()
        self._message = self._timer = None
        self.refresh()

    def render(self) -> Text:
        text = Text()
        if self._message:
            text = one_line(f"› {self._message}", theme.HEADING)  # noqa: RUF001 (a mark, not a sign)
        elif event := self._event:
            clock = time.strftime("%H:%M:%S ", time.localtime(event.time))
            style = EVENT_STYLES.get(event.kind, theme.MUTED)
            text = Text.assemble((clock, theme.FAINT), one_line(describe.event(event), style))
        text.truncate(self.size.width, overflow="ellipsis")
        return text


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
