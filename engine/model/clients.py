"""Makes the SDK's client, once it is known that there are credentials for it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias
from urllib.parse import urlsplit

from engine.config import ModelSettings
from engine.model.provider import ModelError, Trouble

if TYPE_CHECKING:
    import anthropic
    import httpx2

Client: TypeAlias = "anthropic.Anthropic | anthropic.AnthropicBedrock | anthropic.AnthropicVertex"

KEY_REMEDIES = {
    "anthropic": "Set ANTHROPIC_API_KEY to a valid key; to anything, if the server needs none.",
    "bedrock": "Set AWS_REGION, and AWS_PROFILE, AWS_BEARER_TOKEN_BEDROCK or an access key.",
    "vertex": "Set CLOUD_ML_REGION and ANTHROPIC_VERTEX_PROJECT_ID, and run "
    "`gcloud auth application-default login` or set GOOGLE_APPLICATION_CREDENTIALS.",
}
_AWS_SOURCES = (
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_ACCESS_KEY_ID",
    "AWS_PROFILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)
_GOOGLE_SOURCES = "GOOGLE_APPLICATION_CREDENTIALS", "GCE_METADATA_HOST"
_CONNECT_SECONDS = 15


def make_client(
    settings: ModelSettings,
    on_request: Callable[["httpx2.Request"], None],
    on_response: Callable[["httpx2.Response"], None],
) -> Client:
    credentials = _credentials(settings.provider)
    import anthropic
    import httpx2

    url = _base_url(settings)
    http = anthropic.DefaultHttpxClient(
        follow_redirects=False,  # the prompt goes only where the user said
        limits=httpx2.Limits(max_keepalive_connections=0),  # so each call has a socket to shut
        trust_env=not _is_local(url),  # a proxy cannot reach this machine's loopback
        event_hooks={"request": [on_request], "response": [on_response]},
    )
    kinds: dict[str, Callable[..., Client]] = {
        "anthropic": anthropic.Anthropic,
        "bedrock": anthropic.AnthropicBedrock,
        "vertex": anthropic.AnthropicVertex,
    }
    return kinds[settings.provider](
        base_url=url,
        max_retries=0,
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),  # the caller limits the whole call
        http_client=http,
        **credentials,
    )


def _credentials(provider: str) -> dict[str, Any]:
    """Left to itself, the SDK would try stored logins and a cloud's metadata service."""
    if provider == "bedrock":
        file = os.environ.get("AWS_SHARED_CREDENTIALS_FILE") or Path.home() / ".aws/credentials"
        if any(map(os.environ.get, _AWS_SOURCES)) or Path(file).is_file():
            return {}
    elif provider == "vertex":
        folder = Path(os.environ.get("CLOUDSDK_CONFIG") or Path.home() / ".config/gcloud")
        if token := _key(provider, "CLOUDSDK_AUTH_ACCESS_TOKEN"):
            return {"access_token": token}
        login = folder / "application_default_credentials.json"
        if any(map(os.environ.get, _GOOGLE_SOURCES)) or login.is_file():
            return {}
    elif key := _key(provider, "ANTHROPIC_API_KEY"):
        return {"api_key": key}
    elif token := _key(provider, "ANTHROPIC_AUTH_TOKEN"):
        return {"auth_token": token}
    raise ModelError(Trouble.FATAL, f"No key is set for {provider}", KEY_REMEDIES[provider])


def _key(provider: str, variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        cause = f"{variable} holds a character that no key has"
        raise ModelError(Trouble.FATAL, cause, KEY_REMEDIES[provider])
    return key


def _base_url(settings: ModelSettings) -> str | None:
    """Servers often give their address with the /v1 that the SDK adds. Vertex's includes it."""
    if settings.base_url is None:
        return None
    url = settings.base_url.rstrip("/").removesuffix("/v1")
    return f"{url}/v1" if settings.provider == "vertex" else url


def _is_local(url: str | None) -> bool:
    parts = urlsplit(url or "")
    return parts.scheme == "http" and parts.hostname in ("127.0.0.1", "localhost", "::1")
