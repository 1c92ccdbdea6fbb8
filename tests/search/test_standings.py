import pytest

from engine.evaluate.results import Limit, Timing
from engine.evaluate.statistics import measurement
from engine.store.records import Candidate, Origin
from engine.store.standings import share_of_limit

LIMIT = Limit(Timing(2, 2, 2), Timing(1, 1, 1), "gin")


def raced(origin, ms, baseline_ms):
    blank = Candidate._make([None] * len(Candidate._fields))
    measured = measurement([ms] * 3, [baseline_ms] * 3)
    return blank._replace(origin=origin, admitted=True, measurement=measured)


@pytest.mark.parametrize("slowdown", [1, 2.5])
@pytest.mark.parametrize("baseline_ms", [4, 6], ids=["generation 0 is the baseline", "the seed is"])
def test_a_disturbed_generation_zero_does_not_flatter_the_champion(baseline_ms, slowdown):
    zero = raced(Origin.FAST_PATH, 4 * slowdown, baseline_ms * slowdown)
    champion = raced(Origin.RULES, 2.5, baseline_ms)
    assert share_of_limit([zero, champion], champion, LIMIT) == pytest.approx(0.75)


def test_there_is_no_share_without_a_generation_zero():
    champion = raced(Origin.RULES, 2.5, 4)
    assert share_of_limit([champion], champion, LIMIT) is None
