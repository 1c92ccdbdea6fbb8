"""Whether a kernel reads or writes through each of its parameters."""

from enum import Flag, auto

from tree_sitter import Node

from engine.fastpath.read import syntax
from engine.fastpath.read.syntax import part, text
from engine.fastpath.read.unit import Function, Unit


class Access(Flag):
    NONE = 0
    READ = auto()
    WRITE = auto()
    BOTH = READ | WRITE


_PASSES_ON = ("parenthesized_expression", "binary_expression", "conditional_expression")
_DEEPEST = 6


def access(unit: Unit, function: Function, place: int, depth: int = 0) -> Access:
    """A struct is taken for all of the pointers in it."""
    if place >= len(function.parameters) or not function.body or depth > _DEEPEST:
        return Access.BOTH
    parameter = function.parameters[place]
    declarator = part(parameter, "declarator")
    is_pointer = syntax.has_layer(declarator, "pointer") or syntax.has_layer(declarator, "array")
    if is_pointer and any(text(each) == "const" for each in parameter.children):
        return Access.READ
    aliases, found = [syntax.declared_name(declarator)], Access.NONE
    for node in syntax.descendants(function.body):
        if node.type == "identifier" and text(node) in aliases:
            found |= _use(unit, node, aliases, depth)
    return found


def _use(unit: Unit, node: Node, aliases: list[str], depth: int) -> Access:
    node, is_element = _climb(node)
    parent = node.parent
    assert parent
    is_target = parent.type == "assignment_expression" and part(parent, "left") == node
    if is_element:
        if is_target and syntax.operator(parent) == "=":
            return Access.WRITE
        is_bound = syntax.has_layer(part(parent, "declarator"), "reference")
        is_changed = is_target or is_bound or parent.type == "update_expression"
        return Access.BOTH if is_changed else Access.READ
    if parent.type == "init_declarator" and part(parent, "value") == node:
        aliases.append(syntax.declared_name(parent))
    elif parent.type == "assignment_expression" and not is_target:
        aliases.append(text(part(parent, "left")))
    elif parent.type == "argument_list" and parent.parent:
        return _passed(unit, parent.parent, node, depth)
    return Access.NONE


def _passed(unit: Unit, call: Node, argument: Node, depth: int) -> Access:
    name, given = syntax.callee(call), syntax.arguments(call)
    if found := unit.find(name, None, len(given)):
        return access(unit, found[0], given.index(argument), depth + 1)
    if name.startswith(("__ld", "load_")):
        return Access.READ
    return Access.WRITE if name.startswith(("__st", "store_")) else Access.BOTH


def _climb(node: Node) -> tuple[Node, bool]:
    """The widest expression that is still this pointer, or one of its elements."""
    is_element = False
    while parent := node.parent:
        sign = syntax.operator(parent)
        if parent.type == "argument_list" and parent.parent and syntax.is_cast(parent.parent):
            parent = parent.parent
        elif part(parent, "argument") == node and parent.type != "update_expression":
            is_element = sign != "&" and (is_element or sign != ".")
        elif parent.type != "parenthesized_expression" and (
            is_element or not (parent.type in _PASSES_ON or syntax.is_cast(parent))
        ):
            break
        node = parent
    return node, is_element
