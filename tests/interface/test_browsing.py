"""Moving about, the diff, the pages, and starting or switching sessions."""

import json
from collections import Counter

import pytest

from cuco_tui.pages.chart import search_seconds
from cuco_tui.widgets import code
from tests.conftest import ROOT, git


@pytest.fixture
def finished(session):
    session.start(candidates=20, manner="--headless")
    return session


async def test_it_opens_on_the_champion_and_agrees_with_the_command(finished, attached):
    best = finished.status()["best"]
    async with attached() as person:
        await person.sees(f"★ #{best['id']} {best['score']:.2f}x {best['ms']:.3f} ms", "made up")
        await person.sees(f"Diff of #{best['id']} against #{best['parent']} (parent)")
        await person.press("G", "asterisk")
        assert person.app.screen.selected.id == best["id"]


async def test_the_diff_is_against_the_parent_the_seed_or_the_marked(finished, attached):
    async with attached() as person:
        await person.select(4)
        await person.press("m")
        await person.select(3)
        await person.sees("Diff of #3 against #4 (marked)")
        await person.press("d")
        await person.sees("Diff of #3 against #2 (parent)")
        await person.press("d")
        await person.sees("Diff of #3 against #1 (seed)")
        await person.select(1)
        await person.sees("Source of #1")


@pytest.mark.parametrize(("width", "count"), [(80, 1), (200, 2)])
async def test_the_diff_is_side_by_side_when_wide(finished, attached, width, count):
    async with attached((width, 40)) as person:
        lines = person.screen().splitlines()
    assert max(line.count("// Directive: backend") for line in lines) == count


def test_a_diff_gives_back_both_sources():
    before = [f"line {n}" for n in range(40)]
    after = ["first", *before[:10], *before[12:30], "changed", *before[31:], "last"]
    runs = code.compare(*(code.split("\n".join(each)) for each in (before, after)))
    for side, text in enumerate((before, after)):
        shown = [pair[side] for run in runs if isinstance(run, list) for pair in run if pair[side]]
        assert all(text[line.number - 1] == line.text for line in shown)
        assert len(shown) + sum(run for run in runs if isinstance(run, int)) == len(text)
        changed = {line.text for line in shown if line.sign != " "}
        assert changed == set(text) - set((after, before)[side])


async def test_the_cursor_stays_on_its_candidate_as_results_come(session, attached, pace):
    number = session.hold(candidates=20)
    async with attached() as person:
        await person.select(number)
        pace.release()
        await person.sees("20 of 20 tried")
        assert person.app.screen.selected.id == number


async def test_the_filter(finished, attached):
    finished.seed_a_failure()
    assert finished.finish()[-1]["status"] == "failed"
    failed = {finished.candidate(each).directive for each in finished.ids("failed")}
    async with attached() as person:
        everything = len(person.app.focused.rows)
        await person.press("slash", *"failed", "enter")
        shown = [(row.candidate.status, row.candidate.directive) for row in person.app.focused.rows]
        assert Counter(shown) == {("failed", each): 1 for each in failed}
        await person.press("slash", *" nothing")
        await person.sees("Nothing matches.")
        await person.press("enter", "v")
        await person.sees("No candidate is selected.")
        await person.press("escape")
        await person.sees("★")
        assert len(person.app.focused.rows) == everything > len(failed)


async def test_the_tree_has_each_candidate_under_its_parent(finished, attached):
    async with attached() as person:
        await person.press("T")
        line = []
        for row in person.app.focused.rows:
            del line[len(row.guide) // 2 :]
            assert row.candidate.parent == (line[-1] if line else None)
            line.append(row.candidate.id)
        assert len(person.app.focused.rows) == 20
        await person.press("g", "j", "j", "enter")
        await person.sees("Details of #3", finished.candidate(3).commit, "cuco check moe")
        await person.press("escape", "o")
        await person.sees("Diff of #3")


async def test_a_page_that_is_opened_again_is_up_to_date(finished, attached):
    async with attached() as person:
        await person.select(3)
        await person.press("enter", "T", "enter", "T", "escape")
        await person.select(4)
        finished("veto", 4, "--reason", "meanwhile")
        await person.sees("vetoed #4")
        await person.press("enter")
        await person.sees("Details of #4", "reason     meanwhile")
        await person.press("T")
        assert person.app.screen.selected.id == 4
        await person.sees("⊘ 4")


async def test_the_log_shows_an_undo(finished, attached):
    finished("note", "a first thought")
    async with attached() as person:
        await person.press("L")
        await person.sees("you    note: a first thought")
        await person.press("u")
        await person.sees("a first thought (undone)")
        await person.press("slash", *"champion")
        assert {row.kind for row in person.app.screen.query_one("Events").rows} == {"champion"}


async def test_copying_saves_a_file_too(finished, attached, repo):
    async with attached() as person:
        await person.select(3)
        await person.press("y")
        await person.sees(path := ".cuco/sessions/s/copies/3.cu")
        assert person.app.clipboard == (repo / path).read_text() == finished.source(3)


async def test_the_chart_leaves_out_pauses(session, attached):
    session.prepare()
    session.finish()
    [(paused, resumed)] = session.read(lambda store: store.journal.breaks())
    async with attached() as person:
        await person.press("c")
        await person.sees("Speed-up over time, made up", "the limit, 3.33x", "━━━")
    assert paused < resumed
    assert search_seconds([101, 103, 121, 152], 100, [(105, 120), (122, 150)]) == [1, 3, 6, 9]


async def test_the_timeline_of_a_measured_session_is_modelled_and_says_so(
    session, attached, emulator
):
    session.start(workload=ROOT / "benchmarks/relay", candidates=3, manner="--headless")
    async with attached() as person:
        await person.press("t")
        await person.until(lambda: person.screen().count("ms modelled") == 2)
        await person.sees("Timeline, modelled on shared-gpu-hbm", "4.000 ms measured", "▓", "█")


async def test_every_screen_fits_into_a_tiny_terminal(finished, attached):
    async with attached((24, 7)) as person:
        for key in (
            "z",
            "enter",
            "E",
            "c",
            "T",
            "L",
            "M",
            "N",
            "question_mark",
            "slash",
            *"vpsnbrw",
        ):
            await person.pilot.press(key, "escape")
        await person.pilot.resize_terminal(140, 40)
        await person.sees("1 Directives", "2 Islands", "3 Diff")
    assert finished.steering() == []


async def test_the_start_screen(cuco, pace, attached, status):
    async with attached((80, 24)) as person:
        await person.sees("New session in my repo", "✓ git")
        await person.answer("nope")
        await person.sees("✗", "nope")
        await person.press("ctrl+u", *"moe", *["down"] * 4, "5", "down", "down", "right", "down")
        await person.answer("tokens=512")
        await person.sees("moe-1", "3 to approve")
    assert "tokens=512" in cuco("status").stdout
    assert (status()["review"], status()["budget"]["candidates"]) == ("directives", 5)


async def test_the_start_screen_asks_about_a_tracked_workload(cuco, repo, pace, attached):
    cuco("init", "moe")
    with (repo / "workloads/moe/workload.toml").open("a") as manifest:
        manifest.write('[environment]\nNCCL_DEBUG = "[/warn]"\n')
    git("add", ".")
    async with attached((80, 24)) as person:
        await person.answer("moe")
        await person.sees("Trust these settings?", '"NCCL_DEBUG": "[/warn]"')
        await person.press("enter", "escape")
        await person.sees("New session in my repo")
        assert not (repo / ".cuco/sessions").exists()
        await person.press("enter")
        await person.sees("Trust these settings?")
        await person.press("y")
        await person.sees("moe-1")


async def test_switching_sessions(finished, attached, cuco):
    finished.another("newer").start(candidates=3, manner="--headless")
    async with attached() as person:
        await person.sees("newer", "3 of 3 tried")
        await person.press("T", "w", "2")
        await person.sees("20 of 20 tried", "1 Directives")
        await person.press("T")
        assert len(person.app.focused.rows) == 20
        await person.press("w", "n")
        await person.sees("New session")
        await person.press("escape", "n")
        await person.answer("for the older one")
        await person.sees("kept the note")
    assert finished.steering() == ["for the older one"]
    assert len(json.loads(cuco("sessions", "--json").stdout)) == 2
