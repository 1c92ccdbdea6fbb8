"""Outside text in Markdown. Within code, nothing becomes a link, a mention or HTML."""

import re


def code(value: object) -> str:
    """One line, which is safe in a table's cell too: there a bar would end the code."""
    text = "".join(each if each.isprintable() else " " for each in str(value))
    if not (text := _short_runs(text).replace("|", "¦").strip()):
        return ""
    ticks = _more_ticks_than(text, 1)
    pad = " " if len(ticks) > 1 else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def fenced(text: str, language: str = "text") -> str:
    ticks = _more_ticks_than(text := _short_runs(text), 3)
    return f"{ticks}{language}\n{text.rstrip(chr(10))}\n{ticks}"


def _more_ticks_than(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _short_runs(text: str) -> str:
    """GitHub's parser loses count of a long run of backticks."""
    return re.sub("`{16}(?=`)", lambda run: f"{run[0]} ", text)
