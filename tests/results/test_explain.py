"""Which programs a candidate is compared with, and what is made of their times."""

import pytest

from benchmarks.mutations import RELAY
from engine.evaluate.results import Comparison, Finding, RejectedError
from engine.explain.ablations import Ablations
from engine.explain.undoing import undoings
from engine.explain.worth import Worth, weigh
from engine.propose.coverage import design_space, gap
from engine.propose.knobs import find_knobs, retune
from engine.propose.lowering import lower
from engine.space.directive import Backend, Directive
from engine.space.legality import refusal
from engine.space.readback import stated_directive
from tests.support.cascades import make_cascade
from tests.support.sessions import with_comment

BEST = Directive.of(backend="gin", placement="tile-pipelined", chunks=5, completion="signal")
ONLY_GIN = {each: "only GIN crosses" for each in Backend if each != "gin"}
KNOB = "\nconstexpr int kUnrolled = 4;  // cuco: tune 2 4 8"


def undone(directive, zero=Backend.LSA, lacking=None):
    found = undoings(directive, zero, lacking or {}, RELAY.spec.schedule)
    return {each.dimension: each for each in found}


def ablations_of(moe, change, seed=None):
    seed = seed or moe.seed
    source = change(lower(seed, moe.spec.schedule, BEST))
    return source, Ablations(seed, moe.spec.schedule, source, BEST, {})


def in_kernels(source, text):
    start = source.index("\n", source.index("EVOLVE-BLOCK-START"))
    return source[:start] + text + source[start:]


def test_each_choice_is_undone_alone():
    found = undone(BEST)
    assert list(found) == ["backend", "placement", "completion", "chunks"]
    assert found["backend"].directive == Directive.of(**BEST.values() | {"backend": "lsa"})
    assert found["placement"].directive == Directive.of(backend="gin", completion="signal")
    assert (found["completion"].directive.chunks, found["chunks"].directive.chunks) == (5, 2)
    assert not any(each.note for each in found.values())
    assert undone(Directive.of(backend="lsa")) == {}


def test_what_must_change_with_a_choice_is_said():
    backend = undone(Directive.of(backend="gin", completion="signal-shadow"))["backend"]
    assert backend.note == "this also needs completion=barrier"


@pytest.mark.parametrize("zero", [Backend.GIN, Backend.LSA])
def test_a_backend_that_the_link_forces_says_why(zero):
    backend = undone(BEST, zero, ONLY_GIN)["backend"]
    assert (backend.directive, backend.note) == (None, "it cannot be undone: only GIN crosses")


def test_every_undoing_can_be_written_and_has_the_cautious_value():
    space = design_space({}, {}, RELAY.spec.schedule)
    for directive in space[:: len(space) // 12]:
        for name, each in undone(directive).items():
            assert not refusal(each.directive, {})
            assert not gap(each.directive, RELAY.spec.schedule)
            assert getattr(each.directive, name) == each.cautious != getattr(directive, name)


def test_a_knob_is_one_row_and_is_kept_in_the_others(moe):
    seed = in_kernels(moe.seed, KNOB)
    _, ablations = ablations_of(moe, lambda source: retune(source, {"kUnrolled": 8}), seed)
    rows = {each.choice: each for each in ablations.of_the_base(Backend.LSA)}
    assert ablations.of_the_schedule() is None
    assert "kernels" not in rows
    assert rows.pop("kUnrolled")[1:4] == ("8", "4", lower(seed, moe.spec.schedule, BEST))
    assert {find_knobs(each.source)["kUnrolled"].value for each in rows.values()} == {8}


def test_other_kernels_are_one_row_and_are_kept_in_the_others(moe):
    _, ablations = ablations_of(moe, lambda source: in_kernels(source, "\n// mine"))
    *others, kernels = ablations.of_the_base(Backend.LSA)
    assert (kernels.choice, kernels.source) == ("kernels", lower(moe.seed, moe.spec.schedule, BEST))
    assert all("// mine" in each.source for each in others)


class Times:
    """A person's schedule takes 1 ms and the rules' 2. Deferring takes 5, and LSA fails."""

    def compare(self, source, others, trusted):
        for other in others:
            is_wrong = stated_directive(other).backend == "lsa"
            yield (
                Finding("race", "a race")
                if is_wrong
                else Comparison(*map(self.of, (source, other)))
            )

    def of(self, source):
        is_deferred = stated_directive(source).placement == "deferred"
        return [1 if "// mine" in source else 5 if is_deferred else 2]


def test_a_persons_schedule_is_compared_with_the_rules_and_the_rest_start_from_theirs(moe):
    source, ablations = ablations_of(moe, lambda source: with_comment(source, "schedule", "mine"))
    schedule, placement, *_, backend = weigh(Times(), source, ablations, Backend.LSA, print)
    assert (schedule.choice, schedule.worth.saved.ms) == ("schedule", 1)
    assert "the other rows start from their code for the same directive" in schedule.note
    assert (placement.choice, placement.worth.ms_with, placement.worth.saved.ms) == (
        "placement",
        2,
        3,
    )
    assert (backend.worth, backend.note) == (None, "undone, it fails: race: a race")


def test_drift_cancels_and_a_difference_that_changes_sign_is_noise():
    drifting = [1 + step / 10 for step in range(11)]
    steady = Worth.of(Comparison(drifting, [ms + 0.01 for ms in drifting]))
    noisy = Worth.of(Comparison(drifting, [ms + (-1) ** i / 100 for i, ms in enumerate(drifting)]))
    assert steady.saved == pytest.approx((0.01, 0.01, 0.01))
    assert (steady.is_within_noise, noisy.is_within_noise) == (False, True)


def test_the_cascade_verifies_each_and_times_it_in_the_candidates_rounds(tmp_path):
    with make_cascade(tmp_path) as cascade:
        cascade.adopt_seed()
        racy, crash, slow = cascade.compare("fast", ["racy", "crash", "slow-last-rank"])
        assert (racy.kind, crash.kind) == ("mismatch", "crash")
        assert (slow.own, slow.other) == ([1] * 13, [8] * 13)
        with pytest.raises(RejectedError, match="rows=512"):
            list(cascade.compare("lazy-when-timed", ["honest"]))
