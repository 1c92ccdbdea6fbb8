"""Tells the code of a C++ source from its comments."""

import re

_COMMENT_OR_LITERAL = re.compile(
    r"""//.*|/\*(?s:.*?)\*/|("(?:[^"\\\n]|\\(?s:.))*"|'(?:[^'\\\n]|\\.)')"""
)


def without_comments(text: str) -> str:
    """Lines keep their numbers."""
    return _COMMENT_OR_LITERAL.sub(lambda each: each[1] or "\n" * each[0].count("\n"), text)


def only_code(text: str) -> str:
    """Without literals too."""
    return _COMMENT_OR_LITERAL.sub(lambda each: "\n" * each[0].count("\n") + " ", text)


def literals_of(text: str) -> list[str]:
    """Its strings and characters, with their quotes."""
    return list(filter(None, _COMMENT_OR_LITERAL.findall(text)))
