"""Variables, calls and events, as a walk through the host code finds them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from tree_sitter import Node

from engine.fastpath.read import syntax
from engine.fastpath.read.calls import Kind
from engine.fastpath.read.syntax import part, text
from engine.fastpath.read.unit import Class, Function, Unit


@dataclass(frozen=True)
class Expr:
    """A piece of syntax in one call of the function that holds it."""

    node: Node
    frame: "Frame"

    def at(self, node: Node) -> "Expr":
        return Expr(node, self.frame)

    def bare(self) -> "Expr":
        return self.at(syntax.bare(self.node))

    def stack(self) -> list["Expr"]:
        """The calls that lead here, outermost first, and then itself."""
        return [*(self.frame.call.stack() if self.frame.call else []), self]

    def written(self) -> "Expr":
        """Itself, or the use of the macro that holds it."""
        return next(each for each in reversed(self.stack()) if not each.frame.is_macro)

    def within(self, frame: "Frame") -> Node | None:
        return next((each.node for each in self.stack() if each.frame is frame), None)

    def holds(self, other: "Expr") -> bool:
        """Itself, or through the functions that it calls."""
        inner = other.within(self.frame)
        return inner is not None and syntax.encloses(self.node, inner)

    @property
    def line(self) -> int:
        return syntax.line_of(self.written().node)

    def __str__(self) -> str:
        return syntax.brief(self.node)


@dataclass(eq=False)
class Guard:
    """A branch, a loop or a call. Its conditions include those under which it is left early."""

    where: Expr
    conditions: list[Expr]

    @property
    def is_loop(self) -> bool:
        return self.where.node.type in syntax.LOOPS

    @property
    def is_branch(self) -> bool:
        return self.where.node.type in syntax.BRANCHES


@dataclass(frozen=True, eq=False)
class Assignment:
    value: "Expr | Event | None"  # an event fills its argument; None cannot be followed
    time: int
    guards: tuple[Guard, ...]
    is_update: bool = False  # such as +=

    @property
    def is_blank(self) -> bool:
        return isinstance(self.value, Expr) and syntax.is_null(self.value.node)


@dataclass(eq=False)
class Variable:
    name: str
    unit: Unit
    type: str = ""
    declarator: Node | None = None
    owner: "Variable | None" = None
    guards: tuple[Guard, ...] = ()  # around its declaration
    assignments: list[Assignment] = field(default_factory=list)
    members: dict[str, "Variable"] = field(default_factory=dict)
    is_from_command_line: bool = False
    end: float = math.inf  # when it is destroyed

    @property
    def cls(self) -> Class | None:
        return self.unit.class_in(self.type)

    @property
    def is_pointer(self) -> bool:
        return syntax.has_layer(self.declarator, "pointer")

    @property
    def is_context(self) -> bool:
        """The harness's."""
        return self.type.endswith("Context") and not self.cls

    @property
    def is_array(self) -> bool:
        is_container = "vector<" in self.type or "array<" in self.type
        return is_container or syntax.has_layer(self.declarator, "array")

    @property
    def is_object(self) -> bool:
        """Of a class that the source defines."""
        is_named = self.type.split("<")[0].split("::")[-1].split(" ")[-1] in self.unit.classes
        return is_named and not self.is_pointer and not self.is_array

    def member(self, name: str) -> "Variable":
        """`[]` stands for every element of an array, and `*` for what a pointer points to."""
        if name not in self.members:
            own = self.members[name] = Variable(name, self.unit, owner=self, guards=self.guards)
            own.is_from_command_line = self.is_from_command_line
            if declared := self.cls and self.cls.members.get(name):
                own.type = syntax.brief(part(declared.declaration, "type"))
                own.declarator = declared.declarator
            elif name in ("[]", "*") and self.cls:
                own.type = self.cls.name
        return self.members[name]

    def family(self) -> Iterator["Variable"]:
        """Itself and its members, but not what its reference members refer to."""
        yield self
        for member in list(self.members.values()):
            if member.owner is self:
                yield from member.family()


@dataclass(frozen=True)
class Local:
    name: str
    variable: Variable
    start: int
    end: int


@dataclass(eq=False)
class Frame:
    """One call of a function, a lambda or a macro."""

    unit: Unit
    function: Function | None = None
    call: Expr | None = None
    this: Variable | None = None
    outer: Expr | None = None  # where other names are looked up
    is_macro: bool = False
    is_certain: bool = True  # no other overload or definition could be meant
    locals: list[Local] = field(default_factory=list)
    types: dict[str, str] = field(default_factory=dict)  # template arguments
    returns: list[Assignment] = field(default_factory=list)
    times: dict[Node, int] = field(default_factory=dict)  # a statement's end, or a body's start
    rest: list[Expr] = field(default_factory=list)  # conditions under which it returns early
    results: dict[Node, "Frame | Event | Variable"] = field(default_factory=dict)  # of its calls

    @property
    def name(self) -> str:
        return self.function.name if self.function else ""

    @property
    def is_lambda(self) -> bool:
        return self.function is not None and self.function.node.type == "lambda_expression"

    def runs(self, function: Function) -> bool:
        return self.function is not None and self.function.node == function.node

    def bind_types(self, definition: Node, given: list[str]) -> None:
        names = syntax.template_parameters(definition)
        given = [self.call.frame.types.get(each, each) if self.call else each for each in given]
        self.types |= dict.fromkeys(names, "") | dict(zip(names, given, strict=False))

    def deduce_type(self, name: str, value: Expr) -> None:
        """From a pointer, or its address, that is passed as it was declared."""
        is_address = value.node.type == "pointer_expression"
        own = pointee(value) if is_address else variable_of(value)
        is_plain = value.node == syntax.bare(value.node)
        if (
            own
            and own.is_pointer
            and is_plain
            and self.types.get(name) == ""
            and own.type != "auto"
        ):
            self.types[name] = value.frame.types.get(own.type, own.type)

    def lookup(self, name: str, position: int) -> Variable | None:
        for local in reversed(self.locals):
            if local.name == name and local.start <= position <= local.end:
                return local.variable
        if self.this and self.this.cls and name in self.this.cls.members:
            return self.this.member(name)
        return self.outer.frame.lookup(name, self.outer.node.end_byte) if self.outer else None


@dataclass(eq=False)
class Event:
    """A launch, or a call of a function that the source does not define."""

    kind: Kind
    name: str
    where: Expr
    time: int
    guards: tuple[Guard, ...]
    roles: dict[str, list[Expr]]
    group: "Event | None" = None  # the ncclGroupStart that is open

    def __getitem__(self, role: str) -> Expr | None:
        return next(iter(self.roles.get(role, [])), None)

    @property
    def arguments(self) -> list[Expr]:
        return [self.where.at(each) for each in syntax.arguments(self.where.node)]

    @property
    def line(self) -> int:
        return self.where.line

    @property
    def loops(self) -> list[Guard]:
        return [each for each in self.guards if each.is_loop]


def variable_of(expr: Expr | None) -> Variable | None:
    """The variable that an expression names, if it names one."""
    if expr is None:
        return None
    node, frame = syntax.bare(expr.node), expr.frame
    if node.type in syntax.NAMES or node.type == "qualified_identifier":
        return frame.lookup(syntax.last_name(node), node.start_byte)
    if node.type == "call_expression":
        return _result_of(frame.results.get(node))
    if not (inner := part(node, "argument")):
        return None
    if node.type == "field_expression":
        owner = (variable_of if syntax.operator(node) == "." else pointee)(expr.at(inner))
        return owner.member(syntax.last_name(node)) if owner else None
    if node.type == "subscript_expression":
        return array.member("[]") if (array := variable_of(expr.at(inner))) else None
    is_target = node.type == "pointer_expression" and syntax.operator(node) == "*"
    return pointee(expr.at(inner)) if is_target else None


def _result_of(result: "Frame | Event | Variable | None") -> Variable | None:
    if isinstance(result, Frame) and result.is_certain and len(result.returns) == 1:
        value = result.returns[0].value
        return variable_of(value) if isinstance(value, Expr) else None
    return result if isinstance(result, Variable) else None


def pointee(expr: Expr | None, depth: int = 0) -> Variable | None:
    """The host variable that a pointer points to."""
    if expr is None or depth > 20:
        return None
    node = syntax.bare(expr.node)
    if node.type == "this":
        return expr.frame.this
    if isinstance(made := expr.frame.results.get(node), Variable):
        return made
    if node.type == "pointer_expression" and syntax.operator(node) == "&":
        return variable_of(expr.at(syntax.parts(node)[0]))
    if not (pointer := variable_of(expr)):
        return None
    values = [each.value for each in pointer.assignments if not each.is_blank]
    only = values[0] if len(values) == 1 and isinstance(values[0], Expr) else None
    return pointee(only, depth + 1) or pointer.member("*")


def origin(expr: Expr, depth: int = 0) -> Expr:
    """Follows copies and macros back, for as long as each has one value."""
    expr = expr.bare()
    macro, variable = expr.frame.results.get(expr.node), variable_of(expr)
    given = variable.assignments if variable else []
    if isinstance(macro, Frame) and macro.is_certain and not variable:
        given = macro.returns
    if depth < 20 and len(given) == 1 and isinstance(value := given[0].value, Expr):
        is_copy = not given[0].is_update and text(value.node) != "{}"
        return origin(value, depth + 1) if is_copy else expr
    return expr
