"""A search on the virtual clock alone, which shows the real one where to look."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from random import Random

from engine.search.features import Knobs
from engine.search.options import Chooser, has_untried
from engine.search.population import Option, Population
from engine.search.region import Region, plainest
from engine.search.search import EXPLORING
from engine.search.threads import one_thread
from engine.space.directive import Directive

# Starts modelling an option. The result is None if the emulator cannot trace it.
Model = Callable[[Option], Future[float | None]]

AT_ONCE = 8  # fixed, rather than taken from the core count, because it shapes the survey


def survey(
    directives: Sequence[Directive], knobs: Knobs, model: Model, count: int, seed: int
) -> Iterator[tuple[Option, float]]:
    """Yields the milliseconds of up to `count` options. It leaves out minor dimensions, which the
    clock hardly sees, and gives up if none of the first few can be traced."""
    tried: set[Option] = set()
    region, known = Region(plainest(directives)), Population([], tried)
    running: deque[Future[float | None]] = deque()

    def has_more() -> bool:
        has_room = len(tried) < count and len(running) < AT_ONCE
        is_hopeful = len(tried) < AT_ONCE or any(known.scores.values())
        return has_room and is_hopeful and has_untried(known, "", region.directives, knobs)

    while True:
        while has_more():
            rng = Random(f"{seed}:survey:{len(tried)}")
            start = Option(rng.choice(region.directives))
            with one_thread():
                option = Chooser(known, knobs, rng, EXPLORING).choose(region, start, False)
            tried.add(option)
            known.pending.append(option)
            running.append(model(option))
        if not running:
            return
        option, ms = known.pending.pop(0), running.popleft().result()
        known.scores[option] = 1 / ms if ms else None
        if ms:
            yield option, ms
