"""A paste is one line of text, whatever is in it.

Textual reads escape bytes within a paste as keys, so that a coloured compiler message could
submit a form and then steer the search. And its fields keep only a paste's first line.
"""

import re
from collections.abc import Iterable

from textual._xterm_parser import XTermParser
from textual.drivers import linux_driver
from textual.message import Message

_START, _END = "\x1b[200~", "\x1b[201~"


class PasteParser(XTermParser):
    _recent = ""  # enough of what came last to find a mark that two reads share
    _paste: str | None = None

    def feed(self, data: str) -> Iterable[Message]:
        passed = self._sift(data)
        return super().feed(passed) if passed or not data else ()  # nothing means the end

    def _sift(self, data: str) -> str:
        passed = ""
        for character in data:
            self._recent = (self._recent + character)[-len(_START) :]
            if self._paste is None:
                passed += character
                self._paste = "" if self._recent == _START else None
            elif self._recent == _END:
                passed += _one_line(self._paste.removesuffix(_END[:-1])) + _END
                self._paste = None
            else:
                self._paste += character
        return passed


def _one_line(text: str) -> str:
    uncoloured = re.sub(r"\x1b\[[\d;]*[mK]", "", text)
    return " ".join(uncoloured.splitlines()).replace("\x1b", r"\x1b")


def install() -> None:
    """The driver has no setting for its parser."""
    vars(linux_driver)["XTermParser"] = PasteParser
