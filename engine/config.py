"""Settings from `.cuco/config.toml`. Flags override them."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from engine.cluster import ClusterSettings
from engine.limits import MAX_ISLANDS as MAX_ISLANDS
from engine.tomlfile import Table, read_toml

NO_MODEL = "none"


class Review(StrEnum):
    """What a person must approve."""

    NONE = "none"
    DIRECTIVES = "directives"
    DIFFS = "diffs"


class SearchSettings(Table):
    candidates: int = Field(default=40, ge=1)
    islands: int = Field(default=2, ge=1, le=MAX_ISLANDS)
    selection: Literal["power-law", "weighted", "beam"] = "power-law"
    explore_share: float = Field(default=0.4, ge=0, le=1)
    migration_interval: int = Field(default=8, ge=0)
    # Fixed, rather than taken from the core count, because it shapes the search.
    lookahead: int = Field(default=8, ge=1, le=64)
    modelled: int = Field(default=40, ge=0, le=200)  # options, on the clock ahead of a GPU
    clock_wait: float = Field(default=15, ge=0, le=1e6)  # seconds that a GPU may idle for them
    review: Review = Review.NONE
    budget_usd: float = Field(default=10, ge=0, le=1e6)


class MeasureSettings(Table):
    # Six is the fewest samples whose range is a 95% interval for the median.
    rounds: int = Field(default=11, ge=6, le=1000)
    timeout: float = Field(default=20, gt=0, le=1e6)
    busy_percent: int = Field(default=5, ge=0, le=100)  # of a card, in others' use
    busy_wait: float = Field(default=60, ge=0, le=1e6)  # seconds for that to end
    # For standalone programs, where a run takes seconds, and for evaluators.
    runs: int = Field(default=6, ge=1, le=1000)
    run_timeout: float = Field(default=600, gt=0, le=1e6)


class Price(Table):
    """In dollars for a million tokens."""

    input: float = Field(ge=0, le=1e6)
    output: float = Field(ge=0, le=1e6)
    cache_write: float | None = Field(default=None, ge=0, le=1e6)  # None: 1.25 times `input`
    cache_read: float | None = Field(default=None, ge=0, le=1e6)  # None: as `input`


class ModelSettings(Table):
    models: tuple[str, ...] = ()  # with none, nothing is ever called
    provider: Literal["anthropic", "bedrock", "vertex", "command"] = "anthropic"
    base_url: str | None = None
    command: tuple[str, ...] = ()
    effort: Literal["low", "medium", "high", "xhigh", "max", "unset"] = "medium"
    max_tokens: int = Field(default=20_000, ge=256, le=128_000)
    reply_timeout: float = Field(default=900, gt=0, le=1e6)
    max_calls: int = Field(default=100, ge=0, le=10**6)  # of models that have no price
    parallel: int = Field(default=3, ge=1, le=64)
    min_share: float = Field(default=0.25, gt=0, le=1)
    repairs: int = Field(default=1, ge=0, le=10)
    summary_interval: int = Field(default=8, ge=0)
    patience: float = Field(default=300, ge=0, le=1e6)  # seconds of an outage
    prices: dict[str, Price] = Field(default_factory=dict)

    @field_validator("models", mode="before")
    @classmethod
    def _listed(cls, given: object) -> object:
        """As --model takes them, too."""
        names = given.split(",") if isinstance(given, str) else given
        if not isinstance(names, list | tuple):
            return given
        cleaned = (str(name).strip() for name in names)
        return tuple(dict.fromkeys(name for name in cleaned if name.lower() not in ("", NO_MODEL)))

    @field_validator("command", mode="before")
    @classmethod
    def _split(cls, given: object) -> object:
        return shlex.split(given) if isinstance(given, str) else given


class Config(Table):
    search: SearchSettings = SearchSettings()
    measure: MeasureSettings = MeasureSettings()
    model: ModelSettings = ModelSettings()
    cluster: ClusterSettings = ClusterSettings()


def config_path(root: Path) -> Path:
    return root / ".cuco" / "config.toml"


def load_config(root: Path | None, **flags: float | str | None) -> Config:
    """A flag that is None was not given."""
    path = config_path(root) if root else None
    config = read_toml(path, Config, "docs/commands.md") if path and path.exists() else Config()
    tables, flags = config.model_dump(), {"run_timeout": flags.get("timeout")} | flags
    for table in tables.values():
        table |= {key: flags[key] for key in table if flags.get(key) is not None}
    cluster = config.cluster.anchored(root) if root else config.cluster
    return Config.model_validate(tables | {"cluster": cluster})
