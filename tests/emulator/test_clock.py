"""The virtual clock, on a machine whose numbers are round enough to check by hand: first with
traces that are written here, and then with the emulator's."""

import json
import random
from contextlib import closing
from dataclasses import replace

import pytest
from click.testing import CliRunner

from benchmarks import clock as clock_benchmark
from benchmarks import profile as profile_benchmark
from engine.clock.profile import DEFAULT_PROFILE, Profile, load_profile, profile_names
from engine.clock.scaling import Probe, scale
from engine.clock.simulate import simulate
from engine.clock.trace import Task
from engine.emulate.build import build_workload
from engine.emulate.cascade import EmulatedCascade
from engine.emulate.race import Layout
from engine.emulate.run import Limits
from engine.emulate.timing import trace_at_real_shape
from engine.emulate.toolkit import Toolkit
from engine.errors import InputError
from engine.evaluate.build import default_cache
from engine.machine.placing import Placing
from engine.propose.lowering import limit_probes, lower
from engine.resources import PROFILES
from engine.space.directive import Backend, Directive
from engine.workload.load import load_workload
from tests.conftest import ROOT

MB = 1e6  # takes 1 us at 1000 GB/s
FAST = 1e9


def machine(**changes):
    """Nothing costs anything, but 1000 GB/s of memory, 100 of link, and 10 SMs of 1 TFLOP/s."""

    def free(table):
        return {
            key: free(value) if isinstance(value, dict) else FAST if "_per_s" in key else 0
            for key, value in table.items()
        }

    bundled = load_profile(DEFAULT_PROFILE).model_dump()
    tables = free({key: value for key, value in bundled.items() if isinstance(value, dict)})
    tables["gpu"] |= {"sms": 10, "memory_gb_per_s": 1000, "scalar_tflops": 1}
    tables["gemm"] |= {"tensor_tflops": 10, "memory_gb_per_s": 1000}
    tables["node"]["gb_per_s"] = tables["network"]["gb_per_s"] = 100
    for path, value in changes.items():
        *parents, key = path.split("__")
        table = tables
        for parent in parents:
            table = table[parent]
        table[key] = value
    return Profile.model_validate(tables | {"name": "round", "description": ""})


def work(rank=0, after=(), stream=1, site=0, **amounts):
    grid = {"blocks": 10, "threads": 1000}
    return Task("work", rank, after, "grid", site, stream, amounts=grid | amounts)


def transfer(rank, peer, size, after=(), via="gin"):
    return Task("transfer", rank, after, via, stream=1, peer=peer, amounts={"bytes": size})


def gemm(m, n, k, via="tensor", **amounts):
    return Task("gemm", 0, (), via, stream=1, amounts={"m": m, "n": n, "k": k} | amounts)


def ends(trace, **changes):
    return pytest.approx(simulate(trace, machine(**changes)).ends, rel=1e-4)


def test_the_step_lasts_until_the_slowest_rank_ends():
    trace = [work(0, bytes=100 * MB), work(1, bytes=300 * MB)]
    trace += [Task("end", 1, (1,)), Task("end", 0, (0,)), transfer(0, 1, 1e4 * MB, after=(1,))]
    timeline = simulate(trace, machine())
    assert timeline.rank_ms == pytest.approx([0.1, 0.3])
    assert timeline.ms == pytest.approx(0.3)
    assert timeline.starts == pytest.approx([0, 0, 300, 100, 300])
    assert simulate([], machine()).ms == 0


@pytest.mark.parametrize(("work_us", "expected"), [(1, 3 * 5 + 2 + 1 + 1), (20, 5 + 2 + 3 * 21)])
def test_launches_are_bound_by_the_host_or_by_the_gpu(work_us, expected):
    trace = []
    for at in (0, 3, 6):
        trace += [
            Task("call", 0, (at - 3,) if at else (), "launch"),
            Task("kernel", 0, (at, at - 1) if at else (at,), stream=1),
            work(after=(at + 1,), bytes=work_us * MB),
        ]
    profile = machine(host__launch_us=5, host__submit_us=2, gpu__kernel_us=1)
    assert simulate(trace, profile).ends[-1] == pytest.approx(expected)


def test_a_transfer_hides_behind_compute_only_if_nothing_orders_them():
    compute = work(flops=200e6)
    assert ends([compute, transfer(0, 1, 10 * MB)]) == [200, 100]
    assert ends([compute, transfer(0, 1, 10 * MB, after=(0,))]) == [200, 300]


def test_ranks_on_a_shared_gpu_take_turns():
    trace = [work(0, flops=100e6), work(1, flops=100e6)]
    assert ends(trace) == [100, 100]
    assert ends(trace, shared_gpu=True) == [100, 200]


def test_narrow_kernels_run_side_by_side_and_share_memory():
    trace = [work(bytes=100 * MB, blocks=5), work(bytes=300 * MB, blocks=5, stream=2)]
    assert ends(trace) == [200, 400]


def test_only_a_launch_or_one_warp_fits_beside_a_full_gpu():
    full = work(flops=100e6)
    assert ends([full, Task("kernel", 0, stream=2)], gpu__kernel_us=4) == [100, 4]
    assert ends([full, work(stream=2, flops=1e6, blocks=1, threads=32)]) == [100, 10]
    assert ends([full, work(stream=2, flops=1e6, blocks=1, threads=64)]) == [100, 110]


def test_each_ranks_first_call_of_a_kind_costs_more():
    trace = [
        Task("call", 0, (), "gemm"),
        Task("call", 0, (0,), "gemm"),
        Task("call", 1, (), "gemm"),
    ]
    assert ends(trace, host__gemm_us=2, first_call__gemm_us=10) == [12, 14, 12]


def test_a_kernel_that_has_waited_keeps_its_sms():
    trace = [
        Task("kernel", 0, stream=1),
        Task("wait", 0, (0,), "gin", stream=1),
        work(after=(1,), flops=10e6),
        work(after=(0,), stream=2, flops=100e6),
    ]
    assert ends(trace, gpu__kernel_us=4, waits__gin_us=6) == [4, 10, 20, 114]


@pytest.mark.parametrize(
    ("amounts", "changes", "us"),
    [
        ({"bytes": MB, "busy_threads": 100}, {"gpu__thread_gb_per_s": 0.1}, 100),
        ({"bytes": MB, "blocks": 2}, {"gpu__sm_gb_per_s": 10}, 50),
        ({"cached_bytes": MB, "shared_bytes": MB}, {"gpu__on_chip_gb_per_s": 10}, 20),
        ({"bytes": MB, "peer_bytes": MB}, {}, 10),
        ({"flops": 1e6, "blocks": 1}, {}, 10),
        ({"tensor_flops": 1e6, "blocks": 1}, {}, 1),
        ({}, {}, 0),
    ],
)
def test_work_goes_at_the_pace_of_its_narrowest_part(amounts, changes, us):
    assert ends([work(**amounts)], **changes) == [us]


def test_gemms():
    us = 2 * 1280 * 1024 * 1000 / 10e6
    assert ends([gemm(1280, 1024, 1000)]) == [us]
    assert ends([gemm(1280, 1024, 1000, batch=2)]) == [2 * us]
    assert ends([gemm(1280, 1024, 1000, sms=5)]) == [2 * us]
    assert ends([gemm(1280, 1024, 1000, "scalar")]) == [10 * us]
    assert ends([gemm(1, 999, 1000, input_value_bytes=500)]) == [500]
    assert ends([gemm(1000, 1000, 1, output_value_bytes=500)]) == [500]


def test_messages_to_one_peer_go_in_turn_and_their_latencies_overlap():
    trace = [transfer(0, 1, MB), transfer(0, 1, MB), transfer(0, 1, 0)]
    assert ends(trace, network__latency_us=5, transports__gin__message_us=1) == [16, 27, 28]


def test_a_bare_signal_is_spared_the_cost_of_a_payload():
    costs = {"transports__gin__payload_us": 3, "network__payload_us": 4}
    assert ends([transfer(0, 1, 0)], **costs) == [0]
    assert ends([transfer(0, 1, MB)], **costs) == [17]


def test_a_link_may_stage_messages_and_carry_them_in_turn():
    trace = [transfer(0, 1, MB), transfer(1, 0, 4 * MB)]
    assert ends(trace, shared_gpu=True, network__in_turn=True) == [10, 50]
    assert ends(trace, network__staged_bytes=2 * MB) == [10 + 10, 40 + 20]


def test_links_are_shared_at_each_end_and_run_both_ways():
    assert ends([transfer(0, 1, MB), transfer(1, 0, MB)]) == [10, 10]
    assert ends([transfer(0, 1, MB), transfer(0, 2, 2 * MB)]) == [20, 30]
    assert ends([transfer(1, 0, MB), transfer(2, 0, MB)]) == [20, 20]
    assert ends([transfer(0, 1, MB), transfer(1, 0, MB)], shared_gpu=True) == [20, 20]


@pytest.mark.parametrize(
    ("via", "peer", "us"), [("nccl", 1, 10), ("nccl", 2, 100), ("gin", 1, 100)]
)
def test_only_gin_and_other_nodes_use_the_network(via, peer, us):
    assert ends([transfer(0, peer, MB, via=via)], ranks_per_node=2, network__gb_per_s=10) == [us]


@pytest.mark.parametrize("name", profile_names())
def test_any_trace_is_played_in_order_and_the_same_each_time(name):
    rng, trace = random.Random(0), []
    for index in range(300):
        after = tuple(rng.sample(range(index), min(index, rng.randrange(3))))
        rank, size = rng.randrange(4), rng.choice([0, 1, MB, 1e15])
        trace += rng.choice(
            [
                [work(rank, after, bytes=size, peer_bytes=size)],
                [transfer(rank, rng.randrange(4), size, after, rng.choice(["gin", "nccl-window"]))],
                [
                    Task(
                        "copy", rank, after, rng.choice(["device", "host"]), amounts={"bytes": size}
                    )
                ],
                [Task("gemm", rank, after, "tensor", amounts={"m": size})],
                [Task("kernel", rank, after)],
                [Task("call", rank, after, "one-sided")],
            ]
        )
    timeline = simulate(trace, load_profile(name))
    assert timeline == simulate(trace, load_profile(name))
    for task, start, end in zip(trace, timeline.starts, timeline.ends, strict=True):
        assert max((timeline.ends[each] for each in task.after), default=0) <= start <= end


def scaled(trace_at):
    """From widths of 128 and 8 to 7168 and 2048."""
    probes = [Probe(128, 256, 7168, trace_at(256, 8)), Probe(8, 16, 2048, trace_at(128, 16))]
    return scale(trace_at(128, 8), probes)


@pytest.mark.parametrize(
    "law",
    [
        lambda a, b: 12,
        lambda a, b: 4 * a,
        lambda a, b: 4 * a + 100,
        lambda a, b: 4 * a + 20 * b + 100,
        lambda a, b: 2 * a * b,
        lambda a, b: a * a * b,
        lambda a, b: 1e6 / a,
        lambda a, b: a - 128,
        lambda a, b: 0,
    ],
)
def test_scaling_is_exact(law):
    (task,) = scaled(lambda a, b: [work(bytes=law(a, b))])
    assert task.amounts["bytes"] == pytest.approx(law(7168, 2048))


def test_tasks_are_matched_however_the_ranks_interleave():
    def trace_at(a, b):
        ranks = (0, 1) if a == 128 else (1, 0)
        return [work(rank, bytes=size) for size in (a, b) for rank in ranks]

    assert [task.amounts["bytes"] for task in scaled(trace_at)] == [7168, 7168, 2048, 2048]


def test_more_tasks_at_a_larger_width_become_larger_tasks():
    trace = scaled(lambda a, b: [transfer(0, 1, 100)] * (a // 64))
    assert [task.amounts["bytes"] for task in trace] == [100 * 7168 / 128] * 2


def test_a_grid_that_was_rounded_up_grows_with_its_busy_threads():
    (task,) = scaled(lambda a, b: [work(blocks=1, threads=128, busy_threads=a / 8, bytes=2 * a)])
    assert (task.amounts["blocks"], task.amounts["threads"]) == (7, 896)


@pytest.mark.parametrize("rows", [(8,), (1, 2)])
def test_a_fixed_grid_does_not(rows):
    def trace_at(a, b):
        return [work(threads=1024, busy_threads=min(1024, r * a), bytes=r * a) for r in rows]

    assert {(t.amounts["blocks"], t.amounts["threads"]) for t in scaled(trace_at)} == {(10, 1024)}


def test_without_probes_nothing_changes():
    assert scale([work(bytes=1)], []) == [work(bytes=1)]


def test_bundled_profiles():
    assert profile_names() == ["nvlink", "roce", "shared-gpu-hbm", "shared-gpu-pcie"]
    assert [load_profile(name).name for name in profile_names()] == profile_names()
    assert not load_profile(DEFAULT_PROFILE).lacking
    assert Backend.LSA in load_profile("roce").lacking
    assert set(Backend) - load_profile("shared-gpu-pcie").lacking.keys() == {Backend.GIN}


def own_profile(folder, old, new):
    path = folder / "own.toml"
    path.write_text((PROFILES / "nvlink.toml").read_text().replace(old, new, 1))
    return str(path)


def test_a_profile_of_the_users_own(tmp_path):
    assert load_profile(own_profile(tmp_path, "sms = 132", "sms = 108")).gpu.sms == 108


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("sms = 132", "sms = 0", "gpu.sms"),
        ("sms = 132", "smss = 132", "Did you mean 'sms'"),
        ("sms = 132", "", "gpu.sms: Field required"),
        ("sms = 132", "sms =", "not valid TOML"),
        ("kernel_us = ", "kernel_us = -", "gpu.kernel_us"),
        ("memory_gb_per_s = ", "memory_gb_per_s = nan # ", "gpu.memory_gb_per_s"),
        ("memory_gb_per_s = ", "memory_gb_per_s = 0 # ", "gpu.memory_gb_per_s"),
        ("ranks_per_node = 8", 'backends = ["tcp"]', "backends"),
        ("ranks_per_node = 8", "backends = []", "backends"),
    ],
)
def test_a_bad_profile_is_explained(tmp_path, old, new, words):
    with pytest.raises(InputError) as caught:
        load_profile(own_profile(tmp_path, old, new))
    assert words in f"{caught.value.cause} {caught.value.remedy}"


@pytest.mark.parametrize(
    ("name", "words"), [("nvlnk", "Did you mean 'nvlink'"), ("absent.toml", "No such file")]
)
def test_a_missing_profile_is_explained(name, words):
    with pytest.raises(InputError) as caught:
        load_profile(name)
    assert words in f"{caught.value.cause} {caught.value.remedy}"


def test_agreement_is_by_rank_and_shares_ties():
    assert clock_benchmark.agreement([1, 2, 30], [2, 4, 5]) == {
        "candidates": 3,
        "spearman": 1,
        "median_error": 0.5,
        "worst_error": 5,
        "first_choice_over_fastest": 1,
    }
    assert clock_benchmark.agreement([1, 1, 2], [3, 2, 1])["spearman"] == -0.866
    assert clock_benchmark.agreement([1], [1])["spearman"] is None


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ({"a": {"ms": 0}}, "hbm.a.ms"),
        ({"a": {"failure": "it hung"}}, "no measured candidate"),
        ({"a": {"ms": 1}}, "the rules do not write a on hbm"),
    ],
)
def test_a_bad_sample_is_explained(tmp_path, rows, words):
    path = tmp_path / "sample.json"
    path.write_text(json.dumps({"hardware": "", "toolchain": "", "hbm": rows}))
    result = CliRunner().invoke(clock_benchmark.main, ["compare", str(path)])
    assert result.exit_code == 1
    assert words in result.output


def test_the_bundled_profiles_still_explain_the_micro_benchmarks():
    """If the model changes, they must be fitted again."""
    text = (profile_benchmark.FOLDER / "micro.json").read_text()
    micro = profile_benchmark.Micro.model_validate_json(text)
    for link in profile_benchmark.LINKS:
        misfit = profile_benchmark.misfit(micro, link, load_profile(f"shared-gpu-{link}"))
        assert max(suite["median_error"] for suite in misfit.values()) < 0.2


@pytest.fixture
def toolkit(build_cache, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(build_cache))
    with closing(Toolkit(default_cache())) as toolkit:
        yield toolkit


WAYS = ("none", "flag", "lsa-barrier", "gin", "hybrid", "one-sided", "nccl", "nccl-window")
SENDING = ("gin", "one-sided", "nccl", "nccl-window")
RELAY_US = 2 * 4 * 64 * 250_000 / MB  # to read and write 64 rows of floats


@pytest.fixture
def relay(toolkit):
    """Gives the trace of a relay in which the last rank works and then tells the first."""
    workload = load_workload(str(ROOT / "tests/data/relay"))
    program = build_workload(toolkit, workload, workload.seed)

    def trace(way, ranks=2, nodes=1):
        shape = workload.spec.shape | {"way": WAYS.index(way)}
        spec = workload.spec.model_copy(update={"shape": shape})
        return trace_at_real_shape(program, spec, Layout(ranks, nodes), Limits(), key=1).trace

    return trace


def test_a_wait_for_a_slow_peer_shows(relay):
    row_us = 4 * 250_000 / 100e3
    expected = {"none": 0} | dict.fromkeys(("flag", "lsa-barrier", "hybrid"), RELAY_US)
    expected |= dict.fromkeys(SENDING, RELAY_US + row_us)
    waited = {way: 1000 * simulate(relay(way), machine()).rank_ms[0] for way in WAYS}
    assert waited == pytest.approx(expected, rel=1e-3)


def test_a_hybrid_barrier_crosses_the_network_only_between_nodes(relay):
    for nodes, latency_us in ((1, 0), (2, 50)):
        profile = machine(ranks_per_node=4 // nodes, network__latency_us=50)
        timeline = simulate(relay("hybrid", 4, nodes), profile)
        assert 1000 * timeline.rank_ms[0] == pytest.approx(RELAY_US + latency_us, rel=1e-3)


@pytest.mark.parametrize("way", SENDING)
def test_a_transfer_is_traced_with_its_way_and_real_size(relay, way):
    (sent,) = [task for task in relay(way) if task.kind == "transfer"]
    assert (sent.via, sent.rank, sent.peer, sent.amounts) == (way, 1, 0, {"bytes": 4 * 250_000})


@pytest.fixture
def on_roce(moe, toolkit):
    spec = moe.spec.model_copy(update={"shape": moe.spec.shape | {"tokens": 1024}})
    placing = Placing("emulator", None, 2, profile="roce")
    return EmulatedCascade(replace(moe, spec=spec), placing, toolkit, Limits(), 0)


def lowered(moe, **values):
    return lower(moe.seed, moe.spec.schedule, Directive.of(backend="gin", **values))


def test_the_code_is_priced_and_not_its_directive(moe, on_roce):
    source = lowered(moe, completion="signal")
    gemm = "  s.project_up(input, s.w_gate_up + expert * 2 * matrix, gate_up, count, stream);\n"
    plain = on_roce.model(source).ms
    assert on_roce.model(source.replace(gemm, 2 * gemm)).ms > 1.1 * plain
    assert on_roce.model(source.replace("placement=deferred", "placement=tile-fused")).ms == plain


def test_overlap_helps_on_a_network_but_cannot_beat_the_limit(moe, on_roce):
    deferred = on_roce.model(lowered(moe, completion="signal")).ms
    pipelined = on_roce.model(lowered(moe, completion="signal", placement="tile-pipelined")).ms
    compute, exchanges = limit_probes(moe.seed, moe.spec.schedule, on_roce.target.lacking)
    limit = on_roce.measure_limit(compute, {Backend.GIN: exchanges[Backend.GIN]})
    assert limit.timing.ms < pipelined < 0.9 * deferred
