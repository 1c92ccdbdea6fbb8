"""Chooses the provider that the settings name."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from engine.config import ModelSettings
from engine.errors import InputError
from engine.model.command import CommandProvider
from engine.model.provider import Provider
from engine.model.sdk import SdkProvider

_EXTRAS = {"bedrock": "boto3", "vertex": "google.auth"}


def check_settings(settings: ModelSettings, folder: Path | None = None) -> None:
    """Quick, and offline. A command's relative path starts at `folder`, or else here."""
    if settings.provider == "command":
        _check_command(settings.command, folder or Path.cwd())
        return
    if settings.base_url is not None:
        _check_url(settings.base_url)
    if (module := _EXTRAS.get(settings.provider)) and not _is_installed(module):
        raise InputError(
            f"The {settings.provider} provider needs packages that are not installed",
            f"Run: pip install 'anthropic[{settings.provider}]'",
        )


def open_provider(settings: ModelSettings, folder: Path) -> Provider:
    """Cannot fail: whatever is wrong, the first call says so."""
    if settings.provider == "command":
        return CommandProvider(settings, folder)
    return SdkProvider(settings)


def _check_command(command: tuple[str, ...], folder: Path) -> None:
    if not command or not command[0] or any("\0" in word for word in command):
        raise InputError(
            "The command provider has no command to run",
            "Give --command 'PROGRAM ARGS', or set `command` in [model] in .cuco/config.toml.",
        )
    program = command[0]
    if not shutil.which(folder / program if os.sep in program else program):
        raise InputError(
            f"The command '{program}' was not found, or is not executable",
            f"Name a program on PATH, or give its path, absolute or from {folder}. "
            "No shell reads the command.",
        )


def _check_url(url: str) -> None:
    """The URL is never quoted, since it may hold a key."""
    if "@" in url or "?" in url or "#" in url:
        raise InputError(
            "The base URL holds credentials, a query or a fragment",
            "It is stored with the session, so leave them out. Put a key in ANTHROPIC_API_KEY.",
        )
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or " " in url:
        raise InputError(
            "The base URL is not an http or https address", "Write it like http://127.0.0.1:8080."
        )


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # its parent is missing too
        return False
