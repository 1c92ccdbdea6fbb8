"""Makes inputs from a parser's samples: damaged ones, and ones that can be made to any length."""

import re
from random import Random
from typing import NamedTuple

_TOKEN = re.compile(r"\w+|\s+|\S")
_NUMBER = re.compile(r"\d+(\.\d+)?")
_NUMBERS = ("0", "-1", "007", "1e999", "nan", "inf", "0.0", str(2**63), "9" * 400, "9" * 5000, "²٣")
_ODD = (
    *" \t\n\r\0\x1b\x85\xa0\u2028\ufeff\udcff\\\"'`()[]{}<>#*/=,.:;-_|%$~ßİ",
    *("\r\n", "//", "/*", "*/", "a", "A", "1", "a ", "...", "\\u0000", "\\ud800", "[]", "{}"),
    *('""', "null", "true", "../"),
)
_NESTS = ("()", "[]", "{}", "<>", ('{"a":', "}"), ("{a=", "}"), ("f(", ")"), ("if (a) {", "}"))


class Growing(NamedTuple):
    """Text in which one part repeats, or two that pair up."""

    head: str
    opener: str
    middle: str
    closer: str
    tail: str

    def at(self, size):
        times = size // len(self.opener + self.closer)
        return self.head + self.opener * times + self.middle + self.closer * times + self.tail

    def __str__(self):
        closers = f" + {self.middle!r} + {self.closer!r} * n" if self.closer else ""
        return f"{self.head[-40:]!r} + {self.opener!r} * n{closers} + {self.tail[:20]!r}"


class Maker:
    def __init__(self, rng: Random, samples, words):
        """`words` mean something to the parser, and may be missing from its samples."""
        self._rng, self._samples, self._words = rng, samples, words

    def damaged(self):
        text = self._rng.choice(self._samples)
        changes = self._splice, self._splice, self._swap_token, self._number, self._lines, self._cut
        for _ in range(self._rng.choice((1, 1, 2, 3, 8))):
            text = self._rng.choice(changes)(text)
        return text

    def growing(self):
        rng, text = self._rng, self._rng.choice(self._samples)
        at = self._place(text)
        head, tail = text[:at], rng.choice((text[at:], text[at:], "", "\0" + text[at:]))
        if rng.random() < 0.15:
            opener, closer = rng.choice(_NESTS)
            return Growing(head, opener, "1", closer, tail)
        piece = rng.choice((self._word(), self._word() + self._word(), self._excerpt(text[at:])))
        return Growing(head, piece or " ", "", "", tail)

    def _place(self, text):
        """Between two tokens, and as often as not beside one of the parser's words."""
        word = self._rng.choice(self._words)
        near = [at for each in re.finditer(re.escape(word), text) for at in each.span()]
        anywhere = [each.start() for each in _TOKEN.finditer(text)] + [len(text)]
        return self._rng.choice(self._rng.choice((near or anywhere, anywhere)))

    def _word(self):
        return self._rng.choice(self._rng.choice((_ODD, self._words)))

    def _excerpt(self, text):
        if self._rng.random() < 0.3:
            return "".join(text.splitlines(keepends=True)[: self._rng.randint(1, 5)])
        return "".join(_TOKEN.findall(text[:200])[: self._rng.randint(1, 8)])

    def _splice(self, text):
        at, other = self._place(text), self._rng.choice(self._samples)
        piece = self._rng.choice((self._word(), self._excerpt(other[self._place(other) :]), ""))
        return text[:at] + piece + text[at + self._rng.choice((0, 0, 1, 5, 40)) :]

    def _swap_token(self, text):
        tokens = _TOKEN.findall(text) or [""]
        new = self._rng.choice((self._word(), self._rng.choice(tokens), ""))
        tokens[self._rng.randrange(len(tokens))] = new
        return "".join(tokens)

    def _number(self, text):
        if not (numbers := list(_NUMBER.finditer(text))):
            return self._splice(text)
        start, end = self._rng.choice(numbers).span()
        return text[:start] + self._rng.choice(_NUMBERS) + text[end:]

    def _lines(self, text):
        lines = text.splitlines(keepends=True) or [""]
        line = self._rng.choice((lines.pop, lines.__getitem__))(self._rng.randrange(len(lines)))
        if self._rng.random() < 0.6:
            lines.insert(self._rng.randint(0, len(lines)), line)
        return "".join(lines)

    def _cut(self, text):
        at = self._rng.randint(0, len(text))
        return self._rng.choice((text[:at], text[at:], text.replace("\n", "\r\n"), text))
