"""The selected candidate's diff, side by side when there is room; or the reply that it awaits."""

from functools import lru_cache
from itertools import dropwhile
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from cuco_tui import describe, layout, theme
from cuco_tui.state.view import SessionView
from cuco_tui.text import one_line
from cuco_tui.widgets import code
from cuco_tui.widgets.code import Line, Pair
from cuco_tui.widgets.lines import Lines
from cuco_tui.widgets.preface import call_to_show, introduce
from cuco_tui.widgets.prose import Passage, Prose
from engine.store.calls import Call, CallState
from engine.store.records import Candidate

SIDE_BY_SIDE = 150  # columns
_TALL = 12  # lines; a lower pane has no room for what comes before the first change
# The sign's colour, and the backgrounds of what has changed and of the rest of its line.
_SIGNS = {
    "+": (theme.GREEN, theme.ADDED_PART, theme.ADDED),
    "-": (theme.RED, theme.REMOVED_PART, theme.REMOVED),
    " ": (theme.FAINT, "", ""),
}

Row = Text | Passage | Line | Pair | int


class DiffView(Lines):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("l,right", "slide(16)"),
        Binding("h,left", "slide(-16)"),
        Binding("right_square_bracket", "hunk(1)"),
        Binding("left_square_bracket", "hunk(-1)"),
    ]

    def __init__(self, view: SessionView) -> None:
        super().__init__(id="diff")
        self._view = view
        self._candidate: Candidate | None = None
        self._shown: object = None
        self._call: Call | None = None
        self._reply, self._prose = "", Prose()
        self._looks: object = None
        self._labels: object = None
        self._runs: list[list[Pair] | int] = []
        self._rows: list[Row] = []
        self._slid = 0
        self._compare = lru_cache(32)(self._read_and_compare)

    def show(self, candidate: Candidate | None) -> None:
        self._candidate = candidate
        if candidate is None:
            self._labels = self.border_title, self.border_subtitle = "3 Diff", Text()
            self._shown, self._looks, self._runs, self._reply = None, None, [], ""
            self.on_resize()
            return
        base, word = self._view.base_of(candidate)
        base = base if base and base.has_code and base.id != candidate.id else None
        self._read_reply(candidate)
        shown = candidate.id, base and base.id, candidate.has_code, self._call and self._call.id
        if (looks := (self._preface(), shown, word, self._reply)) == self._looks:
            return
        self._looks = looks
        self._runs = self._compare(base and base.id, candidate.id) if candidate.has_code else []
        self._label(candidate, base, word)
        self.on_resize()
        if self._shown != shown:
            self._shown, self._slid = shown, 0
            self.jump(to_end=self._is_streaming)

    def _read_reply(self, candidate: Candidate) -> None:
        calls, is_unwritten = self._view.store.calls, candidate.model and not candidate.has_code
        self._call = call_to_show(candidate, calls.about(candidate.id)) if is_unwritten else None
        self._reply = calls.reply(self._call.id) if self._call else ""

    @property
    def _is_streaming(self) -> bool:
        return self._call is not None and self._call.state is CallState.SENT

    def _preface(self) -> list[Text]:
        each = self._candidate
        return introduce(each, self._view.now, self._call, self.columns) if each else []

    def on_resize(self) -> None:
        self._rows = [*self._preface(), *self._prose.rows(self._reply, self.columns - 1)]
        is_paired = self.columns >= SIDE_BY_SIDE and self._changes() != (0, 0)
        is_low = 0 < self.rows_in_sight < _TALL and self._changes() != (0, 0)
        for run in dropwhile(_is_unchanged, self._runs) if is_low else self._runs:
            if isinstance(run, int):
                self._rows.append(run)
            elif is_paired:
                self._rows += run
            else:
                self._rows += [old for old, _ in run if old and old.sign == "-"]
                self._rows += [new for _, new in run if new]
        self.grow(len(self._rows), follows=self._is_streaming)
        self.refresh()

    def draw(self, index: int) -> Text:
        row, width = self._rows[index], self.columns
        if isinstance(row, int):
            return Text(f"     ┄┄ {row} unchanged lines ".ljust(width, "┄"), theme.FAINT)
        if isinstance(row, Passage):
            return Text(" ") + row.draw()
        if isinstance(row, Pair):
            half = (width - 1) // 2
            old, new = self._side(row.old, half), self._side(row.new, width - 1 - half)
            return Text.assemble(old, ("│", theme.FAINT), new)
        return self._side(row, width) if isinstance(row, Line) else row.copy()

    def action_slide(self, step: int) -> None:
        self._slid = max(0, min(2000, self._slid + step))
        self.refresh()

    def action_hunk(self, step: int) -> None:
        gaps = [
            i - round(self.scroll_y) for i, row in enumerate(self._rows) if isinstance(row, int)
        ]
        self.action_move(min((each for each in gaps if each * step > 0), key=abs, default=0))

    def _side(self, line: Line | None, width: int) -> Text:
        if line is None:
            return Text(" " * width)
        colour, strong, weak = _SIGNS[line.sign]
        if weak and self.app.console.color_system != "truecolor":  # it would come out black
            weak = theme.IDLE_CURSOR
        body = code.coloured(line.text, line.in_comment).copy()
        if line.other:
            body.stylize(f"{theme.TEXT} {strong}", *code.changed_part(line))
        gutter = f"{line.number:4} {line.sign}", f"{colour} {strong}"
        text = Text.assemble(gutter, " ", body[self._slid :])
        layout.fit(text, width).stylize_before(weak)
        return text

    def _read_and_compare(self, base: int | None, number: int) -> list[list[Pair] | int]:
        lines = code.split(self._view.store.source(number))
        if base is None:
            return [list(map(Pair, lines, lines))]
        return code.compare(code.split(self._view.store.source(base)), lines)

    def _changes(self) -> tuple[int, int]:
        rows = (pair for run in self._runs if not isinstance(run, int) for pair in run)
        signs = [line.sign for pair in rows for line in pair if line]
        return signs.count("+"), signs.count("-")

    def _label(self, candidate: Candidate, base: Candidate | None, word: str) -> None:
        is_diff = base is not None and candidate.has_code
        against = f" against #{base.id} ({word})" if base and is_diff else ""
        kind = "Diff" if is_diff else "Source" if candidate.has_code else "Directive"
        title = f"3 {kind} of #{candidate.id}{against}"
        if self._call:
            task = (
                f", {describe.task(candidate)}" if candidate.id in self._view.now.in_flight else ""
            )
            title = f"3 Reply for #{candidate.id}{task}"
        elif candidate.model and not (candidate.has_code or candidate.directive):
            title = f"3 Draft #{candidate.id}"
        maker = candidate.model and f"{candidate.model}, {describe.operation(candidate)}"
        changes = "+{} -{}".format(*self._changes()) if is_diff else ""
        labels = title, one_line(" · ".join(filter(None, (maker, changes))))
        if labels != self._labels:  # setting either draws the whole pane again
            self._labels = self.border_title, self.border_subtitle = labels


def _is_unchanged(run: list[Pair] | int) -> bool:
    return isinstance(run, int) or all(new and new.sign == " " for _, new in run)
