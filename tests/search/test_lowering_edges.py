"""Stage descriptions and requests that no bundled workload has."""

from contextlib import closing

import pytest

from benchmarks.emulator import first_finding, lowered, race_check
from engine.emulate.cascade import EmulatedCascade
from engine.emulate.run import Limits
from engine.emulate.toolkit import Toolkit
from engine.errors import InputError
from engine.evaluate.build import default_cache
from engine.machine.placing import Placing
from engine.propose.coverage import design_space
from engine.space.directive import Backend, Directive
from engine.workload.load import load_workload
from tests.data.sketches import write_sketch

SOURCE = """#include "cuco.h"

struct State {
  explicit State(cuco::Context& x)
      : ranks(x.ranks), in(x.input<float>("in", ranks, cuco::normal(1))),
        out(x.output<float>("out", ranks)), a(x.buffer(ranks, 4)), b(x.buffer(ranks, 4)),
        c(x.buffer(ranks, 4)) {}
  const int ranks;
  const float* in;
  float* out;
  cuco::Buffer a, b, c;
};

cuco::Route route(const State&, int from, int to) { return {to, from, 1}; }
__global__ void add(const float* in, float* out, int first) {
  out[first + threadIdx.x] = in[first + threadIdx.x] + 1;
}
void make(State& s, cuco::Rows rows, cudaStream_t stream) {
  add<<<1, rows.count, 0, stream>>>(s.in, s.a.row<float>(0), rows.first);
}
void answer(State& s, cuco::Rows rows, cudaStream_t stream) {
  add<<<1, rows.count, 0, stream>>>(s.b.row<float>(0), s.FROM.row<float>(0), rows.first);
}
void use(State& s, cuco::Rows rows, cudaStream_t stream) {
  add<<<1, rows.count, 0, stream>>>(s.TO.row<float>(0), s.out, rows.first);
}

// EVOLVE-BLOCK-START schedule
// EVOLVE-BLOCK-END

CUCO_WORKLOAD(State, Schedule)
"""
MANIFEST = """
[[schedule.step]]
exchange = "{name}"
pattern = "all-to-all"
route = "route"
from = "a"
to = "b"
before = ["make"]
after = ["answer"]

[[schedule.step]]
exchange = "back"
pattern = "reply"
from = "{source}"
to = "{target}"
after = ["use"]
"""


def round_trip(folder, source="b", target="c", name="ask"):
    """An all-to-all from `a` to `b`, answered from `source` to `target`."""
    (folder / "workload.toml").write_text(MANIFEST.format(name=name, source=source, target=target))
    (folder / "seed.cu").write_text(SOURCE.replace("FROM", source).replace("TO", target))
    seed = lowered(load_workload(str(folder)), Directive.of(backend="host"))
    (folder / "seed.cu").write_text(seed)
    return load_workload(str(folder))


def finding_of(workload, **directive):
    with race_check(workload, 3) as races:
        assert first_finding(races, workload.seed) is None
        return first_finding(races, lowered(workload, Directive.of(**directive)))


@pytest.mark.usefixtures("emulator")
def test_a_hybrid_runs_on_several_nodes(tmp_path):
    workload = round_trip(tmp_path)
    placing, toolkit = Placing("emulator", None, 4, 2), Toolkit(default_cache())
    with closing(EmulatedCascade(workload, placing, toolkit, Limits(), 1)) as cascade:
        assert Backend.HYBRID not in cascade.target.lacking
        cascade.adopt_seed()
        assert cascade.evaluate(lowered(workload, Directive.of(backend="hybrid"))).failure is None


@pytest.mark.parametrize("changes", [{"target": "b"}, {"source": "a"}])
def test_a_reply_may_not_use_a_buffer_that_is_still_in_flight(changes, tmp_path):
    with pytest.raises(InputError, match="the reply 'back' may not use the same"):
        round_trip(tmp_path, **changes)


@pytest.mark.usefixtures("emulator")
def test_an_exchange_may_have_a_name_that_the_rules_use(tmp_path):
    assert finding_of(round_trip(tmp_path, name="ready"), backend="gin") is None


@pytest.mark.usefixtures("emulator")
def test_a_copy_engine_may_reply_into_the_source(tmp_path):
    assert finding_of(round_trip(tmp_path, target="a"), backend="copy-engine") is None


@pytest.mark.parametrize(
    ("lacking", "pins", "words"),
    [
        ({Backend.LSA: "LSA is absent"}, {"backend": "lsa", "ordering": "relaxed"}, "is absent"),
        ({}, {"scope": "rail", "contexts": "2"}, "one context"),
    ],
)
def test_refused_pins_get_the_reason_that_applies(lacking, pins, words):
    with pytest.raises(InputError, match=words):
        design_space(lacking, pins)


def test_a_knob_in_a_namespace_does_not_hide_the_schedule_s(tmp_path):
    folder = write_sketch("kv_transfer", tmp_path).folder
    own = "namespace mine {\nconstexpr int kCopyBlocks = 2;  // cuco: tune 1 2\n}\n"
    block = f"// EVOLVE-BLOCK-START mine\n{own}// EVOLVE-BLOCK-END\n"
    (folder / "seed.cu").write_text(block + (folder / "seed.cu").read_text())
    with pytest.raises(InputError, match="a knob named kCopyBlocks"):
        load_workload(str(folder))
