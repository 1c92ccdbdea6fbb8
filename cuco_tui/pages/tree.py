"""The lineage tree."""

from rich.text import Text
from textual.app import ComposeResult

from cuco_tui import theme
from cuco_tui.pages.base import Page
from cuco_tui.widgets import cells
from cuco_tui.widgets.candidates import CandidateRows, Entry, Keep
from cuco_tui.widgets.footer import Hints
from engine.session.records import Candidate, Status

_DEEPEST = 24  # levels drawn; a deeper line keeps its last ones


class Lineage(CandidateRows):
    EMPTY = "Nothing matches."

    def entries(self, keep: Keep) -> list[Entry]:
        """A filter keeps the ancestors of what it finds."""
        children: dict[int | None, list[Candidate]] = {}  # youngest first
        for each in reversed(self.now.candidates):
            if each.id in children or (keep(each) if keep else each.stage is not Status.WITHDRAWN):
                children.setdefault(each.parent, []).append(each)
        rows, stack = [], [(each, "", "") for each in children.get(None, ())]
        while stack:  # a line can be thousands deep, which rules out recursion
            each, guide, below = stack.pop()
            rows.append(Entry(each, 0, 0, guide))
            if each.id in children:
                below = below if len(below) < 2 * _DEEPEST else f"…{below[3:]}"
                last, *others = children[each.id]
                stack.append((last, f"{below}└ ", f"{below}  "))
                stack += [(child, f"{below}├ ", f"{below}│ ") for child in others]
        return rows

    def draw_row(self, row: Entry, width: int) -> Text:
        each, now = row.candidate, self.now
        assert each is not None
        guide = row.guide if len(row.guide) <= width // 3 else f"…{row.guide[-(width // 3) :]}"
        left = Text.assemble((guide, theme.FAINT), cells.mark(each, now))
        left.append(f" {each.id} ", theme.MUTED)
        is_timed = each.measurement and not each.is_vetoed
        ms = cells.ms(each)
        result = Text(f"{ms:>6} ms" if ms else "   score ") + cells.speed_up(each, now)
        result = cells.fit(result if is_timed else cells.outcome(each, now), 15)
        island = "" if each.island is None else f"island {each.island}"
        right = Text.assemble(" ", result, (f"  {island:9}", theme.MUTED))
        room = min(width, 120) - len(left) - len(right)
        return Text.assemble(left, cells.name(each, room), right)


class TreePage(Page):
    IS_LIST = CAN_FILTER = True
    _gist: object = None

    def body(self) -> ComposeResult:
        self._tree = Lineage(self.view)
        self._tree.border_title = "Lineage"
        yield self._tree

    @property
    def selected(self) -> Candidate | None:
        return self._tree.selected

    def hints(self) -> Hints:
        return [*super().hints(), ("o", "show its diff"), ("/", "filter")]

    def reload(self) -> None:
        if (gist := (self.view.now.gist, self.query_text)) != self._gist:
            self._gist, self._tree.query_text = gist, self.query_text
            self._tree.reload()
        if self.number:
            self._tree.go_to(self.number)
            self.number = 0  # from here on, the cursor is the person's

    def on_moved(self) -> None:
        self.show_hints()
