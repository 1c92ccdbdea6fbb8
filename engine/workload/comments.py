"""Tells the code of a C++ source from its comments."""

import re
from functools import lru_cache

# For other patterns too. Neither is tried again within one that is never closed, which would take
# quadratic time: such a comment runs to the end, and no string begins at an escaped quote.
COMMENT = r"//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"
STRING = r"""(?<!\\)"(?:[^"\\\n]|\\(?s:.))*+\""""
CHARACTER = r"'(?:[^'\\\n]|\\.)'"

_COMMENT_OR_LITERAL = re.compile(f"{COMMENT}|({STRING}|{CHARACTER})")


def without_comments(text: str) -> str:
    """Lines keep their numbers."""
    return _COMMENT_OR_LITERAL.sub(lambda each: each[1] or "\n" * each[0].count("\n"), text)


@lru_cache(8)  # several checks in a row ask about one source
def only_code(text: str) -> str:
    """Without literals too."""
    return _COMMENT_OR_LITERAL.sub(lambda each: "\n" * each[0].count("\n") + " ", text)


def literals_of(text: str) -> list[str]:
    """Its strings and characters, with their quotes."""
    return list(filter(None, _COMMENT_OR_LITERAL.findall(text)))
