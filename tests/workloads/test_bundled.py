"""The bundled GEMM workloads: their seeds against float64, and what the rules make of them."""

from dataclasses import replace

import pytest

from benchmarks.emulator import first_finding, lowered, race_check
from engine.evaluate.checks import SeedError
from engine.space.directive import Directive
from engine.workload.load import load_workload
from tests.emulator.test_race_check import cascade_of
from tests.evaluate.test_gpu import SPREAD, failures

pytestmark = pytest.mark.usefixtures("emulator")

# For each, a slip that leaves the seed free of races and in agreement with itself.
SLIPS = {
    "kv_transfer": ("s.project(x, s.w_v,", "s.project(x, s.w_k,"),
    "gemm_allgather": ("project(context, n, k,", "project(context, n, k - 8,"),
    "gemm_reduce_scatter": ("/ norm.hidden + kEpsilon", "/ (norm.hidden + 8) + kEpsilon"),
}
CHUNKED = Directive.of(backend="gin", placement="tile-pipelined", chunks=3, completion="signal")


@pytest.fixture(params=SLIPS)
def workload(request):
    return load_workload(request.param)


@pytest.mark.parametrize(("ranks", "other"), [(2, 3), (4, 1)])
def test_the_seed_agrees_with_float64_and_so_does_a_lowering(workload, ranks, other):
    workload = replace(workload, spec=workload.spec.model_copy(update={"check_ranks": other}))
    with race_check(workload, ranks) as races:
        assert first_finding(races, workload.seed) is None
        races.check_reference()
        assert first_finding(races, lowered(workload, CHUNKED)) is None


def test_a_slip_in_the_seed_is_caught(workload):
    old, new = SLIPS[workload.name]
    assert old in workload.seed
    files = workload.files | {"seed.cu": workload.seed.replace(old, new).encode()}
    with (
        cascade_of(replace(workload, files=files)) as cascade,
        pytest.raises(SeedError, match=r"disagrees with reference\.py"),
    ):
        cascade.adopt_seed()


def test_the_seed_takes_each_of_its_presets(workload):
    assert workload.spec.shapes
    with cascade_of(workload) as cascade:
        usual = cascade.model(workload.seed).ms
    for name in workload.spec.shapes:
        with cascade_of(workload.with_shape([name])) as cascade:
            assert cascade.model(workload.seed).ms != usual


@pytest.mark.gpu
@pytest.mark.parametrize("ranks", [2, 4])
def test_on_a_shared_gpu(workload, ranks, build_cache):
    assert failures(workload, build_cache, SPREAD[:2], ranks=ranks) == {}


@pytest.mark.gpu
def test_a_refused_shape_on_a_shared_gpu(build_cache):
    workload = load_workload("kv_transfer").with_shape(["paper,hidden=100"])
    with pytest.raises(SeedError, match=r"refuses --shape .* must be multiples of 8"):
        failures(workload, build_cache, [])
