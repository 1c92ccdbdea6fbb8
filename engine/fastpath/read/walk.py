"""Walks the host code in program order, into every function that the source defines.

Each branch and loop body is visited once. A variable keeps every value that it is ever given.
"""

from collections.abc import Callable
from contextlib import suppress

from tree_sitter import Node

from engine.fastpath.read import syntax
from engine.fastpath.read.calls import Kind
from engine.fastpath.read.effects import call_outside, exposed_by, receiver_of
from engine.fastpath.read.entering import Entering
from engine.fastpath.read.syntax import part, parts, text
from engine.fastpath.read.trace import Trace
from engine.fastpath.read.unit import Function, Unit
from engine.fastpath.read.values import Expr, Guard, Local, Variable, origin, pointee, variable_of

_SCOPES = ("compound_statement", "translation_unit", *syntax.BRANCHES, *syntax.LOOPS)
_SKIPPED = ("sizeof_expression", "preproc_def", "preproc_function_def")


def walk(unit: Unit) -> Trace:
    trace = Trace(unit)
    with suppress(RecursionError):
        _Walker(trace).walk()
        return trace
    trace.gaps.append(trace.file)
    return trace


class _Walker:
    def __init__(self, trace: Trace) -> None:
        self._trace, self._unit, self._enter = trace, trace.unit, Entering(trace, self._visit)
        self._lambdas: list[Expr] = []
        self._visitors: dict[str, Callable[[Expr], None]] = {
            "compound_statement": self._block,
            "declaration": self._declaration,
            "call_expression": self._call,
            "lambda_expression": self._lambdas.append,
            "new_expression": self._new,
            "delete_expression": self._delete,
            "assignment_expression": self._assignment,
            "update_expression": self._assignment,
            "return_statement": self._return,
            "break_statement": self._leave_loop,
            "continue_statement": self._leave_loop,
            "identifier": self._name,
            **dict.fromkeys((*syntax.BRANCHES, *syntax.LOOPS), self._guarded),
            **dict.fromkeys(_SKIPPED, lambda _: None),
        }

    def walk(self) -> None:
        trace, unit = self._trace, self._unit
        for node in unit.globals:
            self._declaration(trace.file.at(node))
        if unit.harness:
            self._walk_harness(*unit.harness)
        if main := unit.find("main", None, 0):
            self._enter.call(main, None)
        trace.entries = [each for each in trace.frames if not each.call]
        # Callers tend to follow what they call, so what is left is taken from the end.
        for function in reversed(unit.defined()):
            if function.is_on_host and function.node not in trace.entered:
                this = trace.add_variable("", function.owner) if function.owner else None
                self._enter.call([function], None, (), this)
        for each in self._lambdas:
            if each.node not in trace.entered:
                self._enter.call([_as_function(each)], None, (), each.frame.this, each)

    def _walk_harness(self, *names: str) -> None:
        given = [self._trace.add_variable("context", "cuco::Context")]
        for name in names:
            own = self._trace.add_variable("", name)
            if own.cls:
                self._enter.construct(own, None, list(given))
            given.append(own)
        if own.cls and (step := self._unit.find("step", own.cls.name, 1)):
            self._enter.call(step, None, [self._trace.add_variable("stream", "cudaStream_t")], own)
        for each in reversed(given):
            self._enter.destroy(each, None)

    def _visit(self, expr: Expr) -> None:
        self._visitors.get(expr.node.type, self._children)(expr)

    def _children(self, expr: Expr) -> None:
        for child in parts(expr.node):
            self._visit(expr.at(child))

    def _block(self, expr: Expr) -> None:
        frame, known = expr.frame, len(expr.frame.locals)
        frame.times[expr.node] = self._trace.tick()
        for statement in parts(expr.node):
            self._visit(expr.at(statement))
            frame.times[statement] = self._trace.tick()
        for local in reversed(frame.locals[known:]):
            if (declarator := local.variable.declarator) and declarator.start_byte == local.start:
                self._enter.destroy(local.variable, expr.at(declarator))

    def _guarded(self, expr: Expr) -> None:
        node = expr.node
        test = part(node, "condition") or part(node, "right")
        if node.type == "do_statement" and test and syntax.is_null(test):  # a macro's idiom
            self._children(expr)
            return
        guard = Guard(expr, [expr.at(test)] if test else [])
        first = [part(node, "initializer"), None if guard.is_loop else test]
        for child in filter(None, first):
            self._visit(expr.at(child))
        with self._trace.under(guard):
            if node.type == "for_range_loop" and test and (each := part(node, "declarator")):
                array = variable_of(expr.at(test))
                own = self._declare(expr, each, array.member("[]") if array else None)
                self._trace.assign(None if array else own, expr.at(test))
            for child in parts(node):
                if child not in first:
                    self._visit(expr.at(child))

    def _leave_loop(self, expr: Expr) -> None:
        inner: list[Expr] = []
        for guard in reversed(self._trace.guards):
            if guard.is_loop:
                guard.conditions += inner
                return
            inner += guard.conditions

    def _return(self, expr: Expr) -> None:
        self._children(expr)
        if not expr.frame.is_macro:
            self._trace.add_return(expr.frame, next(map(expr.at, parts(expr.node)), None))
        # What follows in a helper runs only if this return was not taken. In main, that is an exit.
        own = [each for each in self._trace.guards if each.where.frame is expr.frame][1:]
        if expr.frame.name != "main":
            expr.frame.rest += [condition for each in own for condition in each.conditions]

    def _declare(self, expr: Expr, declarator: Node, alias: Variable | None) -> Variable:
        name, type_name = syntax.declared_name(declarator), syntax.brief(part(expr.node, "type"))
        own = alias or self._trace.add_variable(name, type_name, declarator)
        scopes = (each for each in syntax.ancestors(expr.node) if each.type in _SCOPES)
        end = next(scopes, self._unit.root).end_byte
        expr.frame.locals.append(Local(name, own, declarator.start_byte, end))
        return own

    def _declaration(self, expr: Expr) -> None:
        for declarator in expr.node.children_by_field_name("declarator"):
            # The grammar takes `Layer layer(comm);` for a prototype.
            value = part(declarator, "value") or part(declarator, "parameters")
            value = value or part(expr.node, "value")
            given = self._enter.evaluate(expr, value)
            is_reference = syntax.has_layer(declarator, "reference") and len(given) == 1
            is_made = value and syntax.callee(value) in self._unit.classes
            alias = variable_of(given[0]) if is_reference or is_made else None
            own = self._declare(expr, declarator, alias)
            if not alias:
                self._enter.initialise(own, expr.at(declarator), value, given)
            elif is_made:
                own.name, own.declarator = syntax.declared_name(declarator), declarator

    def _assignment(self, expr: Expr) -> None:
        self._children(expr)
        if not (sides := [expr.at(each) for each in parts(expr.node)]):
            return
        target, is_update = variable_of(sides[0]), syntax.operator(expr.node) != "="
        self._trace.assign(target, sides[-1], is_update)
        if pointer := part(syntax.bare(sides[0].node), "argument"):
            others = [each for each in exposed_by(expr.at(pointer)) if each is not target]
            for each in others if sides[0].node.type != "field_expression" else []:
                self._trace.assign(each, sides[-1], is_update)

    def _name(self, expr: Expr) -> None:
        macros = self._unit.macros.get(text(expr.node), [])
        if macros and macros[0].parameters is None:
            self._enter.expand(macros, expr, [])

    def _new(self, expr: Expr) -> None:
        given = self._enter.evaluate(expr, part(expr.node, "arguments"))
        self._make(expr, syntax.brief(part(expr.node, "type")), given)

    def _delete(self, expr: Expr) -> None:
        for each in parts(expr.node):
            self._enter.destroy(pointee(expr.at(each)), expr)

    def _make(self, expr: Expr, type_name: str, given: list[Expr]) -> None:
        if self._unit.class_in(type_name):
            made = expr.frame.results[expr.node] = self._trace.add_variable("", type_name)
            self._enter.construct(made, expr, given)

    def _call(self, expr: Expr) -> None:
        node, name = expr.node, syntax.callee(expr.node)
        self._children(expr)
        given, function = [expr.at(each) for each in syntax.arguments(node)], part(node, "function")
        launch = next((each for each in parts(node) if each.type == "kernel_call_syntax"), None)
        if launch:
            shape = zip(("grid", "block", "shared", "stream"), parts(launch), strict=False)
            self._trace.add_event(Kind.LAUNCH, name, expr, {k: [expr.at(v)] for k, v in shape})
        elif (macros := self._unit.macros.get(name)) and macros[0].parameters is not None:
            self._enter.expand(macros, expr, given)
        elif name in self._unit.classes:
            self._make(expr, text(function), given)
        elif name in ("make_unique", "make_shared"):
            self._make(expr, " ".join(map(text, syntax.template_arguments(function))), given)
        elif name == "swap" and len(given) == 2 and name not in self._unit.functions:
            self._trace.assign(variable_of(given[0]), given[1])
            self._trace.assign(variable_of(given[1]), given[0])
        elif function and not syntax.is_cast(node) and not self._call_own(expr, function, given):
            call_outside(self._trace, expr, given)

    def _call_own(self, expr: Expr, function: Node, given: list[Expr]) -> bool:
        name, this = syntax.last_name(function), receiver_of(expr)
        called = None if this else variable_of(expr.at(function))
        if (value := origin(expr.at(function))).node.type == "lambda_expression":
            self._enter.call([_as_function(value)], expr, given, value.frame.this, value)
            return True
        if called and called.cls:
            name, this = "operator()", called
        is_plain = function.type != "field_expression" and not called
        this = expr.frame.this if is_plain else this
        scope = self._unit.classes.get(syntax.last_name(part(function, "scope")))
        cls = scope or (this.cls if this else None)
        found = self._unit.find(name, cls.name, len(given)) if cls else []
        if not found and is_plain and not text(function).startswith("std::"):
            found, this = self._unit.find(name, None, len(given)), None
        if found:
            self._enter.call(found, expr, given, this)
        return bool(found)


def _as_function(definition: Expr) -> Function:
    return Function("a lambda", definition.node, part(definition.node, "declarator"))
