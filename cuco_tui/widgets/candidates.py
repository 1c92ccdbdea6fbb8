"""What the lists of candidates have in common."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from cuco_tui.state.view import SessionView, Snapshot
from cuco_tui.widgets.matching import matcher
from cuco_tui.widgets.rows import Rows
from engine.store.records import Candidate

Keep = Callable[[Candidate], bool] | None


class Entry(NamedTuple):
    candidate: Candidate | None  # None for a section's title
    section: int = 0
    figure: int = 0  # a count
    guide: str = ""


class CandidateRows(Rows[Entry]):
    def __init__(self, view: SessionView, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.view = view
        self.query_text = ""

    @property
    def now(self) -> Snapshot:
        return self.view.now

    @property
    def selected(self) -> Candidate | None:
        return self.current.candidate if self.current else None

    @property
    def id_width(self) -> int:
        return max(2, len(str(self.now.candidates[-1].id)))

    def entries(self, keep: Keep) -> Sequence[Entry]:
        raise NotImplementedError

    def reload(self) -> None:
        self.show(self.entries(matcher(self.query_text) if self.query_text.strip() else None))

    def looks(self, row: Entry) -> Hashable:
        now = self.now
        is_live = now.progress.state.is_live
        is_written = row.candidate and row.candidate.id in now.in_flight
        return row, now.champion, now.controls.rules, is_live, is_written, self.id_width

    def key_of(self, row: Entry) -> Hashable | None:
        return row.candidate and (row.section, row.candidate.id)

    def go_to(self, number: int) -> bool:
        for index, row in enumerate(self.rows):
            if row.candidate and row.candidate.id == number:
                self.place(index)
                return True
        return False
