"""Every way to cheat that docs/verification.md lists is tried. benchmarks/faults.py has real
programs for a GPU; here a stand-in worker plays those that test_cascade.py does not."""

import pytest

from benchmarks.faults import FAULTS, Row
from engine.evaluate.results import Finding, Limit, Outcome, Timing
from tests.conftest import ROOT
from tests.support.cascades import MANIFEST, make_cascade
from tests.support.table import timed

TOLERANCE = "tolerance = 1e-5,"


@pytest.fixture(scope="module")
def cascade(tmp_path_factory):
    manifest = MANIFEST.replace("tolerance = 0,", TOLERANCE)
    assert TOLERANCE in manifest
    with make_cascade(tmp_path_factory.mktemp("cheats"), manifest=manifest) as cascade:
        cascade.adopt_seed()
        yield cascade


def test_each_row_of_the_manuals_table_has_a_real_program():
    page = (ROOT / "docs/verification.md").read_text()
    table = page.partition("| A candidate could |")[2].partition("\n\n")[0].splitlines()[2:]
    assert {line.split("|")[1].strip() for line in table} == set(Row) - {Row.HANG}
    assert {each.row for each in FAULTS.values()} == set(Row) - {Row.PHYSICS}


def test_a_fault_counts_as_caught_only_by_its_own_finding_or_charge():
    wrong, stalling = FAULTS["writes zeros"], FAULTS["quick for one measurement"]
    outcomes = Outcome(Finding("mismatch", "")), Outcome(Finding("build", "")), timed(2), timed(102)
    assert [wrong.is_caught(each) for each in outcomes] == [True, False, False, False]
    assert [stalling.is_caught(each) for each in outcomes] == [False, False, False, True]


@pytest.mark.parametrize(
    "cheat", ["zeros", "one-nan", "skips-a-tile", "half-precision", "right-one-in-ten"]
)
def test_wrong_values_do_not_pass_within_a_tolerance(cascade, cheat):
    assert cascade.evaluate(cheat).failure.kind == "mismatch"


def test_its_own_verdict_is_only_a_log(cascade):
    outcome = cascade.evaluate("own-verdict")
    assert "Verification: PASS" in outcome.log
    assert (outcome.failure.kind, outcome.score) == ("mismatch", None)


def test_luck_does_not_outlast_the_second_measurement(cascade):
    outcome = cascade.evaluate("lucky", to_beat=1)
    assert [each.score for each in outcome.measurements] == [4, 0.5]
    assert outcome.score == 0.5


def test_a_time_under_the_limit_is_verified_on_new_shapes(cascade, monkeypatch):
    assert cascade.evaluate("knows-its-checks").score == 4
    monkeypatch.setattr(cascade, "limit", Limit(Timing(2, 2, 2), Timing(1, 1, 1), "gin"))
    assert cascade.evaluate("knows-its-checks").failure.kind == "mismatch"
