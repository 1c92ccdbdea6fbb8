"""The meta-summary: what the model has learnt, which a person can correct."""

from rich.text import Text
from textual.app import ComposeResult

from cuco_tui import calls, theme
from cuco_tui.pages.base import Page
from cuco_tui.text import one_line
from cuco_tui.widgets.footer import Hints
from cuco_tui.widgets.prose import Reader


class SummaryPage(Page):
    IS_ABOUT_NONE = True
    _shown: object = None

    def body(self) -> ComposeResult:
        yield Reader()

    def hints(self) -> Hints:
        return ("e", "edit"), ("u", "undo"), ("n", "note"), ("M", "calls"), ("j k", "scroll")

    def reload(self) -> None:
        summary, settings = self.view.store.summaries.latest(), self.view.now.account.settings
        if (summary, settings) == self._shown:
            return
        self._shown, page = (summary, settings), self.query_one(Reader)
        page.border_title = one_line(f"Summary, {calls.byline(summary)}" if summary else "Summary")
        page.border_subtitle = "it goes into every prompt" if summary and settings.models else ""
        note = "" if summary else f"{calls.no_summary(settings)} Press e to write your own."
        if summary and not summary.text:
            note = "It was emptied, so the model starts afresh."
        page.show(None, summary.text if summary else "", Text(note, theme.MUTED))

    def action_edit(self) -> None:
        from cuco_tui import editor

        self.with_editor(editor.edit_summary, editor.hand_over_summary, "cuco summary --set FILE")
