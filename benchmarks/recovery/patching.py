"""Stands between a function and its callers."""

from collections.abc import Callable
from typing import Any


def around(owner: object, name: str, wrapper: Callable[..., Any]) -> None:
    """`wrapper` is given the function, and then its arguments."""
    function = getattr(owner, name)
    setattr(owner, name, lambda *arguments, **named: wrapper(function, *arguments, **named))
