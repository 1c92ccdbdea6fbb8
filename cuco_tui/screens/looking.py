"""The keys that only look at the selected candidate, or write it out."""

from typing import ClassVar

from textual.binding import BindingType

from cuco_tui.keyboard import keys
from cuco_tui.screens.session import SessionScreen
from cuco_tui.state.view import BASES
from engine.errors import CucoError, InputError


class LookingScreen(SessionScreen):
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(*keys.LOOK)

    def action_page(self, name: str) -> None:
        from cuco_tui.pages.base import open_page

        self.attempt(lambda: open_page(self, name))

    def action_next_base(self) -> None:
        bases = BASES if self.view.marked else BASES[:-1]
        self.view.base = bases[(bases.index(self.view.base) + 1) % len(bases)]
        self._rebase()

    def action_mark(self) -> None:
        if self.selected and self.selected.has_code:
            self.view.base, self.view.marked = "marked", self.selected.id
            self._rebase()
        else:
            self.complain(InputError("there is no code here to mark", "Move to one that has run."))

    def _rebase(self) -> None:
        marked = f" #{self.view.marked}" * (self.view.base == "marked")
        self.tell(f"diffs are against the {self.view.base}{marked}; d changes that")
        self.view.on_change()

    def action_copy(self) -> None:
        self.attempt(lambda: self._copy(self.needs_one().id))

    def _copy(self, number: int) -> None:
        """Many terminals ignore a copy without saying so, hence the file."""
        from cuco_tui.editor import export

        self.app.copy_to_clipboard(self.view.store.source(number).encode(errors="replace").decode())
        self.act(lambda store: f"copied, and saved as {export(store, number)}")

    def action_write(self, command: str) -> None:
        """`cuco report` or `cuco export`, in a process of its own, since a report takes seconds."""
        from cuco_tui.screens import background

        async def run() -> None:
            try:
                words = command, str(self.needs_one().id)
                self.tell(f"running cuco {' '.join(words)}…", lasts=True)
                self.tell(await background.cuco(self.view.store, words), lasts=True)
            except CucoError as error:
                self.tell("")
                self.complain(error)

        self.run_worker(run(), group="writing")
