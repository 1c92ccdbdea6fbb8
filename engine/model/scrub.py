"""Keeps keys out of whatever a server or a program sends back."""

import os
import re
from collections.abc import Callable

from engine.limits import MAX_REPLY

_SECRET_NAME = re.compile(r".*(KEY|TOKEN|SECRET|PASSWORD)|AWS_BEARER_TOKEN_BEDROCK", re.IGNORECASE)
# A shorter value is a stand-in such as "none", and removing it would damage code.
_SHORTEST_KEY = 8
_HIDDEN = "[key]"
_EXCERPT = 400


class Scrubber:
    def __init__(self) -> None:
        self._keys: list[str] = []
        for name, value in os.environ.items():
            if _SECRET_NAME.fullmatch(name):
                self.add(value)

    def add(self, key: str) -> None:
        if len(key := key.strip()) >= _SHORTEST_KEY and key not in self._keys:
            self._keys.append(key)

    def clean(self, text: str) -> str:
        """Also of lone surrogates, which the store cannot hold."""
        for key in sorted(self._keys, key=len, reverse=True):
            text = text.replace(key, _HIDDEN)
        return text.encode(errors="replace").decode()

    def excerpt(self, text: str, *, end: bool = False) -> str:
        """One short line. It is cut only after cleaning, so that no part of a key is left."""
        line = " ".join(self.clean(text).split())
        if len(line) <= _EXCERPT:
            return line
        return f"…{line[-_EXCERPT:]}" if end else f"{line[:_EXCERPT]}…"

    def settled(self, text: str) -> int:
        """How much of the text can be cleaned now, whatever follows it."""
        cut = len(text)
        for key in self._keys:
            starts = range(max(0, len(text) - len(key) + 1), len(text))
            cut = min(cut, next((at for at in starts if key.startswith(text[at:])), cut))
        for key in self._keys:  # a whole key may end with what another begins with
            if 0 <= (at := text.find(key, max(0, cut - len(key) + 1))) < cut:
                cut = at
        return cut


class Transcript:
    """A reply as it arrives. What may be the start of a key waits for the next piece."""

    def __init__(self, scrubber: Scrubber, on_text: Callable[[str], None]) -> None:
        self._scrubber, self._on_text = scrubber, on_text
        self._pieces: list[str] = []
        self._held = ""
        self._size = 0

    @property
    def overflows(self) -> bool:
        return self._size > MAX_REPLY

    def add(self, piece: str) -> None:
        self._size += len(piece)
        self._held += piece
        self._pass_on(self._scrubber.settled(self._held))

    def finish(self) -> str:
        if self._held:
            self._pass_on(len(self._held))
        return "".join(self._pieces)

    def _pass_on(self, count: int) -> None:
        piece, self._held = self._scrubber.clean(self._held[:count]), self._held[count:]
        self._pieces.append(piece)
        self._on_text(piece)
