"""Several evaluations at once: the main thread's part, which is to watch over the slots."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing

from engine.loop.activity import combined, show_doing, show_waiting
from engine.loop.roles import Evaluator
from engine.loop.shop import Shop
from engine.loop.slot import Shift, Slot
from engine.loop.watch import Interruption, Watch
from engine.store.records import Status

_TICK_SECONDS = 0.1


class Crew:
    def __init__(self, openers: Sequence[Callable[[], Evaluator]], watch: Watch) -> None:
        self._openers, self._watch = openers, watch
        self._shown: object = None  # kept here, since a job's wait is added to it in the store

    def work(self, shop: Shop) -> None:
        """Returns when there is nothing left to do, or raises Interruption. Either way, every
        slot is closed by then, including any that was still waiting for its job."""
        shift, self._shown = Shift(shop, self._watch), None
        shift.slots += [Slot(shift, *each) for each in enumerate(self._openers)]
        threads = [threading.Thread(target=each.run, daemon=True) for each in shift.slots]
        try:
            for thread in threads:
                thread.start()
            while self._goes_on(shift):
                time.sleep(_TICK_SECONDS)
        finally:
            with shift.turn, closing(shop):
                shift.end()
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join()

    def _goes_on(self, shift: Shift) -> bool:
        store = shift.shop.store
        with shift.turn:
            if shift.trouble:
                raise shift.trouble
            if shift.is_over or store.controls().halt:
                raise Interruption
            for slot in shift.slots:  # on every tick, since a slot may have heard the news first
                slot.is_cancelled |= bool(slot.in_hand and store.candidate(slot.in_hand).is_vetoed)
            if self._watch.has_news():
                self._watch.catch_up()
                shift.wake()
            elif all(each.activity or each.is_idle or each.is_retired for each in shift.slots):
                return self._report(shift)
            return True

    def _report(self, shift: Shift) -> bool:
        """Call it when no slot is between two things. False if all the work is done."""
        store, observer, before = shift.shop.store, shift.shop.observer, self._shown
        queue = store.queue()
        is_busy = shift.shop.is_calibrating or any(each.stage is Status.RUNNING for each in queue)
        if is_busy or not any(each.is_idle for each in shift.slots):
            self._shown = combined({s.index: s.activity for s in shift.slots if s.activity})
            if self._shown != before:
                show_doing(store, observer, self._shown)
        elif queue or store.calls.open():
            self._shown = queue
            if queue != before:
                show_waiting(store, observer, queue)
        else:
            return False
        return True
