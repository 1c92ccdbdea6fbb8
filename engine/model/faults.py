"""Says what an exception from the SDK means, and what to do about it."""

import email.utils
import math
import re
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from engine.model.clients import KEY_REMEDIES
from engine.model.provider import ModelError, Trouble
from engine.model.scrub import Scrubber

if TYPE_CHECKING:
    import anthropic
    import httpx2

CHECK_URL = "Check --base-url: the server must speak the Messages API, with streaming."
TRY_LATER = "It usually passes. If it lasts, check the provider's status."
# An error within a stream has status 200, so its type stands in. Two are Bedrock's.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "validationexception": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "throttlingexception": 429,
    "overloaded_error": 529,
}
# The API has a code for few of these, and other servers have none, so words are matched too.
_TOO_LONG = re.compile(r"(prompt|input) is too long|context[ _](size|length|window|limit)", re.I)
_SPEND_LIMIT = re.compile(r"spend(ing)?[ _]limit|usage limits", re.I)


def explain(error: Exception, provider: str, model: str, scrubber: Scrubber) -> ModelError:
    """The caller knows how far the call got, and adds whether it may be billed."""
    import anthropic

    if isinstance(error, anthropic.APIStatusError):
        return _from_status(error, provider, model, scrubber)
    causes = list(_causes(error))
    said = scrubber.excerpt(str(causes[-1]) or type(causes[-1]).__name__)
    if not isinstance(error, anthropic.APIConnectionError):
        if type(error).__name__ == "TransportError":  # google.auth could not reach its server
            return ModelError(Trouble.OUTAGE, f"Signing in failed: {said}", TRY_LATER)
        remedy = CHECK_URL if provider == "anthropic" else KEY_REMEDIES[provider]
        return ModelError(Trouble.FATAL, f"The request could not be made: {said}", remedy)
    host = error.request.url.netloc.decode()
    if any(map(_is_tls_mismatch, causes)):
        remedy = "Check http or https in --base-url. For a private authority, set SSL_CERT_FILE."
        return ModelError(Trouble.FATAL, f"No secure connection to {host}: {said}", remedy)
    remedy = "Check the network, and that the server is running at that address."
    return ModelError(Trouble.OUTAGE, f"The connection to {host} failed: {said}", remedy)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _is_tls_mismatch(error: BaseException) -> bool:
    plain_http = isinstance(error, ssl.SSLError) and re.search("VERSION|RECORD.LAYER", str(error))
    return isinstance(error, ssl.SSLCertVerificationError) or bool(plain_http)


def _from_status(
    error: "anthropic.APIStatusError", provider: str, model: str, scrubber: Scrubber
) -> ModelError:
    status, message = error.status_code, _message(error.body)
    if status == 200:
        status = _STATUS_OF_TYPE.get(str(error.type).lower(), 500)
    said = scrubber.excerpt(message)
    is_page = not isinstance(error.body, dict | list)
    words = f"{error.error_code} {error.type} {message}"
    trouble, cause, remedy = _meaning(status, words, is_page, provider, model)
    return ModelError(
        trouble,
        f"{cause} ({status}: {said})" if said else f"{cause} ({status})",
        remedy,
        retry_after=_retry_after(error.response.headers),
        may_be_billed=error.status_code == 504,  # a gateway gave up, but the model may not have
    )


def _meaning(
    status: int, words: str, is_page: bool, provider: str, model: str
) -> tuple[Trouble, str, str]:
    if status in (400, 402, 429) and _SPEND_LIMIT.search(words):
        return Trouble.FATAL, "The account has reached its spend limit", "Have the limit raised."
    if status == 402 or (status == 400 and "credit balance" in words):
        return Trouble.FATAL, "The account has no credit", "Add credit, or check its billing."
    if status == 413 or (status in (400, 422, 500) and _TOO_LONG.search(words)):
        remedy = "Lower `max_tokens` in [model], or use a model with a longer context."
        return Trouble.TOO_LONG, f"The prompt is too long for {model}", remedy
    if status == 429:
        return Trouble.OUTAGE, "A rate limit was reached", "If it lasts, lower `parallel`."
    if status in (408, 409, 424, 499) or (status >= 500 and status not in (501, 505)):
        return Trouble.OUTAGE, "The service is overloaded or down", TRY_LATER
    return Trouble.FATAL, *_mistake(status, words, is_page, provider, model)


def _mistake(status: int, words: str, is_page: bool, provider: str, model: str) -> tuple[str, str]:
    if status == 401:
        return "The key was not accepted", KEY_REMEDIES[provider]
    if is_page or (status == 404 and "model" not in words.lower()):
        return "The server does not answer as the Messages API does", CHECK_URL
    if status == 404 or "model identifier" in words:
        return f"The model '{model}' is unknown", "Check --model against the provider's list."
    if "retention" in words:
        remedy = "Allow 30-day retention in the organisation's settings, or use claude-opus-5-5."
        return f"{model} needs data retention, which the organisation does not allow", remedy
    if status == 403:
        return f"The key may not use {model}", "Check its permissions, and that it is current."
    return "The request was rejected", "Check --model, and `effort` and `max_tokens` in [model]."


def _message(body: object) -> str:
    """Anthropic nests it in `error`, Bedrock does not, and Vertex may put the whole in a list."""
    if isinstance(body, list) and body:
        return _message(body[0])
    if isinstance(body, dict):
        inner = next((body[key] for key in ("error", "message", "Message") if key in body), None)
        return str(body) if inner is None else _message(inner)
    text = str(body or "")
    if not text.lstrip().startswith("<"):
        return text
    title = re.search(r"<title>([^<]*)<", text, re.I)
    return f"a web page, '{title[1]}'" if title else "a web page"


def _retry_after(headers: "httpx2.Headers") -> float | None:
    value = headers.get("retry-after", "")
    readings: tuple[Callable[[], float], ...] = (
        lambda: float(headers.get("retry-after-ms", "")) / 1000,
        lambda: float(value),
        lambda: email.utils.parsedate_to_datetime(value).timestamp() - time.time(),
    )
    for read in readings:
        with suppress(ValueError, OverflowError):
            if math.isfinite(seconds := read()):
                return max(0.0, seconds)
    return None
