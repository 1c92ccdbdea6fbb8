"""What every screen of a session has: the header, the news, and the filter."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.widget import Widget

from cuco_tui.keyboard.remedies import in_keys
from cuco_tui.keyboard.typeahead import STEERING, QuietScreen
from cuco_tui.state.view import Action, SessionView
from cuco_tui.text import capitalised, one_line, plain
from cuco_tui.widgets.footer import Hints, KeyBar, News
from cuco_tui.widgets.header import Header
from cuco_tui.widgets.lines import Lines
from engine.errors import CucoError, InputError
from engine.store.records import Candidate

if TYPE_CHECKING:
    from textual.widgets import Input


def complain(app: App[Any], error: CucoError) -> None:
    cause = one_line(capitalised(error.cause), most=300).plain
    app.clear_notifications()
    app.notify(
        f"{cause}. {plain(in_keys(error.remedy[:300]))}",
        severity="error",
        timeout=8,
        markup=False,
    )


class SessionScreen(QuietScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "filter"),
        Binding("escape", "back"),
    ]
    CAN_FILTER = False

    def __init__(self, view: SessionView) -> None:
        super().__init__()
        self.view = view
        self.query_text = ""
        self._header, self._news, self._keys = Header(view), News(), KeyBar()
        self._is_outdated = True
        self._filtering_from: Widget | None = None

    @property
    def selected(self) -> Candidate | None:
        return None

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def reload(self) -> None:
        """Brings the body up to date with the view and the filter."""

    def hints(self) -> Hints:
        return ()

    def last_hints(self) -> Hints:
        """There is always room for these."""
        return ("?", "help"), ("esc", "back")

    def compose(self) -> ComposeResult:
        yield self._header
        yield from self.body()
        yield self._news
        yield self._keys

    def on_mount(self) -> None:
        self._catch_up()

    def on_screen_resume(self) -> None:
        self._catch_up()

    def outdate(self) -> None:
        """A screen that is out of sight catches up when it is next shown."""
        self._is_outdated = True
        if self.is_mounted and self.is_current:
            self._catch_up()

    def show_hints(self) -> None:
        if self._is_filtering:
            self._keys.show((("enter", "keep the filter"), ("esc", "clear it")))
        else:
            filtered = [("esc", "clear the filter")] if self.query_text.strip() else []
            self._keys.show([*filtered, *self.hints()], self.last_hints())

    def on_descendant_focus(self) -> None:
        self.show_hints()

    def _catch_up(self) -> None:
        if self._is_outdated:
            self._is_outdated = False
            self._header.catch_up()
            self._news.hear(self.view.now.last_event, self.view.now.progress.has_died)
            self.reload()
            self.show_hints()

    # Telling the person

    def tell(self, message: str, lasts: bool = False) -> None:
        self._news.tell(message, lasts)

    def complain(self, error: CucoError) -> None:
        complain(self.app, error)

    def needs_one(self) -> Candidate:
        if self.selected is None:
            raise InputError("no candidate is selected", "Move to one in a list first.")
        return self.selected

    def attempt(self, work: Callable[[], object]) -> None:
        try:
            work()
        except CucoError as error:
            self.complain(error)

    def act(self, action: Action) -> None:
        async def run() -> None:
            try:
                self.acted(await self.view.act(action))
            except CucoError as error:
                self.complain(error)

        self.run_worker(run(), group=STEERING)

    def acted(self, message: str | None) -> None:
        if message:
            self.app.clear_notifications()
            self.tell(message)

    # Filtering

    @property
    def _is_filtering(self) -> bool:
        return self.focused is not None and self.focused.id == "filter"

    async def set_filter(self, text: str) -> None:
        from cuco_tui.widgets.fields import Typed

        if not self.query("#filter"):
            box = Typed(hint="filter by words")
            box.id = "filter"
            await self.mount(box, after=self._news)
        self.query_one(Typed).value = text

    async def action_filter(self) -> None:
        if not self.CAN_FILTER:
            self.tell("this page has no list to filter")
            return
        self._filtering_from = self.focused
        await self.set_filter(self.query_text)
        self.set_focus(self.query_one("#filter"))

    def on_input_changed(self, event: "Input.Changed") -> None:
        self.query_text = event.value
        self.outdate()

    def on_input_submitted(self) -> None:
        self._leave_filter()
        if not self.query_text.strip():
            self.query("#filter").remove()

    def action_back(self) -> None:
        if boxes := self.query("#filter"):
            if self._is_filtering:
                self._leave_filter()
            boxes.remove()
            self.query_text = ""
            self.outdate()
        else:
            self.leave()

    def _leave_filter(self) -> None:
        self.set_focus(self._filtering_from or self.query_one(Lines))

    def leave(self) -> None:
        self.app.pop_screen()
