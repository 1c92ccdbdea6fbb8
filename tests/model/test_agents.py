"""A model in a session: the real SDK and engine, a scripted server, and the table's times."""

import sys
from pathlib import Path
from random import Random

import pytest

from engine.propose.knobs import find_knobs, retune
from engine.search.bandit import RULES, Pull, choose_operator, choose_proposer
from engine.steer.settings import set_summary
from tests.conftest import git, until
from tests.support.scripted_model import (
    SONNET,
    adding,
    configure,
    model_fixture,  # noqa: F401
    source_of,
    stating,
    swapping,
)
from tests.support.sessions import session_fixture  # noqa: F401


def run(session, model, *options, candidates=3, **settings):
    configure(**{"summary_interval": 0} | settings)
    session.start(*model.flags, *options, candidates=candidates, manner="--headless")
    return [each for each in session.candidates() if each.model]


def calls(session):
    return session.read(lambda store: store.calls.all())


def test_a_key_alone_starts_nothing(session, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.server.url)
    session.start(candidates=5, manner="--headless")
    assert not model.server.requests
    assert session.status()["spent_usd"] == 0


def test_the_model_has_the_first_turn_and_shares_the_rest(session, model):
    written = run(session, model, candidates=18)
    listed = session.listed()
    assert [each["origin"] for each in listed[:3]] == ["seed", "fast-path", "model"]
    assert len(listed) == 18
    assert 4 <= len(written) < 16
    assert all(each.stage == "verified" for each in written)
    assert not [each.rejection for each in model.server.requests if each.rejection]
    message = git("log", "-1", "--format=%B", written[0].commit)
    assert f"Cuco-Model: {SONNET}" in message
    assert written[0].rationale in message
    session.check_git()


def test_the_rules_never_overwrite_a_models_schedule(session, model):
    model.then("code", lambda request: adding(request, "int mine = 1;  // table: 0.1", block=1))
    first, *_ = run(session, model, candidates=24, parallel=1)
    by_rules = [each for each in session.candidates() if each.origin == "rules"]
    assert first.family is None
    assert session.read(lambda store: store.source(first.id)).count("// Directive: backend") == 1
    for each in (c for c in by_rules if session.candidate(c.parent).family is None):
        parent = session.source(each.parent)
        knobs = {name: knob.value for name, knob in find_knobs(parent).items()}
        assert retune(session.source(each.id), knobs) == parent


def test_the_rules_try_schedules_on_a_models_kernels(session, model):
    model.then("code", lambda request: adding(request, "int mine = 1;  // table: 0.1"))
    run(session, model, "--islands", 1, candidates=30, parallel=1, min_share=0.05)
    by_rules = [each for each in session.candidates() if each.origin == "rules"]
    assert any("int mine = 1;" in session.source(each.id) for each in by_rules)


def test_every_prompt_and_reply_is_kept_and_the_stable_part_is_cached(session, model):
    run(session, model)
    directive, code = model.asked()
    stored = session.read(
        lambda store: [(store.calls.prompt(n), store.calls.reply(n)) for n in (1, 2)]
    )
    assert [prompt for prompt, _ in stored] == [
        f"{r.system}\n\n{r.turn}" for r in (directive, code)
    ]
    assert "Idea 1." in stored[0][1]
    assert "kIdea2" in stored[1][1]
    first, second = (each.usage for each in calls(session))
    assert second.cache_read == first.cache_write > 5000
    assert second.cache_write == 0


def test_a_prompt_holds_what_people_said_and_only_the_cards_needed(session, model):
    configure(summary_interval=0, parallel=1)
    # Pinned, so that only a card could bring a shadow into the prompt.
    session.prepare("--pin", "completion=barrier", results=4, candidates=30)
    session("note", "Mind the [bold]tail.")
    session("veto", 3, "--reason", "too many streams")
    session("pin", "backend=lsa")
    Path(".cuco/knowledge").mkdir()
    Path(".cuco/knowledge/ours.md").write_text("# Our fabric\n\nRails flap on Tuesdays.\n")
    model.always["directive"] = stating(backend="lsa")
    session("resume", *model.flags, "--detach")
    until(lambda: model.asked("code"))
    directive, code = model.asked("directive")[0].turn, model.asked("code")[0].turn
    for text in ("Mind the [bold]tail.", "too many streams", "Required: backend=lsa", "Tuesdays"):
        assert text in directive
        assert text in code
    assert "perfect overlap would take 1.2 ms" in directive
    assert "ncclGetPeerPointer" in code
    assert "waitSignalMeetShadow" not in code


def test_a_directive_is_approved_or_edited_before_any_code_is_paid_for(session, model):
    configure(summary_interval=0)
    session.start(*model.flags, "--review", "directives", candidates=3)
    assert session.awaiting() == [3]
    assert (session.candidate(3).rationale, model.asked("code")) == ("Idea 1.", [])
    model.then("code", lambda request: adding(request, "constexpr int kMine = 1;", block=1))
    session("approve", 3, "--directive", "placement=tile-fused,completion=signal")
    session.reach("finished")
    assert "placement=tile-fused" in model.asked("code")[0].turn
    edited = session.candidate(4)
    assert (edited.origin, edited.directive.placement) == ("model", "tile-fused")


def test_a_diff_is_not_built_until_it_is_approved(session, model):
    configure(summary_interval=0)
    session.start(*model.flags, "--review", "diffs", candidates=3)
    assert session.awaiting() == [3]
    assert "kIdea2" in session("diff", 3)
    assert len(session.pace.started()) == 1
    session("approve", 3)
    assert session.finish()[-1]["status"] == "verified"


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        ("I would pipeline it.", "not a JSON object"),
        (stating(backend="gin"), "breaks the pin backend=lsa"),
        (stating(backend="lsa", completion="signal", ordering="relaxed"), "may see the flag"),
        (stating(backend="lsaa"), "Did you mean 'lsa'"),
    ],
)
def test_a_bad_directive_is_sent_back(session, model, reply, complaint):
    model.then("directive", reply)
    (written,) = run(session, model, "--pin", "backend=lsa")
    assert complaint in model.asked("directive")[1].turn
    assert (written.stage, written.directive.backend) == ("verified", "lsa")


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        (lambda r: adding(r, "auto* gather = ncclAllGather;"), "breaks the pin backend=lsa"),
        (lambda r: adding(r, "// Only a comment."), "the same code as #2"),
        (swapping("CUCO_WORKLOAD(State, Schedule)", "int main() {}"), "could not be used"),
    ],
)
def test_bad_code_is_sent_back_and_never_evaluated(session, model, table, reply, complaint):
    model.then("code", reply)
    (written,) = run(session, model, "--pin", "backend=lsa")
    assert complaint in model.asked("code")[1].turn
    assert [each.state for each in calls(session)] == ["used", "discarded", "used"]
    assert table[-1].evaluated[1:] == [session.source(written.id)]


def test_code_must_bear_out_its_directive(session, model):
    model.always["directive"] = stating(backend="gin", completion="counter")
    model.always["code"] = lambda request: adding(request, "int mine;", block=1)
    first, *_ = run(session, model, "--pin", "backend=gin")
    assert first.stage == "dropped"
    assert "completion=counter, but it never uses waitCounter" in first.reason


def test_a_changed_constant_is_a_new_program(session, model):
    model.then("code", swapping("constexpr int kCopyDepth = 4;", "constexpr int kCopyDepth = 8;"))
    (written,) = run(session, model)
    assert "kCopyDepth = 8;" in session.source(written.id)


def test_a_failure_gets_one_repair_with_its_findings(session, model):
    model.always["directive"] = stating(
        backend="lsa", placement="stream-split"
    )  # the table fails it
    model.always["code"] = lambda r: adding(r, f"int tried = {len(model.asked())};", block=1)
    written = run(session, model, candidates=40, parallel=1)
    first, *_ = written
    (repair,) = [each for each in written if each.parent == first.id]
    assert (repair.operator, repair.directive, repair.stage) == (
        "repair",
        first.directive,
        "failed",
    )
    assert not [each for each in written if each.parent == repair.id]
    request = next(r for r in model.asked("code") if f"Why #{first.id} did not pass" in r.turn)
    assert "mismatch: buf[i] = x[/tid]" in request.turn
    assert source_of(request) == session.source(first.id)


def test_a_crossover_sees_both_parents_and_falls_with_either(session, model, monkeypatch):
    def always_cross(pulls, exploring, can_cross, rng):
        return "crossover" if can_cross else "diff"

    monkeypatch.setattr("engine.search.bandit.choose_operator", always_cross)
    written = run(session, model, "--islands", 1, candidates=30, min_share=0.5, parallel=1)
    child = next(each for each in written if each.mate and each.mate != 2)
    assert any(
        f"# The other parent, as a diff from #{child.parent}" in r.turn for r in model.asked()
    )
    mate = session.candidate(child.mate)
    assert f"Cuco-Crossed-With: {mate.commit}" in git("log", "-1", "--format=%B", child.commit)
    session("veto", mate.id)
    assert session.candidate(child.id).status == "vetoed"


def test_the_summary_is_written_edited_and_carried_over(session, model):
    run(session, model, candidates=12, summary_interval=4)
    summary = session.read(lambda store: store.summaries.latest())
    assert "1. Fuse the copy.\n2. Cut unevenly." in summary.text
    assert calls(session)[-1].purpose == "summary"
    session.read(lambda store: set_summary(store, "Never touch the gate."))
    before = len(model.asked())
    run(session.another("next"), model)
    assert all("Never touch the gate." in each.turn for each in model.asked()[before:])
    session("undo")
    assert session.read(lambda store: store.summaries.latest()) == summary


def test_a_summary_in_flight_does_not_overwrite_a_persons(session, model):
    hold = model.hold("summary")
    session.start(*model.flags, candidates=3)
    until(hold.reached.is_set)
    session.read(lambda store: set_summary(store, "Mine."))
    hold.release.set()
    session.reach("finished")
    assert session.read(lambda store: store.summaries.latest()).text == "Mine."


def test_the_rules_work_while_a_reply_streams_into_the_store(session, model):
    hold = model.hold("code")
    configure(summary_interval=0)
    session.start(*model.flags, candidates=6)
    until(lambda: [c for c in session.candidates() if c.origin == "rules" and c.finished])
    until(hold.reached.is_set)

    def streamed(store):
        return [store.calls.reply(c.id) for c in store.calls.open() if c.purpose == "code"]

    until(lambda: any(text and hold.text.startswith(text) for text in session.read(streamed)))
    hold.release.set()
    assert len(session.finish()) == 6


def test_what_the_rules_cannot_write_goes_to_the_model(session, model):
    session.prepare(candidates=3, workload="gemm_allgather")  # no exchange of it is `direct`
    assert "cuco resume --model" in session.refuses("seed", "--preset", "flux")
    session("resume", *model.flags, "--detach")
    session("pin", "scope=local", "--island", 1)
    model.then("code", lambda request: adding(request, "constexpr int kFused = 1;", block=1))
    session("seed", "--preset", "flux")
    seeded = session.finish()[-1]
    assert (seeded["origin"], seeded["directive"]["placement"]) == ("model", "tile-fused")
    assert "FLUX" in model.asked("code")[0].turn


def test_a_command_answers_until_its_calls_run_out(session, tmp_path):
    edit = swapping("kCopyDepth = 4;", "kCopyDepth = 2;")
    (script := tmp_path / "my model.py").write_text(
        "import sys\n"
        f"answers = {stating(backend='lsa')!r}, {edit!r}\n"
        "print(answers['Your task: write the code' in sys.stdin.read()])\n"
    )
    configure(summary_interval=0, parallel=1)
    command = "--command", f"{sys.executable} '{script}'"
    assert "has no price" in session("run", "moe", *command, "--budget", 1, code=2)
    output = session(
        "run", "moe", *command, "--max-calls", 1, "--candidates", 3, "--headless", code=3
    )
    assert "--max-calls" in output
    session("resume", "--max-calls", 2, "--headless")
    assert (session.candidate(3).model, session.candidate(3).stage) == ("command", "verified")
    assert [each.usd for each in calls(session)] == [None, None]


def shares(gains, turns=400):
    pulls, rng = [], Random(1)
    for _ in range(turns):
        proposer = choose_proposer(pulls, list(gains), 0.1, rng)
        pulls.append(Pull(proposer, None, gains[proposer]))
    return {name: sum(each.proposer == name for each in pulls) / turns for name in gains}


def test_the_bandit_follows_gain_but_keeps_each_models_share():
    assert shares({"good": 0.1, "poor": 0, RULES: 0.01})["good"] > 0.7
    starved = shares({"a": 0, "b": 0, RULES: 0.1})
    assert min(starved["a"], starved["b"]) >= 0.1
    assert starved[RULES] > 0.75


def test_operators_follow_the_phase_and_then_their_gain():
    def commonest(pulls, exploring):
        drawn = [choose_operator(pulls, exploring, True, Random(seed)) for seed in range(200)]
        return max(set(drawn), key=drawn.count)

    assert (commonest([], True), commonest([], False)) == ("rewrite", "diff")
    history = [
        Pull("m", name, 0.2 * (name == "crossover")) for name in ("crossover", "diff", "rewrite")
    ]
    assert commonest(history * 20, False) == "crossover"
