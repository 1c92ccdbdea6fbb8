"""The pages that are a key away from the main screen."""

from importlib import import_module
from typing import ClassVar

from textual.binding import Binding, BindingType

from cuco_tui.screens.main import MainScreen
from cuco_tui.screens.session import SessionScreen
from cuco_tui.screens.steering import SteeringScreen
from cuco_tui.view import SessionView
from cuco_tui.widgets.footer import Hints
from engine.session.records import Candidate

# Each is imported on first use. The chart's library alone takes a tenth of a second.
_PAGES = {
    "chart": "ChartPage",
    "details": "DetailsPage",
    "help": "HelpPage",
    "log": "LogPage",
    "timeline": "TimelinePage",
    "tree": "TreePage",
}
_ABOUT_ONE = ("details", "timeline")


class Page(SteeringScreen):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("o", "show_diff")]
    IS_LIST: ClassVar[bool] = False

    def __init__(self, view: SessionView, candidate: Candidate | None) -> None:
        super().__init__(view)
        self.number = candidate.id if candidate else 0

    @property
    def selected(self) -> Candidate | None:
        return self.view.now.by_id.get(self.number)

    def hints(self) -> Hints:
        return [*self.steering_hints(), ("enter", "details"), ("t", "timeline")]

    def action_show_diff(self) -> None:
        main = next(each for each in self.app.screen_stack if isinstance(each, MainScreen))
        if self.selected:
            main.go_to(self.selected.id)
            main.pop_until_active()


def open_page(screen: SessionScreen, name: str) -> None:
    """Pages take each other's place, so Esc is soon back at the main screen. But a list, or
    whatever help was asked for on, stays beneath."""
    kind: type[Page] = getattr(import_module(f"cuco_tui.screens.{name}"), _PAGES[name])
    if isinstance(screen, kind):
        screen.leave()
        return
    page = kind(screen.view, screen.needs_one() if name in _ABOUT_ONE else screen.selected)
    if not isinstance(screen, Page) or name == "help" or (screen.IS_LIST and name in _ABOUT_ONE):
        screen.app.push_screen(page)
    else:
        screen.app.switch_screen(page)
