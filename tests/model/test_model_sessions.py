"""Whole sessions on programs without stages: the SDK, the sandbox, the emulator, and replies that
a model wrote."""

from pathlib import Path

import pytest

from engine.fastpath.mark import mark
from engine.workload.blocks import first_frozen_change
from tests.conftest import ROOT, git, until
from tests.data.programs import HERE
from tests.support.model_server import (
    ContextOverflow,
    CutOff,
    EmptyBody,
    EndsEarly,
    Hold,
    HttpError,
    Overload,
    Refusal,
    SpendLimit,
)
from tests.support.scripted_model import configure, model_fixture, swapping  # noqa: F401
from tests.support.sessions import Session

SET_UP, CONVERT, DIRECTIVE, REWRITE = (
    path.read_text() for path in sorted((ROOT / "tests/data/model_written").glob("*.txt"))
)
COMMENT = "  // The next step rewrites the edges, so the puts must have read them."


@pytest.fixture
def session(cuco, repo, emulator):
    return Session(cuco, None)


def fates(session):
    return [(each.origin, each.operator, each.stage) for each in session.candidates()]


def search(session, model, *placing):
    """The first generation 0 waits for nothing to arrive, and is repaired."""
    meeting = "  meet(gin, comm, peer, arrived, round);\n"
    racy = CONVERT.replace(meeting, "")
    repair = swapping(COMMENT, meeting + COMMENT)
    model.then("code", SET_UP, racy, repair, REWRITE)
    model.then("directive", DIRECTIVE)
    session.start(*model.flags, *placing, candidates=5, workload=HERE / "halo", manner="--headless")
    return [each for each in session.candidates() if each.is_counted]


def test_a_model_converts_and_speeds_up_a_program_through_every_fault(session, model):
    configure(parallel=1)
    model.then("code", HttpError(529), CutOff(SET_UP), EndsEarly(SET_UP), ContextOverflow())
    model.then("directive", Refusal(), Overload(DIRECTIVE), "Let me think.", EmptyBody())
    model.then("summary", HttpError(429, retry_after=1))
    seed, set_up, racy, zero, fast = search(session, model, "--profile", "shared-gpu-pcie")
    assert [each.stage for each in (set_up, racy, zero, fast)] == [
        *("verified", "failed", "verified", "verified")
    ]
    assert (set_up.measurement, racy.findings[0].kind) == (None, "race")
    repairing = next(r.turn for r in model.asked("code") if f"Why #{racy.id} did" in r.turn)
    assert f"line {racy.findings[0].line}: " in repairing
    assert (zero.score, fast.parent) == (1, zero.id)
    assert fast.score > 1.5
    assert first_frozen_change(mark(session.source(1)), session.source(fast.id), "") is None
    assert git("log", "--format=%s", "-4", session.tip("best")).splitlines() == [
        "Schedule halo as gin stream-split signal cta",
        "Schedule halo as gin deferred barrier cta",
        "Set up NCCL's device API in halo",
        "Start from the halo seed",
    ]
    assert seed.measurement is None
    assert not model.unused()
    session.check_git()


def test_a_conversion_outlives_each_pause_and_a_kill(session, model, monkeypatch, no_engine_left):
    configure(summary_interval=0)
    model.then("code", SpendLimit(), SET_UP, held := Hold(CONVERT[:200]), CONVERT)
    flags = *model.flags, "--profile", "shared-gpu-pcie", "--candidates", 3, "--headless"
    assert "the budget is spent" in session("run", HERE / "halo", *flags, "--budget", 0.01, code=3)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-wrong-key-0123456789")
    assert "key was not accepted" in session("resume", "--budget", 5, "--headless", code=3)
    monkeypatch.setenv("ANTHROPIC_API_KEY", model.server.key)
    assert "limit" in session("resume", "--headless", code=3)
    session("resume", "--detach")
    until(held.reached.is_set, 300)
    session.kill()
    session("resume", "--headless")
    assert [stage for *_, stage in fates(session)] == ["verified"] * 3
    assert not model.unused()
    session.check_git()


@pytest.mark.gpu
def test_the_same_on_a_card(session, model):
    configure(parallel=1, summary_interval=0)
    *_, racy, zero, fast = search(session, model, "--link", "pcie")
    print(zero.measurement, fast.measurement)
    assert [each.stage for each in (racy, zero, fast)] == ["failed", "verified", "verified"]
    assert "ms without recording" in model.asked("directive")[0].turn


def test_the_rules_convert_a_program_without_a_model(session):
    session.start("--profile", "roce", workload=HERE / "ring_shift", manner="--headless")
    assert fates(session) == [("seed", None, "verified"), ("fast-path", "convert", "verified")]
    assert session.candidate(2).directive.backend == "gin"
    assert "no model is named" in session.status()["reason"]
    Path("mine.cu").write_text(
        session.source(2).replace("// Directive:", "// Mine.\n// Directive:", 1)
    )
    assert "seeded island 0 with #3" in session("seed", "mine.cu")


def test_a_seed_that_the_rules_refuse_says_what_to_do(session):
    session.start("--profile", "roce", workload=HERE / "halo", manner="--headless")
    assert fates(session) == [("seed", None, "verified")]
    assert "a model can try, with --model" in session.log("warning")[0]


def test_the_fast_path_gives_up_after_its_tries(session, model):
    configure(parallel=1, summary_interval=0)
    model.then("code", SET_UP.replace("#include <nccl_device.h>", "#error 0"))
    model.then("code", *(swapping(f"#error {n}", f"#error {n + 1}") for n in range(4)))
    session.start(*model.flags, candidates=6, workload=HERE / "halo", manner="--headless")
    assert fates(session)[1:] == [("fast-path", "set-up", "failed")] * 5
    assert [each.parent for each in session.candidates()[1:]] == [1, 2, 3, 4, 5]
    assert "#error 3" in model.asked("code")[-1].turn
    model.always["directive"] = Refusal()
    session("resume", "--candidates", 8, "--headless")
    assert len(model.asked("code")) == 5
    assert "the fast path gave up after 5 tries at its set-up stage" in session.log("warning")
