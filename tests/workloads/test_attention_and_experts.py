"""The ring_attention workload, and moe with several experts and top-k routing."""

import re
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.emulator import first_finding, lowered, race_check
from engine.emulate.build import build_workload
from engine.emulate.race import Layout
from engine.emulate.run import Limits
from engine.emulate.timing import trace_at_real_shape
from engine.emulate.toolkit import Toolkit
from engine.errors import InputError
from engine.evaluate.build import Builder, default_cache
from engine.evaluate.oracle import float64_outputs
from engine.evaluate.results import RejectedError
from engine.evaluate.tensors import Tensor
from engine.evaluate.worker import Case
from engine.machine.toolchain import find_toolchain
from engine.space.directive import Directive
from engine.workload.load import load_workload
from tests.evaluate.test_gpu import SPREAD, failures

pytestmark = pytest.mark.usefixtures("emulator")

RING = load_workload("ring_attention")
MOE = load_workload("moe")
PIPELINED = Directive.of(backend="gin", placement="tile-pipelined", chunks=3, completion="signal")


def with_shape(workload, **numbers):
    spec = workload.spec.model_copy(update={"shape": workload.spec.shape | numbers})
    return replace(workload, spec=spec)


def only_checking(workload, ranks, **numbers):
    """One shape on one rank count, which keeps a test short."""
    emulator = workload.spec.emulator.model_copy(update={"check": (numbers,)})
    spec = workload.spec.model_copy(update={"emulator": emulator, "check_ranks": ranks})
    return replace(workload, spec=spec)


def edited(workload, edits):
    seed = workload.seed
    for old, new in edits.items():
        assert old in seed
        seed = seed.replace(old, new)
    return replace(workload, files=workload.files | {"seed.cu": seed.encode()})


def check_seed(workload, ranks):
    with race_check(workload, ranks) as races:
        races.check(workload.seed)
        races.check_reference()


def small_ring(ranks, **numbers):
    return only_checking(RING, ranks, **{"sequence": 271, "heads": 1, "queries": 19} | numbers)


def small_moe(ranks, **numbers):
    shape = {"tokens": 23, "hidden": 128, "intermediate": 16, "experts": 2, "top_k": 3}
    return only_checking(MOE, ranks, **shape | numbers)


@pytest.mark.parametrize(
    ("workload", "ranks"),
    [
        pytest.param(RING, 2, id="ring-2-and-3"),
        pytest.param(small_ring(1, queries=0, head_width=32), 1, id="ring-1"),
        pytest.param(small_ring(4, heads=2), 4, id="ring-4"),
        pytest.param(edited(small_ring(2), {"kKeyTile = 64": "kKeyTile = 32"}), 2, id="key-tile"),
        pytest.param(small_moe(2, top_k=4), 2, id="moe-every-expert"),
        pytest.param(small_moe(2, tokens=3, hidden=4224, top_k=1), 2, id="moe-wide"),
        pytest.param(small_moe(4, experts=1, idle=1), 4, id="moe-4"),
    ],
)
def test_the_seed_agrees_with_float64(workload, ranks):
    check_seed(workload, ranks)


@pytest.mark.parametrize(
    "directive", [PIPELINED, Directive.of(backend="lsa", placement="stream-split")], ids=str
)
@pytest.mark.parametrize(
    ("workload", "ranks"),
    [
        pytest.param(small_ring(3, sequence=401, head_width=32), 3, id="ring"),
        pytest.param(small_moe(2, tokens=101, skew=1), 2, id="moe"),
    ],
)
def test_stages_may_be_called_on_parts(workload, ranks, directive):
    with race_check(workload, ranks) as races:
        assert first_finding(races, lowered(workload, directive)) is None


SKIP = "if (own[0].number * 16 >= job.queries"


@pytest.mark.parametrize(
    ("workload", "old", "new", "kind"),
    [
        (small_ring(2), SKIP, f"{SKIP} || first == kKeyTile", "mismatch"),
        (small_ring(2), "tile.ignore_keys_from(end - first)", "", "mismatch"),
        (small_ring(2), "__pipeline_wait_prior(0)", "__pipeline_wait_prior(1)", "race"),
        (small_ring(2), "pass_on(block(", "if (static int n; !n++) pass_on(block(", "mismatch"),
        (small_moe(2), "s.w_down + expert * matrix", "s.w_down", "mismatch"),
    ],
    ids=["skipped-tile", "no-mask", "early-read", "stale-block", "one-experts-weights"],
)
def test_a_planted_error_is_caught(workload, old, new, kind):
    with race_check(workload, 2) as races:
        assert first_finding(races, edited(workload, {old: new}).seed).kind == kind


@pytest.mark.parametrize(
    ("workload", "old", "new"),
    [
        (small_ring(2), "token * std::pow", "(token - first_token(rank)) * std::pow"),
        (small_moe(2), "(expert + 1) % experts", "(expert + experts - 1) % experts"),
    ],
    ids=["local-positions", "other-experts"],
)
def test_the_reference_refuses_a_wrong_seed(workload, old, new):
    with pytest.raises(RejectedError, match=r"disagrees with reference\.py"):
        check_seed(edited(workload, {old: new}), 2)


@pytest.mark.parametrize(
    ("workload", "words"),
    [(small_ring(2, head_width=48), "must be 32 or 64"), (small_moe(2, top_k=5), "top_k must be")],
)
def test_an_impossible_shape_is_refused(workload, words):
    with pytest.raises(RejectedError, match=words):
        check_seed(workload, 2)


def test_the_attention_reference_on_a_case_worked_out_by_hand():
    """A head of width 2 turns by one radian for each token. Rank 1's query is zero."""

    def rank(**arrays):
        return {name: Tensor("f64", np.array(each, float)) for name, each in arrays.items()}

    inputs = [rank(q=[2, 0], k=[1, 0], v=[1, 0]), rank(q=[0, 0], k=[1, 0], v=[0, 1])]
    first, second = float64_outputs(RING, Case({"heads": 1, "head_width": 2}, 2), inputs)
    own = 1 / (1 + np.exp(2 * (np.cos(1) - 1) / np.sqrt(2)))
    assert first["out"].data == pytest.approx([own, 1 - own], abs=1e-3)
    assert second["out"].data == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize(("ranks", "queries", "each"), [(2, 0, 512), (4, 0, 256), (2, 384, 384)])
def test_the_clock_counts_attentions_real_work(ranks, queries, each):
    ring = with_shape(RING, sequence=1024, queries=queries)
    with closing(Toolkit(default_cache())) as toolkit:
        program = build_workload(toolkit, ring, ring.seed)
        trace = trace_at_real_shape(program, ring.spec, Layout(ranks), Limits(), 1).trace
    own = [task for task in trace if task.rank == 0]
    flops = sum(task.amounts.get("tensor_flops", 0) for task in own)
    sent = sum(task.amounts["bytes"] for task in own if task.kind == "transfer")
    assert flops == pytest.approx(4 * each * 1024 * 64 * 64)
    assert sent == pytest.approx((1024 - 1024 / ranks) * 64 * 64 * 2 * 2)


@pytest.mark.parametrize(
    ("new", "words"),
    [('queries = "length"', "'length', which [shape]"), ('sequence = "heads"', "which is not in")],
)
def test_a_share_must_join_a_width_to_the_shape(new, words, tmp_path):
    for name, data in RING.files.items():
        (tmp_path / name).write_text(data.decode().replace('queries = "sequence"', new))
    with pytest.raises(InputError, match=re.escape(words)):
        load_workload(str(tmp_path))


@pytest.mark.nvcc
def test_nvcc_builds_attention(build_cache):
    with closing(Builder(find_toolchain(), "sm_90", build_cache)) as builder:
        built = builder.candidate(RING, lowered(RING, PIPELINED)).result()
    assert b"attend_kernel" in built.read_bytes()


@pytest.mark.gpu
@pytest.mark.parametrize("ranks", [2, 4])
@pytest.mark.parametrize(
    "workload", [RING, with_shape(MOE, experts=4, top_k=2)], ids=["ring", "top-k"]
)
def test_on_a_card(workload, ranks, build_cache):
    assert failures(workload, build_cache, SPREAD, ranks=ranks) == {}
