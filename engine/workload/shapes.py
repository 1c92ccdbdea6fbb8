"""What `--shape` says: presets and NAME=VALUE, which override the numbers of [shape]."""

import math
from collections.abc import Sequence

from engine.errors import InputError, as_listed, choices
from engine.workload.spec import Shape, Spec

_LARGEST = 2**31 - 1  # sources keep sizes in an int


def parse_shape(spec: Spec, texts: Sequence[str]) -> Shape:
    """Later parts override earlier ones."""
    values: Shape = {}
    for part in (part for text in texts for part in text.split(",")):
        name, equals, value = (each.strip() for each in part.partition("="))
        name = as_listed(name, spec.shape) if equals else name
        values |= {name: _number(spec, name, value)} if equals else _preset(spec, name)
    return values


def shape_text(shape: Shape) -> str:
    """As `--shape` takes it."""
    return ",".join(f"{name}={value}" for name, value in shape.items())


def _preset(spec: Spec, name: str) -> Shape:
    if (listed := as_listed(name, spec.shapes)) in spec.shapes:
        return spec.shapes[listed]
    presets = choices(name, spec.shapes) if spec.shapes else "This workload has none."
    numbers = f" Or write NAME=VALUE, as in {shape_text(spec.shape)}." if spec.shape else ""
    raise InputError(f"--shape: there is no preset named '{name}'", presets + numbers)


def _number(spec: Spec, name: str, text: str) -> int | float:
    """Of the same type as the number that it replaces."""
    if name not in spec.shape:
        remedy = choices(name, spec.shape) if spec.shape else "Add it to [shape] in workload.toml."
        raise InputError(f"--shape: the workload's shape has no '{name}'", remedy)
    usual = spec.shape[name]
    try:
        value = type(usual)(text)
    except ValueError:
        value = math.nan
    if not abs(value) <= _LARGEST:
        kind = "a whole number" if isinstance(usual, int) else "a number"
        raise InputError(
            f"--shape: {name} cannot be '{text}'",
            f"Give {kind} of at most {_LARGEST}, as in {name}={usual}.",
        )
    return value
