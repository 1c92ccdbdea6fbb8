"""All that is known of one candidate."""

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult

from cuco_tui import describe, theme
from cuco_tui.pages.base import Page
from cuco_tui.text import one_line
from cuco_tui.widgets.footer import Hints
from cuco_tui.widgets.lines import Document

_MOST_LINES = 400
_STYLES = {"finding": theme.RED, "reason": theme.RED, "commands": theme.CYAN, "log": theme.MUTED}


class DetailsPage(Page):
    _shown: describe.Fields | None = None

    def body(self) -> ComposeResult:
        yield Document()

    def hints(self) -> Hints:
        looking = ("o", "show its diff"), ("t", "timeline"), ("E", "explain"), ("T", "tree")
        return [*self.steering_hints(), *looking, ("y", "copy"), ("p", "pin"), ("s", "seed")]

    def reload(self) -> None:
        fields = describe.details(self.needs_one(), self.view.store)
        if fields != self._shown:
            page = self.query_one(Document)
            if not self._shown or fields[0] != self._shown[0]:
                page.border_title = f"Details of #{self.number}"
                page.action_move(-(10**9))
            self._shown = fields
            table = Table.grid(padding=(0, 2))
            table.add_column(no_wrap=True, style=theme.MUTED)
            table.add_column(overflow="fold")
            for name, value in ((name, value) for name, value in fields if value is not None):
                table.add_row(name, value if isinstance(value, Text) else self._text(name, value))
            page.show(table)

    def _text(self, name: str, value: object) -> Text:
        lines = str(value).replace("\r\n", "\n").split("\n")
        if (rest := len(lines) - _MOST_LINES) > 0:
            lines[_MOST_LINES:] = [f"… {rest:,} more lines; `cuco show {self.number}` has them"]
        return Text("\n").join(one_line(each, _STYLES.get(name, "")) for each in lines)
