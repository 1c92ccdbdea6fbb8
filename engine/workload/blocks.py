"""Evolve blocks: the only parts of a source that a candidate may change."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path

from engine.errors import InputError
from engine.limits import MAX_BLOCKS, MAX_SOURCE_BYTES
from engine.tomlfile import check_size, read_bytes
from engine.workload.markers import MARKER, check_markers


@dataclass(frozen=True)
class Block:
    """The text between two marker lines."""

    name: str
    start: int
    end: int


def decode(data: bytes) -> str:
    """Bytes that are not UTF-8 survive the round trip through `encode`."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def read_source(path: Path) -> str:
    return decode(read_bytes(path, MAX_SOURCE_BYTES))


def check_source_size(source: str, file: str) -> None:
    check_size(file, len(encode(source)), MAX_SOURCE_BYTES)


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def lines_at(text: str, offsets: Sequence[int]) -> list[int]:
    """For offsets in order, in one pass."""
    steps = (text.count("\n", start, end) for start, end in pairwise([0, *offsets]))
    return [1 + count for count in accumulate(steps)]


def find_blocks(source: str, file: str = "the source") -> list[Block]:
    blocks = []
    opened: re.Match[str] | None = None
    for marker in MARKER.finditer(source):
        if (marker[1] == "START") == (opened is not None):
            check_markers(source, file)  # a mistyped one is the likelier cause
            cause = f"{file}:{line_at(source, marker.start())}: unexpected EVOLVE-BLOCK-{marker[1]}"
            if opened:
                cause += f"; the block from line {line_at(source, opened.start())} is still open"
            raise InputError(cause, _pairing(marker, "above"))
        if opened:
            blocks.append(Block(opened[2], opened.end(), marker.start()))
        opened = None if opened else marker
    if opened:
        check_markers(source, file)
        line = line_at(source, opened.start())
        cause = f"{file}:{line}: this EVOLVE-BLOCK-START is never closed"
        raise InputError(cause, _pairing(opened, "below"))
    return blocks


def _pairing(marker: re.Match[str], where: str) -> str:
    comment = "#" if marker[0].lstrip().startswith("#") else "//"
    missing = "END" if marker[1] == "START" else "START"
    return f"Write `{comment} EVOLVE-BLOCK-{missing}` on a line {where} this marker, or remove it."


def check_source(source: str, file: str, is_compiled: bool = False) -> None:
    """Refuses a person's file that would not be read as they meant it."""
    check_source_size(source, file)
    if "\r" in source and "\n" not in source:  # its first // comment would hide all the rest
        raise InputError(f"{file} ends its lines with CR alone", "Save it with LF or CRLF.")
    check_markers(source, file, is_compiled)
    if (count := len(find_blocks(source, file))) > MAX_BLOCKS:
        raise InputError(
            f"{file} has {count:,} evolve blocks, and the limit is {MAX_BLOCKS:,}",
            "Join neighbouring blocks into one.",
        )


def replace_block(source: str, name: str, text: str) -> str:
    block = next(block for block in find_blocks(source) if block.name == name)
    if source.endswith("\r\n", 0, block.start):
        text = text.replace("\n", "\r\n")
    return source[: block.start] + text + source[block.end :]


def first_frozen_change(seed: str, source: str, file: str) -> int | None:
    """The line of `source` at which text outside the blocks first differs from the seed's."""
    expected = _frozen_lines(seed, "the seed")
    found = _frozen_lines(source, file)
    for (_, wanted), (line, text) in zip(expected, found, strict=False):
        if text != wanted:
            return line
    return None if len(found) == len(expected) else line_at(source, len(source))


def _frozen_lines(source: str, file: str) -> list[tuple[int, str]]:
    edges = [0, *(at for b in find_blocks(source, file) for at in (b.start, b.end)), len(source)]
    starts, ends = edges[::2], edges[1::2]
    return [
        (line, text.removesuffix("\r").removeprefix("\ufeff"))
        for start, end, first in zip(starts, ends, lines_at(source, starts), strict=True)
        for line, text in enumerate(source[start:end].rstrip("\r\n").split("\n"), first)
    ]
