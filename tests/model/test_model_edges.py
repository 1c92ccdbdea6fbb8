"""A model's session where steering, faults and unusual workloads meet."""

import re
import shutil
from pathlib import Path

import pytest

from engine.config import load_config
from engine.fastpath.mark import mark
from engine.limits import MAX_ANALYSED_CALLS
from engine.loop.watch import Watch
from engine.steer.seeding import approve_edit, seed_preset
from engine.steer.settings import set_budget
from engine.workload.blocks import find_blocks
from tests.conftest import until
from tests.data.programs import HERE, REFUSED
from tests.support.model_server import HttpError
from tests.support.scripted_model import (
    SONNET,
    adding,
    configure,
    model_fixture,  # noqa: F401
    source_of,
    stating,
)
from tests.support.sessions import session_fixture  # noqa: F401
from tests.support.table import TableCascade

HOST_CALL = "auto* count = ncclAllReduce;"


@pytest.fixture(autouse=True)
def no_summaries(repo):
    configure(summary_interval=0)


def run(session, model, *options, workload="moe", candidates=3, code=0):
    flags = "--seed", 1, "--candidates", candidates, "--headless", *model.flags
    return session("run", workload, *flags, *options, code=code)


def while_the_seed_is_checked(monkeypatch, session, action):
    adopt = TableCascade.adopt_seed

    def adopt_later(cascade):
        session.read(action)
        return adopt(cascade)

    monkeypatch.setattr(TableCascade, "adopt_seed", adopt_later)


@pytest.fixture
def halo(model, repo):
    """A workload that the rules cannot convert, and a model that can."""

    def answer(request):
        if "Your task: set up" in request.turn:
            calls = "auto a = ncclDevCommCreate, b = ncclCommWindowRegister;"
            return adding(request, f"{calls} int tried = {len(model.asked())};")
        source = source_of(request)
        block = find_blocks(source)[-1]
        body = re.sub("nccl(Send|Recv)", "ncclGetLsaPointer", source[block.start : block.end])
        tried = f"int tried = {len(model.asked())};"
        return f"// EVOLVE-BLOCK-START {block.name}\n{tried}\n{body}// EVOLVE-BLOCK-END\n"

    model.always["code"] = answer
    return shutil.copytree(HERE / REFUSED, Path("halo"))


def test_a_spent_budget_lets_paid_code_be_judged_first(session, model):
    configure(summary_interval=0, min_share=1, parallel=1)
    model.server.models += ("local",)
    session.pace.take(1)
    flags = "--model", "local", "--base-url", model.server.url, "--max-calls", 2
    session.start(*flags, candidates=4)
    session.reach("paused")
    assert session.candidate(3).stage == "verified"


def test_a_resume_reads_the_setting_that_the_remedy_named(session, model):
    def answer(request):
        has_effort = "effort" in request.body.get("output_config", {})
        return HttpError(400, "effort is unknown") if has_effort else model.usual(request)

    model.always["directive"] = answer
    assert "`effort`" in run(session, model, code=3)
    configure(summary_interval=0, effort="unset")
    session("resume", *model.flags, "--headless")


def test_a_host_call_in_frozen_text_does_not_bar_a_conversion(session, model, halo):
    seed, line = halo / "seed.cu", "    second = context"
    sharing = "    ncclBroadcast(first, first, 1, ncclFloat, 0, context.comm, 0);\n"
    seed.write_text(mark(seed.read_text()).replace(line, sharing + line))
    run(session, model, workload=halo)
    assert session.candidate(3).stage == "verified", session.candidate(3).reason


def test_a_model_converts_a_marked_program_that_is_beyond_analysis(session, model, halo):
    seed, launches = halo / "seed.cu", "  idle<<<1, 1>>>();\n" * (MAX_ANALYSED_CALLS + 1)
    rest = f"__global__ void idle() {{}}\nvoid warm_up() {{\n{launches}}}\n"
    seed.write_text(mark(seed.read_text()) + rest)
    assert "cannot be analysed" in run(session, model, workload=halo)
    assert session.candidate(3).stage == "verified", session.candidate(3).reason


def test_a_preset_seeded_while_the_seed_is_checked_is_kept(session, model, monkeypatch):
    while_the_seed_is_checked(monkeypatch, session, lambda store: seed_preset(store, 0, "flux"))
    model.then("code", lambda request: adding(request, "constexpr int kFused = 1;", block=1))
    run(session, model)
    assert session.candidate(3).stage != "withdrawn", session.candidate(3).reason


def test_a_budget_of_one_that_is_raised_does_not_hang(session, model, monkeypatch):
    wait = Watch.wait_for_news

    def wait_for_a_call(watch):
        assert session.read(lambda store: store.calls.open()), "no call is due, so it never ends"
        wait(watch)

    monkeypatch.setattr(Watch, "wait_for_news", wait_for_a_call)
    while_the_seed_is_checked(monkeypatch, session, lambda store: set_budget(store, 3))
    run(session, model, candidates=1)


def test_device_code_cannot_pass_for_the_host_backend(session, model):
    """Its parent uses LSA, and so does it."""
    model.then("directive", stating(backend="host"))
    model.then("code", lambda request: adding(request, HOST_CALL, block=1))
    run(session, model)
    hosts = [c for c in session.candidates() if c.score and c.directive.backend == "host"]
    assert not [each.id for each in hosts if "ncclLsaBarrierSession" in session.source(each.id)]


def test_a_ban_withdraws_written_code_that_uses_the_backend(session, model):
    model.then("code", lambda request: adding(request, HOST_CALL, block=1))
    session.start(*model.flags, "--review", "diffs", candidates=3)
    assert session.awaiting() == [3]
    session("ban", "backend=host")
    assert session.candidate(3).stage == "withdrawn"


def test_a_model_that_gives_nothing_does_not_rest_the_others(session, model, repo):
    poor = "claude-haiku-5-5"
    model.always["directive"] = lambda r: "No." if r.model == poor else model.usual(r)
    configure(summary_interval=0, parallel=1)
    run(session, model, "--model", poor, candidates=22)
    assert sum(each["model"] == SONNET for each in session.listed()) >= 0.25 * 20


def test_an_edit_of_generation_zero_ends_the_fast_path(session, model, halo):
    session.start(*model.flags, "--review", "diffs", workload=halo, candidates=4)
    session("approve", *session.awaiting())
    until(lambda: session.ids("awaiting") == [3])
    edited = session.source(3).replace("int tried", "int mine")
    session.read(lambda store: approve_edit(store, 3, edited, "mine.cu"))
    until(lambda: session.candidate(4).finished)
    assert not [each for each in session.listed() if each["id"] > 4 and each["island"] is None]


def test_the_fast_paths_prompt_requires_no_backend_that_it_would_refuse(session, model, halo):
    run(session, model, "--pin", "backend=copy-engine", workload=halo)
    converting = model.asked("code")[1].turn
    assert "backend=lsa" in converting
    assert "Required: backend=copy-engine" not in converting


def test_an_outage_that_outlasts_the_rules_pauses(session, model):
    model.always["directive"] = HttpError(503, retry_after=3600)
    pins = "--pin", "backend=host,placement=deferred"
    output = run(session, model, *pins, candidates=30, code=3)
    assert [each.origin for each in session.candidates() if each.finished][2:] == ["rules"]
    assert "the model has not answered" in output


def test_a_seeded_preset_passes_to_the_next_model(session, model):
    session.prepare(candidates=3)
    session("resume", *model.flags, "--detach")
    session("pause")
    session("seed", "--preset", "flux")
    seeded = session.candidates()[-1].id
    session.pace.release()
    model.then("code", lambda request: adding(request, "constexpr int kFused = 1;", block=1))
    session("resume", "--model", "claude-opus-5-6", "--headless")
    assert session.candidate(seeded).stage != "withdrawn", session.candidate(seeded).reason


def test_the_budget_command_refuses_dollars_for_a_model_with_no_price(session):
    session("run", "moe", "--command", "true", "--max-calls", 0, "--headless", code=3)
    assert "has no price" in session.refuses("budget", "--budget", 3)


def test_the_config_takes_models_and_a_command_as_the_flags_do(repo):
    configure(models="a, b", command="./ask.sh 'my model'")
    settings = load_config(repo).model
    assert (settings.models, settings.command) == (("a", "b"), ("./ask.sh", "my model"))
    configure(models=["none"])
    assert load_config(repo).model.models == ()


def test_a_command_is_looked_for_where_it_will_run(session, repo, monkeypatch):
    (repo / "below").mkdir()
    for script in (repo / "ask", repo / "below/other"):
        script.write_text("#!/bin/sh\necho no\n")
        script.chmod(0o755)
    monkeypatch.chdir("below")
    limits = "--candidates", 3, "--max-calls", 1, "--headless"
    assert f"from {repo}." in session("run", "moe", "--command", "./other", *limits, code=2)
    session("run", "moe", "--command", "./ask", *limits, code=3)
    session("resume", "--max-calls", 2, "--headless", code=3)
    assert session.read(lambda store: [store.calls.reply(n) for n in (1, 2)]) == ["no\n"] * 2


def test_an_engine_without_a_sandbox_says_so(session, monkeypatch):
    monkeypatch.setenv("CUCO_SANDBOX", "off")
    output = session("run", "moe", "--candidates", 2, "--headless")
    assert "not sandboxed: the sandbox is turned off" in output
    assert "turned off" in session.status()["unsandboxed"]
