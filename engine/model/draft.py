"""A source while it is edited. Only its blocks can be written to, so the rest cannot change."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import pairwise

from engine.workload.blocks import find_blocks, lines_at

_OPENS = re.compile(r"(?!\s*(public|private|protected|//|/\*|\*)).*[{:]\s*")
_LABEL = re.compile(r"\s*(public|private|protected|#)")


class Draft:
    def __init__(self, source: str) -> None:
        blocks = find_blocks(source)
        self.names = [block.name for block in blocks]
        self.lines = source.split("\n")  # each keeps its carriage return
        edges = lines_at(source, [at for block in blocks for at in (block.start, block.end)])
        self.spans = [range(a - 1, b - 1) for a, b in zip(edges[::2], edges[1::2], strict=True)]

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def body(self, block: int) -> list[str]:
        return [self.lines[at].removesuffix("\r") for at in self.spans[block]]

    def gaps(self) -> list[list[str]]:
        """The frozen lines before, between and after the blocks, without the markers."""
        starts = [0, *(span.stop + 1 for span in self.spans)]
        stops = [*(span.start - 1 for span in self.spans), len(self.lines)]
        return [self.lines[start:stop] for start, stop in zip(starts, stops, strict=True)]

    def block_holding(self, lines: range) -> int | None:
        for block, span in enumerate(self.spans):
            if span.start <= lines.start and lines.stop <= span.stop:
                return block
        return None

    def title(self, block: int) -> str:
        name = self.names[block]
        return f"block '{name}'" if name else f"block {block + 1}"

    def write(self, block: int, old: range, new: list[str]) -> None:
        span = self.spans[block]
        assert span.start <= old.start and old.stop <= span.stop
        end = "\r" if self.lines[span.start - 1].endswith("\r") else ""
        self.lines[old.start : old.stop] = [line.removesuffix("\r") + end for line in new]
        grown = len(new) - len(old)
        later = [range(each.start + grown, each.stop + grown) for each in self.spans[block + 1 :]]
        self.spans[block:] = [range(span.start, span.stop + grown), *later]

    def indented(self, block: int, lines: list[str], known: Mapping[str, str]) -> list[str]:
        """In the file's style. `known` gives the file's indentation for some of the reply's."""
        body = self.body(block)
        tabs = _uses_tabs(body if any(map(indent_of, body)) else self.lines)
        same = all(theirs == ours for theirs, ours in known.items())
        if same and any(known) and not _mixes(lines, tabs):
            return lines  # it has shown that it indents as the file does
        ours = _step(body) or _step(self.lines)
        theirs = _step(lines) or (8 if _uses_tabs(lines) else None)
        if tabs and not theirs:
            theirs = min((_width(indent_of(line)) for line in lines if line[:1] == " "), default=8)
        scale = (ours or (8 if tabs else 4)) / theirs if theirs else 1
        if not ours and not tabs and not _uses_tabs(lines):
            scale = 1
        return [_moved(line, known, scale, tabs) for line in lines]


def squeezed(line: str) -> str:
    return " ".join(line.removeprefix("\ufeff").split())


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def least_indent(lines: list[str]) -> str | None:
    indents = [indent_of(line) for line in lines if line.strip() and not _LABEL.match(line)]
    return min(indents, key=_width, default=None)


def _width(indent: str) -> int:
    return len(indent.expandtabs())


def _uses_tabs(lines: list[str]) -> bool:
    firsts = Counter(line[0] for line in lines if line.strip())
    return firsts["\t"] > firsts[" "]


def _mixes(lines: list[str], tabs: bool) -> bool:
    return any(line.startswith("  " if tabs else "\t") for line in lines)


def _step(lines: list[str]) -> int | None:
    """How much deeper the line after an opening brace usually is."""
    steps = Counter(
        _width(indent_of(below)) - _width(indent_of(above))
        for above, below in pairwise(line for line in lines if line.strip())
        if _OPENS.fullmatch(above) and not _LABEL.match(below)
    )
    return next((step for step, _ in steps.most_common() if step in (2, 3, 4, 8)), None)


def _moved(line: str, known: Mapping[str, str], scale: float, tabs: bool) -> str:
    indent = indent_of(line)
    if not line.strip() or (line.startswith("#") and "" not in known):
        return line.rstrip()
    if indent in known:
        return known[indent] + line[len(indent) :]
    near = min(known, key=lambda other: abs(_width(other) - _width(indent)), default="")
    width = max(0, _width(known.get(near, "")) + round((_width(indent) - _width(near)) * scale))
    return ("\t" * (width // 8) + " " * (width % 8) if tabs else " " * width) + line[len(indent) :]
