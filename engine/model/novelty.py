"""Recognises a source that was tried before, under other comments, layout or names."""

import hashlib
import re

from engine.model.names import LINE_END, own_names

_TOKEN = re.compile(
    r"""[^\S\n]*+(?:
        (?://[^\n]*|/\*.*?\*/)
      | (
            (?:u8|[uUL])?R"(?P<raw>[^\s()\\]{0,16})\(.*?(?:\)(?P=raw)"\w*|(?=\n\Z))
          | /\*.*(?=\n)  # never closed
          | (?:u8|[uUL])?(?<!\\)(?:"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])++')\w*
          | [^\W\d]\w* | \.?\d(?:[eEpP][+-]|'\w|[\w.])*
          | \#[ \t]*include[ \t]*<[^<>\n]*> | \#\#
          | \.\.\. | :: | -> | \+\+ | -- | && | \|\| | <<=? | [-+*/%&|^<>=!]= | \n | \S
        ))""",
    re.VERBOSE | re.DOTALL,
)
# Here alone a space has a meaning: without it, the brackets would hold the macro's parameters.
_SPACED_MACRO = re.compile(r"^([ \t]*#[ \t]*define[ \t]+\w+)[ \t]+(?=\()", re.MULTILINE)
_SCRIPT = re.compile(r"^[ \t]*#[ \t#]*EVOLVE-BLOCK-START", re.MULTILINE)


def fingerprint(source: str) -> str:
    """Where it is unsure it gives different values, since a false duplicate loses a candidate."""
    if _SCRIPT.search(source):  # not C++, so `//` may divide and indentation may nest
        lines = (line.rstrip() for line in source.split("\n"))
        words = [line for line in lines if line and not line.lstrip().startswith("#")]
    else:
        words = _tokens(source)
        numbers: dict[str, str] = {}
        for at in own_names(words):
            words[at] = numbers.setdefault(words[at], f"\0{len(numbers)}")
    return hashlib.sha256("\x01".join(words).encode(errors="surrogatepass")).hexdigest()


def _tokens(source: str) -> list[str]:
    """`>>` comes as two, so that it equals the `> >` of nested templates."""
    text = re.sub(r"\\\r?\n", "", source.removeprefix("\ufeff"))
    tokens, in_directive = [], False
    for token, _ in _TOKEN.findall(_SPACED_MACRO.sub(r"\1 @", text) + "\n"):
        if token == "\n":
            if in_directive:
                tokens.append(LINE_END)
            in_directive = False
        elif token:
            if token[0] == "#":
                in_directive, token = True, re.sub(r"^#\s*include\s*", "#include", token)
            tokens.append(token)
    return tokens
