"""Pins fix a dimension for every proposal."""

from collections.abc import Iterable

from engine.errors import InputError
from engine.space.directive import Value, parse_value

Pins = dict[str, Value]


def parse_pins(texts: Iterable[str]) -> Pins:
    pins: Pins = {}
    for text in (part for each in texts for part in each.split(",")):
        name, equals, written = (part.strip() for part in text.partition("="))
        if not equals:
            raise InputError(f"'{text}' is not a pin", "Write DIM=VALUE, such as backend=gin.")
        name = name.lower()
        value = parse_value(name, written)
        if pins.setdefault(name, value) != value:
            raise InputError(
                f"the pins {name}={pins[name]} and {name}={value} contradict each other",
                "Keep one of them.",
            )
    return pins


def describe(pins: Pins) -> str:
    return ", ".join(f"{name}={value}" for name, value in pins.items())
