"""Converts a host-driven program to GIN or LSA by rule, in two stages that each run."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.fastpath.convert import datatypes, rules
from engine.fastpath.convert.edits import Edits
from engine.fastpath.convert.replace import replace_collectives, visits_by_call
from engine.fastpath.convert.set_up import FABRIC, NAMESPACE, add_set_up, swap_allocator
from engine.fastpath.mark import mark
from engine.fastpath.places import find_places
from engine.fastpath.read.calls import Kind
from engine.fastpath.read.flow import Flow
from engine.fastpath.read.syntax import line_of, names_in
from engine.fastpath.refusal import NoRuleError, TooComplexError, refusing_depth
from engine.space.directive import Backend, Directive
from engine.space.readback import backends_used, directive_lines, stated_directive
from engine.templates import templates_in

__all__ = ["Conversion", "NoRuleError", "convert"]


@dataclass(frozen=True)
class Conversion:
    set_up: str  # windows and a device communicator, with the host's collectives still in place
    source: str  # every collective replaced


def convert(source: str, backend: Backend) -> Conversion:
    """Both stages differ from `mark(source)` only inside its blocks. Raises NoRuleError."""
    if backend not in (Backend.GIN, Backend.LSA):
        raise NoRuleError(f"the rules convert to gin or lsa, and not to {backend}")
    try:
        return _convert(source, backend)
    except TooComplexError as error:
        raise NoRuleError(error.cause) from None


@refusing_depth()
def _convert(source: str, backend: Backend) -> Conversion:
    marked, directive = mark(source), Directive.of(backend=backend)
    try:
        flow = Flow(marked)
        rules.check_program(flow)
        first, second = (_stage(flow, directive, replaced) for replaced in (False, True))
    except NoRuleError as error:
        if error.line and marked != source:
            error.line -= "\n".join(marked.split("\n")[: error.line]).count("// EVOLVE-BLOCK-")
        raise
    if Backend.HOST in backends_used(second):
        raise NoRuleError("a collective is in code that the rules cannot follow")
    if stated_directive(second) != directive:
        raise NoRuleError("the source states a directive of its own")
    return Conversion(first, second)


def _stage(flow: Flow, directive: Directive, replaced: bool) -> str:
    if not (places := find_places(flow)):
        raise NoRuleError("there is no place for the set-up", flow.collectives[0].line)
    rules.check_places(flow, places)
    edits, needs = Edits(flow.unit), _needs(flow, directive.backend)
    swapped = swap_allocator(flow, edits)
    reduced = {buffer for each in flow.collectives if each["op"] for buffer in flow.reads(each)}
    add_set_up(
        flow, places, edits, [e for e in flow.communicated if needs["inbox"] and e in reduced]
    )
    if replaced:
        replace_collectives(flow, places, edits)
    template = templates_in(Path(__file__).with_name("templates")).get_template("fabric.cu.j2")
    helpers = template.render(
        needs,
        directive=directive_lines(directive) if replaced else [],
        replaced=replaced,
        allocates=Kind.ALLOCATE in swapped,
        frees=Kind.FREE in swapped,
    )
    _check_names(flow, helpers, edits.insert_at_file_scope(helpers))
    return edits.applied()


def _needs(flow: Flow, backend: Backend) -> dict[str, Any]:
    """What the template must include."""
    methods = {rules.METHODS[each.name] for each in flow.collectives}
    collectives = methods - {"send", "recv"}
    reductions = [each for each in visits_by_call(flow) if each[0]["op"]]
    is_lsa = backend is Backend.LSA
    return {
        "lsa": is_lsa,
        "methods": methods,
        "collectives": bool(collectives),
        "messages": methods != collectives,
        "scatters": bool(collectives - {"reduce_scatter"}),
        "keeps": bool(methods - {"all_reduce", "reduce_scatter"}),
        "ops": dict(map(datatypes.operation, reductions)),
        "inbox": bool(reductions) and not is_lsa,
        "window_count": len(flow.communicated) + 1 + (bool(reductions) and not is_lsa),
    }


def _check_names(flow: Flow, helpers: str, position: int) -> None:
    for name in sorted({FABRIC, NAMESPACE} & names_in(flow.unit.root)):
        raise NoRuleError(f"the generated code needs the name `{name}`, which the program uses")
    words = set(re.findall(r"\w+", re.sub(r"//.*", "", helpers)))
    for name, (macro, *_) in flow.unit.macros.items():
        if name in words and macro.node.start_byte < position:
            raise NoRuleError(
                f"the macro {name} would alter the generated code", line_of(macro.node)
            )
