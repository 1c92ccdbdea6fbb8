"""Pins fix a dimension for every proposal, and bans rule out one of its values."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from engine.errors import InputError
from engine.space.directive import Directive, Value, parse_value

Pins = dict[str, Value]


@dataclass(frozen=True)
class Rule:
    kind: Literal["pin", "ban"]
    dimension: str
    value: Value
    island: int | None = None  # None binds them all

    def binds(self, island: int | None) -> bool:
        return self.island in (None, island)

    def allows(self, directive: Directive) -> bool:
        return bool(getattr(directive, self.dimension) == self.value) == (self.kind == "pin")

    def __str__(self) -> str:
        where = "" if self.island is None else f" on island {self.island}"
        return f"{self.kind} {self.dimension}={self.value}{where}"


def broken_rule(rules: Iterable[Rule], directive: Directive, island: int | None) -> Rule | None:
    return next((each for each in rules if each.binds(island) and not each.allows(directive)), None)


def parse_pairs(texts: Iterable[str]) -> list[tuple[str, Value]]:
    """Each text is one or more DIM=VALUE, separated by commas."""
    pairs = []
    for text in (part for each in texts for part in each.split(",")):
        name, equals, written = (part.strip() for part in text.partition("="))
        if not equals:
            raise InputError(f"'{text}' is not a pin", "Write DIM=VALUE, such as backend=gin.")
        pairs.append((name.lower(), parse_value(name.lower(), written)))
    return pairs


def as_pins(pairs: Iterable[tuple[str, Value]]) -> Pins:
    pins: Pins = {}
    for name, value in pairs:
        if pins.setdefault(name, value) != value:
            raise InputError(
                f"the pins {name}={pins[name]} and {name}={value} contradict each other",
                "Keep one of them.",
            )
    return pins


def parse_pins(texts: Iterable[str]) -> Pins:
    return as_pins(parse_pairs(texts))


def describe(pins: Pins) -> str:
    return ", ".join(f"{name}={value}" for name, value in pins.items())
