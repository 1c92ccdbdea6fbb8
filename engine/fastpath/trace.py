"""Walks the host code in program order, into every function that the source defines.

Each branch and loop body is visited once. A variable keeps every value that it is ever given.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from tree_sitter import Node

from engine.fastpath import calls, syntax
from engine.fastpath.calls import Kind
from engine.fastpath.syntax import last_name, part, parts, text
from engine.fastpath.unit import Class, Function, Macro, Unit
from engine.fastpath.values import (
    Assignment,
    Event,
    Expr,
    Frame,
    Guard,
    Local,
    Variable,
    origin,
    pointee,
    variable_of,
)

_MOST_FRAMES = 5000
_SCOPES = ("compound_statement", "translation_unit", *syntax.BRANCHES, *syntax.LOOPS)
_SKIPPED = ("lambda_expression", "sizeof_expression", "preproc_def", "preproc_function_def")


class Trace:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.events: list[Event] = []
        self.frames: list[Frame] = []
        self.entries: list[Frame] = []  # main, or the harness's constructors and step
        self.variables: list[Variable] = []
        self.gaps: list[Expr] = []  # calls that were not followed
        self.file = Frame(unit)
        self._clock = count()
        self._guards: tuple[Guard, ...] = ()
        self._groups: list[Event] = []
        self._alive: set[Variable] = set()
        self._visitors: dict[str, Callable[[Expr], None]] = {
            "compound_statement": self._block,
            "declaration": self._declaration,
            "call_expression": self._call,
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
        try:
            self._walk()
        except RecursionError:
            self.gaps.append(Expr(unit.root, self.file))

    def of(self, *kinds: Kind) -> list[Event]:
        return [each for each in self.events if each.kind in kinds]

    def _walk(self) -> None:
        for node in self.unit.globals:
            self._declaration(Expr(node, self.file))
        if self.unit.harness:
            self._walk_harness(*self.unit.harness)
        for main in self.unit.find("main", None, 0)[:1]:
            self._enter(main, None, [])
        self.entries = [each for each in self.frames if not each.call and each.function]
        # Callers tend to follow what they call, so what is left is taken from the end.
        for function in reversed(self.unit.defined()):
            if function.is_on_host and all(each.function is not function for each in self.frames):
                this = self._variable("this", function.owner) if function.owner else None
                self._enter(function, None, [], this)

    def _walk_harness(self, *names: str) -> None:
        given = [self._variable("context", "cuco::Context")]
        for name in names:
            own = self._variable("", name)
            if own.cls:
                self._construct(own, None, list(given))
            given.append(own)
        stream = self._variable("stream", "cudaStream_t")
        for step in self.unit.find("step", own.cls.name, 1)[:1] if own.cls else []:
            self._enter(step, None, [stream], own)
        for each in reversed(given):
            self._destroy(each, None)

    def _variable(self, name: str, type_name: str, declarator: Node | None = None) -> Variable:
        self.variables.append(Variable(name, self.unit, type_name, declarator, guards=self._guards))
        return self.variables[-1]

    def _assign(
        self, variable: Variable | None, value: Expr | Event | None, is_update: bool = False
    ) -> None:
        if variable:
            variable.assignments.append(
                Assignment(value, next(self._clock), self._guards, is_update)
            )

    def _visit(self, expr: Expr) -> None:
        self._visitors.get(expr.node.type, self._children)(expr)

    def _children(self, expr: Expr) -> None:
        for child in parts(expr.node):
            self._visit(expr.at(child))

    def _block(self, expr: Expr) -> None:
        expr.frame.times[expr.node] = next(self._clock)
        for statement in parts(expr.node):
            self._visit(expr.at(statement))
            expr.frame.times[statement] = next(self._clock)
        for local in reversed(expr.frame.locals):
            if local.end == expr.node.end_byte and local.start > expr.node.start_byte:
                declarator = local.variable.declarator
                if declarator and declarator.start_byte == local.start:
                    self._destroy(local.variable, expr.at(declarator))

    @contextmanager
    def _under(self, guard: Guard) -> Iterator[None]:
        before, self._guards = self._guards, (*self._guards, guard)
        yield
        self._guards = before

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
        with self._under(guard):
            if node.type == "for_range_loop" and test:
                each = self._declare(expr, part(node, "declarator") or node)
                array = variable_of(expr.at(test))
                self._assign(each, expr.at(test))
                if array:
                    each.members = array.member("[]").members
            for child in parts(node):
                if child not in first:
                    self._visit(expr.at(child))

    def _leave_loop(self, expr: Expr) -> None:
        inner: list[Expr] = []
        for guard in reversed(self._guards):
            if guard.is_loop:
                guard.conditions += inner
                return
            inner += guard.conditions

    def _return(self, expr: Expr) -> None:
        self._children(expr)
        value = next((expr.at(each) for each in parts(expr.node)), None)
        if not expr.frame.is_macro:
            expr.frame.returns.append(Assignment(value, next(self._clock), self._guards))
        # What follows in a helper runs only if this return was not taken. In main, that is an exit.
        own = [each for each in self._guards if each.where.frame is expr.frame][1:]
        if own and expr.frame.call and not expr.frame.is_macro:
            expr.frame.rest += [condition for each in own for condition in each.conditions]

    def _declare(self, expr: Expr, declarator: Node, alias: Variable | None = None) -> Variable:
        name = syntax.declared_name(declarator)
        own = alias or self._variable(name, syntax.brief(part(expr.node, "type")), declarator)
        scopes = (each for each in syntax.ancestors(expr.node) if each.type in _SCOPES)
        end = next(scopes, self.unit.root).end_byte
        start = 0 if expr.frame is self.file else declarator.start_byte
        expr.frame.locals.append(Local(name, own, start, end))
        return own

    def _declaration(self, expr: Expr) -> None:
        for declarator in expr.node.children_by_field_name("declarator"):
            # The grammar takes `Layer layer(comm);` for a prototype.
            value = part(declarator, "value") or part(declarator, "parameters")
            value = value or part(expr.node, "value")
            given = self._evaluate(expr, value)
            is_reference = syntax.has_layer(declarator, "reference") and len(given) == 1
            is_made = value and syntax.callee(value) in self.unit.classes
            alias = variable_of(given[0]) if is_reference or is_made else None
            own = self._declare(expr, declarator, alias)
            if not alias:
                self._initialise(own, expr.at(declarator), value, given)
            elif is_made:
                own.name, own.declarator = syntax.declared_name(declarator), declarator

    def _evaluate(self, expr: Expr, value: Node | None) -> list[Expr]:
        if value is None:
            return []
        self._visit(expr.at(value))
        is_list = value.type in ("argument_list", "parameter_list", "initializer_list")
        return [expr.at(each) for each in (parts(value) if is_list else [value])]

    def _initialise(self, own: Variable, at: Expr, value: Node | None, given: list[Expr]) -> None:
        """Gives a new variable or member its arguments, or else its value."""
        source = variable_of(given[0]) if len(given) == 1 else None
        if source and own.type == "auto":
            own.type = source.type
        is_copy = source and source.cls is own.cls
        if own.is_object and not is_copy and (not value or value.type.endswith("_list")):
            self._construct(own, at, list(given))
        elif own.is_array:
            for each in given if value and value.type == "initializer_list" else []:
                self._assign(own.member("[]"), each)
        else:
            for each in given:
                self._assign(own, each)

    def _construct(self, own: Variable, at: Expr | None, given: list[Expr | Variable]) -> None:
        assert own.cls
        self._alive.add(own)
        if found := self.unit.find(own.cls.name, own.cls.name, len(given)):
            self._enter(found[0], at, given, own, len(found) == 1)
            return
        values = [each for each in given if isinstance(each, Expr)]
        listed = {
            last_name(parts(parts(each.node)[0])[0]) if each.is_named else name: each
            for name, each in zip(own.cls.members, values, strict=False)
        }
        values_only = {k: v.at(parts(v.node)[-1]) if v.is_named else v for k, v in listed.items()}
        frame = Frame(self.unit, None, at, own, Expr(self.unit.root, self.file))
        self._initialise_members(frame, own.cls, values_only)

    def _initialise_members(self, frame: Frame, cls: Class, listed: dict[str, Expr]) -> None:
        assert frame.this
        for name, declared in cls.members.items():
            at = listed.get(name) or Expr(declared.default or declared.declarator, frame)
            value = at.node if name in listed else declared.default
            # An aggregate's values were visited along with its list.
            is_visited = value and at.frame is not frame
            given = [at] if is_visited else self._evaluate(at, value)
            alias = variable_of(given[0]) if len(given) == 1 else None
            if alias and syntax.has_layer(declared.declarator, "reference"):
                frame.this.members[name] = alias
            else:
                self._initialise(frame.this.member(name), at, value, given)

    def _delete(self, expr: Expr) -> None:
        self._destroy(pointee(expr.at(parts(expr.node)[-1])), expr)

    def _destroy(self, own: Variable | None, at: Expr | None) -> None:
        if own in self._alive and own and own.cls:
            self._alive.remove(own)
            own.end = next(self._clock)
            for destructor in self.unit.find(f"~{own.cls.name}", own.cls.name, 0):
                self._enter(destructor, at, [], own)
            for member in reversed(list(own.members.values())):
                if member.owner is own:
                    self._destroy(member, at)

    def _assignment(self, expr: Expr) -> None:
        self._children(expr)
        target, *value = (expr.at(each) for each in parts(expr.node))
        is_update = syntax.operator(expr.node) != "="
        self._assign(variable_of(target), value[0] if value else target, is_update)

    def _name(self, expr: Expr) -> None:
        macros = self.unit.macros.get(text(expr.node), [])
        if macros and macros[0].parameters is None:
            self._expand(macros, expr, [])

    def _new(self, expr: Expr) -> None:
        given = self._evaluate(expr, part(expr.node, "arguments"))
        self._make(expr, syntax.brief(part(expr.node, "type")), given)

    def _make(self, expr: Expr, type_name: str, given: list[Expr]) -> None:
        if self.unit.class_in(type_name):
            made = expr.frame.results[expr.node] = self._variable("", type_name)
            self._construct(made, expr, list(given))

    def _call(self, expr: Expr) -> None:
        node, name = expr.node, syntax.callee(expr.node)
        self._children(expr)
        given = [expr.at(each) for each in syntax.arguments(node)]
        function = part(node, "function")
        if launch := next(
            (each for each in parts(node) if each.type == "kernel_call_syntax"), None
        ):
            shape = zip(("grid", "block", "shared", "stream"), parts(launch), strict=False)
            self._record(Kind.LAUNCH, name, expr, {role: [expr.at(each)] for role, each in shape})
        elif (macros := self.unit.macros.get(name)) and macros[0].parameters is not None:
            self._expand(macros, expr, given)
        elif name in self.unit.classes:
            self._make(expr, text(function), given)
        elif name in ("make_unique", "make_shared"):
            self._make(expr, " ".join(map(text, syntax.template_arguments(function))), given)
        elif name == "swap" and len(given) == 2 and name not in self.unit.functions:
            self._assign(variable_of(given[0]), given[1])
            self._assign(variable_of(given[1]), given[0])
        elif function and not syntax.is_cast(node) and not self._call_own(expr, function, given):
            self._call_outside(expr, name, given)

    def _call_own(self, expr: Expr, function: Node, given: list[Expr]) -> bool:
        name, this = syntax.last_name(function), _receiver(expr)
        called = None if this else variable_of(expr.at(function))
        if called and (value := origin(expr.at(function))).node.type == "lambda_expression":
            body = Function(name, value.node, part(value.node, "declarator"))
            self._enter(body, expr, list(given), value.frame.this, outer=value)
            return True
        if called and called.cls:
            name, this = "operator()", called
        is_plain = function.type != "field_expression" and not called
        this = expr.frame.this if is_plain else this
        scope = self.unit.classes.get(syntax.last_name(part(function, "scope")))
        cls = scope or (this.cls if this else None)
        found = self.unit.find(name, cls.name, len(given)) if cls else []
        if not found and is_plain and not text(function).startswith("std::"):
            found, this = self.unit.find(name, None, len(given)), None
        if found:
            self._enter(found[0], expr, list(given), this, len(found) == 1)
        return bool(found)

    def _call_outside(self, expr: Expr, name: str, given: list[Expr]) -> None:
        kind, roles = calls.classify(name)
        named: dict[str, list[Expr]] = {}
        for argument, own in zip(given, roles, strict=False):
            for role in own:
                named.setdefault(role, []).append(argument)
        this = _receiver(expr)
        if this and "Context" in this.type and name in calls.HARNESS_ALLOCATORS:
            kind, name = Kind.ALLOCATE, f"context.{name}"
        elif name in ("cudaLaunchKernel", "cudaLaunchCooperativeKernel") and len(given) == 6:
            kind, name = Kind.LAUNCH, str(given[0].bare()).lstrip("&")
            named = {"grid": given[1:2], "block": given[2:3], "stream": given[5:], "packed": given}
        event = expr.frame.results[expr.node] = self._record(kind, name, expr, named)
        if this and name in ("push_back", "emplace_back"):
            self._assign(this.member("[]"), given[0] if len(given) == 1 else None)
        if not calls.PURE.fullmatch(name) and kind is not Kind.COLLECTIVE:
            self._let_it_write(event, given)

    def _let_it_write(self, event: Event, given: list[Expr]) -> None:
        if event.kind in (Kind.ALLOCATE, Kind.CONNECT, Kind.STREAM) and event.roles:
            self._assign(pointee(event["pointer"] or event["comm"] or event["stream"]), event)
            return
        for argument in [event["writes"]] if event.kind is Kind.COPY else given:
            if argument and (target := _writable(argument, event)):
                self._assign(target, event)

    def _record(self, kind: Kind, name: str, expr: Expr, roles: dict[str, list[Expr]]) -> Event:
        group = self._groups[0] if self._groups else None
        event = Event(kind, name, expr, next(self._clock), self._guards, roles, group)
        if kind is Kind.GROUP_START:
            self._groups.append(event)
            event.group = self._groups[0]
        elif kind is Kind.GROUP_END:
            del self._groups[-1:]
        self.events.append(event)
        return event

    def _push(self, frame: Frame, is_same: Callable[[Frame], bool]) -> bool:
        if frame.call:
            if len(self.frames) > _MOST_FRAMES or any(is_same(e.frame) for e in frame.call.stack()):
                self.gaps.append(frame.call)
                return False
            frame.call.frame.results.setdefault(frame.call.node, frame)
        self.frames.append(frame)
        return True

    def _expand(self, macros: list[Macro], use: Expr, given: list[Expr]) -> None:
        body = macros[0].body
        frame = Frame(self.unit, None, use, use.frame.this, use, True, len(macros) == 1)
        name = syntax.callee(use.node) or text(use.node)
        frame.function = Function(name, macros[0].node, None)
        if not self._push(frame, lambda each: each.is_macro and each.name == name):
            return
        for parameter, value in zip(macros[0].parameters or [], given, strict=False):
            if not (own := variable_of(value)):
                self._assign(own := self._variable(parameter, "auto"), value)
            frame.locals.append(Local(parameter, own, 0, body.end_byte))
        self._children(Expr(body, frame))
        if (only := parts(body))[:1] and only[0].type == "expression_statement":
            values = [Expr(each, frame) for each in parts(only[0])]
            frame.returns += [Assignment(each, next(self._clock), self._guards) for each in values]

    def _enter(
        self,
        function: Function,
        call: Expr | None,
        given: list[Expr | Variable],
        this: Variable | None = None,
        is_certain: bool = True,
        outer: Expr | None = None,
    ) -> None:
        outer = outer or Expr(self.unit.root, self.file)
        frame = Frame(self.unit, function, call, this, outer, False, is_certain)
        if not self._push(frame, lambda each: each.runs(function)):
            return
        self._bind_parameters(frame, function, given)
        with self._under(Guard(Expr(function.node, frame), frame.rest)):
            if this and this.cls and function.name == this.cls.name:
                listed = {name: Expr(node, frame) for name, node in function.initialisers.items()}
                self._initialise_members(frame, this.cls, listed)
            if function.body:
                self._visit(Expr(function.body, frame))

    def _bind_parameters(
        self, frame: Frame, function: Function, given: list[Expr | Variable]
    ) -> None:
        if frame.this and frame.this.cls:
            listed = frame.this.type.partition("<")[2].removesuffix(">")
            frame.bind_types(frame.this.cls.node, [each.strip() for each in listed.split(",")])
        explicit = part(frame.call.node, "function") if frame.call else None
        frame.bind_types(
            function.node, [text(each) for each in syntax.template_arguments(explicit)]
        )
        for place, parameter in enumerate(function.parameters):
            declarator, default = part(parameter, "declarator"), part(parameter, "default_value")
            fallback = Expr(default, frame) if default else None
            value = given[place] if place < len(given) else fallback
            name, own = syntax.declared_name(declarator), value
            if isinstance(value, Expr):
                own = variable_of(value) if syntax.has_layer(declarator, "reference") else None
                frame.deduce_type(syntax.brief(part(parameter, "type")), value)
            if not isinstance(own, Variable):
                own = self._variable(name, syntax.brief(part(parameter, "type")), declarator)
                own.is_from_command_line = function.name == "main"
                if isinstance(value, Expr):
                    self._assign(own, value)
            frame.locals.append(Local(name, own, 0, function.node.end_byte))


def _receiver(call: Expr) -> Variable | None:
    function = part(call.node, "function")
    if function and function.type == "field_expression" and (own := part(function, "argument")):
        return (variable_of if syntax.operator(function) == "." else pointee)(call.at(own))
    return None


def _writable(argument: Expr, event: Event) -> Variable | None:
    """What a function that we cannot see may change through this argument."""
    if str(origin(argument)).startswith("&"):
        return pointee(argument)
    if str(argument.bare()).endswith(".data()") and (array := _receiver(argument.bare())):
        return array.member("[]")
    own = variable_of(argument)
    if own and own.is_array:
        return own.member("[]")
    # It may take a reference. Only a variable that still lacks a value is likely to be for that.
    is_empty = own and own.declarator and all(each.is_blank for each in own.assignments)
    return own if is_empty and not event.name.startswith(calls.LIBRARY) else None
