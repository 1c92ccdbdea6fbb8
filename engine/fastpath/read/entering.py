"""Follows a walk into functions, macros, constructors and destructors."""

from collections.abc import Callable, Sequence

from tree_sitter import Node

from engine.fastpath.read import syntax
from engine.fastpath.read.syntax import part, parts, text
from engine.fastpath.read.trace import Trace
from engine.fastpath.read.unit import Class, Function, Macro
from engine.fastpath.read.values import Expr, Frame, Guard, Local, Variable, variable_of

Arguments = Sequence[Expr | Variable]


class Entering:
    def __init__(self, trace: Trace, visit: Callable[[Expr], None]) -> None:
        self._trace, self._unit, self._visit = trace, trace.unit, visit
        self._alive: set[Variable] = set()

    def call(
        self,
        candidates: list[Function],
        at: Expr | None,
        given: Arguments = (),
        this: Variable | None = None,
        outer: Expr | None = None,
    ) -> None:
        """`outer` is where a lambda was defined."""
        function, is_certain = candidates[0], len(candidates) == 1
        frame = Frame(self._unit, function, at, this, outer or self._trace.file, False, is_certain)
        if not self._trace.add_frame(frame, lambda each: each.runs(function)):
            return
        self._bind_types(frame, function)
        for place, parameter in enumerate(function.parameters):
            default = part(parameter, "default_value")
            fallback = Expr(default, frame) if default else None
            self._bind(frame, parameter, given[place] if place < len(given) else fallback)
        with self._trace.under(Guard(Expr(function.node, frame), frame.rest)):
            if this and function.name == function.owner:
                listed = {name: Expr(node, frame) for name, node in function.initialisers.items()}
                self._initialise_members(frame, self._unit.classes[function.name], listed)
            if function.body:
                self._visit(Expr(function.body, frame))

    def expand(self, macros: list[Macro], use: Expr, given: list[Expr]) -> None:
        macro, name = macros[0], syntax.callee(use.node) or text(use.node)
        function = Function(name, macro.node, None)
        frame = Frame(self._unit, function, use, use.frame.this, use, True, len(macros) == 1)
        if not self._trace.add_frame(frame, lambda each: each.runs(function)):
            return
        for parameter, value in zip(macro.parameters or [], given, strict=False):
            if not (own := variable_of(value)):
                self._trace.assign(own := self._trace.add_variable(parameter, "auto"), value)
            frame.locals.append(Local(parameter, own, 0, macro.body.end_byte))
        statements = parts(macro.body)
        for each in statements:
            self._visit(Expr(each, frame))
        for each in (e for first in statements[:1] for e in parts(first)):
            if statements[0].type == "expression_statement":
                self._trace.add_return(frame, Expr(each, frame))

    def evaluate(self, at: Expr, value: Node | None) -> list[Expr]:
        """Visits an initialiser, and returns its arguments or its one value."""
        if value is None:
            return []
        self._visit(at.at(value))
        return [at.at(each) for each in (parts(value) if _is_list(value) else [value])]

    def initialise(self, own: Variable, at: Expr, value: Node | None, given: list[Expr]) -> None:
        source = variable_of(given[0]) if len(given) == 1 else None
        if source and own.type == "auto" and not source.is_pointer:
            own.type = source.type
        is_copy = source and source.cls is own.cls
        if own.is_object and not is_copy and (not value or _is_list(value)):
            self.construct(own, at, given)
            return
        for each in given:
            self._trace.assign(own.member("[]") if own.is_array and _is_list(value) else own, each)

    def construct(
        self, own: Variable, at: Expr | None, given: Arguments, base: Class | None = None
    ) -> None:
        cls = base or own.cls
        assert cls
        self._alive.add(own)
        if found := self._unit.find(cls.name, cls.name, len(given)):
            self.call(found, at, given, own)
            return
        listed = {}
        for name, each in zip(cls.members, given, strict=False):
            if isinstance(each, Expr) and each.node.type == "initializer_pair":
                listed[text(parts(each.node)[0]).lstrip(".")] = each.at(parts(each.node)[-1])
            elif isinstance(each, Expr):
                listed[name] = each
        self._initialise_members(Frame(self._unit, None, at, own, self._trace.file), cls, listed)

    def destroy(self, own: Variable | None, at: Expr | None) -> None:
        if own and own.cls and own in self._alive:
            self._alive.remove(own)
            own.end = self._trace.tick()
            for cls in own.cls.lineage():
                if found := self._unit.find(f"~{cls.name}", cls.name, 0):
                    self.call(found, at, (), own)
            for member in reversed(list(own.members.values())):
                if member.owner is own:
                    self.destroy(member, at)

    def _initialise_members(self, frame: Frame, cls: Class, listed: dict[str, Expr]) -> None:
        assert frame.this
        for base in cls.bases:
            at = listed.get(base.name)
            given = self.evaluate(at, at.node) if at else []
            self.construct(frame.this, at or Expr(cls.node, frame), given, base)
        for name, declared in cls.own_members.items():
            at = listed.get(name) or Expr(declared.default or declared.declarator, frame)
            value = at.node if name in listed else declared.default
            # An aggregate's values were visited along with its list.
            given = [at] if at.frame is not frame else self.evaluate(at, value)
            alias = variable_of(given[0]) if len(given) == 1 else None
            if alias and syntax.has_layer(declared.declarator, "reference"):
                frame.this.members[name] = alias
            else:
                self.initialise(frame.this.member(name), at, value, given)

    def _bind_types(self, frame: Frame, function: Function) -> None:
        if frame.this and frame.this.cls:
            listed = frame.this.type.partition("<")[2].removesuffix(">")
            frame.bind_types(frame.this.cls.node, [each.strip() for each in listed.split(",")])
        explicit = syntax.template_arguments(
            part(frame.call.node, "function") if frame.call else None
        )
        frame.bind_types(function.node, [text(each) for each in explicit])

    def _bind(self, frame: Frame, parameter: Node, value: Expr | Variable | None) -> None:
        declarator, type_name = part(parameter, "declarator"), syntax.brief(part(parameter, "type"))
        name, own = syntax.declared_name(declarator), value
        if isinstance(value, Expr):
            own = variable_of(value) if syntax.has_layer(declarator, "reference") else None
            frame.deduce_type(type_name, value)
        if not isinstance(own, Variable):
            own = self._trace.add_variable(name, type_name, declarator)
            own.is_from_command_line = frame.name == "main"
            if isinstance(value, Expr):
                self._trace.assign(own, value)
        frame.locals.append(Local(name, own, 0, self._unit.root.end_byte))


def _is_list(value: Node | None) -> bool:
    return value is not None and value.type.endswith("_list")
