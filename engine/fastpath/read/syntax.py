"""Parsing, and small questions about a syntax tree."""

import re
from collections.abc import Iterator
from functools import cache

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

from engine.workload.blocks import decode

# The grammar trips over these. Spaces in their place keep every offset.
_MISPARSED = re.compile(rb"\b(?:__cluster_dims__|__align__|__maxnreg__|CUCO_WORKLOAD)\s*\([^()]*\)")
_CASTS = ("static_cast", "reinterpret_cast", "const_cast")
NAMES = ("identifier", "type_identifier", "field_identifier")
BRANCHES = ("if_statement", "switch_statement", "conditional_expression")
LOOPS = ("for_statement", "for_range_loop", "while_statement", "do_statement")


@cache
def _language() -> Language:
    return Language(tree_sitter_cuda.language())


def parse(data: bytes) -> Node:
    data = _MISPARSED.sub(lambda match: re.sub(rb"[^\r\n]", b" ", match[0]), data)
    return Parser(_language()).parse(data).root_node


def text(node: Node | None) -> str:
    return decode(node.text or b"") if node else ""


def brief(node: Node | None) -> str:
    return " ".join(text(node).split())


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def part(node: Node | None, field: str) -> Node | None:
    return node.child_by_field_name(field) if node else None


def parts(node: Node | None) -> list[Node]:
    return [each for each in node.named_children if each.type != "comment"] if node else []


def descendants(node: Node) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        yield (each := waiting.pop())
        waiting += reversed(each.named_children)


def ancestors(node: Node) -> Iterator[Node]:
    """From the node itself outwards."""
    each: Node | None = node
    while each:
        yield each
        each = each.parent


def encloses(outer: Node, inner: Node) -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def names_in(node: Node) -> set[str]:
    return {
        text(each) for each in descendants(node) if each.type in (*NAMES, "namespace_identifier")
    }


def operator(node: Node) -> str:
    return text(part(node, "operator"))


def last_name(node: Node | None) -> str:
    """`c` for `a::c<b>` and `a.c`."""
    while inner := part(node, "name") or part(node, "field"):
        node = inner
    if node and node.type == "dependent_name":
        return last_name(parts(node)[0])
    return text(node)


def callee(call: Node) -> str:
    return last_name(part(call, "function"))


def arguments(call: Node) -> list[Node]:
    return parts(part(call, "arguments"))


def template_arguments(node: Node | None) -> list[Node]:
    found = (
        (each for each in descendants(node) if each.type == "template_argument_list")
        if node
        else ()
    )
    return parts(next(iter(found), None))


def template_parameters(definition: Node) -> list[str]:
    is_template = definition.parent and definition.parent.type == "template_declaration"
    listed = parts(part(definition.parent, "parameters")) if is_template else []
    return [
        declared_name(part(each, "declarator") or part(each, "name")) or text(parts(each)[-1])
        for each in listed
        if parts(each)
    ]


def is_cast(node: Node) -> bool:
    return node.type == "cast_expression" or (
        node.type == "call_expression" and callee(node) in _CASTS
    )


def bare(node: Node) -> Node:
    """Without parentheses and casts."""
    while True:
        if is_cast(node):
            inner = parts(node)[-1:] if node.type == "cast_expression" else arguments(node)
        elif node.type in ("parenthesized_expression", "parameter_declaration"):
            inner = parts(node)
        else:
            return node
        if len(inner) != 1:
            return node
        node = inner[0]


def is_null(node: Node) -> bool:
    return brief(bare(node)) in ("0", "NULL", "nullptr", "{}")


def declarators(node: Node | None) -> list[Node]:
    """The layers of a declarator, from the outermost to the declared name."""
    layers = []
    while node:
        layers.append(node)
        unlabelled = node.type in ("reference_declarator", "parenthesized_declarator")
        node = next(iter(parts(node)), None) if unlabelled else part(node, "declarator")
    return layers


def declared_name(declarator: Node | None) -> str:
    return last_name(declarators(declarator)[-1]) if declarator else ""


def has_layer(declarator: Node | None, kind: str) -> bool:
    return any(each.type == f"{kind}_declarator" for each in declarators(declarator))
