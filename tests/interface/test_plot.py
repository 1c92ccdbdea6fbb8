"""The chart's characters."""

import pytest

from cuco_tui.widgets.plot import Plot


def drawn(plot, width, height):
    return [line.plain for line in plot.draw(width, height)]


def test_points_the_best_so_far_and_the_limit():
    assert drawn(Plot([0, 4, 6, 10], [1, 2, 1.5, 1], 3, False), 17, 8)[:-1] == [
        "3.00x┤╌╌╌╌╌╌╌╌╌╌╌",
        "     │           ",
        "2.00x┤    ★━━━━━━",
        "     │      •    ",
        "1.00x┤•━━━      •",
        "     └┬────┬────┬",
        "      0    5   10",
    ]


@pytest.mark.parametrize("scores", [[0], [-3, -3], [1e-12, 2e-12], [1e300, -1e300]])
@pytest.mark.parametrize("size", [(1, 1), (60, 12)])
def test_any_scores_of_an_evaluator_have_one_champion(scores, size):
    assert "".join(drawn(Plot([0] * len(scores), scores, None, True), *size)).count("★") == 1
