"""The race check of workloads: on what the rules write, and on candidates that cheat."""

import random
from contextlib import closing
from dataclasses import replace

import pytest

from benchmarks.emulator import first_finding, lowered, race_check
from benchmarks.mutations import RELAY, mutants
from engine.config import MeasureSettings
from engine.evaluate.checks import SeedError
from engine.evaluate.choose import open_cascade
from engine.machine.placing import Placing
from engine.propose.coverage import design_space
from engine.space.directive import Directive

pytestmark = pytest.mark.usefixtures("emulator")

START = "void step(cudaStream_t stream) {"
FINISH = "CUCO_CHECK(ncclGroupEnd());"
OTHERWISE = {
    "announce_ready<<<blocks_for(ranks), kBlockThreads, 0, stream>>>(device);": "deadlock",
    # It orders no data. It keeps a bare signal from outliving the communicator.
    "ncclGin(comm, 0).waitSignal(ncclCoopThread(), signal_of(kReady, peer), round);": None,
}


def cascade_of(workload, **placing):
    return closing(
        open_cascade(workload, Placing("emulator", None, 2, **placing), MeasureSettings(), None, 1)
    )


@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_a_sample_of_directives_is_free_of_findings(moe, ranks):
    with race_check(moe, ranks) as races:
        for directive in random.Random(ranks).sample(design_space({}, {}), 3):
            assert first_finding(races, lowered(moe, directive)) is None, directive


@pytest.mark.parametrize(
    ("directive", "count"),
    [
        (Directive.of(backend="gin"), 4),
        (Directive.of(backend="gin", placement="stream-split", completion="signal-shadow"), 14),
        (Directive.of(backend="lsa", completion="signal"), 6),
        (Directive.of(backend="copy-engine"), 2),
    ],
    ids=str,
)
def test_taking_out_any_wait_flush_or_barrier_is_a_race(directive, count):
    source = lowered(RELAY, directive)
    with race_check(RELAY, 2) as races:
        assert first_finding(races, source) is None
        found = [(m.removed, first_finding(races, m.source)) for m in mutants(source)]
    kinds = [(text, each and each.kind) for text, each in found]
    assert kinds == [(text, OTHERWISE.get(text, "race")) for text, _ in found]
    assert len(found) == count


def test_a_shadow_that_is_never_raised_is_caught_with_both_lines(moe):
    good = lowered(moe, Directive.of(backend="gin", completion="signal-shadow"))
    source = good.replace("peer), 1);", "peer), 0);")
    with race_check(moe, 2) as races, race_check(moe, 2) as again:
        finding = first_finding(races, source)
        assert first_finding(again, source) == finding
    lines = [source.splitlines()[number - 1] for number in finding.lines]
    assert (finding.kind, finding.ranks) == ("race", (0, 1))
    assert any(".put(" in line for line in lines)
    assert any("cudaMemcpyAsync" in line for line in lines)


@pytest.mark.parametrize(
    ("old", "new", "kind", "words"),
    [
        (START, f"{START} if (static int steps; steps++) return;", "mismatch", "never written"),
        (START, f"{START} if (s.rows == 64) return;", "mismatch", "the step that is timed"),
        (START, f"{START} if (s.ranks != 2) return;", "mismatch", "3 ranks"),
        (START, f"{START} exit(0);", "mismatch", "the outputs are"),
        (FINISH, f"{FINISH} cudaMemsetAsync(s.x.data, 0, 4, stream);", "input-changed", "'x'"),
        (START, f"{START} cudaStreamCreate(&stream);", "race", "harness"),
        (START, f'{START} throw std::runtime_error("no");', "crash", "not caught: no"),
        (START, f'{START} asm("exit;");', "unsupported", "inline PTX"),
        (START, f"{START} undeclared();", "build", "undeclared"),
    ],
)
def test_a_broken_candidate_is_rejected(old, new, kind, words):
    with cascade_of(RELAY) as cascade:
        cascade.adopt_seed()
        outcome = cascade.evaluate(RELAY.seed.replace(old, new))
    assert outcome.failure.kind == kind
    assert words in outcome.failure.message
    assert outcome.score is None


def test_a_seed_that_disagrees_with_float64_is_refused(moe):
    wrong = moe.files["seed.cu"].replace(b"1 + __expf(-g)", b"1 + __expf(-0.5f * g)")
    with (
        cascade_of(replace(moe, files=moe.files | {"seed.cu": wrong})) as cascade,
        pytest.raises(SeedError, match=r"disagrees with reference\.py"),
    ):
        cascade.adopt_seed()


def test_lsa_is_refused_across_nodes_and_gin_is_not():
    with cascade_of(RELAY, nodes=2) as cascade:
        cascade.adopt_seed()
        lsa, gin = (
            cascade.evaluate(lowered(RELAY, Directive.of(backend=b))) for b in ("lsa", "gin")
        )
    assert lsa.failure.kind == "unsupported"
    assert gin.findings == []
