"""Each command and flag, in the order of `cuco --help`."""

import re
from collections import Counter

import click
from click.testing import CliRunner

from cuco_tui.cli import main
from docs.generate.markdown import table, text

_SHARED_BY = 3  # a flag that this many commands have is described once


def _sections():
    shown = CliRunner().invoke(main, ["--help"]).stdout
    sections = dict(re.findall(r"^(\w+):\n((?:  .*\n)+)", shown, re.M))
    del sections["Options"]
    return {title: re.findall(r"^  (\w+)", lines, re.M) for title, lines in sections.items()}


def _context(name):
    return click.Context(main.get_command(click.Context(main), name), info_name=name)


def _flags(context):
    options = (each for each in context.command.params if isinstance(each, click.Option))
    return [_flag(*record) for each in options if (record := each.get_help_record(context))]


def _flag(spelling, meaning):
    """click puts the default and the range in brackets, after the words."""
    words, *notes = re.split(r"(?:^|  )\[", meaning)
    notes = "; ".join(note.removesuffix("]") for note in notes)
    notes = re.sub(r"(\d+)<=x<=(\d+)", r"\1 to \2", notes)
    notes = re.sub(r"x>=(\d+)", r"\1 or more", notes)
    return f"`{spelling}`", text(f"{words} ({notes})" if words and notes else words or notes)


def _command(context, shared):
    flags = _flags(context)
    usage = [each for each in context.command.collect_usage_pieces(context) if each != "[OPTIONS]"]
    words = text(context.command.help)
    if names := [re.match(r"`([\w-]+)", each[0])[1] for each in flags if each in shared]:
        words += f"\n[Shared flags](#shared-flags): {', '.join(f'`{each}`' for each in names)}."
    own = [each for each in flags if each not in shared]
    heading = f"### {' '.join(['cuco', context.info_name, *usage])}"
    return [heading, words, table(("Flag", "Meaning"), own)] if own else [heading, words]


def commands():
    sections = {title: list(map(_context, names)) for title, names in _sections().items()}
    uses = Counter(flag for each in sections.values() for one in each for flag in _flags(one))
    shared = [flag for flag, count in uses.items() if count >= _SHARED_BY]
    index = [
        (f"[{title}](#{title.lower()})", ", ".join(f"`{each.info_name}`" for each in contexts))
        for title, contexts in sections.items()
    ]
    parts = [table(("To", "Commands"), index)]
    for title, contexts in sections.items():
        parts += [f"## {title}", *(part for each in contexts for part in _command(each, shared))]
    return [*parts, "## Shared flags", table(("Flag", "Meaning"), shared)]
