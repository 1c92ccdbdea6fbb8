import json
import socket
import subprocess
import sys
import threading
import traceback
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from email.utils import formatdate

import pytest

from engine.config import ModelSettings
from engine.errors import InputError
from engine.model.prices import price_of
from engine.model.provider import AbandonedError, ModelError, Prompt, Stop, Trouble
from engine.model.providers import check_settings, open_provider
from engine.model.scrub import Scrubber, Transcript
from tests.conftest import ROOT, until
from tests.support import model_server as api

MODEL = "claude-sonnet-5-6"
PROMPT = Prompt(("rules " * 500, "cards " * 500), "Write the code.")
FATAL, OUTAGE, TOO_LONG = Trouble


class Rig:
    """The real SDK, and the scripted server."""

    def __init__(self, server, provider):
        self.server, self.provider, self.pieces = server, provider, []

    def ask(self, prompt=PROMPT, model=MODEL):
        return self.provider.ask(model, prompt, self.pieces.append)

    def failure(self, **arguments):
        with pytest.raises(ModelError) as raised:
            self.ask(**arguments)
        return raised.value


@pytest.fixture
def rig(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CLOUDSDK_CONFIG", raising=False)
    # Whatever goes wrong, no library may look for a cloud's metadata service.
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")

    def make(answer, key="{}", variable="ANTHROPIC_API_KEY", url="{}", **settings):
        server = stack.enter_context(
            api.ModelServer(answer if callable(answer) else lambda _: answer)
        )
        monkeypatch.setenv(variable, key.format(server.key))
        settings = ModelSettings(base_url=url.format(server.url), **settings)
        return Rig(server, stack.enter_context(closing(open_provider(settings, tmp_path))))

    with ExitStack() as stack:
        yield make


def events(*each):
    text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in each)
    return api.Page(200, text, "text/event-stream")


@pytest.mark.parametrize("url", ["{}", "{}/", "{}/v1", "{}/v1/"])
def test_a_reply_streams_without_its_thinking(rig, url, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://[")  # not even read, for a local server
    text = "é界 int x;\n" * 20
    asked = rig(text, url=url, max_tokens=64_000, effort="high")
    reply = asked.ask()
    assert (reply.text, reply.stop) == (text, Stop.COMPLETE)
    assert asked.pieces[0] == "" and "".join(asked.pieces) == text and len(set(asked.pieces)) > 3
    assert [reply.usage] == [bill.usage for bill in asked.server.billed]
    (request,) = asked.server.requests
    assert f"{request.system}\n\n{request.turn}" == PROMPT.text
    assert request.body["output_config"] == {"effort": "high"}


def test_what_calls_share_is_cached(rig):
    asked = rig("done")
    first, second = asked.ask().usage, asked.ask(Prompt(PROMPT.stable, "Again.")).usage
    third = asked.ask(Prompt((PROMPT.stable[0], "other " * 400), "Again.")).usage
    assert [usage[2:] for usage in (first, second, third)] == [(1500, 0), (0, 1500), (600, 750)]
    tariff = price_of(ModelSettings(), MODEL)
    assert tariff.cost(second) < tariff.cost(first) < tariff.worst_case(PROMPT, 256)


@pytest.mark.parametrize("stable", [(), ("", " \n"), tuple("abcdef"), ("caf\udce9",)])
def test_any_prompt_makes_a_request_that_the_api_takes(rig, stable):
    assert rig("done \ud800", effort="unset").ask(Prompt(stable, "Go \udce9")).text == "done ?"


def test_a_schema_is_cut_down_to_what_the_api_takes(rig):
    schema = {"type": "object", "properties": {"chunks": {"type": "integer", "minimum": 1}}}
    asked = rig('{"chunks": 2}')
    assert asked.ask(Prompt((), "JSON, please.", schema)).text == '{"chunks": 2}'
    sent = asked.server.requests[0].body["output_config"]["format"]["schema"]
    assert sent["properties"]["chunks"]["type"] == "integer"


@pytest.mark.parametrize(
    ("answer", "stop", "detail"),
    [
        (api.Stops("so far", "stop_sequence"), Stop.COMPLETE, ""),
        (api.CutOff("so far"), Stop.CUT_OFF, "max_tokens"),
        (api.Stops("so far", "model_context_window_exceeded"), Stop.CUT_OFF, "context"),
        (api.Stops("so far", "schema_enforcement_failed"), Stop.CUT_OFF, "schema"),
        (api.Stops("so far", "tool_use"), Stop.CUT_OFF, "tool_use"),
        (api.Stops("so far", "pause_turn"), Stop.CUT_OFF, "pause_turn"),
        (api.Stops("so far", "not_yet_invented"), Stop.CUT_OFF, "not_yet_invented"),
        (api.Refusal("so far"), Stop.REFUSED, "frontier_llm"),
        (api.Refusal("so far", category=None), Stop.REFUSED, "no reason"),
    ],
)
def test_each_stop_reason_keeps_its_usage(rig, answer, stop, detail):
    asked = rig(answer)
    reply = asked.ask()
    assert (reply.text, reply.stop, reply.usage) == ("so far", stop, asked.server.billed[0].usage)
    assert detail in reply.detail


@pytest.mark.parametrize("usage", [{}, {"input_tokens": 9}, {"input_tokens": -1}, "many"])
def test_usage_that_is_missing_or_wrong_is_unknown(rig, usage):
    answer = events(
        {"type": "message_start", "message": {"usage": usage}},
        {"type": "not_yet_invented"},
        {"type": "content_block_start", "content_block": {"type": "text", "text": "done"}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
    )
    reply = rig(answer).ask()
    assert (reply.text, reply.usage) == ("done", None)


@pytest.mark.parametrize(
    ("answer", "trouble", "said"),
    [
        (api.SpendLimit(), FATAL, "spend limit"),
        (api.SpendLimit(code="contract_spend_limit_reached"), FATAL, "spend limit"),
        (api.HttpError(400, "You have reached your API usage limits."), FATAL, "spend limit"),
        (api.HttpError(400, "Your credit balance is too low"), FATAL, "no credit"),
        (api.HttpError(402), FATAL, "no credit"),
        (api.HttpError(403), FATAL, "may not use"),
        (api.HttpError(400, "This model requires data retention"), FATAL, "claude-opus-5-5"),
        (api.HttpError(400, "max_tokens: too large"), FATAL, "max_tokens: too large"),
        (api.HttpError(404, "Not found"), FATAL, "--base-url"),
        (api.ContextOverflow(), TOO_LONG, "too long"),
        (api.HttpError(400, "request exceeds the available context size"), TOO_LONG, "too long"),
        (api.Page(413), TOO_LONG, "too long"),
        (api.HttpError(429, code="ramp_limit_exceeded"), OUTAGE, "rate limit"),
        *[(api.HttpError(code), OUTAGE, str(code)) for code in (408, 409, 500, 503, 529)],
        (api.Page(502), OUTAGE, "a web page, 'Welcome'"),
        *[(api.Page(code), FATAL, "--base-url") for code in (200, 301, 403, 404, 405, 501)],
        (api.Page(200, "{}", "application/json"), FATAL, "not with a stream"),
        (api.Page(400, '[{"error": {"message": "Odd"}}]', "application/json"), FATAL, "400: Odd"),
        (events(api.HttpError(529).body()), OUTAGE, "overloaded"),
    ],
)
def test_a_request_that_is_turned_down_is_free_and_not_repeated(rig, answer, trouble, said):
    asked = rig(answer)
    error = asked.failure()
    assert (error.trouble, error.may_be_billed, error.usage) == (trouble, False, None)
    assert error.remedy and said in f"{error.cause} {error.remedy}"
    assert len(asked.server.requests) == 1


@pytest.mark.parametrize(
    ("header", "seconds"),
    [(7, 7), (0.5, 0.5), (None, None), ("soon", None), ("inf", None), (formatdate(0), 0)],
)
def test_retry_after(rig, header, seconds):
    assert rig(api.HttpError(429, retry_after=header)).failure().retry_after == seconds


@pytest.mark.parametrize(
    "answer", [api.Overload("so far"), api.EndsEarly("so far"), api.EndsEarly("so", dropped=True)]
)
def test_a_broken_stream_is_an_outage_whose_cost_has_a_bound(rig, answer):
    asked = rig(answer)
    error, (bill,) = asked.failure(), asked.server.billed
    assert (error.trouble, error.may_be_billed) == (OUTAGE, True)
    assert error.usage == bill.usage._replace(output=1)
    tariff = price_of(ModelSettings(), MODEL)
    assert tariff.cost(bill.usage) <= tariff.at_most(error.usage, 256)


@pytest.mark.parametrize(
    "answer", [api.EmptyBody(), api.EmptyBody(text="event: x\ndata: {\n\n"), api.HttpError(504)]
)
def test_a_call_of_unknown_fate_may_be_billed(rig, answer):
    error = rig(answer).failure()
    assert (error.trouble, error.may_be_billed, error.usage) == (OUTAGE, True, None)


def test_a_wrong_key_or_model(rig):
    error = rig("done", key="wrong-key").failure()
    assert error.trouble == FATAL and "ANTHROPIC_API_KEY" in error.remedy
    error = rig("done").failure(model="claude-sonet")
    assert error.trouble == FATAL and "'claude-sonet' is unknown" in error.cause


def test_a_key_with_a_line_end_and_a_token(rig, monkeypatch):
    assert rig("done", key="{}\n").ask().text == "done"
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert rig("done", variable="ANTHROPIC_AUTH_TOKEN").ask().text == "done"


@pytest.mark.parametrize(
    ("provider", "key", "said"),
    [
        ("anthropic", "", "No key"),
        ("anthropic", "“{}”", "a character"),
        ("bedrock", "{}", "No key"),
        ("vertex", "{}", "No key"),
    ],
)
def test_without_a_key_nothing_is_sent(rig, provider, key, said):
    asked = rig("done", key=key, provider=provider)
    error = asked.failure()
    assert (error.trouble, asked.server.requests) == (FATAL, []) and said in error.cause


def test_a_server_that_is_not_running(rig):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        error = rig("done", url=f"http://{address}").failure()
    assert (error.trouble, error.may_be_billed) == (OUTAGE, False)
    assert address in error.cause and "refused" in error.cause


def test_https_to_a_server_without_it(rig, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with socket.create_server(("127.0.0.1", 0)) as plain, ThreadPoolExecutor() as pool:
        call = pool.submit(rig("done", url=f"https://127.0.0.1:{plain.getsockname()[1]}").failure)
        with plain.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            assert call.result().trouble == FATAL and "https" in call.result().remedy


def test_the_time_limit_covers_the_whole_call(rig):
    error = rig(hold := api.Hold("so far"), reply_timeout=0.5).failure()
    assert error.trouble == OUTAGE and "reply_timeout" in error.remedy
    until(lambda: hold.hung_up.is_set() or not hold.reached.is_set())


def test_closing_ends_calls_before_and_after_their_replies_begin(rig):
    hold, never = api.Hold("so far"), threading.Event()
    asked = rig(lambda request: hold if request.turn == "begun" else str(never.wait()))
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(asked.failure, prompt=Prompt((), turn)) for turn in ("begun", "mute")]
        until(lambda: len(asked.server.requests) == 2 and "so far" in "".join(asked.pieces))
        asked.provider.close()
        begun, mute = (call.result(60) for call in calls)
    assert begun.may_be_billed and begun.usage and mute.may_be_billed and not mute.usage
    until(hold.hung_up.is_set)
    until(lambda: all(thread.name != "model call" for thread in threading.enumerate()))
    assert not asked.failure().may_be_billed and len(asked.server.requests) == 2
    never.set()


def test_a_silent_call_can_be_abandoned(rig):
    asked, heard = rig(hold := api.Hold("so far")), []

    def on_text(piece):
        if "so far" in "".join(heard):
            raise AbandonedError
        heard.append(piece)

    with pytest.raises(AbandonedError):
        asked.provider.ask(MODEL, PROMPT, on_text)
    until(hold.hung_up.is_set)


def test_calls_run_side_by_side(rig):
    together = threading.Barrier(4, timeout=60)
    asked = rig(lambda request: (together.wait(), request.turn * 50)[1])
    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda turn: asked.ask(Prompt((), turn)).text, "abcd")
        assert list(replies) == [turn * 50 for turn in "abcd"]


@pytest.mark.parametrize(
    "echo",
    [
        lambda key: f"Your key is {key}, and again {key}",
        lambda key: api.Refusal(key, category=key),
        lambda key: api.HttpError(401, f"{'x' * 380} {key}"),
        lambda key: api.Page(502, f"<title>{key}</title>"),
        lambda key: api.Overload(key[:-1], error=api.HttpError(500, key)),
    ],
)
def test_an_echoed_key_goes_no_further(rig, echo):
    asked = rig(lambda request: echo(request.headers["authorization"].removeprefix("Bearer ")))
    try:
        shown = repr(asked.ask())
    except ModelError as error:
        shown = "".join(traceback.format_exception(error))
    assert "[key]" in shown
    assert asked.server.key[:12] not in shown + "".join(asked.pieces)


def test_a_key_is_removed_wherever_the_stream_splits_it(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "abc-123-abc")
    monkeypatch.setenv("OTHER_API_KEY", "none")
    text = "none ab abc-123-abc abc-123-abcabc-123-abc abc"
    for size in range(1, len(text)):
        pieces = []
        transcript = Transcript(Scrubber(), pieces.append)
        for at in range(0, len(text), size):
            transcript.add(text[at : at + size])
        assert transcript.finish() == "".join(pieces) == "none ab [key] [key][key] abc"


@pytest.mark.parametrize(
    ("provider", "variable", "model"),
    [
        ("vertex", "CLOUDSDK_AUTH_ACCESS_TOKEN", MODEL),
        ("bedrock", "AWS_BEARER_TOKEN_BEDROCK", f"us.anthropic.{MODEL}"),
    ],
)
def test_the_clouds(rig, monkeypatch, provider, variable, model):
    if provider == "bedrock":
        pytest.importorskip("botocore", reason="needs the bedrock extra")
    monkeypatch.delenv("CLOUD_ML_REGION", raising=False)
    answers = iter(["done", api.Overload("so far"), api.HttpError(429, retry_after=3)])
    asked = rig(lambda _: next(answers), variable=variable, provider=provider)
    error = asked.failure(model=model)
    assert error.trouble == FATAL and "region" in error.cause
    for name in "AWS_REGION", "CLOUD_ML_REGION", "ANTHROPIC_VERTEX_PROJECT_ID":
        monkeypatch.setenv(name, "somewhere")
    reply = asked.ask(model=model)
    assert (reply.text, reply.usage) == ("done", asked.server.billed[0].usage)
    assert asked.failure(model=model).may_be_billed
    assert asked.failure(model=model).retry_after == 3


@pytest.mark.parametrize(
    "url",
    [
        *(
            "",
            "localhost:80",
            "ftp://host",
            "http://",
            "http://host:port",
            "http://[",
            "http://a b",
        ),
        *("http://me:secret@host", "http://host/?key=secret", "http://host#secret", "http://a\nb"),
    ],
)
def test_a_bad_base_url_is_refused_and_not_repeated(url):
    with pytest.raises(InputError, match="base URL") as raised:
        check_settings(ModelSettings(base_url=url))
    assert "secret" not in raised.value.cause + raised.value.remedy


@pytest.mark.parametrize(("provider", "module"), [("bedrock", "boto3"), ("vertex", "google.auth")])
def test_a_missing_extra(monkeypatch, provider, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError) as raised:
        check_settings(ModelSettings(provider=provider))
    assert f"[{provider}]" in raised.value.remedy


def test_the_sdk_is_not_imported_before_the_first_call():
    script = (
        "import sys; from engine.model.providers import *\n"
        "check_settings(settings := ModelSettings(base_url='http://[::1]:8080/v1'))\n"
        "open_provider(settings, Path()).close()\n"
        "print('anthropic' in sys.modules, 'httpx2' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT) == b"False False\n"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        *[({name: 1}, name) for name in ("temperature", "top_p", "top_k", "surprise")],
        ({"messages": [{"role": "assistant", "content": "I"}]}, "prefill"),
        ({"tool_choice": {"type": "any"}}, "forced"),
        ({"system": [{"type": "text", "text": "a", "cache_control": {}}] * 5}, "at most 4"),
        ({"system": " "}, "empty"),
        ({"max_tokens": 30_000}, "streamed"),
        ({"output_config": {"format": {"schema": {"items": {"minimum": 1}}}}}, "minimum"),
    ],
)
def test_the_scripted_server_is_as_strict_as_the_api(change, said):
    body = {"model": MODEL, "max_tokens": 9, "messages": [{"role": "user", "content": "Go"}]}
    with api.ModelServer(lambda _: "done") as server:
        data, headers = json.dumps(body | change).encode(), {"x-api-key": server.key}
        request = urllib.request.Request(f"{server.url}/v1/messages", data, headers)
        with pytest.raises(urllib.error.HTTPError, match="400"):
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    assert said in server.requests[0].rejection and not server.billed
