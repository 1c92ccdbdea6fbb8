"""Files that an evaluator script scores, under both contracts."""

import asyncio
import json
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from cuco_tui.app import CucoApp
from engine.errors import InputError
from engine.session.project import Project
from engine.standalone.contracts import Contract, contract_of
from tests.conftest import ROOT, git, until
from tests.interface.conftest import Person
from tests.support.scripted_model import model_fixture, swapping  # noqa: F401

HERE = ROOT / "tests/data/standalone"
GUESSING = "guess.py", "--evaluator", "by_flags.py"
LINE = "GUESS = 1  # cuco: tune 1 2 3 4 5"
FLAGS = "import json, os, sys\n'--program_path', '--results_dir'\nos.chdir(sys.argv[4])\n"
METRICS = "json.dump({'combined_score': 1}, open('metrics.json', 'w'))\n"
CORRECT = "json.dump({'correct': True}, open('correct.json', 'w'))\n"
LUCKY_ONCE = """
def evaluate(path):
    if "GUESS = 1 " in open(path).read():
        return {"combined_score": 0}
    with open("../runs", "a") as runs:
        runs.write("x")
        return {"combined_score": 9 if runs.tell() == 1 else -1}
"""


@pytest.fixture(autouse=True)
def files(repo):
    for name in ("guess.py", "by_flags.py"):
        shutil.copy(HERE / name, repo)
    (repo / "answer.txt").write_text("3")


@pytest.fixture
def check(cuco):
    def with_script(script, *flags, code=0, file="guess.py"):
        Path("own.py").write_text(script)
        arguments = "check", file, "--evaluator", "own.py", "--json", *flags
        return json.loads(cuco(*arguments, code=code).stdout)

    return with_script


def returning(text, top=""):
    return f"{top}\ndef evaluate(path):\n    return {text}\n"


def test_knobs_are_searched_whatever_the_sign_of_the_scores(cuco, listed, status):
    cuco("run", *GUESSING, "--headless")
    found = {c["knobs"].get("GUESS", 1): (c["status"], c["score"]) for c in listed()}
    assert found == {
        **{1: ("verified", -2), 2: ("verified", -1), 3: ("verified", 0)},
        **{4: ("failed", None), 5: ("failed", None)},
    }
    best = status()["best"]
    assert [best[key] for key in ("score", "ms", "speedup", "timing")] == [
        *(0, None, None, "self-reported")
    ]
    assert "GUESS = 3 " in git("show", "cuco/guess-1/best:guess.py")
    message = git("log", "-1", "cuco/guess-1/best")
    assert "Cuco-Score: 0.0\n    Cuco-Timing: self-reported" in message
    assert "Speedup" not in message
    for command in ("status", "list", "sessions"):
        assert "score" in (text := cuco(command).stdout)
        assert " ms" not in text
    again = cuco("show", best["id"]).stdout
    assert "cuco check ./guess.py --evaluator=./by_flags.py" in again
    assert "held-back" in again
    assert git("status", "--short", "--ignored", "--", ":!.cuco").count("\n") == 2


def test_the_interface_shows_scores(cuco):
    cuco("run", *GUESSING, "--headless")

    async def look():
        async with CucoApp(Project.find(), None).run_test(size=(80, 24)) as pilot:
            person = Person(pilot)
            await person.sees("score 0", "self-reported", "best score", "-1")
            assert " ms" not in person.screen()
            await person.press("c")
            await person.sees("Score over time, self-reported", "-2")

    asyncio.run(look())


def test_a_model_hears_the_feedback_but_nothing_private(cuco, model, listed):
    Path("guess.py").write_text(Path("guess.py").read_text().replace(LINE, "GUESS = 1"))
    model.always["directive"] = '{"rationale": "Aim higher."}'
    model.then("code", swapping("GUESS = 1", "GUESS = 4"), swapping("GUESS = 4", "GUESS = 3"))
    Path(".cuco").mkdir()
    Path(".cuco/config.toml").write_text("[search]\nlookahead = 1\n")
    cuco("run", *GUESSING, *model.flags, "--candidates", 3, "--headless")
    assert [each["score"] for each in listed()] == [-2, None, 0]
    assert "Directive" not in cuco("show", 3, "--source").stdout
    prompts = "\n".join(each.system + each.turn for each in model.asked())
    assert all(said in prompts for said in ("Go higher.", "No higher.", "four is unlucky"))
    assert not [word for word in ("held-back", "harness", "CUDA", "answer.txt") if word in prompts]


def test_a_change_to_the_evaluators_files_is_noticed_on_resume(cuco, status):
    cuco("run", *GUESSING, "--headless", "--candidates", 2)
    Path("answer.txt").write_text("1")
    assert "Only what is measured here" in cuco("resume", "--headless", "--candidates", 3).stderr
    assert (status()["best"]["id"], status()["best"]["score"]) == (1, 0)


def test_a_change_to_its_code_stops_a_search(cuco):
    Path("helper.py").write_text("")
    edit = "open('helper.py', 'a').write('#')"
    Path("own.py").write_text(returning(f"{{'combined_score': {edit}}}", "import helper"))
    stopped = cuco("run", "guess.py", "--evaluator", "own.py", "--headless", code=1)
    assert "has changed" in stopped.stderr


def test_a_score_that_does_not_hold_is_no_champion(cuco, status):
    Path("own.py").write_text(LUCKY_ONCE)
    cuco("run", "guess.py", "--evaluator", "own.py", "--headless", "--candidates", 2)
    assert (Path("../runs").read_text(), status()["best"]["id"]) == ("xx", 1)


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (FLAGS + METRICS, "no valid correct.json"),
        (FLAGS + CORRECT, "no valid metrics.json"),
        (FLAGS + METRICS + CORRECT.replace("True", "'false'"), "does not say"),
        (FLAGS + METRICS + CORRECT + "sys.exit(3)", "status 3"),
        (FLAGS + METRICS.replace("1", "'high'") + CORRECT, "cannot be ranked"),
        (returning("{'combined_score': float('inf')}"), "cannot be ranked"),
        (returning("{'combined_score': 0.0, 'error': 'it diverged'}"), "it diverged"),
        (returning("1 / 0"), "ZeroDivisionError"),
        (returning("None"), "no dict"),
    ],
)
def test_anything_but_a_clear_pass_fails(check, script, words):
    assert words in check(script, code=1)["findings"][0]["message"]


@pytest.mark.parametrize(
    ("result", "score"),
    [
        ("{'combined_score': numpy.float32(-0.5), 'error': 0.25}", -0.5),
        ("{'speed': 1, 'accuracy': 0, 'name': 'x'}", 0.5),
        ("types.SimpleNamespace(metrics={'combined_score': 2}, artifacts={'log': b'x'})", 2),
    ],
)
def test_what_evaluate_may_return(check, result, score):
    script = returning(result, "import numpy, types")
    assert check(script, "--python", sys.executable)["score"] == score


@pytest.mark.parametrize(
    ("script", "contract"),
    [
        (FLAGS + "def evaluate(path): ...", Contract.SCRIPT),
        (
            "def main(program_path, results_dir): ...\nif __name__ == '__main__': fire(main)",
            Contract.SCRIPT,
        ),
        (
            "'''No --program_path or --results_dir.'''\ndef evaluate(p, n=1): ...\n'__main__'",
            Contract.FUNCTION,
        ),
        ("from shared import score as evaluate", Contract.FUNCTION),
        ("import evaluate\ndef evaluate(a, b): ...", None),
    ],
)
def test_the_contract_is_read_from_the_script(script, contract):
    (path := Path("own.py")).write_text(script)
    if contract:
        assert contract_of(path) is contract
    else:
        with pytest.raises(InputError, match="neither contract"):
            contract_of(path)


def test_it_gets_the_exact_bytes_and_no_keys(check, monkeypatch):
    Path("odd name.txt").write_bytes(data := b"\xef\xbb\xbfcaf\xe9\r\n\tend")
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "AWS_PROFILE", "MY_TOKEN", "MY_SETTING"):
        monkeypatch.setenv(name, "planted")
    seen = "[name for name, text in os.environ.items() if text == 'planted']"
    same = f"open(path, 'rb').read() == {data!r} and {seen} == ['MY_SETTING']"
    script = returning(f"{{'combined_score': int({same})}}", "import os")
    assert check(script, file="odd name.txt")["score"] == 1


def test_a_time_out_ends_its_children_too(check, tmp_path):
    child = [sys.executable, "-c", "import time; time.sleep(999)", str(tmp_path)]
    start = f"subprocess.Popen({child}, start_new_session=True).wait()"
    found = check(returning(start, "import subprocess"), "--timeout", 1, code=1)
    assert found["findings"][0]["kind"] == "hang"
    until(lambda: all(each.info["cmdline"] != child for each in psutil.process_iter(["cmdline"])))


def test_a_missing_package_is_no_verdict(check):
    found = check(returning("{}", "import not_installed_here"), code=125)
    assert "--python" in found["findings"][0]["message"]


def test_bounds_on_time_and_score(cuco, check):
    cuco("check", *GUESSING, "--max-ms", 2, "--min-score", -2)
    assert "slow" in cuco("check", *GUESSING, "--max-ms", 1.5, code=1).stdout
    assert "under" in cuco("check", *GUESSING, "--min-score", 0, code=1).stdout
    assert check(returning("{'combined_score': 1}"), "--max-ms", 1, code=125)["ms"] is None


def test_git_bisect_finds_the_commit_that_broke_a_manifests_workload(cuco):
    Path("workload.toml").write_text('source = "guess.py"\nevaluator = "by_flags.py"\n')
    for guess in ("1", "2", "4", "2 + 2"):
        Path("guess.py").write_text(f"GUESS = {guess}\n")
        git("add", ".")
        git("commit", "-qm", f"Guess {guess}")
    cuco("trust", ".")
    git("bisect", "start", "HEAD", "HEAD~3")
    command = ["git", "bisect", "run", Path(sys.executable).with_name("cuco"), "check", "."]
    subprocess.run(command, check=True, capture_output=True)
    assert git("log", "-1", "--format=%s", "refs/bisect/bad") == "Guess 4"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("run", *GUESSING, "--target", "gpu"), "the evaluator decides"),
        (("run", *GUESSING, "--pin", "backend=gin"), "Drop --pin"),
        (("run", *GUESSING, "--python", "no-such-python"), "no Python at"),
        (("run", "guess.py", "--evaluator", "answer.txt"), "nor executable"),
        (("run", "moe", "--evaluator", "by_flags.py"), "harnessed"),
        (("run", "guess.py"), "--evaluator"),
        (("check", *GUESSING, "--build-only"), "cannot apply"),
        (("check", "moe", "--min-score", 1), "needs an evaluator"),
        (("check", *GUESSING, "--min-score", "nan"), "finite"),
    ],
)
def test_a_wrong_request_is_explained(cuco, flags, words):
    assert words in cuco(*flags, code=2).stderr
