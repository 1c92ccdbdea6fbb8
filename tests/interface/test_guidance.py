"""What the screens say to a person, and that no key leads to a dead end."""

import re

import pytest

from engine.session.records import State
from tests.conftest import open_store
from tests.stored_calls import add_draft


@pytest.fixture
def finished(session):
    session.start(candidates=5, manner="--headless")
    return session


async def test_only_keys_and_fields_that_apply_are_offered(finished, attached):
    async with attached((80, 24)) as person:
        await person.sees("X export  H report  R try more", "q quit")
        assert "$" not in person.screen()
        await person.select(1)
        assert "veto" not in person.screen()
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


async def test_a_long_reason_for_stopping_is_not_cut(finished, attached):
    reason = "the seed failed its own check, and this is the reason, in full"
    with open_store() as store:
        store.set_state(State.STOPPED, reason)
    async with attached((80, 24)) as person:
        await person.sees(f"! T{reason[1:]}")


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
            lambda: re.search(r"running doing something.*…, \d+ s ", person.screen())
        )
        await person.select(2)
        await person.press("E")
        await person.sees("nothing to explain")
        assert "work it out" not in person.screen()
