"""Reads and sets the constants that a source marks for tuning."""

import re
from collections.abc import Mapping

_MARKED = re.compile(r"\b(\w+)(\s*=\s*)(-?\d+)(?=;[ \t]*// cuco: tune\b)")


def knobs_of(source: str) -> dict[str, int]:
    return {name: int(value) for name, _, value in _MARKED.findall(source)}


def retune(source: str, values: Mapping[str, int]) -> str:
    """Names that the source lacks are ignored."""
    return _MARKED.sub(lambda m: f"{m[1]}{m[2]}{values.get(m[1], m[3])}", source)
