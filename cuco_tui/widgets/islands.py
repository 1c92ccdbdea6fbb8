"""The island leaderboards."""

from bisect import bisect_left

from rich.text import Text

from cuco_tui import layout, theme
from cuco_tui.widgets import cells
from cuco_tui.widgets.candidates import CandidateRows, Entry, Keep
from engine.store.records import Candidate

_FEWEST_SHOWN = 3
_WITH_TIMES, _WITH_BARS = 44, 76


def _is_out(candidate: Candidate) -> bool:
    return candidate.score is None


class IslandBoards(CandidateRows):
    """Each shows as many as fit. Zoomed or filtered, each shows all."""

    shows_all = _has_been_used = False

    def entries(self, keep: Keep) -> list[Entry]:
        boards = self.now.boards
        most = max(_FEWEST_SHOWN, self.rows_in_sight // len(boards) - 1)
        entries = []
        for island, board in enumerate(boards):
            shown = list(filter(keep, board)) if keep or self.shows_all else board[:most]
            # The cursor must not slip onto another when its candidate is overtaken.
            if not keep and (held := self._under_cursor(island)) and held not in shown:
                shown[-1:] = [held] if held in board else shown[-1:]
            entries.append(Entry(None, island, bisect_left(board, True, key=_is_out)))
            entries += [Entry(each, island) for each in shown]
        return entries

    def reload(self) -> None:
        super().reload()
        if not self._has_been_used:
            self.place(0)

    def on_focus(self) -> None:
        self._has_been_used = True

    def on_resize(self) -> None:
        self.reload()

    def draw_row(self, row: Entry, width: int) -> Text:
        each, now = row.candidate, self.now
        if each is None:
            return self._title(row.section, row.figure, width)
        text = Text.assemble(cells.mark(each, now), (f" {each.id:{self.id_width}}", theme.MUTED))
        is_timed = not now.progress.key.is_scored
        text += (
            Text(f" {cells.ms(each):>6}" * (width >= _WITH_TIMES and is_timed))
            + cells.speed_up(each, now)
            + Text(" ")
        )
        if width >= _WITH_BARS and now.champion:
            share = (each.score or 0) / (now.champion.score or 1)
            colour = theme.YELLOW if now.is_champion(each) else theme.GREEN
            text += layout.bar(share, 12, colour) + Text(" ")
        visitor = "" if each.island in (None, row.section) else f" ←{each.island}"
        room = width - len(text) - len(visitor)
        return Text.assemble(text, cells.name(each, room), (visitor, theme.MUTED))

    def _title(self, island: int, count: int, width: int) -> Text:
        rules = (each for each in self.now.controls.rules if each.island == island)
        text = Text.assemble(
            (f"Island {island}", theme.HEADING), (f" · {count} ranked", theme.MUTED)
        )
        return Text.assemble(text, *map(cells.rule, rules))

    def _under_cursor(self, island: int) -> Candidate | None:
        is_here = self.is_in_use and self.current and self.current.section == island
        return self.now.by_id[self.selected.id] if is_here and self.selected else None
