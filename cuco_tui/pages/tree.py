"""The lineage tree."""

from collections.abc import Hashable, Sequence
from typing import Any

from rich.text import Text
from textual.app import ComposeResult

from cuco_tui import layout, theme
from cuco_tui.pages.base import Page
from cuco_tui.state.lineage import Lineage
from cuco_tui.widgets import cells
from cuco_tui.widgets.candidates import CandidateRows, Entry, Keep
from cuco_tui.widgets.footer import Hints
from cuco_tui.widgets.rows import OnDemand
from engine.store.records import Candidate, Status


class Branches(CandidateRows):
    EMPTY = "Nothing matches."
    _order: Sequence[int] = ()

    def entries(self, keep: Keep) -> Sequence[Entry]:
        by_id = self.now.by_id
        lineage = Lineage(by_id, keep or _is_standing)
        self._order = lineage.order
        return OnDemand(lineage.order, lambda n: Entry(by_id[n], guide=lineage.guide(n)))

    def key_of(self, row: Entry) -> Hashable | None:
        return row.candidate and row.candidate.id

    def index_of(self, key: Any) -> int | None:
        return self._order.index(key) if key in self._order else None

    def go_to(self, number: int) -> bool:
        if (index := self.index_of(number)) is not None:
            self.place(index)
        return index is not None

    def draw_row(self, row: Entry, width: int) -> Text:
        each, now = row.candidate, self.now
        assert each is not None
        guide = row.guide if len(row.guide) <= width // 3 else f"…{row.guide[-(width // 3) :]}"
        left = Text.assemble((guide, theme.FAINT), cells.mark(each, now))
        left.append(f" {each.id} ", theme.MUTED)
        is_timed = each.measurement and not each.is_vetoed
        ms = cells.ms(each)
        result = Text(f"{ms:>6} ms" if ms else "   score ") + cells.speed_up(each, now)
        result = layout.fit(result if is_timed else cells.outcome(each, now), 15)
        island = "" if each.island is None else f"island {each.island}"
        right = Text.assemble(" ", result, (f"  {island:9}", theme.MUTED))
        room = min(width, 120) - len(left) - len(right)
        return Text.assemble(left, cells.name(each, room), right)


class TreePage(Page):
    IS_LIST = CAN_FILTER = True
    _gist: object = None

    def body(self) -> ComposeResult:
        self._tree = Branches(self.view)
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


def _is_standing(candidate: Candidate) -> bool:
    return candidate.stage is not Status.WITHDRAWN
