"""Keys reach the screen that the key before them opened.

Over SSH they arrive in bursts. Textual would hand a whole burst to the widget that has the focus,
and so lose the start of a note or a filter.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from textual import events
from textual.app import App
from textual.screen import Screen

T = TypeVar("T")

STEERING = "steering"  # a group of workers
_PATIENCE = 2  # seconds, for a widget that is busy or is removed before it answers


class QuietScreen(Screen[T]):
    """Within a batch, Textual draws a new screen several times and throws the frames away."""

    def _compositor_refresh(self) -> None:
        if not getattr(self.app, "_batch_count", 0):
            super()._compositor_refresh()


class Typeahead:
    def __init__(self, app: App[Any], deliver: Callable[[events.Event], Awaitable[None]]) -> None:
        self._app, self._deliver = app, deliver
        self.waiting: asyncio.Queue[events.Event] = asyncio.Queue()

    def holds(self, event: events.Event) -> bool:
        is_typed = isinstance(event, events.Key | events.Paste) and not event.is_forwarded
        if is_typed:
            self.waiting.put_nowait(event)
        return is_typed

    async def run(self) -> None:
        while True:
            event = await self.waiting.get()
            await self._steering()
            before = self._app.screen
            with self._app.batch_update():  # or each step on the way is a frame to send
                await self._deliver(event)
                await self._settle()
            if self._app.screen_stack:  # a batch ends without drawing
                screen = self._app.screen
                draw = screen.check_idle if screen is before else screen.refresh
                draw()
            self.waiting.task_done()

    async def _steering(self) -> None:
        """What a key means can depend on what the last one did."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                while any(w.group == STEERING and not w.is_finished for w in self._app.workers):
                    await asyncio.sleep(0.005)

    async def _settle(self) -> None:
        """Until the focus has stayed put through two rounds: a menu closes in one, and what was
        chosen opens in the next."""
        app, still = self._app, 0
        while still < 2 and app.screen_stack:
            before = app.screen, app.focused
            for node in (app.focused or app.screen).ancestors_with_self:
                done = asyncio.Event()
                if node.call_later(done.set):
                    with suppress(TimeoutError):
                        await asyncio.wait_for(done.wait(), _PATIENCE)
            still = still + 1 if app.screen_stack and before == (app.screen, app.focused) else 0
