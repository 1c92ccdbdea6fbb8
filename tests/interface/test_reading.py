"""The commands that read a session, beside the interface."""

import re

from cuco_tui import explanation
from engine.evaluate.results import Comparison, MeasurementKey
from engine.explain.worth import Row, Worth


def test_show_and_diff_are_of_the_champion_unless_told(session, cuco):
    session.start(candidates=4, manner="--headless")
    best = session.status()["best"]["id"]
    for command in ("show", "diff"):
        unnamed = cuco(command)
        assert unnamed.stdout == cuco(command, best).stdout == cuco(command, f"#{best}").stdout
        assert unnamed.stdout != cuco(command, 1).stdout
        assert unnamed.stderr == f"#{best} is the champion\n"
    assert "'best' is not a candidate's number" in session.refuses("veto", "best")
    assert f"vetoed #{best}" in session("veto", f"#{best}")


def test_the_timeline_ends_with_its_picture(session):
    session.start(candidates=2, manner="--headless")
    *_, computes, sends, axis, _ = session("timeline").splitlines()
    assert re.fullmatch(r"rank 0 compute █{43}▄·{21}", computes)  # the table's first two thirds
    assert re.fullmatch(r" +send ·{32}[░▓]▓{32}", sends)  # and its second half
    assert axis.split()[:2] == ["ms", "└0"]


async def test_the_status_counts_what_the_header_counts(session, attached, cuco):
    session.prepare(results=2)
    async with attached() as person:
        await person.sees("3 of 12 tried")
    assert f"3 of 12: 3 verified; besides, {len(session.queue())} queued" in session("status")
    assert re.search(r"paused +3 of 12 ", cuco("sessions").stdout)


def test_an_explanation_points_out_only_a_choice_that_loses_time():
    def said(*times):
        rows = [Row(name, "1", "0", "", Worth.of(Comparison([2] * 3, ms))) for name, ms in times]
        key = MeasurementKey("a card", "tools", "gpu", None, 2, {}, "measured")
        return " ".join(map(str, explanation.draw(rows, key).renderables))

    good, noisy, bad = ("good", [3, 3, 3]), ("noisy", [1.8, 1.9, 2.2]), ("bad", [1, 1, 1])
    assert "faster with bad=0. " in said(good, noisy, bad)
    assert "faster" not in said(good, noisy)
