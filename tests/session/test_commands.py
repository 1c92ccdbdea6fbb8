import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from engine.config import Config, load_config
from engine.errors import MachineError
from engine.evaluate.checks import SeedError
from engine.evaluate.results import Finding, Outcome, RejectedError
from engine.store.database import on_network
from tests.conftest import ROOT, git
from tests.support.table import FEW, SETTINGS, TableCascade

pytestmark = pytest.mark.usefixtures("repo", "table")


def change_store(statement):
    with closing(sqlite3.connect(".cuco/sessions/moe-1/store.db")) as db, db:
        db.execute(statement)


def test_a_run_spends_exactly_its_budget(cuco, listed, status, table):
    result = cuco("run", "moe", "--candidates", 40, "--seed", 1, "--headless")
    candidates, state = listed(), status()
    assert [each["origin"] for each in candidates] == ["seed", "fast-path"] + ["rules"] * 38
    assert len(set(table[-1].evaluated)) == len(table[-1].evaluated) == 39
    assert (state["state"], state["candidates"], state["pid"]) == ("finished", 40, None)
    assert state["best"] == max(candidates, key=lambda each: each["score"] or 0)
    assert state["best"]["speedup"] == pytest.approx(4 / state["best"]["ms"])
    failed = sum(each["status"] == "failed" for each in candidates)
    assert f"40 of 40: {40 - failed} verified, {failed} failed" in result.stdout
    assert all(words in result.stdout for words in ("share hidden", "best host-only", "made up"))
    assert "★ best" in result.stderr


def test_builds_start_ahead_of_the_gpu(cuco, monkeypatch):
    ahead, evaluate = [], TableCascade.evaluate

    def watch(self, source, *options):
        ahead.append(len(self.prepared) - self.prepared.index(source))
        return evaluate(self, source, *options)

    monkeypatch.setattr(TableCascade, "evaluate", watch)
    cuco("run", "moe", "--candidates", 12)
    assert ahead[1:] == [8, 8, 8, 7, 6, 5, 4, 3, 2, 1]


def test_the_same_seed_gives_the_same_session(cuco, listed):
    def search(seed):
        cuco("run", "moe", "--candidates", 20, "--seed", seed)
        return [each | {"commit": None} for each in listed()]

    assert search(7) == search(7) != search(8)


def test_a_small_space_finishes_early_and_obeys_its_pins(cuco, listed, status):
    result = cuco("run", "moe", *FEW)
    assert "nothing new is left to try" in result.stdout
    assert status()["state"] == "finished"
    assert [each["directive"]["backend"] for each in listed()[1:]] == ["gin"] * 4 * SETTINGS


@pytest.mark.parametrize("count", [1, 2, 3])
def test_tiny_budgets(cuco, listed, count):
    cuco("run", "moe", "--candidates", count)
    assert len(listed()) == count


def test_on_the_slow_link_the_seed_is_not_ranked(cuco, listed):
    result = cuco("run", "moe", "--link", "pcie", "--candidates", 8)
    seed, *rest = listed()
    assert (seed["status"], seed["score"]) == ("verified", None)
    assert {each["directive"]["backend"] for each in rest} == {"gin"}
    assert "over generation 0" in result.stdout


def test_the_list_tells_the_settings_of_a_directive_apart(cuco):
    cuco("run", "moe", *FEW, "--pin", "completion=signal")
    shown = " ".join(cuco("list").stdout.split())
    for value in (0, 2, 8):
        assert f"gin deferred signal cta kSpareSms={value}" in shown


def test_a_champion_can_seed_another_session(cuco, listed, table):
    cuco("run", "moe", *FEW)
    git("checkout", "-q", "--detach", "cuco/moe-1/best")
    cuco("run", "moe", *FEW)
    assert len(listed()) == 4 * SETTINGS  # one of them is the seed
    assert table[-1].workload.seed not in table[-1].evaluated


def test_a_failed_generation_zero(cuco, listed, monkeypatch):
    monkeypatch.setattr(TableCascade, "evaluate", lambda *_: Outcome(Finding("hang", "stuck")))
    cuco("run", "moe", "--candidates", 4)
    assert [each["parent"] for each in listed()] == [None, 1, 1, 1]
    assert git("rev-parse", "cuco/moe-1/best") == listed()[0]["commit"]
    assert "no other baseline" in cuco("run", "moe", "--link", "pcie", code=1).stderr


def test_a_seed_that_does_not_build_is_shown_and_kept(cuco, status, monkeypatch):
    def refuse(self):
        raise SeedError(
            self.workload, RejectedError(Finding("build", "expected a ;", 7), "the log")
        )

    monkeypatch.setattr(TableCascade, "adopt_seed", refuse)
    assert "seed.cu:7: the seed does not build: expected a ;" in cuco("run", "moe", code=2).stderr
    assert (status()["state"], status()["best"]) == ("stopped", None)
    assert "the log" in cuco("show", 1).stdout


@pytest.mark.parametrize("trouble", [KeyboardInterrupt(), MachineError("the card fell off", "")])
def test_trouble_stops_the_session_and_blames_no_candidate(
    cuco, listed, status, monkeypatch, trouble
):
    evaluate = TableCascade.evaluate

    def fail_later(self, source, *options):
        if len(self.evaluated) == 2:
            raise trouble
        return evaluate(self, source, *options)

    monkeypatch.setattr(TableCascade, "evaluate", fail_later)
    cuco("run", "moe", "--link", "pcie", code=1)
    assert [each["status"] for each in listed()] == ["verified"] * 3 + ["queued"] * 8
    assert (status()["state"], status()["reason"]) == ("stopped", str(trouble) or "interrupted")


def test_status_tells_a_live_engine_from_a_dead_one(cuco, status, monkeypatch):
    seen, adopt = [], TableCascade.adopt_seed

    def look(self):
        command = [
            sys.executable,
            "-c",
            "from cuco_tui.cli import main; main()",
            "status",
            "--json",
        ]
        seen.append(json.loads(subprocess.check_output(command))["state"])
        return adopt(self)

    monkeypatch.setattr(TableCascade, "adopt_seed", look)
    cuco("run", "moe", "--candidates", 1)
    change_store("UPDATE session SET state = 'running'")
    assert (seen, status()["state"], status()["reason"]) == (
        ["running"],
        "stopped",
        "the engine died",
    )


def test_commands_act_on_the_newest_session(cuco, status):
    for name in ("z", "a"):
        cuco("run", "moe", "--candidates", 2, "--session", name)
    assert (status()["session"], status("--session", "z")["session"]) == ("a", "z")
    assert [each["session"] for each in json.loads(cuco("sessions", "--json").stdout)] == ["z", "a"]
    assert "2.400 ms 1.67x" in cuco("sessions").stdout


def test_a_diff_applies(cuco, listed):
    cuco("run", "moe", "--candidates", 3, "--pin", "backend=gin")
    git("checkout", "-q", listed()[1]["commit"])
    Path("../change.patch").write_bytes(cuco("diff", 3).stdout_bytes)
    git("apply", "../change.patch")
    assert git("diff", listed()[2]["commit"]) == ""
    assert cuco("diff", 3, "--against", 3).stdout == ""
    assert json.loads(cuco("diff", 1, "--json").stdout)["diff"].startswith("--- /dev/null")


def test_outside_text_stays_text(cuco):
    pins = ("--pin", "backend=copy-engine,placement=stream-split")
    shown = cuco("run", "moe", *pins).stderr + cuco("show", 3).stdout + cuco("list").stdout
    assert shown.count(r"buf[i] = x[/tid] \x1b[31m") == 2
    assert "[bold]log" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "mo"], "Did you mean 'moe'"),
        (["run", "moe", "--pin", "backend=gim"], "Did you mean 'gin'"),
        (["run", "moe", "--pin", "backend=gin", "--pin", "backend=lsa"], "contradict"),
        (["run", "moe", "--pin", "backend=lsa", "--link", "pcie"], "only GIN crosses"),
        (["run", "moe", "--session", "../up"], "cannot name a session"),
        (["run", "moe", "--session", "a.lock"], "cannot name a session"),
        (["run", "moe", "--timeout", "nan"], "not above 0"),
        (["status"], "has no sessions"),
        (["check", "moe", "gone.cu"], "gone.cu: No such file"),
        (["check", "moe", "--arch", "sm_90"], "needs --build-only"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(cuco, repo, arguments, words):
    assert words in cuco(*arguments, code=2).stderr
    assert not (repo / ".cuco").exists()


def test_unknown_names_in_a_session(cuco):
    cuco("run", "moe", "--candidates", 2)
    assert "no candidate 9" in cuco("show", 9, code=2).stderr
    assert "no candidate" in cuco("diff", 10**30, code=2).stderr
    assert "Did you mean 'moe-1'" in cuco("list", "--session", "moe-2", code=2).stderr


def test_outside_a_repository(cuco, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "git init" in cuco("run", "moe", code=2).stderr


def test_config_sets_defaults_and_flags_win(cuco, repo, listed):
    (repo / ".cuco").mkdir()
    (repo / ".cuco/config.toml").write_text("[search]\ncandidates = 6\nislands = 1\n")
    cuco("run", "moe", "--islands", 3)
    assert [each["island"] for each in listed()] == [None, None, 0, 1, 2, 0]
    (repo / ".cuco/config.toml").write_text("[search]\nisland = 1\n")
    assert "config.toml: unknown key 'search.island'" in cuco("run", "moe", code=2).stderr


def test_our_own_config_holds_the_defaults():
    assert load_config(ROOT) == Config()


def test_a_newer_or_damaged_store_is_refused(cuco, repo):
    cuco("run", "moe", "--candidates", 1)
    change_store("UPDATE _sqlite_migrations SET name = '999_future' WHERE name = '001_initial'")
    assert "newer cuco" in cuco("status", code=2).stderr
    (repo / ".cuco/sessions/moe-1/store.db").write_bytes(b"not a database" * 100)
    assert "cannot be used" in cuco("list", code=2).stderr
    (repo / ".cuco/sessions/moe-1/store.db").unlink()
    assert "is missing" in cuco("sessions").stderr


def test_network_file_systems_are_recognised():
    mounts = "/dev/a / ext4 rw\nhost:/x /home/a\\040b nfs4 rw\n/dev/b /home/a\\040b/local xfs rw\n"
    assert on_network(Path("/home/a b/repo"), mounts)
    assert not on_network(Path("/home/a b/local/repo"), mounts)


def test_a_name_taken_meanwhile_is_passed_over(cuco, status, monkeypatch):
    create = TableCascade.__init__

    def take_the_name(self, *arguments):
        Path(".cuco/sessions/moe-1").mkdir(parents=True, exist_ok=True)
        create(self, *arguments)

    monkeypatch.setattr(TableCascade, "__init__", take_the_name)
    cuco("run", "moe", "--candidates", 1)
    assert status()["session"] == "moe-2"


def test_a_folder_with_a_bundled_name_is_not_passed_over(cuco, moe):
    shutil.copytree(moe.folder, "moe")
    assert "Write ./moe" in cuco("run", "moe", code=2).stderr
