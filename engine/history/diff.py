"""The change between two candidates, as a patch that git can apply."""

import difflib
import re

from engine.store.store import Store


def unified_diff(store: Store, base: int | None, number: int) -> str:
    """With no base, the whole source is new."""
    path = store.setup.path_of(store.setup.source)
    before = "" if base is None else store.source(base)
    old_name = "/dev/null" if base is None else f"a/{path}"
    lines = difflib.unified_diff(
        _lines(before), _lines(store.source(number)), old_name, f"b/{path}"
    )
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


def _lines(text: str) -> list[str]:
    """Split as git does: a form feed or a lone carriage return ends no line."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)
