"""The whole cascade on a real card, with real NCCL."""

import json
from contextlib import closing
from dataclasses import replace

import pytest

from benchmarks.covering import covering
from benchmarks.faults import try_faults
from benchmarks.mutations import RELAY
from engine.config import MeasureSettings
from engine.evaluate.checks import SeedError
from engine.evaluate.choose import open_gpu_cascade
from engine.evaluate.worker import Case
from engine.machine.placing import Placing
from engine.propose.coverage import design_space
from engine.propose.lowering import lower
from engine.space.directive import Directive
from engine.workload.load import load_workload
from tests.conftest import git
from tests.data.sketches import NAMES, write_sketch

pytestmark = pytest.mark.gpu

MANY_CHANNELS = {"tokens": 1907, "hidden": 392, "depth": 256}
SPREAD = [
    Directive.of(backend="gin", placement="tile-pipelined", chunks=3, completion="signal"),
    Directive.of(backend="lsa", placement="stream-split"),
    Directive.of(backend="copy-engine", placement="tile-pipelined", chunks=2),
    Directive.of(backend="host"),
]


def failures(workload, cache, directives, target="shared-gpu", ranks=2, nodes=None):
    sources = {str(each): lower(workload.seed, workload.spec.schedule, each) for each in directives}
    placing, settings = Placing(target, None, ranks, nodes), MeasureSettings(rounds=6)
    with closing(open_gpu_cascade(workload, placing, settings, lambda: cache)) as cascade:
        for source in (workload.seed, *sources.values()):
            cascade.prepare(source)
        cascade.adopt_seed()
        outcomes = {
            name: cascade.evaluate(source, trusted=True) for name, source in sources.items()
        }
    return {name: (each.failure, each.log) for name, each in outcomes.items() if each.failure}


def test_every_fault_is_caught_and_the_card_survives(build_cache):
    result = try_faults(lambda: build_cache)
    print(json.dumps(result))
    assert result["missed"] == []
    assert result["after_the_hang"] == "verified"


@pytest.mark.parametrize("name", NAMES)
def test_each_pattern_of_exchange_lowers_correctly(name, tmp_path, build_cache):
    assert failures(write_sketch(name, tmp_path), build_cache, SPREAD) == {}


@pytest.mark.parametrize(("backend", "nodes"), [("lsa", 1), ("gin", 1), ("hybrid", 2)])
def test_every_value_runs_on_real_nccl(backend, nodes, tmp_path, build_cache):
    ring = write_sketch("ring_attention", tmp_path)
    sample = covering(design_space({}, {"backend": backend}, ring.spec.schedule), 1)
    assert failures(ring, build_cache, sample, ranks=4, nodes=nodes) == {}


def test_moe_on_four_ranks(moe, build_cache):
    assert failures(moe, build_cache, SPREAD, ranks=4) == {}


def test_a_collective_on_many_channels_ends_in_the_check_on_three_ranks(build_cache):
    workload = load_workload("gemm_reduce_scatter")
    placing, case = Placing("shared-gpu", None, 2), Case(MANY_CHANNELS, ranks=3, depth=3)
    with closing(open_gpu_cascade(workload, placing, MeasureSettings(), lambda: build_cache)) as on:
        with on.pool.turn():
            on.adopt_reference()
        with on.pool.turn(), on.loaded(workload.seed) as twin:
            for _ in range(20):
                on.referee.verify(twin, case)  # raises if it hangs


def test_a_gpu_for_each_rank(moe, build_cache):
    assert failures(moe, build_cache, SPREAD[1:2], target="gpu", ranks=1) == {}


def test_a_seed_that_disagrees_with_float64_is_refused(moe, build_cache):
    wrong = moe.files["seed.cu"].replace(b"1 + __expf(-g)", b"1 + __expf(-0.9f * g)")
    workload = replace(moe, files=moe.files | {"seed.cu": wrong})
    with pytest.raises(SeedError, match=r"disagrees with reference\.py"):
        failures(workload, build_cache, [])


@pytest.mark.parametrize(
    ("new", "verdict", "code"),
    [
        ("gin.flush(issuer());", "pass", 0),
        ("", "fail", 1),
        ('gin.flush(issuer()); asm volatile("membar.gl;");', "unchecked", 125),
    ],
)
def test_the_race_check_comes_first(new, verdict, code, cuco, emulator, tmp_path, monkeypatch):
    """The card alone would pass all three."""
    monkeypatch.chdir(tmp_path)
    source = lower(RELAY.seed, RELAY.spec.schedule, Directive.of(backend="gin"))
    (tmp_path / "mine.cu").write_text(source.replace("gin.flush(issuer());", new))
    printed = cuco("check", RELAY.folder, "mine.cu", "--target", "shared-gpu", "--json", code=code)
    result = json.loads(printed.stdout)
    assert (result["verdict"], result["ms"] is None) == (verdict, verdict == "fail")


def test_a_search_commits_a_champion_that_checks_out(repo, cuco, emulator, build_cache):
    (repo / ".cuco").mkdir()
    build_cache.mkdir(exist_ok=True)
    (repo / ".cuco/cache").symlink_to(build_cache)
    cuco("run", "moe", "--link", "pcie", "--candidates", 3, "--seed", 1, "--headless")
    listed = json.loads(cuco("list", "--json").stdout)
    assert [each["status"] for each in listed] == ["verified"] * 3
    assert listed[0]["ms"] is None
    git("checkout", "-q", "--detach", "cuco/moe-1/best")
    verdict = json.loads(cuco("check", "moe", "--link", "pcie", "--json").stdout)
    assert verdict["ms"] > 0
    assert verdict["timing"] == "measured (shared GPU)"
