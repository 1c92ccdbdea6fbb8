"""Made-up design spaces as large as the real one, each with its best in another place."""

import math
from functools import cache, cached_property
from itertools import product
from random import Random

from benchmarks.replay import Landscape
from engine.propose.coverage import CHUNK_COUNTS
from engine.propose.knobs import Knob
from engine.search.population import Option
from engine.search.region import worth_trying
from engine.space.directive import NAMED_VALUES, Directive
from engine.space.legality import refusal

TAPER = Knob("kTaper", 0, (-2, -1, 0, 1, 2, 3))
TILES = Knob("kTilesPerPiece", 4, (1, 2, 4, 8, 16))
SPARE = Knob("kSpareSms", 4, (0, 2, 4, 8))
BLOCKS = Knob("kCopyBlocks", 128, (32, 64, 128, 256))
PRIORITY = Knob("kPriority", 1, (0, 1))


@cache
def every_directive():
    named = (dict(zip(NAMED_VALUES, each, strict=True)) for each in product(*NAMED_VALUES.values()))
    made = (
        Directive(**values, chunks=count)
        for values in named
        for count in (CHUNK_COUNTS if values["granularity"] == "per-chunk" else [None])
    )
    return worth_trying([each for each in dict.fromkeys(made) if not refusal(each, {})], 2, 1)


def knobs(family, d):
    overlaps = d.placement != "deferred"
    has = {
        TAPER: d.chunks,
        TILES: d.granularity == "per-tile",
        SPARE: overlaps,
        BLOCKS: d.backend == "lsa",
        PRIORITY: overlaps and d.backend != "gin",
    }
    return {knob.name: knob for knob, applies in has.items() if applies}


class Terrain:
    """The clock errs by about 5% on structure, and sees nothing of three of the knobs."""

    def __init__(self, number, backends):
        self.number, self._backends, rng = number, backends, Random(number)
        self.chunks = rng.choice([2, 3, 4, 6, 8])
        self.ideal = {k: rng.choice(k.options) for k in (TAPER, TILES, SPARE, BLOCKS, PRIORITY)}

    @cached_property
    def directives(self):
        """They take seconds to list, and every process collects every test."""
        return [each for each in every_directive() if each.backend in self._backends]

    def landscape(self, has_clock=True):
        zero = Directive.of(backend=self.directives[-1].backend)
        clock = (lambda option: math.exp(self._loss(option, False))) if has_clock else None
        return Landscape(self.directives, zero, self.score, clock, knobs)

    def score(self, option):
        return math.exp(-self._loss(option, True))

    @cache  # noqa: B019
    def best(self):
        ideal = {knob.name: value for knob, value in self.ideal.items()}
        return max(self.score(Option(each, tuple(ideal.items()))) for each in self.directives)

    @cache  # noqa: B019 (they live as long as the tests)
    def _draw(self, *key):
        return Random(f"{self.number}{key}").gauss(0, 1)

    def _loss(self, option, is_real):
        d, values = option.directive, dict(option.knobs)
        loss = 0.06 * self._draw(d.backend) + 0.05 * self._draw(d.placement, d.granularity)
        loss += 0.02 * self._draw(d.backend, d.placement)
        loss += {"deferred": 0.3, "stream-split": 0.08}.get(d.placement, 0)
        loss += 0.04 * math.log2((d.chunks or self.chunks) / self.chunks) ** 2
        loss += 0.03 * (d.completion == "barrier") * (d.chunks or 1)
        for knob in knobs("", d).values():
            place = knob.options.index
            steps = abs(place(values.get(knob.name, knob.value)) - place(self.ideal[knob]))
            worth = {TAPER: 0.012, TILES: 0.015}.get(knob, 0.008 * is_real)
            loss += worth * steps**1.3
        if is_real:
            loss += 0.03 * self._draw("real", d.backend) + 0.03 * self._draw("real", d.placement)
            loss += 0.015 * math.log2(d.chunks or 1) * self._draw("real")
            for name in ("completion", "issuer", "contexts", "ordering", "scope"):
                loss += 0.001 * self._draw(name, getattr(d, name))
        return loss
