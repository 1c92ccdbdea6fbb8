"""Each rank's compute and communication, before and after."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult

from cuco_tui import describe, lanes, theme
from cuco_tui.pages.errands import ErrandPage
from cuco_tui.screens.background import on_a_thread
from cuco_tui.state.view import SessionView
from cuco_tui.text import one_line, plain
from cuco_tui.widgets import cells
from cuco_tui.widgets.footer import Hints
from cuco_tui.widgets.lines import Document
from engine.clock.lanes import Lanes
from engine.clock.narrate import narrate
from engine.errors import CucoError, InputError
from engine.store.records import Candidate
from engine.store.store import Store

_MOST_SPANS = 40  # listed for each lane; `cuco timeline` has them all


class TimelinePage(ErrandPage):
    def __init__(self, view: SessionView) -> None:
        super().__init__(view)
        self._page = Document()
        self._failures: dict[int, str | None] = {}
        self._in_hand: int | None = None

    def body(self) -> ComposeResult:
        self._page.border_subtitle = lanes.LEGEND
        yield self._page

    def hints(self) -> Hints:
        measure = [("!", "measure")] * self._is_on_a_gpu
        others = ("enter", "details"), ("m", "compare others with it")
        return [*measure, *self.steering_hints(), *others]

    def errands(self) -> list[tuple[str, int]]:
        """Those in sight that are still modelled, or else all again."""
        if not self._is_on_a_gpu:
            raise InputError("a session on the emulator has no GPU", "Its timelines are modelled.")
        timed = [each.id for each in self._compared().values() if each.measurement]
        if not timed:
            raise InputError("nothing here has a time", "Move to a candidate that has one.")
        lacking = [number for number in timed if not self.view.store.studies.timeline(number)]
        return [("timeline", number) for number in reversed(lacking or timed)]

    @property
    def _is_on_a_gpu(self) -> bool:
        return self.view.now.progress.key.target != "emulator"

    def _compared(self) -> dict[str, Candidate]:
        now, after = self.view.now, self.needs_one()
        before = now.by_id[self.view.marked] if self.view.base == "marked" else now.baseline
        return {"Before": before, "After": after} if before.id != after.id else {"": after}

    def on_resize(self) -> None:
        self.call_after_refresh(self.reload)

    def reload(self) -> None:
        shown = self._compared()
        found = {each.id: self._lanes(each) for each in shown.values()}
        known = [each for each in found.values() if each]
        kinds = dict.fromkeys(f"{each.timing} on {each.profile}" for each in known)
        self._page.border_title = one_line(f"Timeline, {' and '.join(kinds) or 'modelled'}")
        longest, width = max((each.ms for each in known), default=0), self._page.columns
        parts = (self._part(word, c, found[c.id], longest) for word, c in shown.items())
        lines = [*self.news(*found), *(line for part in parts for line in part)]
        lines.append(lanes.axis(longest, width) if longest else Text())
        if (own := found[self.number]) and own.is_measured:
            lines += [Text(), plain(f"#{self.number}. {narrate(own, most_spans=_MOST_SPANS)}")]
        self._page.show(Group(*lines))

    def _part(self, word: str, each: Candidate, found: Lanes | None, ms: float) -> Iterator[Text]:
        title = Text.assemble((f"{word} #{each.id} ".lstrip(), theme.HEADING))
        yield from [Text()] * (word == "After")
        yield title + one_line(describe.title(each))
        if found is None:
            yield one_line(self._why_none(each), theme.MUTED)
            return
        is_beside = self._is_on_a_gpu and not found.is_measured
        measured = f"; {cells.ms(each)} ms measured" if is_beside else ""
        yield lanes.summary(found) + Text(measured, theme.GREEN)
        is_roomy = self._page.rows_in_sight >= 6 * len(found.compute) + 6
        yield from lanes.ranks(found, ms, self._page.columns, is_roomy)

    def _why_none(self, each: Candidate) -> str:
        if each.admitted and not each.measurement:
            return "It has no timeline, because it was verified but not timed."
        if not each.measurement:
            return f"It has no timeline, because it is {each.status}."
        failure = self._failures.get(each.id)
        return f"It cannot be modelled: {failure}" if failure else "Tracing it on the emulator…"

    def _lanes(self, each: Candidate) -> Lanes | None:
        store = self.view.store
        found = (
            store.studies.timeline(each.id) or store.lanes(each.id) if each.measurement else None
        )
        is_wanted = each.measurement and not found and each.id not in self._failures
        if is_wanted and self._in_hand is None:
            self._in_hand = each.id
            self.run_worker(self._model(each.id), group="modelling")
        return found

    async def _model(self, number: int) -> None:
        try:
            await on_a_thread(partial(_model, self.view.store.path, number))
            self._failures[number] = None
        except CucoError as error:
            self._failures[number] = f"{error.cause}. {error.remedy}"
        self._in_hand = None
        self.outdate()


def _model(path: Path, number: int) -> None:
    from engine.explain.timelines import model_timeline

    with closing(Store(path)) as store:
        model_timeline(store, number)
