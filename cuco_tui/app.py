"""The terminal interface: which session is open, and which screen shows it."""

import os
from collections.abc import Iterable
from functools import partial
from typing import ClassVar

from textual import events
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen

from cuco_tui import theme
from cuco_tui.keyboard import keys, pastes
from cuco_tui.keyboard.typeahead import Typeahead
from cuco_tui.pages.base import close_pages
from cuco_tui.screens.main import MainScreen
from cuco_tui.screens.session import SessionScreen, complain
from cuco_tui.state.view import SessionView
from engine.errors import CucoError, as_cuco_errors
from engine.session.project import Project

_POLL_SECONDS = 0.2


class CucoApp(App[None]):
    CSS_PATH = "app.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "quit", priority=True),
        Binding("colon", "command_palette"),
    ]

    def __init__(self, project: Project, session: str | None = None) -> None:
        """With no session named, the newest, or else the screen that starts one."""
        # Textual would otherwise answer NO_COLOR with shades of grey on a black of its own.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.project = project
        self.failure: CucoError | None = None
        has_one = session or project.session_names()
        self.view = self._open(session) if has_one else None
        self.typeahead = Typeahead(self, self._deliver)
        pastes.install()
        self.animation_level = "none"  # each frame would cross an SSH connection
        self.register_theme(theme.THEME)
        self.theme = "ansi-dark" if self.no_color else theme.THEME.name

    def on_mount(self) -> None:
        if self.view:
            self.push_screen(MainScreen(self.view))
        else:
            self.show_start()
        self.set_interval(_POLL_SECONDS, self._poll)
        self.run_worker(self.typeahead.run(), group="keys")

    async def on_event(self, event: events.Event) -> None:
        if not self.typeahead.holds(event):
            await super().on_event(event)

    async def _deliver(self, event: events.Event) -> None:
        """A complaint covers part of a pane, and was about the key before."""
        if self._notifications:
            self.clear_notifications()
        await super().on_event(event)

    def on_unmount(self) -> None:
        if self.view:
            self.view.close()

    def _poll(self) -> None:
        try:
            with as_cuco_errors():
                if self.view:
                    self.view.poll()
        except CucoError as error:
            self.failure = error
            self.exit()

    def _outdate(self) -> None:
        for screen in self.screen_stack:
            if isinstance(screen, SessionScreen):
                screen.outdate()

    def _open(self, name: str | None) -> SessionView:
        return SessionView(self.project.open(name), self._outdate)

    async def attach(self, name: str) -> None:
        try:
            with as_cuco_errors():
                view = self._open(name)
        except CucoError as error:
            complain(self, error)
            return
        while len(self.screen_stack) > 1:
            await self.pop_screen()
        await close_pages(self)
        if self.view:
            self.view.close()
        self.view = view
        await self.push_screen(MainScreen(view))

    def show_start(self) -> None:
        from cuco_tui.screens.start import StartScreen

        self.push_screen(StartScreen(self.project, self.attach, can_go_back=bool(self.view)))

    def action_choose_session(self) -> None:
        from cuco_tui.dialogs.sessions import session_menu

        self.push_screen(session_menu(self))

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        if isinstance(screen, SessionScreen):
            own = keys.FIND if isinstance(screen, MainScreen) else ()
            for each in (*keys.STEER, *keys.ENGINE, *keys.LOOK, *own):
                run = partial(self.call_later, self.run_action, each.action, screen)
                yield SystemCommand(f"{each.meaning}  ({each.shown})", "", run)

    def farewell(self, before: str = "") -> str | None:
        """`before` is what a command needs in front of it, such as a `cd`."""
        if self.view is None:
            return None
        name, state = self.view.now.setup.name, self.view.now.progress.state
        doing = "goes on in the background until `cuco stop`" if state.is_live else f"is {state}"
        return f"{name} {doing}.\nTo return: {before}cuco attach --session {name}"
