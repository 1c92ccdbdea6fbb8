"""What the rules write: every value of the design space, free of races."""

import re

import pytest

from benchmarks.covering import covering
from benchmarks.emulator import first_finding, lowered, nodes_for, race_check, with_knobs
from benchmarks.mutations import mutants
from engine.errors import InputError
from engine.propose.coverage import design_space, gap
from engine.space.directive import NAMED_VALUES, Directive
from engine.space.legality import refusal
from engine.space.readback import contradiction, stated_directive
from engine.workload.blocks import first_frozen_change
from engine.workload.stages import RULES_CONSTANTS, Schedule
from tests.data.sketches import NAMES, write_sketch

SPACE = design_space({}, {})
FUSED = {"placement": "tile-fused", "completion": "signal"}


@pytest.fixture
def ring(tmp_path):
    return write_sketch("ring_attention", tmp_path)


def test_every_value_is_written_somewhere():
    for name, values in NAMED_VALUES.items():
        assert {getattr(each, name) for each in SPACE} - {None} == set(values)
    assert not any(refusal(each, {}) or gap(each) for each in SPACE)


def test_every_directive_gives_its_own_code(ring):
    space = design_space({}, {}, ring.spec.schedule)
    sources = [lowered(ring, each) for each in space]
    assert len({re.sub(r"//.*", "", source) for source in sources}) == len(space) > 2000
    constants = {name for each in sources for name in re.findall(r"(?<!:)\bk[A-Z]\w+", each)}
    assert constants - RULES_CONSTANTS == {"kKv"}


def test_the_code_bears_its_directive_out_and_leaves_the_rest_alone(ring):
    for directive in covering(design_space({}, {}, ring.spec.schedule), 2):
        source = lowered(ring, directive)
        assert stated_directive(source) == directive
        assert contradiction(source, directive) is None
        assert first_frozen_change(ring.seed, source, "") is None


@pytest.mark.usefixtures("emulator")
@pytest.mark.parametrize("name", NAMES)
def test_every_value_is_free_of_findings(name, tmp_path):
    """Each sketch takes a share of the directives, and every fused one that it allows."""
    sketch = write_sketch(name, tmp_path)
    sample = covering(SPACE, 1)[NAMES.index(name) :: len(NAMES)]
    sample += [Directive.of(backend=each, **FUSED) for each in ("lsa", "gin")]
    for directive in (each for each in sample if not gap(each, sketch.spec.schedule)):
        source = with_knobs(lowered(sketch, directive), seed=str(directive))
        with race_check(sketch, 4, nodes=nodes_for(directive, 4)) as races:
            assert first_finding(races, source) is None, directive


@pytest.mark.usefixtures("emulator")
@pytest.mark.parametrize("name", ["ring_attention", "gemm_reduce_scatter"])
def test_a_gated_stage_really_starts_before_its_rows_are_there(name, tmp_path):
    sketch = write_sketch(name, tmp_path)
    source = lowered(sketch, Directive.of(backend="gin", **FUSED))
    ungated, count = re.subn(r"gate\.wait\((rows\.)?first \+.*", "", source)
    with race_check(sketch, 2) as races:
        assert (count, first_finding(races, ungated).kind) == (1, "race")


@pytest.mark.usefixtures("emulator")
def test_rows_that_a_peer_loads_are_waited_for(ring):
    source = lowered(ring, Directive.of(backend="lsa", **FUSED))
    assert "transport.send" not in source
    (hasty,) = (each for each in mutants(source) if each.removed.startswith("transport.wait"))
    with race_check(ring, 2) as races:
        assert first_finding(races, hasty.source).kind == "race"


def test_fusion_needs_a_workload_that_allows_it(tmp_path):
    plain = write_sketch("gemm_allgather", tmp_path).spec.schedule
    assert all(each.placement != "tile-fused" for each in design_space({}, {}, plain))
    with pytest.raises(InputError, match="an exchange marked 'gated'"):
        design_space({}, {"backend": "gin", "placement": "tile-fused"}, plain)


def test_generation_zero_fuses_nothing(ring):
    cautious = Directive.of(backend="lsa")
    assert "load_direct" not in lowered(ring, cautious)
    assert "load_direct" in lowered(ring, Directive.of(backend="lsa", placement="stream-split"))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"direct": "after"}, "needs a stage in 'after'"),
        ({"gated": True}, "gated needs a stage"),
        ({"direct": "before", "pattern": "all-gather"}, "every peer needs the rows"),
        ({"direct": "after", "pattern": "reduce-scatter", "after": ["sum"]}, "only 'before'"),
        ({"direct": "before", "control": True}, "cannot be fused"),
        ({"direct": "before", "from": "inbox"}, "which 'second' uses too"),
    ],
)
def test_a_description_that_cannot_be_fused_is_refused(changes, words):
    first = {"exchange": "first", "pattern": "all-to-all", "route": "r", "from": "a", "to": "b"}
    second = first | {"exchange": "second", "from": "c", "to": "inbox"}
    with pytest.raises(ValueError, match=words):
        Schedule.model_validate({"step": [first | {"before": ["make"]} | changes, second]})
