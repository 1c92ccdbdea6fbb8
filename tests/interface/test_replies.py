"""Calls that a test puts into the store itself: long, many, hostile, or growing by the line."""

import random

import pytest

from cuco_tui.keyboard import keys
from cuco_tui.state.tally import Tally, by_directive
from cuco_tui.widgets.calls import Ledger
from cuco_tui.widgets.prose import Prose
from engine.clock.lanes import Lanes
from engine.config import ModelSettings
from engine.store.calls import Calls, CallState, Purpose
from engine.store.records import Status
from tests.conftest import open_store
from tests.support.stored_calls import HOSTILE, MODEL, REPLY, add_call, add_draft, fill
from tests.support.table import timed

STREAMING = 5  # the call that `fill` leaves in flight


@pytest.fixture
def store(session):
    session.start(candidates=4, manner="--headless")
    with open_store() as store:
        yield store


@pytest.mark.parametrize("to_the_pane", [["3"], ["M", "2"]])
async def test_a_reply_is_followed_unless_scrolled_away_from(store, attached, to_the_pane):
    _, writing = fill(store)

    async def grow(lines):
        store.calls.set_reply(STREAMING, "\n".join(f"line {n}." for n in range(lines)))
        person.app.view.poll()
        await person.pilot.pause()

    async with attached((80, 24)) as person:
        await person.select(writing)
        await person.press(*to_the_pane)
        await grow(100)
        await person.sees("line 99.")
        await person.press("k", "k")
        await grow(200)
        assert "line 97." in person.screen()
        await person.press("G")
        await grow(300)
        await person.sees("line 299.")


async def test_no_key_harms_a_draft_or_the_interface(store, attached):
    refused, _ = fill(store)
    unstated = add_draft(store)
    store.set_lanes(1, Lanes("made-up", 4, [[(0, 2)]], [[(2, 4)]]))  # or `t` would trace the seed
    looking = [each.keys for each in keys.LOOK if each.keys != "question_mark"]
    async with attached((80, 24)) as person:
        for number in (refused, unstated):
            await person.select(number)
            for key in (*looking, *"aexvps"):
                await person.press(key, "escape")
                assert person.app.screen.selected.id == number, key
    assert [store.candidate(each).status for each in (refused, unstated)] == ["dropped", "queued"]


async def test_a_reply_stays_text_and_a_huge_line_is_cut(store, attached):
    _, writing = fill(store)
    store.set_model_settings(ModelSettings(models=(HOSTILE,)), ModelSettings())
    store.change(writing, model=HOSTILE, rationale=HOSTILE)
    store.calls.set_reply(STREAMING, f"{'界' * 10**6}\n```cuda\n{HOSTILE}")
    store.summaries.add(HOSTILE, HOSTILE, HOSTILE)
    store.db.update("session", 1, {"unsandboxed": HOSTILE})
    store.change_controls(halt_cause=HOSTILE, halt_remedy=HOSTILE * 1000)
    async with attached() as person:
        await person.select(writing)
        await person.sees("988,000 more characters", "not sandboxed")
        for key in ("enter", "M", "N"):
            await person.press(key)
            assert person.screen().count(r"x[/tid]; [bold]\x1b[31m") > 3
            assert "\x1b" not in person.screen()


async def test_of_thousands_of_calls_only_what_has_changed_is_read(store, attached, monkeypatch):
    _, writing = fill(store)
    with store.transaction():
        for _ in range(3000):
            add_call(store, None, Purpose.SUMMARY, "Short.")
        prompt = "\n".join(f"Row {n} of a long prompt. {'word ' * 20}" for n in range(1000))
        last = add_call(store, writing, Purpose.CODE, "At first.", CallState.SENT, prompt)
    async with attached() as person:
        await person.select(writing)
        await person.press("M", "3", "G")
        await person.sees("3,006 calls", "Row 999 of")
        await person.press("2")
        read, select = [], Calls._select
        with monkeypatch.context() as patch:
            patch.setattr(Calls, "_select", lambda *a: read.extend(rows := select(*a)) or rows)
            patch.delattr(Calls, "prompt")
            store.calls.set_reply(last, "At first. And then.")
            await person.sees("And then.")
        assert {each.candidate for each in read} == {writing}
        await person.press("1", "slash", *"refused", "enter")
        await person.sees("Reply of call 1")


async def test_a_models_candidate_keeps_its_row_while_it_is_watched(store, attached):
    _, writing = fill(store)
    async with attached() as person:
        await person.select(writing)
        store.set_source(writing, f"{store.source(2)}// slower")
        store.finish(writing, timed(3.0))
        await person.sees(f"Diff of #{writing}", "verified 3.000 ms")
        assert person.app.screen.selected.id == writing


async def test_a_model_with_no_price_is_never_said_to_cost_nothing(store, attached):
    store.set_model_settings(ModelSettings(models=("my-own",), max_calls=7), ModelSettings())
    async with attached((80, 24)) as person:
        for key in ("1", "M", "b"):
            await person.press(key)
            await person.sees("0/7 calls")
            assert "$" not in person.screen()


def test_the_ledger_and_the_tally_keep_up(store):
    chance, ledger, tally = random.Random(1), Ledger(store), Tally()
    for _ in range(40):
        store.calls.request(Purpose.CODE, MODEL, add_draft(store), 0)
        call = chance.choice(store.calls.open())
        if chance.random() < 0.3:
            store.calls.forget(call.id)
        else:
            store.calls.end(call.id, chance.choice([CallState.REPLIED, CallState.FAILED]))
        for draft in chance.sample(store.candidates()[4:] * 2, 2):
            store.change(draft.id, status=chance.choice([Status.DROPPED, Status.QUEUED]))
            if chance.random() < 0.3:
                store.set_directive(draft.id, store.champion().directive, "")
        tally.update(store.candidates(), 2, 2)
        assert (ledger.update(), tally.tried) == (
            store.calls.all(),
            by_directive(store.candidates()),
        )


def test_a_text_laid_out_in_pieces_is_as_if_laid_out_whole():
    text, prose = f"# Title\r\n{REPLY}```diff\n+{'界 ' * 30}\n```\n{'x' * 70}", Prose()
    for end in range(len(text) + 1):
        assert prose.rows(text[:end], 30) == Prose().rows(text[:end], 30)
    rows = prose.rows(text, 30)
    assert max(each.draw().cell_len for each in rows) == 30
    assert "".join("".join(each.text for each in rows).split()) == "".join(text.split())
