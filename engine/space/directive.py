"""A directive: how a candidate communicates, stated before its code is written."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import Any, Self

from engine.errors import InputError, choices


class Backend(StrEnum):
    HOST = "host"
    COPY_ENGINE = "copy-engine"
    LSA = "lsa"
    GIN = "gin"
    HYBRID = "hybrid"

    @property
    def on_device(self) -> bool:
        return self not in (Backend.HOST, Backend.COPY_ENGINE)

    @property
    def uses_gin(self) -> bool:
        return self in (Backend.GIN, Backend.HYBRID)

    @property
    def parts(self) -> "tuple[Backend, ...]":
        """Those whose calls it makes."""
        return (Backend.LSA, Backend.GIN) if self is Backend.HYBRID else (self,)


class Placement(StrEnum):
    DEFERRED = "deferred"
    STREAM_SPLIT = "stream-split"
    TILE_PIPELINED = "tile-pipelined"
    TILE_FUSED = "tile-fused"


class Completion(StrEnum):
    BARRIER = "barrier"
    SIGNAL = "signal"
    SIGNAL_SHADOW = "signal-shadow"
    COUNTER = "counter"


class Scope(StrEnum):
    LOCAL = "local"
    WORLD = "world"
    RAIL = "rail"
    HIERARCHICAL = "hierarchical"


class Issuer(StrEnum):
    THREAD = "thread"
    WARP = "warp"
    WARP_SPAN = "warp-span"
    TILE = "tile"
    CTA = "cta"


class Granularity(StrEnum):
    PER_PEER = "per-peer"
    PER_CHUNK = "per-chunk"
    PER_TILE = "per-tile"


class Ordering(StrEnum):
    RELAXED = "relaxed"
    ACQUIRE = "acquire"
    RELEASE = "release"
    ACQ_REL = "acq-rel"


class Contexts(StrEnum):
    ONE = "1"
    TWO = "2"
    MANY = "N"


Value = str | int
MAX_CHUNKS = 64

NAMED_VALUES: dict[str, type[StrEnum]] = {
    "backend": Backend,
    "placement": Placement,
    "completion": Completion,
    "scope": Scope,
    "issuer": Issuer,
    "granularity": Granularity,
    "ordering": Ordering,
    "contexts": Contexts,
}
DIMENSIONS = (*NAMED_VALUES, "chunks")


@dataclass(frozen=True)
class Directive:
    """Dimensions that do not apply are None, so that equal code has one directive."""

    backend: Backend
    placement: Placement
    granularity: Granularity
    chunks: int | None = None
    completion: Completion | None = None
    scope: Scope | None = None
    issuer: Issuer | None = None
    ordering: Ordering | None = None
    contexts: Contexts | None = None

    def __post_init__(self) -> None:
        for dimension in DIMENSIONS:
            if not self.applies(dimension):
                object.__setattr__(self, dimension, None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Directive) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    @cached_property
    def _text(self) -> str:
        """Kept, because each proposal looks up hundreds of directives."""
        return str(self)

    def applies(self, dimension: str) -> bool:
        if dimension == "chunks":
            return self.granularity is Granularity.PER_CHUNK
        if dimension == "contexts":
            return self.backend.uses_gin
        return self.backend.on_device or dimension in ("backend", "placement", "granularity")

    @classmethod
    def of(cls, **given: Value | None) -> Self:
        """The given values, with the most cautious one for every other dimension."""
        values: dict[str, Any] = {
            name: parse_value(name, str(value))
            for name, value in given.items()
            if value is not None
        }
        granularity = {
            Placement.TILE_PIPELINED: Granularity.PER_CHUNK,
            Placement.TILE_FUSED: Granularity.PER_TILE,
        }.get(values.get("placement", Placement.DEFERRED), Granularity.PER_PEER)
        cautious: dict[str, Any] = {
            "placement": Placement.DEFERRED,
            "granularity": granularity,
            "chunks": 2,
            "completion": Completion.BARRIER,
            "scope": Scope.WORLD,
            "issuer": Issuer.CTA,
            "ordering": Ordering.ACQ_REL,
            "contexts": Contexts.ONE,
        }
        return cls(**(cautious | values))

    def values(self) -> dict[str, Value | None]:
        return {dimension: getattr(self, dimension) for dimension in DIMENSIONS}

    def matches(self, values: Mapping[str, Value | None]) -> bool:
        return all(getattr(self, dimension) == value for dimension, value in values.items())

    def distance(self, other: "Directive") -> int:
        """How many choices separate the two. What merely follows from a choice is not counted."""
        theirs = other.values()
        return sum(
            None not in (value, theirs[name]) and value != theirs[name]
            for name, value in self.values().items()
            if name != "granularity"
        )

    def headline(self) -> str:
        """The dimensions that matter most. Commit subjects have it, so commit ids depend on it."""
        chunks = f"x{self.chunks}" if self.chunks else None
        parts = (self.backend, self.placement, chunks, self.completion, self.issuer)
        return " ".join(filter(None, parts))

    def unusual(self) -> list[str]:
        """The other values, where they are not the ones that go without saying."""
        usual = Directive.of(backend=self.backend, placement=self.placement)
        words = [self.granularity.value] if self.granularity is not usual.granularity else []
        for name in ("scope", "ordering", "contexts"):
            if (value := getattr(self, name)) is not getattr(usual, name):
                words.append(f"{name}={value}")
        return words

    def summary(self) -> str:
        """Short, and unlike that of any other directive."""
        return " ".join([self.headline(), *self.unusual()])

    def __str__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in self.values().items() if value)


@lru_cache(256)
def parse_value(dimension: str, text: str) -> Value:
    if dimension not in DIMENSIONS:
        raise InputError(f"there is no dimension '{dimension}'", choices(dimension, DIMENSIONS))
    if dimension == "chunks":
        if text.isdecimal() and len(text) < 9 and 2 <= int(text) <= MAX_CHUNKS:
            return int(text)
        raise InputError(f"chunks cannot be '{text}'", f"Give a number from 2 to {MAX_CHUNKS}.")
    valid = NAMED_VALUES[dimension]
    for value in valid:
        if value.lower() == text.lower().replace("_", "-"):
            return value
    raise InputError(f"{dimension} cannot be '{text}'", choices(text, valid))
