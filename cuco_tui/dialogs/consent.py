"""Asks about settings that came from a tracked file."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from cuco_tui import theme
from cuco_tui.dialogs.base import Dialog
from cuco_tui.text import plain
from engine.consent import Claim, grant
from engine.errors import CucoError, as_cuco_errors


class ConsentDialog(Dialog):
    """Enter is no answer, since it was Enter that opened it."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "allow")]

    def __init__(self, claims: Sequence[Claim]) -> None:
        super().__init__("Trust these settings?", (("y", "trust them from now on"),))
        self._claims = claims

    def body(self) -> ComposeResult:
        intro = f"git tracks {self._claims[0].file}, so they may be someone else's."
        yield Static(plain(intro, theme.MUTED), classes="intro")
        with VerticalScroll() as listing:  # nothing is cut short, as the end may be what matters
            listing.styles.height, listing.styles.max_height = "auto", 12
            yield from (Static(plain(str(each))) for each in self._claims)

    def action_allow(self) -> None:
        try:
            with as_cuco_errors():
                grant(self._claims)
            self.dismiss("trusted")
        except CucoError as error:
            self.outcome.complain(error)
