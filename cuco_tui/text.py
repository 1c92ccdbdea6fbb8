"""The one way that outside text (code, logs, names, paths) reaches the terminal."""

import re

from rich.text import Text

_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(value: object, style: str = "") -> Text:
    """Never read as markup, and with control characters spelt out."""
    text = str(value).replace("\r\n", "\n")
    return Text(_UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text), style)
