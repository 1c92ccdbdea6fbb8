"""Which model a session uses, from the configuration and the flags."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.config import NO_MODEL, ModelSettings, load_config
from engine.errors import InputError
from engine.model.prices import price_of
from engine.model.providers import check_settings
from engine.store.store import Store

_UNNAMED = ("command",)
_MOST_CHARACTERS = 200


@dataclass(frozen=True)
class ModelFlags:
    """One that is empty was not given."""

    model: Sequence[str] = ()
    provider: str | None = None
    base_url: str | None = None
    command: str | None = None
    max_calls: int | None = None

    def apply(self, settings: ModelSettings, root: Path) -> ModelSettings:
        """A command runs in `root`, which is the repository's."""
        leaves_command = settings.models == _UNNAMED and _names(self.model) not in ((), _UNNAMED)
        usual = "anthropic" if leaves_command else None
        changes: dict[str, object] = {
            "provider": self.provider or ("command" if self.command else usual),
            "base_url": self.base_url,
            "command": self.command and _split(self.command),
            "max_calls": self.max_calls,
            "models": _names(self.model) if self.model else None,
        }
        given = {name: value for name, value in changes.items() if value is not None}
        settings = ModelSettings.model_validate(settings.model_dump() | given)
        if self.command and not self.model:  # naming the program is naming a model
            settings = settings.model_copy(update={"models": _UNNAMED})
        if not settings.models and not self.model and (self.provider or self.base_url):
            raise InputError("no model is named", "Add --model, such as --model claude-sonnet-5-6.")
        if settings.models:
            check_settings(settings, root)
        return settings


def update_model(store: Store, flags: ModelFlags) -> str | None:
    """Takes up the flags, and what has changed in [model] since it was last read. Call it while no
    engine runs. Says what the model is now, if anything has changed."""
    before, old = store.model_settings(), store.configured_model()
    new = load_config(store.root).model
    if new == old and flags == ModelFlags():
        return None
    edits = {name: value for name, value in new if value != getattr(old, name)}
    settings = flags.apply(before.model_copy(update=edits), store.root)
    store.set_model_settings(settings, new)
    text = f"changed the model's settings; it is now {', '.join(settings.models) or NO_MODEL}"
    return None if settings == before else store.journal.steered("model", text, None)


def check_priced(settings: ModelSettings) -> None:
    """A budget in dollars must not seem to hold where it cannot."""
    for model in (each for each in settings.models if price_of(settings, each) is None):
        priced = f'give its price under [model.prices."{model}"] in .cuco/config.toml'
        other = "" if settings.provider == "command" else f", or {priced}"
        raise InputError(
            f"'{model}' has no price, so a budget in dollars cannot be kept",
            f"Limit it with --max-calls instead{other}.",
        )


def _names(texts: Sequence[str]) -> tuple[str, ...]:
    names = [name.strip() for text in texts for name in text.split(",")]
    for name in names:
        if not name or not name.isprintable() or len(name) > _MOST_CHARACTERS:
            remedy = f"Give an id such as claude-sonnet-5-6, or {NO_MODEL}."
            raise InputError(f"'{name[:_MOST_CHARACTERS]}' cannot be a model's name", remedy)
    return ModelSettings(models=tuple(names)).models


def _split(command: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(command))
    except ValueError as error:
        raise InputError(f"--command cannot be read: {error}", "Quote it as for a shell.") from None
