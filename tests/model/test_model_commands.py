"""What the reading commands and the headless progress say of a model."""

import json
import shlex
import sys

import pytest
from click.testing import CliRunner

from cuco_tui.cli import main
from cuco_tui.cli.progress import LiveProgress
from engine.config import ModelSettings
from engine.model.prices import price_of
from engine.store.calls import Health, Purpose
from tests.conftest import open_store, until
from tests.support.model_server import HttpError, Refusal
from tests.support.scripted_model import SONNET, configure, model_fixture  # noqa: F401
from tests.support.sessions import session_fixture  # noqa: F401
from tests.support.stored_calls import HOSTILE, PROMPT, REPLY, SUMMARY, add_call, fill


@pytest.fixture
def filled(session):
    """Returns the refused draft, and the one that is being written."""
    session.start(candidates=3, manner="--headless")
    return session.read(fill)


def test_what_is_shown_as_spent_is_what_the_server_billed(session, model):
    session.start(*model.flags, candidates=3, manner="--headless")
    tariff = price_of(ModelSettings(), SONNET)
    billed = [tariff.cost(each.usage) for each in model.server.billed]
    status, calls, shown = session.status(), session.json("calls"), session.json("show", 3)
    assert [each["purpose"] for each in calls] == ["directive", "code", "summary"]
    assert [each["usd"] for each in calls] == pytest.approx(billed)
    assert (status["models"], status["calls"], status["reserved_usd"]) == ([SONNET], 3, 0)
    assert status["spent_usd"] == pytest.approx(sum(billed))
    assert f"${sum(billed):.2f} of $10.00 on 3 calls" in session("status")
    assert (shown["model"], shown["calls"]) == (SONNET, calls[:2])
    assert shown["usd"] == pytest.approx(sum(billed[:2]))
    assert f"${sum(billed[:2]):.4f}" in session("show", 3)
    assert session("calls", 2, "--prompt").endswith(model.asked("code")[0].turn)


def test_the_progress_tells_each_warning_once_and_the_spending(session, model, cuco):
    configure(summary_interval=0, parallel=1)
    model.then("directive", HttpError(529, "Overloaded"), Refusal())
    flags = *model.flags, "--session", "s", "--headless"
    progress = cuco("run", "moe", "--candidates", 4, *flags).stderr
    outage, dropped = session.log("warning")
    assert "refused" in dropped
    assert [progress.count(f"warning: {each}") for each in (outage, dropped)] == [1, 1]
    assert progress.splitlines()[-1].startswith("spent: $")
    assert outage not in cuco("resume", "--candidates", 5, "--headless").stderr


def test_the_want_of_a_sandbox_is_told_with_its_reason(session, capsys):
    session.start(candidates=3, manner="--headless")
    with open_store() as store, LiveProgress(store):
        store.db.update("session", 1, {"unsandboxed": "no bubblewrap"})
    for text in (capsys.readouterr().err, session("status"), session("show", 3)):
        assert text.count("not sandboxed: no bubblewrap") == 1
    assert session.status()["unsandboxed"] == "no bubblewrap"


def test_a_pause_of_the_engines_own_has_its_remedy(session, model):
    session("run", "moe", *model.flags, "--budget", 0.01, "--headless", code=3)
    assert "--budget" in session.status()["remedy"]
    assert "the budget is spent" in (text := session("status"))
    assert session.status()["remedy"] in text


def test_an_outage_is_shown_only_while_the_engine_lives(session, model):
    model.always["directive"] = HttpError(529, "Overloaded", retry_after=50)
    session.start(*model.flags, candidates=3)
    outage = until(lambda: session.status()["outage"])
    assert outage["retry_at"] - outage["since"] == pytest.approx(50)
    assert f"s): {outage['cause']}" in session("status")
    session("pause")
    assert session.read(lambda store: store.calls.health()) != Health()
    assert session.status()["outage"] is None
    assert "not answering" not in session("status")


def test_a_model_with_no_price_is_counted_in_calls(session):
    configure(parallel=1)
    command = shlex.join([sys.executable, "-c", "import sys; sys.stdin.read(); print('no')"])
    flags = "--command", command, "--max-calls", 2, "--candidates", 3, "--headless"
    progress = session("run", "moe", *flags, code=3)
    for text in (progress, session("status"), session("calls")):
        assert "2 of 2 calls with no price" in text
        assert "$" not in text
    assert session.json("show", 3)["usd"] is None
    assert (session.status()["unpriced_calls"], session.status()["max_calls"]) == (2, 2)


def test_upper_bounds_are_marked(session, filled):
    status = session.status()
    assert (status["unconfirmed_usd"], status["reserved_usd"]) == (0.25, 0.25)
    assert status["spent_usd"] == pytest.approx(0.25 + 3 * 0.0197)
    assert "≤$0.31 of $10.00 on 5 calls; $0.25 of that is an upper bound" in session("status")
    bounds = ["≤" in line for line in session("calls").splitlines()[1:6]]
    assert bounds == [each["is_bound"] for each in session.json("calls")] == [0, 1, 0, 0, 1]


def test_drafts_are_named_with_their_making(session, filled):
    refused, writing = filled
    assert "a crossover of #2 and #3" in session("show", writing)
    assert session.json("show", writing)["mate"] == 3
    assert "- refused" in session("show", refused)
    assert "no directive (model's diff)" in session("list", "--all")
    for command in (("diff", writing), ("show", writing, "--source")):
        assert "no code" in session(*command, code=2)


def test_a_calls_texts_are_exact_for_a_pipe_and_otherwise_harmless(session, filled):
    number = session.read(lambda store: add_call(store, None, Purpose.SUMMARY, HOSTILE))
    assert session("calls", 5, "--prompt") == session.json("calls", 5)["prompt"] == PROMPT
    assert session("calls", 5, "--reply") == session.json("calls", 5)["reply"] == REPLY
    assert session("calls", number, "--reply") == HOSTILE
    assert r"x[/tid]; [bold]\x1b[31m" in session("calls", number)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("calls", 99), "has no call 99"),
        (("calls", 10**30), "has no call"),
        (("calls", "--reply"), "Give the number of a call"),
        (("calls", 1, "--reply", "--prompt"), "Give one of"),
        (("summary", "--edit", "--set", "-"), "not both"),
        (("summary", "--set", "missing.md"), "cannot be read"),
        (("summary", "--set", "binary"), "not UTF-8"),
        (("summary", "--set", "long"), "10001 characters"),
        (("summary", "--set", "huge"), "over a megabyte"),
    ],
)
def test_mistakes(session, filled, repo, arguments, message):
    for name, data in {"binary": b"\xff", "long": b"x" * 10_001, "huge": b"x" * 2**21}.items():
        (repo / name).write_bytes(data)
    assert message in session.refuses(*arguments)


def test_setting_the_summary_and_taking_that_back(session, filled, cuco):
    shown = cuco("summary")
    assert (shown.stdout, "in session earlier" in shown.stderr) == (f"{SUMMARY}\n", True)
    arguments = ["summary", "--set", "-", "--json"]
    mine = json.loads(CliRunner().invoke(main, arguments, input="Try eight.\r\n").stdout)
    assert (mine["author"], mine["session"], mine["text"]) == ("you", "s", "Try eight.")
    session("undo")
    assert session.json("summary")["text"] == SUMMARY


def test_a_refused_edit_of_the_summary_is_kept(session, filled, monkeypatch):
    monkeypatch.setenv("EDITOR", """sh -c 'printf "\\n%010001d" 0 >> "$0"'""")
    assert "Your edit is kept" in session.refuses("summary", "--edit")
    monkeypatch.setenv("EDITOR", "sed -i s/^00*$/Mine./")
    assert "edited the summary" in session("summary", "--edit")
    assert session.json("summary")["text"] == f"{SUMMARY}\n\nMine."


def test_looking_in_the_editor_does_not_put_back_an_older_summary(session, filled, monkeypatch):
    def model_writes_meanwhile(path, line):
        with open_store() as store:
            store.summaries.add(SONNET, "s", "Newer.")

    monkeypatch.setattr("cuco_tui.editor._run_editor", model_writes_meanwhile)
    assert "unchanged" in session("summary", "--edit")
    assert session.json("summary")["text"] == "Newer."


def test_with_no_model(session):
    session.start(candidates=3, manner="--headless")
    assert "names no model" in session("calls")
    assert "names none" in session("summary")
    assert (session.json("calls"), session.json("summary")) == ([], None)
    assert "spent" not in session("status")
