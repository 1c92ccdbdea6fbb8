"""The table of calls to a model."""

from collections.abc import Hashable, Sequence

from rich.text import Text

from cuco_tui import calls, theme
from cuco_tui.layout import fit
from cuco_tui.widgets.rows import Rows
from engine.store.calls import Call, CallState
from engine.store.store import Store

# Each column's width, negative for one that is set to the right, and the least room for it.
_COLUMNS = {
    "call": (-4, 0),
    "state": (11, 0),
    "purpose": (9, 0),
    "for": (5, 0),
    "model": (18, 100),
    "in": (-7, 0),
    "cached": (-7, 125),
    "out": (-6, 0),
    "cost": (-8, 0),
    "s": (-4, 0),
}


class Ledger:
    """Every call. One that is over never changes, so only the others are read again."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._by_id = {each.id: each for each in store.calls.all()}
        self._open = [each.id for each in self._by_id.values() if each.state in calls.OPEN]
        self._latest = max(self._by_id, default=0)

    def update(self) -> list[Call]:
        latest = self._store.calls.latest()
        unsettled, self._open = [*self._open, *range(self._latest + 1, latest + 1)], []
        self._latest = max(latest, self._latest)
        for number in unsettled:
            if (call := self._store.calls.get(number)) is None:  # it was never sent
                self._by_id.pop(number, None)
            else:
                self._by_id[number] = call
                self._open += [number] * (call.state in calls.OPEN)
        return list(self._by_id.values())


class CallTable(Rows[Call]):
    HAS_HEADING = True

    def key_of(self, row: Call) -> Hashable:
        return row.id

    def looks(self, row: Call) -> Hashable:
        return row, row.state is CallState.SENT and round(calls.seconds(row) or 0)

    def draw_heading(self, width: int) -> Text:
        return _line({name: Text(name, theme.MUTED) for name in (*_COLUMNS, "problem")}, width)

    def draw_row(self, row: Call, width: int) -> Text:
        texts = calls.cells(row)
        texts["state"].style = theme.NAMED[calls.state(row)[1]]
        texts["problem"].style = theme.RED
        for name in ("call", "model", "cached", "s"):
            texts[name].style = theme.MUTED
        return _line(texts, width)


def matching(every: Sequence[Call], query: str) -> Sequence[Call]:
    """Every word must be in its state, purpose, model or problem. `#7` is a candidate."""

    def has(call: Call, word: str) -> bool:
        if word.lstrip("#").isdecimal():
            return word in (str(call.id), f"#{call.candidate}")
        about = f"{call.state} {call.stop or ''} {call.purpose} {call.model} {call.problem or ''}"
        return word in about.lower()

    words = query.lower().split()
    return [each for each in every if all(has(each, word) for word in words)] if words else every


def _line(texts: dict[str, Text], width: int) -> Text:
    line = Text()
    for name, (room, least) in _COLUMNS.items():
        if width >= least:
            text = texts[name]
            if room < 0:  # a figure is never cut
                text.pad_left(max(0, -room - len(text)))
            line += Text.assemble(text if room < 0 else fit(text, room), " ")
    return Text.assemble(line, " ", texts["problem"])
