"""Shortens what an emulated program prints, without losing what it says of its own result."""

import re
from itertools import islice

from engine.limits import MAX_LOG_BYTES, MAX_RANKS, cut_note

FAILURE = r"\bFAIL(?:ED|URE)?\b"

# Each kind has its own count, so that many passes cannot crowd out one failure.
_VERDICTS = (FAILURE, r"Verification:[ \t]*PASS\w*", r"Verification:[ \t]*(?!PASS)[A-Z]{3,}\b")
_LONGEST_LINE = 200


def abridged(output: str) -> str:
    """Its first and last lines, and the first verdicts of those between."""
    if len(output) <= MAX_LOG_BYTES:
        return output
    half = MAX_LOG_BYTES // 2
    start, end = output.rfind("\n", 0, half) + 1, output.find("\n", -half) + 1 or len(output)
    middle = output[start:end]
    found = (each for kind in _VERDICTS for each in islice(re.finditer(kind, middle), MAX_RANKS))
    verdicts = "".join(f"{text}\n" for _, text in sorted(dict(map(_with_its_line, found)).items()))
    return output[:start] + cut_note(len(middle), "characters") + verdicts + output[end:]


def _with_its_line(verdict: re.Match[str]) -> tuple[int, str]:
    """And where that starts. Of a long line, only the verdict."""
    text = verdict.string
    start, end = text.rfind("\n", 0, verdict.start()) + 1, text.find("\n", verdict.end())
    is_short = 0 < end - start <= _LONGEST_LINE
    return (start, text[start:end]) if is_short else (verdict.start(), verdict[0])
