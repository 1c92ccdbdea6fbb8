"""The real harness on a card, inside the sandbox and outside it."""

from contextlib import closing

import pytest

from benchmarks.mutations import RELAY
from engine.config import MeasureSettings
from engine.evaluate.build import Builder
from engine.evaluate.cascade import Cascade
from engine.machine.gpus import find_gpus
from engine.machine.placing import Placing
from engine.machine.target import choose_target
from engine.machine.toolchain import find_toolchain
from engine.propose.lowering import lower
from engine.space.directive import Directive
from tests.support.trespass import bait_fixture, either_fixture, walls_fixture  # noqa: F401

pytestmark = pytest.mark.gpu


def test_a_candidate_uses_the_card_and_nothing_else(bait, build_cache):
    """GIN needs the most: NCCL's bootstrap, its proxy and the plugin."""
    tools, gpus = find_toolchain(), find_gpus()
    target = choose_target(Placing("shared-gpu", None, 2), gpus, tools.nccl)
    backend = "lsa" if "gin" in target.lacking else "gin"
    lowered = lower(RELAY.seed, RELAY.spec.schedule, Directive.of(backend=backend))
    curious = f"{lowered}{bait.code()}static int at_loading = trespass();\n"
    aborting = f"{RELAY.seed}\n#include <cstdlib>\nstatic int at_loading = (abort(), 0);\n"
    builder = Builder(tools, gpus[0].arch, build_cache)
    with closing(Cascade(RELAY, target, builder, MeasureSettings(rounds=6))) as cascade:
        for source in (RELAY.seed, curious, aborting):
            cascade.prepare(source)
        cascade.adopt_seed()
        assert "signal 6" in cascade.evaluate(aborting).failure.message
        outcome = cascade.evaluate(curious)
    assert outcome.failure is None, outcome.log
    assert outcome.score > 0
    bait.check(outcome.log)
