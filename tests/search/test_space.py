import re

import pytest

from engine.errors import InputError
from engine.propose.coverage import cautious_directive, design_space
from engine.propose.lowering import limit_probes, lower
from engine.propose.step import step_body
from engine.space.directive import Backend, Directive
from engine.space.pins import parse_pins
from engine.space.readback import backends_used, stated_directive
from engine.workload.blocks import find_blocks
from engine.workload.stages import Schedule

NO_LSA = {Backend.LSA: "no peer access"}


def test_dimensions_that_do_not_apply_are_empty():
    assert Directive.of(backend="host", issuer="warp", chunks=8) == Directive.of(backend="host")
    assert Directive.of(backend="lsa", contexts="2").contexts is None


def test_no_two_directives_share_a_summary():
    space = design_space({}, {})
    assert len({each.summary() for each in space}) == len(space)


def test_a_headline_stays_as_commit_subjects_have_it():
    tiles = {"placement": "tile-pipelined", "granularity": "per-tile", "completion": "signal"}
    directive = Directive.of(backend="gin", contexts="2", **tiles)
    assert directive.headline() == "gin tile-pipelined signal cta"
    assert directive.summary() == "gin tile-pipelined signal cta per-tile contexts=2"


def test_generation_zero_is_the_cautious_directive():
    assert str(cautious_directive({}, {})) == (
        "backend=lsa,placement=deferred,completion=barrier,scope=world,issuer=cta,"
        "granularity=per-peer,ordering=acq-rel"
    )
    assert cautious_directive(NO_LSA, {}).backend == "gin"
    assert cautious_directive({}, {"backend": "gin"}).backend == "gin"
    assert cautious_directive(NO_LSA | {Backend.GIN: "no card"}, {}) is None


@pytest.mark.parametrize(
    ("pins", "words"),
    [
        ("backend=gim", "backend cannot be 'gim'"),
        ("bakend=gin", "no dimension 'bakend'"),
        ("gin", "not a pin"),
        ("chunks=1", "chunks cannot be '1'"),
        ("backend=gin,backend=lsa", "contradict"),
        ("backend=host,completion=signal", "completion does not apply to backend=host"),
        ("granularity=per-peer,chunks=4", "chunks applies only to"),
        ("placement=deferred,chunks=4", "chunks applies only to"),
        ("placement=deferred,granularity=per-chunk", "send whole blocks"),
        ("scope=hierarchical,completion=barrier", "needs signals too"),
        ("backend=lsa,completion=signal-shadow", "only in GIN"),
        ("backend=lsa,scope=rail", "cannot leave"),
        ("ordering=relaxed,completion=signal", "flag before the data"),
        ("backend=host,placement=tile-fused", "only a device backend"),
        ("backend=gin,scope=rail", "need backend=hybrid"),
        ("placement=tile-fused,contexts=2", "on one GIN context"),
        ("backend=lsa", "no peer access"),
    ],
)
def test_a_bad_pin_is_refused_with_its_reason(pins, words):
    with pytest.raises(InputError, match=words):
        design_space(NO_LSA, parse_pins([pins]))


def test_pins_bind_the_whole_space_and_may_add_a_chunk_count():
    space = design_space({}, parse_pins(["Backend = GIN", "chunks=5"]))
    assert len(space) == 4 * 5 * 3  # completions, issuers, contexts
    assert {(each.backend, each.placement, each.chunks) for each in space} == {
        ("gin", "tile-pipelined", 5)
    }


def test_lowering_keeps_the_parents_kernels(moe):
    parent = moe.seed.replace("kRowThreads = 128", "kRowThreads = 64")
    child = lower(parent, moe.spec.schedule, Directive.of(backend="gin"))
    kernels = find_blocks(parent)[0]
    assert child[: kernels.end] == parent[: kernels.end]


def test_an_unsafe_directive_is_not_lowered(moe):
    with pytest.raises(ValueError, match="flag before the data"):
        lower(moe.seed, moe.spec.schedule, Directive.of(backend="gin", ordering="relaxed"))


def test_each_probe_times_only_its_half(moe):
    compute, exchanges = limit_probes(moe.seed, moe.spec.schedule, NO_LSA)

    def timed(source):
        return source.partition("return whole_step")[2].partition("bool primed")[0]

    assert list(exchanges) == ["hybrid", "gin", "copy-engine", "host"]
    assert "run_expert" in timed(compute)
    assert not any(word in timed(compute) for word in ("transport", "read_counts", "keep_own"))
    assert timed(exchanges["gin"]).count("transport.wait") == 2
    assert "rows" not in timed(exchanges["gin"])


def test_calls_in_comments_and_strings_are_not_calls():
    source = '// ncclSend\n/* ncclGin\n */ puts("ncclRecv");\nncclGetLsaPointer(w, 0, 1);'
    assert backends_used(source) == {"lsa": 4}


def test_a_directive_that_the_code_contradicts_is_not_believed():
    assert stated_directive("// Directive: backend=gin\nncclSend();") is None


def test_a_buffer_is_handed_over_before_it_is_reused():
    def calls(*steps):
        split = Directive.of(backend="gin", placement="stream-split")
        lines = step_body(Schedule.model_validate({"step": steps}), split)
        return re.findall(r"(begin|send|finish|tidy)\(", "".join(lines))

    def exchange(name, to, **flags):
        return {
            "exchange": name,
            "pattern": "all-to-all",
            "route": "r",
            "from": "out",
            "to": to,
        } | flags

    tidy, first = {"stage": "tidy"}, exchange("a", "inbox")
    assert calls(first, tidy) == ["begin", "send", "finish", "tidy"]
    assert calls(tidy, first | {"target_in_use": True})[:4] == ["begin", "tidy", "begin", "send"]
    assert calls(first, exchange("b", "inbox")).count("begin") == 2
    assert calls(first, exchange("b", "other")).count("begin") == 1
    with pytest.raises(ValueError, match="one writes a buffer that the other uses"):
        calls(first, exchange("b", "inbox", independent=True))
