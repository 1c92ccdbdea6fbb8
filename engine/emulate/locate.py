"""Turns the addresses in the emulator's findings into source lines."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from engine.emulate.build import Program, is_own_file
from engine.evaluate.results import Finding

_SITE = re.compile(r"\{@(\d+)\}")


class _Frame(NamedTuple):
    file: str
    line: int


class _Place(NamedTuple):
    words: str
    line: int | None = None  # of the main source


def locate(program: Program, entries: list[dict[str, Any]]) -> list[Finding]:
    sites = {int(s) for e in entries for s in (*e["sites"], *_SITE.findall(e["message"]))}
    places = {site: _place(frames, program) for site, frames in _frames(program, sites).items()}
    findings: dict[tuple[str, frozenset[int]], Finding] = {}
    for entry in entries:
        message = _SITE.sub(lambda site: places[int(site[1])].words, entry["message"])
        own = [places[site] for site in entry["sites"]]
        lines = tuple(dict.fromkeys(place.line for place in own if place.line))
        if own and not lines and entry["sites"][0] and own[0].words not in message:
            message += f" ({own[0].words})"
        finding = Finding(
            entry["kind"], message, next(iter(lines), None), lines, tuple(entry["ranks"])
        )
        findings.setdefault((finding.kind, frozenset(lines)), finding)
    return list(findings.values())


def _frames(program: Program, sites: set[int]) -> dict[int, list[_Frame]]:
    """For each site, the functions that are inlined there, from the innermost."""
    if not sites:
        return {}
    # A site is a return address, so the call is just before it.
    addresses = [hex(max(0, site - 1)) for site in sorted(sites)]
    command = ["addr2line", "--addresses", "--inlines", "-e", str(program.library), *addresses]
    answer = program.toolkit.inspect(command, program.library)
    parts = re.split(r"^0x[0-9a-f]+$", answer, flags=re.MULTILINE)[1:] or [""] * len(sites)
    return {
        site: [_Frame(f, int(n)) for f, n in re.findall(r"^(.+):(\d+)", part, re.MULTILINE) if site]
        for site, part in zip(sorted(sites), parts, strict=True)
    }


def _place(frames: list[_Frame], program: Program) -> _Place:
    own = [frame for frame in frames if is_own_file(frame.file)]
    if not own:
        return _Place("a library function")
    source = os.path.normpath(program.source)
    lines = [each.line for each in own if os.path.normpath(each.file) == source]
    line = next(iter(lines), None)
    if os.path.normpath(own[0].file) == source:
        # Two calls of one helper are told apart by the outermost line.
        return _Place(f"line {line}" + (f" (from line {lines[-1]})" * (lines[-1] != line)), line)
    caller = f" (from line {line})" if line else ""
    return _Place(f"{Path(own[0].file).name}:{own[0].line}{caller}", line)
