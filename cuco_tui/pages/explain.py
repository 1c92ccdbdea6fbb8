"""What each of a candidate's choices is worth."""

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult

from cuco_tui import describe, explanation, theme
from cuco_tui.pages.errands import ErrandPage
from cuco_tui.text import one_line
from cuco_tui.widgets.footer import Hints
from cuco_tui.widgets.lines import Document
from engine.explain.explanations import stored_explanation
from engine.explain.visiting import timed_candidate
from engine.store.records import Candidate

_INVITATION = (
    "Press ! to undo each of its choices in turn, and see what that one is worth. It takes about "
    "as long as one candidate for each choice, and uses none of the budget."
)


class ExplainPage(ErrandPage):
    def body(self) -> ComposeResult:
        yield Document()

    def hints(self) -> Hints:
        can_start = not (self.busy_with or self._obstacle(self.needs_one()))
        return [*[("!", "work it out")] * can_start, *super().hints()]

    def errands(self) -> list[tuple[str, int]]:
        return [("explain", timed_candidate(self.view.store, self.number).id)]

    def reload(self) -> None:
        candidate, page = self.needs_one(), self.query_one(Document)
        is_modelled = self.view.now.progress.key.is_modelled
        page.border_title = (
            f"What each choice is worth, {'modelled' if is_modelled else 'measured'}"
        )
        title = Text.assemble(
            (f"#{candidate.id} ", theme.HEADING), one_line(describe.title(candidate))
        )
        page.show(Group(*self.news(candidate.id), title, Text(), self._findings(candidate)))

    def _obstacle(self, candidate: Candidate) -> str | None:
        if self.view.schedule is None:
            return "The workload has no [schedule], so the rules cannot undo a choice."
        return None if candidate.measurement else "It has no time, so there is nothing to explain."

    def _findings(self, candidate: Candidate) -> RenderableType:
        if obstacle := self._obstacle(candidate):
            return Text(obstacle, theme.MUTED)
        if (rows := stored_explanation(self.view.store, candidate.id)) is None:
            return Text("" if self.busy_with else _INVITATION, theme.MUTED)
        return explanation.draw(rows, self.view.now.progress.key)
