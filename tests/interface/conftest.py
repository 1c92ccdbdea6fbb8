import asyncio
import time
from contextlib import asynccontextmanager

import pytest

from cuco_tui.app import CucoApp
from engine.session.project import Project
from tests.support.sessions import session_fixture  # noqa: F401


class Person:
    """Has a keyboard, and reads the screen."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    def screen(self):
        strips = self.app.screen._compositor.render_strips()
        return "\n".join(strip.text for strip in strips)

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.app.typeahead.waiting.join()
        await self.pilot.pause()

    async def answer(self, text):
        """Types it into the field in hand, and presses Enter."""
        await self.press(*text, "enter")

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen() for text in texts), texts)

    async def until(self, condition, what="it"):
        deadline = time.monotonic() + 180
        while not condition():
            assert time.monotonic() < deadline, f"{what} never came:\n{self.screen()}"
            await asyncio.sleep(0.02)

    async def select(self, number):
        """In the directive table, by moving to it."""
        await self.press("1")
        rows = self.app.focused
        await self.until(lambda: any(row.candidate.id == number for row in rows.rows), number)
        await self.press("g")
        while rows.selected.id != number:
            is_below = any(row.candidate.id == number for row in rows.rows[rows.cursor :])
            await self.press("j" if is_below else "k")

    async def point_at(self, dimension, value):
        """On the grid of a dialog."""
        grid = self.app.focused
        while grid.current[0] != dimension:
            await self.press("j")
        while grid.current[1] != value:
            await self.press("l")


@pytest.fixture
def attached():
    @asynccontextmanager
    async def attach(size=(140, 40), name=None):
        async with CucoApp(Project.find(), name).run_test(size=size, notifications=True) as pilot:
            await pilot.pause()
            yield Person(pilot)

    return attach
