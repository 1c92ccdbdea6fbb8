"""What every page has, and how one is opened."""

from importlib import import_module
from typing import Any, ClassVar

from textual.app import App
from textual.binding import Binding, BindingType

from cuco_tui.screens.main import MainScreen
from cuco_tui.screens.session import SessionScreen
from cuco_tui.screens.steering import SteeringScreen
from cuco_tui.widgets.footer import Hints
from engine.store.records import Candidate

# Each is imported on first use, to keep it off the way to the first paint.
_PAGES = {
    "chart": "ChartPage",
    "details": "DetailsPage",
    "explain": "ExplainPage",
    "help": "HelpPage",
    "log": "LogPage",
    "model": "ModelPage",
    "summary": "SummaryPage",
    "timeline": "TimelinePage",
    "tree": "TreePage",
}
_ABOUT_ONE = ("details", "explain", "timeline")


class Page(SteeringScreen):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("o", "show_diff")]
    IS_LIST: ClassVar[bool] = False
    IS_ABOUT_NONE: ClassVar[bool] = False  # no candidate is in sight, so no key may act on one

    number = 0

    def turn_to(self, candidate: Candidate | None) -> None:
        """Each time that it is opened."""
        self.number = candidate.id if candidate else 0
        self.outdate()

    @property
    def selected(self) -> Candidate | None:
        return None if self.IS_ABOUT_NONE else self.view.now.by_id.get(self.number)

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
    app, page = screen.app, _page(screen, name)
    if page is screen:
        screen.leave()
        return
    page.turn_to(screen.needs_one() if name in _ABOUT_ONE else screen.selected)
    is_over_a_list = isinstance(screen, Page) and screen.IS_LIST and name in _ABOUT_ONE
    if page in app.screen_stack:
        page.pop_until_active()
    elif is_over_a_list or name == "help" or not isinstance(screen, Page):
        app.push_screen(page)
    else:
        app.switch_screen(page)


def _page(screen: SessionScreen, name: str) -> Page:
    """Kept once built, since building takes twice as long as drawing."""
    if not screen.app.is_screen_installed(name):
        kind = getattr(import_module(f"cuco_tui.pages.{name}"), _PAGES[name])
        screen.app.install_screen(kind(screen.view), name)
    return screen.app.get_screen(name, Page)


async def close_pages(app: App[Any]) -> None:
    """Call it when none is open."""
    for name in filter(app.is_screen_installed, _PAGES):
        page = app.get_screen(name)
        app.uninstall_screen(name)
        await page.remove()
