"""Each way of steering, by keys, against a detached engine, and its effect on the search."""

import os
import signal
from collections import Counter

import pytest

from tests.conftest import git
from tests.support.sessions import ran_only_the_like_of, with_comment
from tests.support.table import FEW


def ran_after(session, number):
    order = session.order()
    return [session.candidate(each) for each in order[order.index(number) + 1 :]]


async def test_approving_one_several_and_all(session, attached):
    session.start("--review", "directives", candidates=9)
    first, second, third, *rest = session.awaiting(7)
    async with attached() as person:
        await person.sees("7 to approve", f"Directive of #{first}")
        await person.press("a")
        await person.sees("3 of 9 tried", "waiting")
        assert session.order() == [1, 2, first]
        assert not session.candidate(second).has_code

        await person.sees(f"Directive of #{second}")
        await person.press("space", "space", "a")
        await person.sees("5 of 9 tried", "waiting")
        assert session.order()[3:] == [second, third]

        await person.press("A")
        await person.sees("finished")
    assert session.order()[5:] == rest


async def test_a_rejected_directive_never_comes_back(session, attached):
    session.start("--review", "directives", candidates=30)
    session.awaiting(8)
    times = Counter(each.directive for each in session.candidates())
    rejected = next(each for each in session.candidates()[2:] if times[each.directive] == 1)
    async with attached() as person:
        await person.select(rejected.id)
        await person.press("x")
        await person.answer("too many launches")
        await person.sees(f"rejected #{rejected.id}: too many launches")
        await person.press("r", "n")
        await person.sees("finished")
    assert session.candidate(rejected.id).reason == "too many launches"
    assert rejected.directive not in [each.directive for each in ran_after(session, 2)]


async def test_switching_to_the_review_of_diffs(session, attached, pace):
    running = session.hold()
    async with attached() as person:
        await person.press("r", "f")
        await person.sees("review diffs")
        pace.release()
        await person.sees("waiting")
        await person.select(number := session.awaiting()[0])
        await person.sees(f"Diff of #{number}", "Directive: backend=")
        assert session.order() == [1, 2, running]
        await person.press("a")
        await person.until(lambda: session.order() == [1, 2, running, number])


async def test_editing_a_directive_then_approving(session, attached):
    session.start("--review", "directives")
    number = session.awaiting(8)[0]
    async with attached() as person:
        await person.press("e")
        for pair in (("backend", "gin"), ("chunks", 12), ("issuer", "thread")):
            await person.point_at(*pair)
            await person.press("space")
        await person.press("enter")
        await person.sees(f"replaced #{number}", "3 of 12 tried")
    [ran] = ran_after(session, 2)
    assert ran.directive.matches({"backend": "gin", "chunks": 12, "issuer": "thread"})
    assert session.candidate(number).status == "dropped"


async def test_the_grid_says_at_once_what_is_wrong_and_stays_still(session, attached):
    session.prepare()
    async with attached((80, 24)) as person:
        await person.select(2)
        await person.press("s", "0", "d")
        grid = person.app.focused.region
        await person.point_at("placement", "tile-fused")
        await person.press("space")
        await person.sees("! lsa tile-fused barrier cta cannot be used: a barrier for each tile")
        await person.point_at("placement", "deferred")
        await person.press("space")
        await person.point_at("completion", "signal")
        await person.press("space")
        await person.point_at("ordering", "acquire")
        await person.press("space")
        await person.sees("(needs a model): the rules")
        await person.press("enter")
        await person.sees("✗ lsa deferred signal cta ordering=acquire cannot be used")
        assert person.app.focused.region == grid


async def test_the_cursor_finds_what_awaits_when_a_pin_withdraws_its_row(session, attached):
    session.start("--review", "directives", "--pin", "backend=gin")
    last = session.awaiting(8)[-1]
    session("pause")
    async with attached((80, 24)) as person:
        await person.select(last)
        session("pin", "backend=lsa")
        await person.sees("=lsa", f"Diff of #{session.status()['best']['id']} ")
        session("resume", "--detach")
        first = session.awaiting()[0]
        await person.sees(f"Directive of #{first}", "a approve")


async def test_what_runs_comes_back_into_sight_as_the_queue_shortens(session, attached):
    session.hold(candidates=10)
    async with attached((80, 24)) as person:
        await person.sees("7 next")
        running = session.step(4)
        await person.sees("3 next", f"▶ {running:2} ")


async def test_promoting_and_dropping(session, attached):
    running = session.hold()
    _, dropped, *_, last = session.queue()
    async with attached() as person:
        await person.select(last)
        await person.press("plus")
        await person.sees(f"promoted #{last}")
        await person.select(dropped)
        await person.press("x", "enter")
        await person.sees(f"dropped #{dropped}")
    session.finish()
    assert ran_after(session, running)[0].id == last
    assert dropped not in session.order()


async def test_pins_and_bans_bind_the_search(session, attached):
    running = session.hold(candidates=14)
    async with attached() as person:
        await person.press("p")
        await person.point_at("backend", "gin")
        await person.press("p", "i", "i")
        await person.point_at("issuer", "cta")
        await person.press("b")
        await person.sees("banned issuer=cta on island 1", "≠cta", "=gin")
        await person.press("escape")
        await person.sees("≠cta")
    session.finish()
    later = ran_after(session, running)
    assert {each.directive.backend for each in later} == {"gin"}
    assert {each.island for each in later if each.directive.issuer == "cta"} == {0}


async def test_a_pin_that_leaves_nothing_is_refused_with_the_reason(session, attached):
    session.prepare("--pin", "backend=host")
    async with attached() as person:
        await person.press("p")
        await person.point_at("issuer", "warp")
        await person.press("p")
        await person.sees("✗", "issuer=warp")
        assert len(session.status()["rules"]) == 1
        await person.point_at("backend", "host")
        await person.press("p")
        await person.sees("unpinned backend")
    assert {each["directive"]["backend"] for each in session.finish()[2:]} > {"host"}


async def test_pinning_a_whole_directive_and_lifting_it(session, attached, pace):
    session.prepare(*FEW)
    pace.release()
    async with attached() as person:
        await person.select(5)
        await person.press("p", "w", "escape", "R")
        await person.sees("nothing new is left to try")
        assert ran_only_the_like_of(session, 5)
        await person.press("p", "c", "escape", "R")
        await person.sees("12 of 12 tried")


async def test_lifting_a_ban(session, attached):
    running = session.hold(candidates=20)
    session("ban", "backend=gin")
    async with attached() as person:
        await person.press("p")
        await person.point_at("backend", "gin")
        await person.press("b")
        await person.sees("unbanned backend=gin")
    session.finish()
    assert "gin" in {each.directive.backend for each in ran_after(session, running)}


async def test_a_queued_candidate_that_is_vetoed_never_runs(session, attached, pace):
    session.hold(candidates=20)
    vetoed = session.candidate(session.queue()[1])
    async with attached() as person:
        await person.select(vetoed.id)
        await person.press("v")
        await person.sees("It will never run.")
        await person.press("enter")
        await person.sees(f"vetoed #{vetoed.id}")
    assert len(session.finish()) == 20
    assert str(vetoed.directive) not in pace.started()


async def test_a_veto_cancels_what_runs(session, attached, pace):
    running = session.hold()
    hanging = session.hanging()  # a shell, and at times the copy that it forks
    assert hanging
    async with attached() as person:
        await person.select(running)
        await person.press("v")
        await person.sees("It is cancelled.")
        await person.press("enter")
        await person.until(lambda: not any(each.is_running() for each in hanging))
    session.finish()
    assert session.candidate(running).status == "vetoed"
    assert session.candidate(running).measurement is None


async def test_a_veto_moves_the_best_branch_and_can_be_lifted(session, attached):
    session.start(manner="--headless")
    best = session.status()["best"]
    async with attached() as person:
        await person.press("v")
        await person.sees("The best branch moves.")
        await person.answer("reads past the window")
        await person.sees(f"vetoed #{best['id']}")
        assert session.tip("best") == session.status()["best"]["commit"] != best["commit"]
        assert session.candidate(best["id"]).veto == "reads past the window"
        assert f"★ #{best['id']} " not in person.screen()
        await person.press("v")
        await person.sees(f"★ #{best['id']} ")
    assert session.tip("best") == best["commit"]


async def test_undo(session, attached):
    session.prepare()
    number = session.queue()[0]
    async with attached() as person:
        await person.select(number)
        await person.press("x", "enter")
        await person.sees(f"dropped #{number}; R resumes")
        await person.press("u")
        await person.sees("undid")
    session.finish()
    assert number in session.order()


@pytest.mark.parametrize("source", ["preset", "directive", "file", "revision"])
async def test_seeding_a_new_island(session, attached, repo, source):
    running = session.hold()
    quick = with_comment(session.source(2), "kernels", "table: 0.1")
    (path := repo / session.read(lambda s: s.setup.path_of(s.setup.source))).parent.mkdir(
        parents=True, exist_ok=True
    )
    path.write_text(quick)
    git("add", "-f", path)
    git("commit", "-qm", "Quicker")
    keys = {
        "preset": ["p", "4"],
        "directive": ["d", "j", "j", "l", "space", "enter"],
        "file": ["f", *str(path.relative_to(repo)), "enter"],
        "revision": ["r", *"main", "enter"],
    }
    async with attached() as person:
        await person.select(2)
        await person.press("s", "n", *keys[source])
        await person.sees("seeded island 2", "Island 2")
    session.finish()
    seeded = ran_after(session, running)[0]
    assert (seeded.origin, seeded.island, seeded.status) == ("person", 2, "verified")
    if source in ("file", "revision"):
        assert session.source(seeded.id) == quick
    else:
        chunks = 4 if source == "preset" else 3
        assert seeded.directive.matches({"backend": "lsa", "chunks": chunks})


async def test_a_candidate_founds_an_island(session, attached):
    session.hold(results=2, candidates=20)
    async with attached() as person:
        await person.select(3)
        await person.press("s", "n", "c")
        await person.sees("seeded island 2 with #3")
    assert 3 in [each["parent"] for each in session.finish() if each["island"] == 2]


async def test_a_refused_form_keeps_what_was_typed(session, attached):
    session.prepare()
    async with attached() as person:
        await person.press("s", "0", "f")
        await person.answer("no-such.cu")
        await person.sees("✗", "File         no-such.cu")
    assert session.steering()[-1] == "pause"


async def test_a_file_in_the_inbox_shows_up(session, attached, repo):
    session.hold()
    async with attached() as person:
        quick = with_comment(session.source(2), "kernels", "table: 0.1")
        (repo / ".cuco/inbox/mine.cu").write_text(quick)
        await person.sees("from mine.cu", "(yours)")
    session.finish()
    assert session.status()["best"]["score"] > 10


async def test_a_note_and_the_budget(session, attached):
    session.hold()
    async with attached() as person:
        await person.press("n")
        await person.answer("keep tiles at 128")
        await person.press("b")
        await person.answer("many")
        await person.sees("candidates cannot be 'many'")
        await person.press("ctrl+u", "6", "enter")
        await person.sees("of 6 tried  no model")
    assert len(session.finish()) == 6
    assert [e.text for e in session.read(lambda s: s.journal.notes())] == ["keep tiles at 128"]


async def test_approving_an_unchecked_candidate(session, attached, tmp_path):
    session.start(candidates=3, manner="--headless")
    source = with_comment(session.source(2), "kernels", "table: 0.1 // table: unchecked")
    (tmp_path / "ptx.cu").write_text(source)
    session("seed", tmp_path / "ptx.cu")
    number = session.finish()[-1]["id"]
    async with attached() as person:
        await person.press("slash", *"unchecked", "enter")
        await person.sees("inline PTX", "a approve")
        await person.press("a")
        await person.sees(f"★ #{number} ")
    assert session.tip("best") == session.candidate(number).commit


@pytest.mark.parametrize(("key", "state"), [("P", "paused"), ("S", "stopped")])
async def test_halting_and_resuming(session, attached, pace, key, state):
    session.hold()
    async with attached() as person:
        await person.press(key)
        await person.sees(f"s is {state}", "R resume")
        assert not session.hanging()
        pace.release()
        await person.press("R")
        await person.sees("finished", "12 of 12 tried")


async def test_a_dead_engine_is_shown_dead_with_a_key_to_resume(session, attached, pace):
    session.hold()
    async with attached() as person:
        await person.sees("▶ running")
        os.kill(session.progress().pid, signal.SIGKILL)
        await person.sees("✗ dead: R resumes")
        assert "running" not in person.screen()
        pace.release()
        await person.press("R")
        await person.sees("finished", "12 of 12 tried")
        await person.press("R")
        await person.sees("Resume with a larger budget")
        await person.answer("14")
        await person.sees("14 of 14 tried")
    session.reach("finished")
    session.check_git()


async def test_the_palette_runs_a_command(session, attached):
    session.hold()
    async with attached() as person:
        await person.press("colon", *"pause")
        await person.until(lambda: "free the GPU" in (s := person.screen()) and "Approve" not in s)
        await person.press("enter")
        await person.sees("s is paused")
    assert session.progress().state == "paused"


async def test_steering_from_elsewhere_shows_up(session, attached):
    session.hold()
    async with attached() as one:
        session("note", "from another terminal")
        await one.sees("note: from another terminal")
