import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from engine.config import ModelSettings
from engine.errors import InputError
from engine.model.provider import AbandonedError, ModelError, Prompt, Reply, Stop, Trouble
from engine.model.providers import check_settings, open_provider
from engine.model.scrub import MAX_REPLY
from tests.conftest import ROOT, until

LONG = Prompt(("界" * 300_000,), "Go.")
# One child stays in the process group but drops the mark, and one does the reverse.
FAMILY = "env -i sleep 600 & a=$!; setsid sleep 600 & echo $$ $a $! .; wait"


def settings_for(*command, **more):
    return ModelSettings(provider="command", command=command, **more)


@pytest.fixture
def shell(tmp_path):
    return lambda script, **more: open_provider(settings_for("sh", "-c", script, **more), tmp_path)


def ask(provider, on_text=lambda _: None):
    return provider.ask("small", LONG, on_text)


def failure(provider, on_text=lambda _: None):
    with pytest.raises(ModelError) as raised:
        ask(provider, on_text)
    return raised.value


def all_ended(printed):
    pids = [int(word) for word in "".join(printed).split() if word != "."]
    assert pids
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def test_a_long_prompt_goes_in_while_the_reply_comes_out(shell):
    pieces = []
    assert ask(shell("tee /dev/stderr"), pieces.append) == Reply(LONG.text)
    assert "".join(pieces) == LONG.text


def test_it_gets_the_model_the_folder_and_its_arguments_as_they_are(tmp_path):
    (script := tmp_path / "my model").write_text('#!/bin/sh\necho "$CUCO_MODEL $(pwd) $1"\n')
    script.chmod(0o755)
    check_settings(settings := settings_for("./my model", "$HOME; *"), tmp_path)
    assert ask(open_provider(settings, tmp_path)).text == f"small {tmp_path} $HOME; *\n"


def test_output_that_is_not_text_or_never_ends(shell):
    assert ask(shell(r"printf 'a\377b\347'")).text == "a\ufffdb\ufffd"
    reply = ask(shell("yes"))
    assert reply.stop == Stop.CUT_OFF and MAX_REPLY < len(reply.text) < 2 * MAX_REPLY


@pytest.mark.parametrize(
    ("script", "trouble", "said"),
    [
        ("echo half; seq 99999 >&2; echo busy >&2; exit 3", Trouble.OUTAGE, "99999 busy"),
        ("echo half; kill -9 $$", Trouble.OUTAGE, "signal 9"),
        ("./missing", Trouble.FATAL, "status 127"),
        ("/dev/null", Trouble.FATAL, "status 126"),
    ],
)
def test_a_program_that_fails(shell, script, trouble, said):
    error = failure(shell(script))
    assert error.trouble == trouble and said in error.cause and len(error.cause) < 500


@pytest.mark.parametrize("command", [(), ("",), ("no-such-program",), ("./plain",), ("a\0",)])
def test_a_command_that_cannot_run_is_refused(tmp_path, command):
    (tmp_path / "plain").touch()
    with pytest.raises(InputError, match="command"):
        check_settings(settings_for(*command), tmp_path)


def test_a_program_that_has_gone_since_the_check(tmp_path):
    assert failure(open_provider(settings_for("./gone"), tmp_path)).trouble == Trouble.FATAL


def test_its_keys_go_no_further(shell, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "not-a-real-key")
    assert ask(shell("echo $SOME_API_KEY")).text == "[key]\n"
    assert failure(shell("echo $SOME_API_KEY >&2; exit 1")).cause.endswith(": [key]")


def test_a_child_that_is_left_behind_does_not_hold_up_the_reply(shell):
    reply = ask(shell("sleep 600 & echo $!"))
    until(lambda: all_ended(reply.text))


@pytest.mark.parametrize("script", ["sleep 600", "exec sleep 600 <&- >&- 2>&-", "yes >&2"])
def test_the_time_limit(shell, script):
    error = failure(shell(script, reply_timeout=0.1))
    assert error.trouble == Trouble.OUTAGE and "reply_timeout" in error.remedy


def test_abandoning_ends_all_that_it_started(shell):
    printed = []

    def on_text(piece):
        if "." in "".join(printed):
            raise AbandonedError
        printed.append(piece)

    with pytest.raises(AbandonedError):
        ask(shell(FAMILY), on_text)
    until(lambda: all_ended(printed))


def test_closing_ends_all_that_it_started(shell):
    provider, printed = shell(FAMILY), []
    with ThreadPoolExecutor() as pool:
        call = pool.submit(failure, provider, printed.append)
        until(lambda: "." in "".join(printed))
        provider.close()
        assert "cancelled" in call.result(60).cause
    until(lambda: all_ended(printed))
    assert not failure(provider).may_be_billed


def test_the_guard_ends_it_when_the_engine_is_killed():
    script = """
from engine.model.provider import Prompt
from engine.model.providers import *
from engine.confine.guard import guarded
settings = ModelSettings(provider="command", command=("sh", "-c", "echo $$; exec sleep 600"))
with guarded():
    open_provider(settings, Path()).ask("", Prompt((), ""), lambda text: print(end=text))
"""
    command = [sys.executable, "-u", "-c", script]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as engine:
        printed = engine.stdout.readline()
        was_running = not all_ended(printed)
        engine.kill()
    assert was_running
    until(lambda: all_ended(printed))
