"""`cuco analyze`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from cuco_tui.cli import options

if TYPE_CHECKING:
    from engine.fastpath.analyse import Analysis


@click.command(short_help="Show what a program communicates, and what could overlap.")
@click.argument("name", metavar="FILE|WORKLOAD")
@options.as_json
def analyze(name: str, as_json: bool) -> None:
    """Draw each NCCL collective with the kernels that produce and consume its buffers, name the
    chances for overlap, and say whether `cuco convert` has a rule for the program.

    Nothing is compiled or run.
    """
    from cuco_tui.cli import output
    from engine.fastpath.analyse import analyse
    from engine.fastpath.program import read_program
    from engine.session.project import Project

    project = Project.find_if_any()
    program = read_program(name, project.root if project else None)
    analysis, rules = analyse(program.source), _ask_the_rules(program.source)
    if as_json:
        output.print_json({"file": str(program.path), **analysis.as_json(), "rules": rules})
        return
    for line in (str(program.path), "", *_graph(analysis), *_chances(analysis), _verdict(rules)):
        output.print_line(line)


def _ask_the_rules(source: str) -> dict[str, Any]:
    from engine.fastpath.convert.rewrite import NoRuleError, convert
    from engine.space.directive import Backend

    try:
        for backend in (Backend.GIN, Backend.LSA):
            convert(source, backend)
    except NoRuleError as error:
        return {"convertible": False, "reason": str(error), "line": error.line}
    return {"convertible": True, "reason": None, "line": None}


def _graph(analysis: "Analysis") -> Iterator[str]:
    """Data flows downwards. The calls of a group are drawn as one node."""
    from itertools import groupby

    from engine.fastpath.analyse import listed

    if not analysis.collectives:
        yield "It has no collectives."
        yield from (f"  ○ {each.name} (line {each.line})" for each in analysis.launches)
        yield ""
    for _, group in groupby(analysis.collectives, lambda each: each.exchange):
        members = list(group)
        producers = dict.fromkeys(use for each in members for use in each.producers)
        consumers = dict.fromkeys(use for each in members for use in each.consumers)
        sends = dict.fromkeys(name for each in members for name in each.sends)
        receives = dict.fromkeys(name for each in members for name in each.receives)
        yield from (f"  ○ {each}" for each in producers)
        yield from [f"  ↓ {listed(sends)}"] if sends else []
        yield from (f"  ● {each.name} (line {each.line}): {each.details}" for each in members)
        yield from [f"  ↓ {listed(receives)}"] if receives else []
        yield from (f"  ○ {each}" for each in consumers)
        yield ""


def _chances(analysis: "Analysis") -> Iterator[str]:
    if analysis.overlaps:
        yield "Chances for overlap"
        yield from (f"  line {each.line}: {each.message}" for each in analysis.overlaps)
        yield ""


def _verdict(rules: dict[str, Any]) -> str:
    if rules["convertible"]:
        return "The rules can convert it: use `cuco convert` with --backend gin or lsa."
    where = f"line {rules['line']}: " if rules["line"] else ""
    return f"The rules cannot convert it: {where}{rules['reason']}."
