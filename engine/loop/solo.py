"""One evaluation at a time, on the engine's main thread."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import TypeVar

from engine.errors import SetbackError
from engine.loop.activity import show_doing, show_waiting
from engine.loop.bench import Bench
from engine.loop.losses import Losses
from engine.loop.roles import Evaluator
from engine.loop.shop import Shop
from engine.loop.watch import Interruption, Watch

T = TypeVar("T")


class Solo:
    """An interruption closes the cascade, which ends every program that it had started and frees
    the GPU. If the session goes on, the next shift opens another."""

    def __init__(self, opener: Callable[[], Evaluator], watch: Watch, losses: Losses) -> None:
        self._open, self._watch, self._losses = opener, watch, losses
        self._in_hand: int | None = None

    def work(self, shop: Shop) -> None:
        """Returns when there is nothing left to do, or raises Interruption."""
        self._shop = shop
        try:
            with ExitStack() as stack:
                # It may have to wait in a cluster's queue.
                opened = self.do("starting", lambda: stack.enter_context(closing(self._open())))
                stack.enter_context(closing(shop))
                self._empty_queue(Bench(shop, opened, self))
        except SetbackError as error:
            self._losses.note(error, self._in_hand)
            raise Interruption from None

    def catch_up(self) -> None:
        self._watch.catch_up()

    def do(self, activity: str, work: Callable[[], T], cancels: int | None = None) -> T:
        show_doing(self._shop.store, self._shop.observer, activity)
        self._in_hand = cancels
        result = self._watch.during(work, cancels)
        self._in_hand = None
        return result

    def _empty_queue(self, bench: Bench) -> None:
        store = self._shop.store
        bench.set_up()
        while True:
            if bench.work():
                continue
            if not (queue := store.queue()) and not store.calls.open():
                return
            show_waiting(store, self._shop.observer, queue)
            self._watch.wait_for_news()
