"""Knobs: the marked constants of a source, which are searched without a model."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from engine.workload.marks import Mark, find_marks

# The knobs that are not at their defaults, in order of name.
Tuning = tuple[tuple[str, int], ...]


class Knob(NamedTuple):
    name: str
    value: int
    options: tuple[int, ...]  # rising, with `value` among them


def find_knobs(source: str) -> dict[str, Knob]:
    """In the order in which the source has them."""
    return as_knobs(find_marks(source))


def as_knobs(marks: Sequence[Mark]) -> dict[str, Knob]:
    return {
        each.name: Knob(each.name, each.value, tuple(sorted({each.value, *each.options})))
        for each in marks
    }


def knobs_of(source: str) -> dict[str, int]:
    return {each.name: each.value for each in find_marks(source)}


def retune(source: str, values: Mapping[str, int]) -> str:
    """Names that the source lacks are ignored."""
    return with_values(source, find_marks(source) if values else (), values)


def with_values(source: str, marks: Sequence[Mark], values: Mapping[str, int]) -> str:
    for mark in reversed(marks):
        if mark.name in values:
            start, end = mark.span
            source = f"{source[:start]}{values[mark.name]}{source[end:]}"
    return source


def tuning(defaults: Mapping[str, Knob], values: Mapping[str, int]) -> Tuning:
    known = ((name, value) for name, value in values.items() if name in defaults)
    return tuple(sorted((name, value) for name, value in known if value != defaults[name].value))


def describe_tuning(knobs: Tuning) -> str:
    return " ".join(f"{name}={value}" for name, value in knobs)
