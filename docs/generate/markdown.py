"""The little Markdown that the generated parts need."""

import re


def text(words):
    """On one line, and with flags set as code, unless they are in a code span already."""
    parts = " ".join(words.split()).split("`")
    parts[::2] = [re.sub(r"(?<![\w-])(--?[a-z][a-z-]*)", r"`\1`", part) for part in parts[::2]]
    return "`".join(parts)


def table(heads, rows):
    def line(cells):
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"

    return "\n".join([line(heads), "|---" * len(heads) + "|", *map(line, rows)])
