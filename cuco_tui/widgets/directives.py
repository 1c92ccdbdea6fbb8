"""The directive table: what is about to run, then each directive tried, best first."""

from collections.abc import Hashable

from rich.text import Text

from cuco_tui import theme
from cuco_tui.state.tally import by_directive
from cuco_tui.state.view import SessionView
from cuco_tui.widgets import cells
from cuco_tui.widgets.candidates import CandidateRows, Entry, Keep
from engine.store import standings
from engine.store.records import Candidate

_ROOMY, _WIDE = 72, 110


class DirectiveTable(CandidateRows):
    HAS_HEADING = True
    EMPTY = "Nothing matches."

    def __init__(self, view: SessionView) -> None:
        super().__init__(view, id="directives")
        self.ticked: set[int] = set()
        self._labels: object = None

    def entries(self, keep: Keep) -> list[Entry]:
        self.ticked &= {each.id for each in self.now.queue}
        tried = by_directive(filter(keep, self.now.candidates)) if keep else self.now.tried
        self._label(sum(bool(count) for _, count in tried))
        upcoming = map(Entry, filter(keep, self.now.queue))
        entries = [*upcoming, *(Entry(best, figure=count) for best, count in tried)]
        return entries if keep else self._with_watched(entries)

    def _with_watched(self, entries: list[Entry]) -> list[Entry]:
        """A model's candidate often shares its directive with a better one. While the cursor is
        on it, it keeps a row below that one's, so that a person sees what came of it."""
        held = self.selected and self.now.by_id[self.selected.id]
        if held and held.model and all(row.candidate is not held for row in entries):
            shares = (
                index
                for index, row in enumerate(entries[len(self.now.queue) :], len(self.now.queue))
                if row.candidate and row.candidate.directive == held.directive
            )
            entries.insert(next(shares, len(entries)) + 1, Entry(held))
        return entries

    def looks(self, row: Entry) -> Hashable:
        return super().looks(row), row.candidate and row.candidate.id in self.ticked

    def tick(self) -> None:
        """Chooses several for one decision."""
        if self.selected and self.selected in self.now.queue:
            self.ticked ^= {self.selected.id}
            self.refresh()
        self.action_move(1)

    def draw_heading(self, width: int) -> Text:
        key = self.now.progress.key
        label = "best score" if key.is_scored else "modelled ms" if key.is_modelled else "best ms"
        figures = label.rjust(11) + (" speed-up" if self._has_speed_ups(width) else "")
        columns = " ".join(name.ljust(room) for name, room in cells.COLUMNS.items())
        left = f"  {'id':>{self.id_width}} {f'island {columns}' if width >= _WIDE else 'directive'}"
        right = f"{figures} {'n':>{self.id_width}}{' pin' * self._has_rules}"
        return Text(left + right.rjust(width - len(left)), theme.MUTED)

    def _has_speed_ups(self, width: int) -> bool:
        return width >= _ROOMY and not self.now.progress.key.is_scored

    def draw_row(self, row: Entry, width: int) -> Text:
        each, now = row.candidate, self.now
        assert each is not None
        mark = Text("■", theme.BEST) if each.id in self.ticked else cells.mark(each, now)
        left = Text.assemble(mark, (f" {each.id:{self.id_width}} ", theme.MUTED))
        if width >= _WIDE:
            left.append(f"{'' if each.island is None else each.island:>6} ", theme.MUTED)
        is_timed = each.measurement and not each.is_vetoed
        right = Text(cells.ms(each)) if is_timed else cells.outcome(each, now)
        if is_timed and now.progress.key.is_scored:
            right = cells.speed_up(each, now)
        right.truncate(9, overflow="ellipsis")
        right.pad_left(10 - len(right))
        if self._has_speed_ups(width):
            right += Text("   ") + cells.speed_up(each, now)
        right.append(f" {row.figure or '':>{self.id_width}}", theme.MUTED)
        right += Text(" ") + self._pin_state(each) if self._has_rules else Text()
        room = width - len(left) - len(right)
        return Text.assemble(left, cells.name(each, room, in_columns=width >= _WIDE), right)

    @property
    def _has_rules(self) -> bool:
        return bool(self.now.controls.rules)

    def _pin_state(self, candidate: Candidate) -> Text:
        """Whether it has all that is pinned, or something that is banned."""
        islands = standings.homes(candidate, 0) or range(self.now.controls.islands)
        for island in islands if candidate.directive else ():
            assert candidate.directive is not None
            rules = [each for each in self.now.controls.rules if each.binds(island)]
            broken = {each.kind for each in rules if not each.allows(candidate.directive)}
            if "ban" in broken:
                return Text("ban", theme.RED)
            if not broken and any(each.kind == "pin" for each in rules):
                return Text("pin", theme.YELLOW)
        return Text("   ")

    def _label(self, tried: int) -> None:
        waiting = len(self.now.awaiting)
        ran = f"directive{'s' * (tried != 1)} run"
        running = sum(cells.is_running(each, self.now) for each in self.now.queue)
        upcoming = len(self.now.queue) - waiting - running
        counts = {"to approve": waiting, "next": upcoming, ran: tried}
        rules = (each for each in self.now.controls.rules if each.island is None)
        title = Text.assemble("1 Directives", *map(cells.rule, rules))
        subtitle = ", ".join(f"{n} {word}" for word, n in counts.items() if n)
        if (title, subtitle) != self._labels:  # setting either draws the whole pane again
            self._labels = self.border_title, self.border_subtitle = title, subtitle
