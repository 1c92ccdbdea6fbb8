"""Measured timelines: what is made of a worker's report, and on a card, what it reports."""

import json
from contextlib import closing

import pytest

from engine.clock.lanes import Lanes
from engine.clock.narrate import narrate
from engine.config import MeasureSettings
from engine.evaluate.choose import open_gpu_cascade
from engine.evaluate.results import RejectedError
from engine.machine.placing import Placing
from engine.propose.lowering import lower
from engine.space.directive import Directive
from tests.support.cascades import make_cascade

SOURCE = """
__global__ void sum(float* x) {}
// EVOLVE-BLOCK-START schedule
__global__ void __launch_bounds__(32) put_rows(int rows) {}
template <int N> __global__ void await_rows(Rows rows) {}
// EVOLVE-BLOCK-END
"""


@pytest.fixture(scope="module")
def cascade(tmp_path_factory):
    with make_cascade(tmp_path_factory.mktemp("recorded")) as cascade:
        yield cascade


@pytest.fixture(scope="module")
def lanes(cascade):
    return cascade.profile(SOURCE)


def spans_of(lanes, rank, name):
    return next(each.spans for each in lanes.tracks if (each.rank, each.name) == (rank, name))


def test_the_median_step_is_kept_beside_the_unrecorded_time(lanes):
    assert (lanes.timing, lanes.ms, lanes.unrecorded_ms) == ("measured", 4.6, 4)


def test_spans_are_named_classed_and_kept_inside_the_step(lanes):
    assert [span[:4] for span in spans_of(lanes, 1, "stream 0")] == [
        (0, 2, "gemm", "gemm 64x32x16"),
        (2, 3, "wait", "await_rows"),
        (3, 4.6, "kernel", "sum"),
    ]
    assert lanes.compute[1] == [(0, 2), (3, 4.6)]


def test_a_rank_sends_while_its_link_is_busy_or_else_while_its_exchanges_run(lanes):
    assert [span[:2] for span in spans_of(lanes, 0, "link to 1")] == [(1, 2), (2, 3)]
    assert lanes.sending == [[(1, 3)], [(1, 1.1)]]


def test_the_text_gives_shares_gaps_and_rates(lanes):
    text = narrate(lanes)
    assert "4.600 ms as recorded, 4.000 ms without recording" in text
    assert "link to 1: busy 43%, idle 57%; longest gaps 3.000 +1.600, 0.000 +1.000" in text
    assert "2.000 +1.000  put 20.0 MB, 20 GB/s" in text
    assert "0.020 +0.480  cudaStreamSynchronize" in text
    assert "3 later spans did not fit" in text
    short = narrate(lanes, most_ranks=1, most_spans=2)
    assert "rank 1" not in short
    assert "and 1 shorter, 1.000 ms in all" in short


def test_lanes_survive_json_and_those_of_an_older_store_are_modelled(lanes):
    assert narrate(Lanes.from_json(json.loads(json.dumps(lanes)))) == narrate(lanes)
    old = Lanes.from_json(["nvlink", 4, [[[0, 2]]], [[[1, 4]]]])
    assert narrate(old).startswith("Modelled on nvlink: a step of 4.000 ms; 33% of sending")


@pytest.mark.parametrize(
    "behaviour", ["endless-span", "many-spans", "new-kind", "strange-rank", "no-time"]
)
def test_a_report_that_cannot_be_true_is_refused(cascade, behaviour):
    with pytest.raises(RejectedError) as raised:
        cascade.profile(behaviour)
    assert raised.value.finding.kind == "protocol"
    assert len(raised.value.finding.message) < 200


@pytest.mark.gpu
@pytest.mark.parametrize(("link", "backend"), [("pcie", "gin"), ("hbm", "host")])
def test_a_real_step_is_recorded(link, backend, moe, build_cache):
    directive = Directive.of(backend=backend, placement="stream-split")
    placing = Placing("shared-gpu", link, 2)
    with closing(open_gpu_cascade(moe, placing, MeasureSettings(), lambda: build_cache)) as cascade:
        lanes = cascade.profile(lower(moe.seed, moe.spec.schedule, directive))
    print(narrate(lanes))
    spans = [span for track in lanes.tracks for span in track.spans]
    assert {"gemm", "kernel", "call", "transfer" if link == "pcie" else "exchange"} <= {
        span.kind for span in spans
    }
    assert all(span.name in moe.seed for span in spans if span.kind == "kernel")
    assert all(span.name != "kernel" for span in spans)
    assert all(lanes.compute)
    assert all(lanes.sending)
    assert max(span.end for span in spans) > 0.9 * lanes.ms
    assert lanes.dropped == 0
