"""The one way that outside text (code, logs, names, paths) reaches the terminal."""

import re

from rich.text import Text

_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(value: object, style: str = "") -> Text:
    """Never read as markup, and with control characters spelt out."""
    text = str(value).replace("\r\n", "\n")
    return Text(_UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text), style)


def one_line(value: object, style: str = "", most: int = 2000) -> Text:
    """For a row of the screen. What lies beyond `most` characters is only counted."""
    text = str(value)
    rest = f" … {len(text) - most:,} more characters" if len(text) > most else ""
    return plain(text[:most].replace("\r\n", "\n").replace("\n", " ⏎ ").expandtabs(4) + rest, style)


def capitalised(text: str) -> str:
    """Unless it begins with what can only be a name, such as a folder's or a model's."""
    first, space, rest = text.partition(" ")
    return f"{first.capitalize() if first.isalpha() and first.islower() else first}{space}{rest}"
