"""What a source file defines: functions, kernels, classes, macros and globals."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from tree_sitter import Node

from engine.fastpath.read import syntax
from engine.fastpath.read.syntax import part, parts, text
from engine.workload.blocks import encode

_WORKLOAD = re.compile(r"^[ \t]*CUCO_WORKLOAD\s*\(([^,()]+),([^,()]+)\)", re.MULTILINE)
_CLASSES = ("struct_specifier", "class_specifier")


@dataclass(eq=False)
class Function:
    name: str
    node: Node  # its definition, or a prototype
    signature: Node | None  # the part with the parameter list
    owner: str | None = None  # its class
    is_public: bool = True

    @property
    def body(self) -> Node | None:
        return part(self.node, "body")

    @property
    def parameters(self) -> list[Node]:
        found = parts(part(self.signature, "parameters"))
        return [each for each in found if text(each) != "void"]

    @property
    def initialisers(self) -> dict[str, Node]:
        """The arguments that a constructor lists for each member."""
        lists = [each for each in parts(self.node) if each.type == "field_initializer_list"]
        return {syntax.last_name(e[0]): e[-1] for one in lists for e in map(parts, parts(one)) if e}

    def has(self, qualifier: str) -> bool:
        return any(text(each) == qualifier for each in self.node.children if each != self.body)

    @property
    def is_on_host(self) -> bool:
        return not self.has("__global__") and (self.has("__host__") or not self.has("__device__"))

    def takes(self, count: int) -> bool:
        kinds = [each.type for each in self.parameters]
        is_open = "..." in text(self.signature)
        return kinds.count("parameter_declaration") <= count and (is_open or count <= len(kinds))


@dataclass(frozen=True)
class Member:
    declaration: Node
    declarator: Node
    is_public: bool

    @property
    def default(self) -> Node | None:
        after = self.declarator.next_named_sibling
        return after if after in self.declaration.children_by_field_name("default_value") else None


@dataclass(eq=False)
class Class:
    name: str
    node: Node
    bases: list["Class"]
    own_members: dict[str, Member] = field(default_factory=dict)

    def lineage(self) -> list["Class"]:
        return [self, *(each for base in self.bases for each in base.lineage())]

    @property
    def members(self) -> dict[str, Member]:
        return {k: v for each in reversed(self.lineage()) for k, v in each.own_members.items()}


@dataclass(frozen=True)
class Macro:
    node: Node

    @property
    def parameters(self) -> list[str] | None:
        listed = part(self.node, "parameters")
        return [text(each) for each in parts(listed)] if listed else None

    @cached_property
    def body(self) -> Node:
        """Its text as statements, in a tree of their own."""
        value = re.sub(r"\\\r?\n", " ", text(part(self.node, "value")))
        root = syntax.parse(encode("void f() {" + re.sub(r"(?<!#)#\w+", '""', value) + "\n;}"))
        return part(next(iter(parts(root)), None), "body") or root


class Unit:
    def __init__(self, source: str) -> None:
        self.data = encode(source)
        self.root = syntax.parse(self.data)
        self.functions: dict[str, list[Function]] = defaultdict(list)
        self.prototypes: list[Function] = []
        self.classes: dict[str, Class] = {}
        self.globals: list[Node] = []
        self.macros: dict[str, list[Macro]] = defaultdict(list)
        self.constants: set[str] = set()  # enumerators and type aliases
        found = _WORKLOAD.search(source)
        self.harness = (found[1].strip(), found[2].strip()) if found else None
        for node in syntax.descendants(self.root):
            if node.type in ("preproc_def", "preproc_function_def"):
                self.macros[text(part(node, "name"))].append(Macro(node))
            elif node.type in ("enumerator", "alias_declaration", "type_definition"):
                self.constants.add(text(part(node, "name") or part(node, "declarator")))
        self._index(self.root, None, True)

    def defined(self) -> list[Function]:
        found = [each for same in self.functions.values() for each in same]
        return sorted(found, key=lambda each: each.node.start_byte)

    def find(self, name: str, owner: str | None, count: int) -> list[Function]:
        """Several, if they are overloads that the number of arguments cannot tell apart."""
        same = [each for each in self.functions.get(name, []) if each.owner == owner]
        if not same and owner in self.classes and owner != name.lstrip("~"):
            inherited = (self.find(name, each.name, count) for each in self.classes[owner].bases)
            return next(filter(None, inherited), [])
        fitting = [each for each in same if each.takes(count)]
        return fitting or (same if len(same) == 1 else [])

    def class_in(self, type_name: str) -> Class | None:
        """`Layer` for `Layer<float>` and for `std::unique_ptr<Layer>`."""
        words = re.findall(r"\w+", type_name)
        return next((self.classes[word] for word in words if word in self.classes), None)

    def _index(self, scope: Node, owner: Class | None, is_public: bool) -> None:
        for node in parts(scope):
            if node.type == "access_specifier":
                is_public = text(node) == "public"
            elif node.type == "function_definition":
                self._add_function(node, part(node, "declarator"), owner, is_public)
            elif node.type in _CLASSES:
                self._add_class(
                    node, part(scope, "declarator") if scope.type == "type_definition" else None
                )
            elif node.type in ("declaration", "field_declaration"):
                self._add_declaration(node, owner, is_public)
            elif not node.type.endswith(("_expression", "compound_statement")):
                self._index(node, owner, is_public)

    def _add_class(self, node: Node, typedef: Node | None) -> None:
        names = [name for each in (part(node, "name"), typedef) if (name := syntax.last_name(each))]
        if names and (body := part(node, "body")):
            own = self.classes.setdefault(names[0], Class(names[0], node, self._bases_of(node)))
            self.classes.setdefault(names[-1], own)
            self._index(body, own, node.type == "struct_specifier")

    def _bases_of(self, node: Node) -> list[Class]:
        named = (e for each in parts(node) if each.type == "base_class_clause" for e in parts(each))
        return [cls for each in named if (cls := self.classes.get(syntax.last_name(each)))]

    def _add_declaration(self, node: Node, owner: Class | None, is_public: bool) -> None:
        self._index(node, owner, is_public)
        for declarator in node.children_by_field_name("declarator"):
            if syntax.has_layer(declarator, "function"):
                self._add_function(node, declarator, owner, is_public)
            elif owner:
                owner.own_members[syntax.declared_name(declarator)] = Member(
                    node, declarator, is_public
                )
            elif self.globals[-1:] != [node]:
                self.globals.append(node)

    def _add_function(
        self, node: Node, declarator: Node | None, owner: Class | None, is_public: bool
    ) -> None:
        layers = syntax.declarators(declarator)
        signature = next((each for each in layers if part(each, "parameters")), None)
        if not layers:
            return
        scope = syntax.last_name(part(layers[-1], "scope"))
        home = owner or self.classes.get(scope)
        name = syntax.declared_name(declarator)
        function = Function(name, node, signature, home.name if home else None, is_public)
        (self.functions[name] if function.body else self.prototypes).append(function)
