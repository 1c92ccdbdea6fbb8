"""Finds the names that C++ tokens declare for themselves. A name in doubt counts as a library's."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

LINE_END = "\n"  # the token that ends a preprocessor directive


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_TYPES = _set("auto bool char double float half int long short signed unsigned void")
_QUALIFIERS = _set("const volatile __restrict__ __restrict constexpr static inline extern")
_TAGS = _set("struct class union enum namespace typename using")
_NO_TYPE = _TAGS | _set(
    "return else new delete case goto throw sizeof do public private protected virtual operator "
    "typedef template friend explicit mutable register thread_local and or not xor define "
    "__device__ __host__ __global__ __shared__ __constant__ __forceinline__"
)
_KEYWORDS = _TYPES | _QUALIFIERS | _NO_TYPE | _set("if for while switch this final override")
_POINTERS = _set("* & &&")
_AFTER_A_NAME = _set("= ; , ( ) [ { : >")
_AFTER_PARAMETERS = _set("{ const noexcept override -> :")
_STATEMENT_EDGES = _set("; { }") | {LINE_END}
# A source may overload or redefine these, and still mean the library's where it uses them.
_LIBRARY = re.compile(
    r"(_|nccl|cuda|cublas|cuco|atomic[A-Z]|make_|NCCL_|CUDA|CUBLAS|MPI_).*|main|std|"
    r"f?(min|max|abs)f?|(exp2?|log2?|r?sqrt|pow|sin|cos|tanh?|erf|floor|ceil|round|fma)f?|"
    r"threadIdx|blockIdx|blockDim|gridDim|warpSize"
)


@dataclass
class _Scope:
    kind: str  # "class", "enum", "block", "parameters", "for" or "brackets"
    listing: str = ""  # the type whose declaration a comma would continue


def own_names(tokens: list[str]) -> list[int]:
    """The positions of the names that can be changed together with no change of meaning."""
    if "##" in tokens:  # pasting can make a library's name from a source's own
        return []
    return _Names([*tokens, ";", ";", ";"]).positions()


class _Names:
    def __init__(self, tokens: list[str]) -> None:
        self.tokens = tokens
        self.partner = _partners(tokens)
        self.declared: set[int] = set()
        self.types: set[str] = set()
        self.functions: set[str] = set()
        self.members: set[str] = set()
        self.external: set[str] = set()  # used from outside, unless the source uses them itself
        self.variables: defaultdict[str, set[str]] = defaultdict(set)  # and the types of each
        self._scan()

    def positions(self) -> list[int]:
        tokens, counts = self.tokens, Counter(self.tokens)
        own = {tokens[at] for at in self.declared}
        fixed = {name for name in own if _LIBRARY.fullmatch(name)}
        fixed |= {name for name in self.external if counts[name] == 1}
        found, seen = [], set()
        for at in (at for at, token in enumerate(tokens) if token in own):
            name = tokens[at]
            if tokens[at - 1] == "pragma" or not self._is_reached_from_own(at):
                if name in self.members or (tokens[at - 1] == "::" and not self._owner(at)):
                    fixed.add(name)
                continue
            if at not in self.declared and self._may_be_another(at, name in seen):
                fixed.add(name)
            seen.add(name)
            found.append(at)
        return [at for at in found if tokens[at] not in fixed]

    def _may_be_another(self, at: int, seen: bool) -> bool:
        """A use before any declaration, or a call of what was declared as plain data."""
        name = self.tokens[at]
        if name in self.members:
            return False
        callable_ = name in self.functions or name in self.types
        holds_code = self.variables.get(name, set()) <= self.types | {"auto"}
        return not seen or (self.tokens[at + 1] == "(" and not callable_ and not holds_code)

    def _owner(self, at: int) -> str:
        """The name to the left of the `.`, `->` or `::` that comes before `at`."""
        left = at - 2
        while self.tokens[left] == "]" and left in self.partner:
            left = self.partner[left] - 1
        return (
            self.tokens[left] if _is_name(self.tokens[left]) or self.tokens[left] == "this" else ""
        )

    def _is_reached_from_own(self, at: int) -> bool:
        link = self.tokens[at - 1]
        if link not in (".", "->", "::"):
            return True
        owner = self._owner(at)
        if link == "::":
            return owner in self.types
        kinds = self.variables.get(owner)
        ours = owner == "this" or bool(kinds and kinds <= self.types)
        return ours and self.tokens[at] in self.members

    def _scan(self) -> None:
        scopes, tag, skip_to = [_Scope("block")], "", 0
        for at, token in enumerate(self.tokens):
            if at < skip_to:
                continue
            if token in "([{":
                scopes.append(_Scope(self._opened(at, tag)))
                tag = ""
            elif token in ")]}":
                del scopes[max(1, len(scopes) - 1) :]  # the outermost stays
            elif token in (";", "<"):
                scopes[-1].listing, tag = "", tag if token == "<" else ""
            elif token == "#":
                skip_to = self._directive(at)
            elif token in _TAGS:
                tag = "enum" if tag == "enum" else token
            elif self.tokens[at - 1] in _TAGS and _is_name(token):
                self._tagged(at, scopes[-1])
            elif _is_name(token):
                self._named(at, scopes[-1])

    def _opened(self, at: int, tag: str) -> str:
        if self.tokens[at] == "{":
            is_class = tag in ("struct", "class", "union")
            return "class" if is_class else "enum" if tag == "enum" else "block"
        before = self.tokens[at - 1]
        if before == "for":
            return "for"
        defines = self.tokens[at] == "(" and self._has_body(at) and before not in _KEYWORDS
        return "parameters" if defines else "brackets"

    def _has_body(self, opening: int) -> bool:
        closing = self.partner.get(opening)
        return closing is not None and self.tokens[closing + 1] in _AFTER_PARAMETERS

    def _directive(self, at: int) -> int:
        """Returns where the directive ends. Only a macro's name and parameters are declared."""
        end = self.tokens.index(LINE_END, at)
        if self.tokens[at + 1] == "define" and _is_name(name := self.tokens[at + 2]):
            closing = self.partner.get(at + 3, at) if self.tokens[at + 3] == "(" else at
            names = at + 2, *range(at + 4, closing)
            self.declared |= {each for each in names if _is_name(self.tokens[each])}
            self.functions.add(name)
            self.external.add(name)
        return end

    def _tagged(self, at: int, scope: _Scope) -> None:
        tag, after = self.tokens[at - 1], self.tokens[at + 1]
        if after in ("{", ":", "final", "=") or (tag in ("class", "typename") and after in ",>"):
            self.declared.add(at)
            self.functions.add(self.tokens[at])
            if after not in ",>=":  # an alias or a parameter may stand for a library's type
                self.types.add(self.tokens[at])
            if scope.kind == "class":
                self.members.add(self.tokens[at])

    def _named(self, at: int, scope: _Scope) -> None:
        name, before, after = self.tokens[at], self.tokens[at - 1], self.tokens[at + 1]
        if scope.kind == "enum":
            kind = "int" if before in ("{", ",") else ""
        else:
            kind = self._type_of(at, scope) if after in _AFTER_A_NAME else ""
        if not kind:
            return
        self.declared.add(at)
        if scope.kind == "class":
            self.members.add(name)
        if after == "(" and self._has_body(at + 1):
            self.functions.add(name)
            self.external |= {name} & self.members
            scope.listing = ""
        else:
            self.variables[name].add(kind)
            scope.listing = kind if scope.kind in ("block", "class", "for") and after != ">" else ""

    def _type_of(self, at: int, scope: _Scope) -> str:
        """The last name of the type that is declared at `at`, or '' if this is an expression."""
        tokens, left, doubtful = self.tokens, at - 1, False
        while tokens[left] in _POINTERS or tokens[left] in _QUALIFIERS:
            doubtful, left = doubtful or tokens[left] in _POINTERS, left - 1
        if tokens[left] == ",":
            return scope.listing
        if tokens[left] == ")" and tokens[self.partner.get(left, 0) - 1] == "__launch_bounds__":
            return "void"
        if tokens[left] == ">":
            doubtful, left = True, self._template_name(left)
        kind = tokens[left]
        if kind in _TYPES:
            return kind
        if not _is_name(kind) or (doubtful and kind in self.variables):
            return ""
        return kind if not doubtful or self._starts_a_declaration(left, at, scope) else ""

    def _template_name(self, closing: int) -> int:
        """If the `>` closes no template, its own position."""
        depth = 0
        for at in range(closing, max(0, closing - 40), -1):
            if self.tokens[at] in _STATEMENT_EDGES or self.tokens[at] in ("&&", "||", "?", "="):
                break
            depth += (self.tokens[at] == ">") - (self.tokens[at] == "<")
            if depth == 0:
                return at - 1
        return closing

    def _starts_a_declaration(self, left: int, at: int, scope: _Scope) -> bool:
        """Tells `A * b` and `A<B> c` from a product and from two comparisons."""
        while self.tokens[left - 1] == "::" and left > 1:
            left -= 2
        before, after = self.tokens[left - 1], self.tokens[at + 1]
        if before in _QUALIFIERS or before in _set("__device__ __shared__ __forceinline__"):
            return True
        if scope.kind in ("parameters", "for") and before in ("(", ","):
            return True
        starts = before in _STATEMENT_EDGES or (before == ":" and scope.kind == "class")
        return starts and after in ("=", ";", "{")


def _is_name(token: str) -> bool:
    return token.isidentifier() and token not in _KEYWORDS


def _partners(tokens: list[str]) -> dict[int, int]:
    partner, opened = {}, []
    for at, token in enumerate(tokens):
        if token in "([{":
            opened.append(at)
        elif token in ")]}" and opened:
            partner[at] = opening = opened.pop()
            partner[opening] = at
    return partner
