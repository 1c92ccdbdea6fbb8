"""Tells a comment that stands in for code from one that describes it."""

import re

_DOTS = r"(?:\.{3,}+|…)"
_AS_IT_WAS = (
    r"\b(?:unchanged|unmodified|omitted|elided|no changes?|as (?:before|above)|"
    r"(?:remains?|stays?|is|are) the same|same as|rest of|"
    r"(?:existing|previous|original|remaining|other) (?:\w+ )?"
    r"(?:code|kernels?|functions?|methods?|members?|implementation|logic|body))\b"
)
_COMMENT = re.compile(r"\s*(?://+|/\*+|#(?=\s))(.*?)(?:\*+/)?\s*")
_BARE = re.compile(rf"[\s(\[<]*{_DOTS}(?:.*{_DOTS})?[\s)\]>;]*")
_EMPTIED = re.compile(rf"\{{\s*(?:{_DOTS}|/\*[^*]*(?:{_DOTS}|{_AS_IT_WAS})[^*]*\*/)\s*\}}", re.I)
_REST = re.compile(
    r"\W*(?:the )?(?:rest|remainder)\b(?: of (?:the |this )?\w+)?(?: is| stays| remains)?"
    r" (?:unchanged|the same|as before|omitted)\W*",
    re.I,
)
_LONGEST = 400  # characters; a longer line is no placeholder, and the patterns are slow on it


def is_ellipsis(line: str) -> bool:
    """A line that can only mean 'code is left out here'."""
    if len(line) > _LONGEST:
        return False
    if not (comment := _COMMENT.fullmatch(line)):
        return bool(_BARE.fullmatch(line))
    text = comment[1].strip()
    dotted = re.search(rf"^\W*{_DOTS}|{_DOTS}\W*$", text) and re.search(_AS_IT_WAS, text, re.I)
    return bool(dotted or _BARE.fullmatch(text) or _REST.fullmatch(text))


def find_placeholder(lines: list[str], known: set[str]) -> str | None:
    """`known` are the stripped lines of the source, which cannot be the reply's placeholders."""
    for above, line, below in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        if len(line) > _LONGEST or line.strip() in known:
            continue
        if is_ellipsis(line) or _EMPTIED.search(line.partition("//")[0]):
            return line.strip()
        # "Unchanged" above code describes it. With no code below, it stands for some.
        comment = _COMMENT.fullmatch(line)
        alone = below.strip()[:1] in ("", "}") and not _COMMENT.fullmatch(above[:_LONGEST])
        if comment and alone and re.search(_AS_IT_WAS, comment[1], re.I):
            return line.strip()
    return None
