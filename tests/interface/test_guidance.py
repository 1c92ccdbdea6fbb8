"""What the screens say to a person, and that no key leads to a dead end."""

import re
import shutil

import pytest

from cuco_tui.glossary import VALUES
from cuco_tui.keyboard.remedies import in_keys
from cuco_tui.widgets.matching import has_words
from engine.store.records import State
from tests.conftest import ROOT, open_store
from tests.support.lineages import planted
from tests.support.stored_calls import add_draft


@pytest.fixture
def finished(session):
    session.start(candidates=5, manner="--headless")
    return session


async def test_only_keys_and_fields_that_apply_are_offered(finished, attached):
    async with attached((80, 24)) as person:
        await person.sees("X export  H report  R try more", "q quit")
        assert "$" not in person.screen()
        await person.select(1)
        assert "veto" not in person.screen() and "export" not in person.screen()
        await person.press("b")
        await person.sees("with no model, nothing is spent")
        assert "Dollars" not in person.screen()
        finished.read(add_draft)  # which names a model
        await person.press("escape")
        await person.sees("$0.00/$10")
        await person.press("b", "down")
        await person.answer("2.5")
        await person.sees("$0.00/$2.50")


async def test_a_complaint_goes_with_the_next_key(finished, attached):
    async with attached((80, 24)) as person:
        await person.press("u")
        await person.sees("nothing to undo")
        await person.press("j")
        await person.until(lambda: "nothing to undo" not in person.screen())
        await person.press("c", "slash")
        await person.sees("this page has no list to filter")


async def test_tab_reaches_the_panes_that_a_zoom_hides(finished, attached):
    async with attached((80, 24)) as person:
        await person.press("z", "tab")
        await person.sees("2 Islands")
        assert "1 Directives" not in person.screen()
        await person.press("shift+tab", "shift+tab")
        await person.sees("3 Diff")


async def test_the_filter_takes_the_words_of_a_row_and_keeps_the_cursor(finished, attached):
    async with attached((80, 24)) as person:
        await person.select(1)
        await person.press("slash", *"gen")
        assert [row.candidate.id for row in person.app.screen.query_one("#directives").rows] == [2]
        await person.press("escape")
        await person.select(1)
        await person.press("slash", "~", "escape")
        assert person.app.screen.selected.id == 1
        await person.press("question_mark", "slash", *"shd")
        await person.sees("signal-shadow", "shadow, shd)")
        assert "Approve" not in person.screen()


async def test_the_filter_does_not_find_gin_in_engine(session, attached):
    session.start("--pin", "backend=copy-engine", candidates=4, manner="--headless")
    async with attached((80, 24)) as person:
        await person.press("slash", *"engine", "enter")
        assert person.app.screen.selected.directive.backend == "copy-engine"
        for page, word in (("1", "gin"), ("L", "gin"), ("question_mark", "gine")):
            await person.press("escape", page, "slash", *word, "enter")
            await person.sees("Nothing matches.")


@pytest.mark.parametrize(
    ("word", "is_found"),
    [
        ("pipe", True),
        ("taper", True),
        ("ktaper=", True),
        ("-2", True),
        ("ile", False),
        (".", False),
    ],
)
def test_a_filters_word_begins_one_of_the_texts(word, is_found):
    assert has_words("tile-pipelined kTaper=-2", [word]) is is_found


async def test_a_long_reason_for_stopping_is_not_cut(finished, attached):
    reason = "the seed failed its own check, and this is the reason, in full"
    with open_store() as store:
        store.set_state(State.STOPPED, reason)
    async with attached((80, 24)) as person:
        await person.sees(f"! T{reason[1:]}")


async def test_a_narrow_header_names_the_profile_of_a_modelled_time(finished, attached):
    modelled = "'$.target', 'emulator', '$.link', NULL, '$.timing', 'modelled'"
    with open_store() as store:
        sql = f"UPDATE measurement_keys SET key = json_set(key, {modelled}, '$.hardware', ?)"
        store.db.execute(sql, "the roce profile, 2 nodes")
        store.db.execute("UPDATE session SET unsandboxed = NULL")
    async with attached((80, 24)) as person:
        await person.sees("% hidden", "  the roce profile, 2 nodes · modelled")


async def test_the_screen_beneath_a_dialog_stays_up_to_date(finished, attached):
    async with attached() as person:
        await person.press("p", "p")
        backend = person.app.focused.current[1]
        await person.sees("Pin (=)", f"1 Directives ={backend}")


async def test_while_the_first_candidate_runs(session, attached):
    """The seconds show that the engine is alive, so it is the words that are cut."""
    session.pace.allow(0)
    session.start()
    session.held(0)
    with open_store() as store:
        store.db.execute("UPDATE session SET activity = ?", "doing something slow " * 9)
    async with attached((80, 24)) as person:
        await person.until(
            lambda: re.search(r"running: doing something.*…, \d+ s ", person.screen())
        )
        await person.select(2)
        await person.press("E")
        await person.sees("nothing to explain")
        assert "work it out" not in person.screen()


async def test_a_review_is_led_to_what_awaits(session, attached):
    session.prepare()
    first = session.queue()[0]
    with open_store() as store:
        store.set_family(first, None, (("kTaper", 2),))
    async with attached((80, 24)) as person:
        await person.press("G", "r", "d")
        await person.sees("a approve", f"Directive of #{first}")
        assert re.search(r"kTaper +\+ 2 +a knob in the source", person.screen())
        await person.press("space", "space")
        await person.sees("a approve 2 ticked")
        await person.press("escape", "G")
        await person.sees(f"A approve all {len(session.ids('awaiting'))}")


async def test_the_grid_gives_a_long_meaning_in_full(finished, attached):
    async with attached((80, 24)) as person:
        await person.press("p")
        await person.point_at("placement", "tile-fused")
        await person.sees(f"┃ {VALUES['placement']['tile-fused'].split()[-1]} ")


async def test_the_start_screen_offers_the_repositorys_own_workload(repo, attached, monkeypatch):
    monkeypatch.setattr("engine.doctor.examine", list)
    for folder in ("workloads/far", "near"):
        (repo / folder).mkdir(parents=True)
        (repo / folder / "workload.toml").touch()
    async with attached((80, 24)) as person:
        await person.sees("Workload     ./near ")
        await person.press(*"./w")
        await person.sees("./workloads/far")


@pytest.mark.parametrize(
    ("remedy", "said"),
    [
        ("Wait. `cuco resume --budget USD` allows more.", "Wait. The key R allows more."),
        (
            "Choose one in `cuco list`; `cuco show 7` says why.",
            "Choose one in the table; Enter says why.",
        ),
        ("Check it, then run `cuco resume`.", "Check it, then press R."),
        ("Get another allocation, and run `cuco resume` in that.", None),
        ("`cuco resume --parallel N` runs fewer.", None),
        ("Start from `cuco show ID --source`.", None),
        ("Run `cuco doctor`.", None),
    ],
)
def test_a_remedy_names_a_key_only_if_that_does_the_same(remedy, said):
    assert in_keys(remedy) == (said or remedy)


async def test_a_program_with_no_markers_and_no_stages(cuco, repo, attached, monkeypatch):
    shutil.copy(ROOT / "docs/examples/1-standalone/smooth.cu", repo)
    cuco("init", "smooth.cu")
    with planted(repo):
        pass
    monkeypatch.setenv("EDITOR", "true")
    assert "nothing was changed" in cuco("seed", "--edit", 1, code=2).stderr
    monkeypatch.setenv("EDITOR", "sed -i 's/kThreads = 32/kThreads = 64/'")
    cuco("seed", "--edit", 1)
    assert "kThreads = 64" in cuco("show", 2, "--source").stdout
    async with attached((80, 24)) as person:
        await person.press("E")
        await person.sees("The workload has no [schedule]")
        assert "work it out" not in person.screen()
