"""Two processes on one real card, under real mpirun."""

from contextlib import closing

import pytest

from benchmarks.mutations import RELAY
from engine.cluster import ClusterSettings
from engine.config import MeasureSettings
from engine.evaluate.choose import open_gpu_cascade
from engine.machine.placing import Placing
from engine.propose.lowering import lower
from engine.space.directive import Directive
from tests.support.launching import needs_mpirun

pytestmark = [pytest.mark.gpu, needs_mpirun]

LSA = lower(RELAY.seed, RELAY.spec.schedule, Directive.of(backend="lsa"))
HALF = RELAY.seed.replace(".bytes(), ncclChar", ".bytes() / 2, ncclChar")
ABORTS = RELAY.seed.replace("const int next =", "if (rank == 1) abort();\n    const int next =")


@pytest.fixture(scope="module")
def cascade(build_cache, tmp_path_factory):
    (hostfile := tmp_path_factory.mktemp("ranks") / "hosts").write_text("localhost slots=2\n")
    cluster = ClusterSettings(launcher="mpirun", hostfile=str(hostfile))
    placing = Placing("shared-gpu", None, 2, cluster=cluster)
    settings = MeasureSettings(rounds=6, timeout=20)
    with closing(open_gpu_cascade(RELAY, placing, settings, lambda: build_cache)) as cascade:
        for source in (RELAY.seed, LSA, HALF, ABORTS):
            cascade.prepare(source)
        try:
            assert cascade.adopt_seed().score == 1
        except Exception as error:
            error.add_note(getattr(error, "detail", ""))
            raise
        yield cascade


def test_an_lsa_schedule_passes_and_has_a_timeline(cascade):
    outcome = cascade.evaluate(LSA, trusted=True)
    assert outcome.failure is None, outcome.log
    assert outcome.score > 0
    assert cascade.key.hardware.endswith("(mpirun)")
    assert {track.rank for track in cascade.profile(LSA, trusted=True).tracks} == {0, 1}


def test_half_an_exchange_fails(cascade):
    outcome = cascade.evaluate(HALF)
    assert outcome.failure.kind == "mismatch", outcome.log


def test_one_rank_aborts_and_the_card_survives(cascade):
    outcome = cascade.evaluate(ABORTS)
    assert outcome.failure.kind == "crash", outcome.log
    assert "rank 1's process was ended by signal 6" in outcome.failure.message
