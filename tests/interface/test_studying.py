"""The pages that measure a timeline and explain a candidate."""

import pytest

from tests.support import table_engine


@pytest.fixture(autouse=True)
def finished(session, monkeypatch):
    monkeypatch.setattr("cuco_tui.screens.background.COMMAND", (*table_engine.COMMAND, "cuco"))
    session.start(
        "--pin", "backend=gin", "--pin", "completion=signal", candidates=3, manner="--headless"
    )
    # Or the page would trace them on the emulator.
    monkeypatch.setattr("engine.explain.timelines.model_timeline", lambda store, number: None)


async def test_a_key_measures_both_timelines(attached):
    async with attached() as person:
        await person.press("t", "!")
        await person.until(lambda: person.screen().count("unrecorded)") == 2)
        await person.sees("Timeline, measured on Paper GPU", "experts", "put 30.0 MB")


async def test_other_hardware_is_refused_on_the_page(session, attached):
    session.pace.move_to("Another GPU")
    async with attached((200, 40)) as person:
        await person.press("t", "!")
        await person.sees("error: s ran on Paper GPU", "this is Another GPU")


async def test_the_keys_work_while_it_explains(session, attached):
    session.pace.allow(0)
    async with attached() as person:
        await person.press("E")
        await person.sees("Press ! to undo")
        await person.press("!")
        await person.sees("undoing")
        await person.press("!")
        await person.sees("still at work")
        await person.press("escape")
        await person.sees("1 Directives")
        session.pace.release()
        await person.press("E")
        await person.sees("completion: signal", "1.111x")
