"""Finds the lines that were meant as evolve markers, and would not be read as such."""

import difflib
import re

from engine.errors import InputError

_SPACE = r" \t\f\xa0\ufeff"
_OPENING = rf"(?://|/\*|#)[{_SPACE}#/*!<>=~+-]*"  # with the ruling of a banner
MARKER = re.compile(
    rf"^[{_SPACE}]*{_OPENING}EVOLVE-BLOCK-(START|END)\b[{_SPACE}:]*(\w*).*\n?", re.MULTILINE
)

_MEANINGS = {"START": "START", "BEGIN": "START", "END": "END", "STOP": "END"}
_STEM = "EVOLVEBLOCK"
_IN_CAPITALS = re.compile(rf"{_OPENING}(?:pragma +)?EVOLVE.BLOCK.({'|'.join(_MEANINGS)})\b")
_COMMENT = re.compile(r"(?://|/\*|#).*")
_WORTH_A_LOOK = re.compile(
    r"^.*(?:evol|olve|bloc.{0,2}(?:start|end)).*", re.IGNORECASE | re.MULTILINE
)


def check_markers(source: str, file: str, is_compiled: bool = False) -> None:
    """`is_compiled` says that we give it to a compiler as it is."""
    for found in _WORTH_A_LOOK.finditer(source):
        line = found[0].lstrip("\ufeff").strip()
        if marker := MARKER.match(line):
            meaning, problem = marker[1], _misuse(line, is_compiled)
        else:
            meaning = _meaning(line)
            problem = meaning and "is not read as a marker"
        if problem:
            number = source.count("\n", 0, found.start()) + 1
            comment = "#" if line.startswith("#") and not is_compiled else "//"
            raise InputError(
                f"{file}:{number}: `{line[:200]}` {problem}",
                f"Write `{comment} EVOLVE-BLOCK-{meaning}` on a line of its own.",
            )


def _misuse(marker: str, is_compiled: bool) -> str | None:
    if marker.startswith("#") and is_compiled:
        return "is no comment in CUDA, and would not compile"
    if marker.startswith("/*") and "*/" not in marker:
        return "leaves its comment open, so the block's edge would lie inside that"
    return None


def _meaning(line: str) -> str | None:
    """START or END, if the line or its comment has little in it but a near miss and a name."""
    comment = _COMMENT.search(line)
    if not comment and re.search(r"[;(){}=\"'.,]", line):  # code, or a sentence
        return None
    text = comment[0] if comment else line
    if plain := _IN_CAPITALS.match(text):  # however much follows
        return _MEANINGS[plain[1]]
    humps, runs = re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text), re.findall("[A-Za-z]+", text)
    return _near_miss(humps) or _near_miss(runs)


def _near_miss(written: list[str]) -> str | None:
    words = [each.upper() for each in written]
    for count in (n for n in (2, 3) if n <= len(words) <= n + 2):
        first, *between, last = words[:count]
        for stem, edge in (([first, *between], last), ([*between, last], first)):
            near = difflib.get_close_matches(edge, _MEANINGS, n=1, cutoff=0.65)
            if near and difflib.get_close_matches("".join(stem), [_STEM], cutoff=0.85):
                return _MEANINGS[near[0]]
    return None
