import pytest

from engine.config import ModelSettings
from engine.model.prices import price_of
from engine.model.provider import Prompt, Usage

PLAIN = ModelSettings()
SONNET = price_of(PLAIN, "claude-sonnet-5-6")


@pytest.mark.parametrize(
    ("model", "dollars"),
    [
        ("claude-opus-5-6", 4 + 40 + 15 + 0.8),
        ("claude-opus-5-5", 4 + 40 + 15 + 0.8),
        ("claude-sonnet-5-5", 2 + 20 + 7.5 + 0.4),
        ("claude-fable-5-2", 8 + 80 + 30 + 0.8),
        ("claude-haiku-5-5", 0.1 + 1 + 0.375 + 0.04),
    ],
)
def test_list_prices(model, dollars):
    cost = price_of(PLAIN, model).cost(Usage(1000, 2000, 3000, 4000))
    assert cost == pytest.approx(dollars / 1000)


def test_cached_tokens_count_towards_a_long_prompt():
    haiku = price_of(PLAIN, "claude-haiku-5-5")
    assert haiku.cost(Usage(0, 2000, 0, 100_000)) == pytest.approx(0.002)
    assert haiku.cost(Usage(1, 2000, 0, 100_000)) == pytest.approx(0.0100005)


@pytest.mark.parametrize(
    "model",
    [
        "anthropic.claude-sonnet-5-6",
        "us.anthropic.claude-sonnet-5-6-20261101-v1:0",
        "arn:aws:bedrock:us-east-1:1:inference-profile/global.anthropic.claude-sonnet-5-6-v1",
        "claude-sonnet-5-6@20261101",
    ],
)
def test_the_clouds_spellings(model):
    assert price_of(PLAIN, model) == SONNET
    own = ModelSettings(prices={"claude-sonnet-5-6": {"input": 3, "output": 11}})
    assert price_of(own, model).output == 11


def test_what_has_no_price():
    for model in "claude-sonnet-5-7", "claude-sonnet-5-60", "claude-sonnet-5-6-fast", "small":
        assert price_of(PLAIN, model) is None
    assert price_of(ModelSettings(provider="command"), "claude-sonnet-5-6") is None


def test_a_price_from_the_settings():
    tariff = price_of(ModelSettings(prices={"small": {"input": 4, "output": 0}}), "small")
    assert tariff.cost(Usage(10**6, 10**6, 10**6, 10**6)) == 4 + 5 + 4


@pytest.mark.parametrize("model", ["claude-sonnet-5-6", "claude-haiku-5-5"])
def test_the_worst_case_covers_a_token_for_each_byte(model):
    tariff, prompt = price_of(PLAIN, model), Prompt(("界" * 40_000,), "é" * 5000)
    dearest = tariff.cost(Usage(output=500, cache_write=130_000))
    assert dearest < tariff.worst_case(prompt, 500) < dearest * 1.1
    with_schema = Prompt(prompt.stable, prompt.turn, {"type": "object"})
    assert tariff.worst_case(with_schema, 500) > tariff.worst_case(prompt, 500)


def test_a_broken_stream_may_have_used_all_of_its_output():
    assert SONNET.at_most(Usage(1000, 1, 0, 10_000), 20_000) == pytest.approx(0.203)
