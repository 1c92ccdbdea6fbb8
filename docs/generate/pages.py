"""Puts each generated part between its two comments in a page."""

import re
from pathlib import Path

from docs.generate.commands import commands
from docs.generate.keys import keys
from docs.generate.settings import settings

_DOCS = Path(__file__).resolve().parent.parent
_PARTS = {"commands.md": (commands, settings), "steering.md": (keys,)}


def current_pages():
    """What each page should hold, by its path."""
    pages = {}
    for name, parts in _PARTS.items():
        text = (_DOCS / name).read_text("utf-8")
        for part in parts:
            found = re.search(f"<!-- generated: {part.__name__} -->\n(.*?)<!-- end -->", text, re.S)
            written = "\n\n".join(part())
            text = f"{text[: found.start(1)]}\n{written}\n\n{text[found.end(1) :]}"
        pages[_DOCS / name] = text
    return pages
