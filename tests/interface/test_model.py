"""A model at work, by keys: a detached engine, the real SDK and a scripted server."""

import threading

from tests.support.model_server import HttpError, Refusal
from tests.support.scripted_model import SONNET, configure, model_fixture, stating  # noqa: F401


def start(session, model, *options, candidates=3, **settings):
    configure(**{"summary_interval": 0, "parallel": 1} | settings)
    session.start(*model.flags, *options, candidates=candidates)


async def test_a_draft_is_watched_from_its_directive_to_its_result(session, model, attached):
    directive, code = model.hold("directive"), model.hold("code")
    start(session, model, summary_interval=8)
    async with attached() as person:
        await person.select(3)
        await person.sees("no directive yet", "Reply for #3, stating a directive", '{"directive"')
        await person.sees(f"{SONNET}, a ", "$0.00 of $10")
        directive.release.set()
        await person.until(code.reached.is_set)
        await person.sees("Reply for #3, writing code", max(code.text.splitlines()[-4:], key=len))
        await person.press("3", "g")  # the pane has followed the reply to its end
        await person.sees("Idea 1.")
        code.release.set()
        await person.sees("finished", "Diff of #3 against #2", "kIdea2")
        spent = session.status()["spent_usd"]
        await person.sees(f"${spent:.2f} of $10")

        await person.press("M")
        await person.sees("Reply of call 2", "3 calls", f"${session.json('calls')[1]['usd']:.4f}")
        await person.press("3", "G")
        await person.sees("Prompt of call 2", model.asked("code")[0].turn.splitlines()[-1][:40])
        await person.press("escape", "M")
        await person.sees("2 Reply of call 2")
        await person.press("N")
        await person.sees(f"Summary, by {SONNET} in session s", "1. Fuse the copy.")


async def test_the_page_follows_the_replies_until_a_key_is_pressed(session, model, attached):
    directive, code = model.hold("directive"), model.hold("code")
    start(session, model, summary_interval=8)
    async with attached() as person:
        await person.sees("✎")
        await person.press("M")
        await person.sees("Reply of call 1", "is reserved")
        directive.release.set()
        await person.sees("Reply of call 2", "// EVOLVE-BLOCK-START")
        await person.press("2")
        code.release.set()
        await person.sees("finished", "Reply of call 2", "// EVOLVE-BLOCK-END")


async def test_a_directive_is_edited_to_one_that_only_a_model_can_write(session, model, attached):
    rationale = f"{'It hides the copy. ' * 8}That is all."
    model.then("directive", stating(rationale, backend="hybrid", completion="signal"))
    model.hold("code")
    start(session, model, "--review", "directives")
    async with attached((80, 30)) as person:
        await person.sees("Directive of #3", "is all.")
        await person.press("e")
        await person.point_at("placement", "tile-fused")
        await person.press("space")
        await person.sees("hybrid tile-fused signal cta (by the model)")
        await person.press("enter")
        await person.sees("replaced #3 with #4", "writing")
        await person.until(lambda: model.asked("code"))
    assert "placement=tile-fused" in model.asked("code")[0].turn


async def test_pins_and_presets_beyond_the_rules(session, model, attached):
    session.prepare(workload="gemm_allgather")  # no exchange of it is `direct`, as flux needs
    async with attached() as person:
        await person.press("s", "0", "p")
        await person.sees("tile-fused signal cta (needs a model)")
        await person.press("escape", "n")
        await person.sees("The rules, which write this search")
        session.pace.release()
        model.hold("code")
        session("resume", "--detach", *model.flags)
        await person.press("escape")
        await person.sees(SONNET)
        await person.press("n")
        await person.sees("It goes into every prompt")
        await person.press("escape", "s", "0", "p", "8")
        await person.sees("from the preset flux")
        await person.press("p")
        await person.point_at("placement", "tile-fused")
        await person.press("p", "escape")
        await person.sees("1 Directives =tile-fused")
    assert any(
        c.model and c.priority and c.directive.backend == "lsa" for c in session.candidates()
    )


async def test_a_refusal_reads_as_one(session, model, attached):
    watched = threading.Event()
    model.then("directive", lambda request: watched.wait(180) and Refusal())
    start(session, model)
    async with attached((80, 24)) as person:
        await person.select(3)
        watched.set()
        await person.sees("finished", "- refused", "the model refused")
        await person.press("M")
        await person.sees("✗ refused")


async def test_an_outage_is_in_sight_until_it_ends(session, model, attached):
    model.always["directive"] = HttpError(529, "Overloaded", retry_after=2)
    start(session, model)
    async with attached((80, 24)) as person:
        await person.sees("! The model is not answering (next try in", "Overloaded")
        del model.always["directive"]
        await person.sees("finished")
        assert person.screen().splitlines()[2].startswith("┏━ 1 Directives")


async def test_a_spent_budget_says_what_to_do_and_r_does_it(session, model, attached):
    start(session, model, "--budget", 0.01)
    async with attached((80, 24)) as person:
        await person.sees("paused", "! The budget is spent", "The key R allows more")
        await person.sees("`cuco resume --model none`")
        await person.press("R")
        await person.answer("2")
        await person.sees("finished", "/$2")
        assert "is spent" not in person.screen()
    assert session.status()["budget"] == {"candidates": 3, "usd": 2}


async def test_a_wrong_key_shows_its_cause_and_remedy(session, model, attached, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-wrong-key")
    start(session, model)
    session.reach("paused")
    status = session.status()
    async with attached((80, 24)) as person:
        top = " ".join(person.screen().partition("┏")[0].lower().split())
    assert status["reason"].lower() in top
    assert status["remedy"].lower().partition("`")[0].strip() in top


async def test_starting_with_a_model(pace, model, attached, status):
    configure(base_url=model.server.url, summary_interval=0)
    async with attached((80, 24)) as person:
        await person.sees("[none")
        await person.press(*["down"] * 3)
        while f"[{SONNET}]" not in person.screen():
            await person.press("right")
        await person.sees("$2 for a million tokens in")
        await person.press("down", "3", "down", "4", "enter")
        await person.sees("finished", "/$4")
    assert (status()["models"], status()["calls"]) == ([SONNET], 2)


async def test_the_configurations_model_is_offered_first_and_can_be_declined(
    pace, model, attached, status
):
    configure(models=["my-own"], base_url=model.server.url)
    async with attached((80, 24)) as person:
        await person.sees("[my-own]", "has no price, so 100 calls limit it")
        await person.press(*["down"] * 4, "3", "down", "4", "enter")
        await person.sees("a budget in dollars cannot be kept")
        await person.press("up", "up", "left", "enter")
        await person.sees("finished")
    assert (status()["models"], model.server.requests) == ([], [])
