"""What a call costs, and the most that it can cost."""

import json
import re
import unicodedata
from dataclasses import dataclass

from engine.config import ModelSettings
from engine.model.provider import Prompt, Usage

# For the roles, and the instructions that the API adds by itself for thinking and for a schema.
_FRAMING_TOKENS = 2000
_CLOUD_SPELLING = re.compile(
    r"(?:.*/)?(?:[\w-]+\.)?(?:anthropic\.)?(claude-[a-z]+-\d+-\d{1,2})"
    r"(?:[-@]\d{8}|@latest|@default)?(?:-v\d+(?::\d+)?)?"
)


@dataclass(frozen=True)
class Tariff:
    """In dollars for a million tokens."""

    input: float
    output: float
    cache_write: float
    cache_read: float
    long_prompt: int = 0  # a prompt of more tokens multiplies every price by `long_factor`
    long_factor: float = 1

    def cost(self, usage: Usage) -> float:
        millionths = (
            usage.input * self.input
            + usage.output * self.output
            + usage.cache_write * self.cache_write
            + usage.cache_read * self.cache_read
        )
        long = usage.input + usage.cache_write + usage.cache_read > self.long_prompt
        return millionths * (self.long_factor if long else 1) / 1e6

    def worst_case(self, prompt: Prompt, max_tokens: int) -> float:
        """No token is shorter than a byte, and each is taken at the dearest rate for input."""
        text = prompt.text + (json.dumps(prompt.schema, indent=1) if prompt.schema else "")
        # A tokeniser may normalise the text first, which makes a few characters longer.
        forms = text, unicodedata.normalize("NFKC", text)
        tokens = max(len(form.encode(errors="surrogatepass")) for form in forms) + _FRAMING_TOKENS
        return max(
            self.cost(Usage(output=max_tokens)._replace(**{kind: tokens}))
            for kind in ("input", "cache_write", "cache_read")
        )

    def at_most(self, usage_so_far: Usage, max_tokens: int) -> float:
        """For a stream that broke: its input is known, and its output is not."""
        return self.cost(usage_so_far._replace(output=max(usage_so_far.output, max_tokens)))


# As listed in December 2026.
_OPUS, _SONNET = Tariff(4, 20, 5, 0.20), Tariff(2, 10, 2.50, 0.10)
LIST_PRICES = {
    "claude-opus-5-6": _OPUS,  # the cache prices of both 5.6 models are taken from 5.5
    "claude-opus-5-5": _OPUS,
    "claude-sonnet-5-6": _SONNET,
    "claude-sonnet-5-5": _SONNET,
    "claude-fable-5-2": Tariff(8, 40, 10, 0.20),
    "claude-haiku-5-5": Tariff(0.10, 0.50, 0.125, 0.01, long_prompt=100_000, long_factor=5),
}


def price_of(settings: ModelSettings, model: str) -> Tariff | None:
    if settings.provider == "command":
        return None
    plain = found[1] if (found := _CLOUD_SPELLING.fullmatch(model)) else model
    if price := settings.prices.get(model) or settings.prices.get(plain):
        return Tariff(
            price.input,
            price.output,
            price.input * 1.25 if price.cache_write is None else price.cache_write,
            price.input if price.cache_read is None else price.cache_read,
        )
    return LIST_PRICES.get(plain)
