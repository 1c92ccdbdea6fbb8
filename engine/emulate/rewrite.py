"""Turns preprocessed CUDA into C++ that means the same. Every token stays on its line."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from engine.emulate.ptx import emulated_call

MARKER = re.compile(r'^# (\d+) "((?:[^"\\\n]|\\.)*)".*\n', re.MULTILINE)
_NOT_CODE = re.compile(
    r"""^\#.*
      | R"(?P<fence>[^\s(]{0,16}+)\((?s:.*?)(?:\)(?P=fence)"|\Z)
      | (?<!\\)"(?:[^"\\\n]|\\.)*+"
      | \b\d[\w.]{0,80}+(?:'\w+)+
      | (?<!\\)'(?:[^'\\\n]|\\.)++'""",
    re.MULTILINE | re.VERBOSE,
)
_LAUNCH = re.compile(r"(?<!operator)<<\s*<")
_SHAPE_TOKEN = re.compile(r"[()]|>>\s*>(?=\s*\()")
_OPENERS = {")": "(", "]": "[", ">": "<"}
_NAME_AT_END = re.compile(r"\w+\Z")
_QUALIFIER_AT_END = re.compile(r"(::|\.|->)(\s*template)?\Z")
_KEYWORDS = {"if", "else", "for", "while", "do", "return", "switch", "constexpr"}
_LONGEST_TOKEN = 256

_ASSEMBLY = re.compile(r'\b(?:asm|__asm|__asm__)\b(?:\s*+\w++){0,4}\s*\(\s*("\0+"|""\s*")')
_UNWATCHED = re.compile(r"\b(?:__)?(?:no_sanitize\w*|disable_sanitizer\w*)")
_REFUSED = {
    _UNWATCHED: "a no_sanitize attribute",
    re.compile(r"\b__cluster_dims__\b"): "a cluster of blocks",
}
_LATE_ALIGNMENT = re.compile(
    r"\b(?P<words>(?:(?:extern|static|volatile|thread_local)\s+){1,4})"
    r"alignas\s*\((?:[^()]|\([^()]*\))*\)"
)
_GRID_CONSTANT = re.compile(
    r"\b__cuco_grid_constant\b(?P<type>[^()]{0,1000}?)\b(?P<name>\w++\s*+[,)])"
)
_VOID_CAST = re.compile(
    r"(?P<launch>\bcudaLaunch(?:Cooperative)?Kernel\s*\(\s*)?"
    r"(?P<cast>\(\s*(?:const\s+)?void\s*\*\s*\)|\b\w+_cast\s*<\s*(?:const\s+)?void\s*\*\s*>)"
    r"(?=[\s(&]*(?:\w*::)*(?P<name>\w*))"
)
_VOID_FUNCTION = re.compile(r"\bvoid\s+(\w+)\s*\(")


class UnsupportedError(Exception):
    def __init__(self, construct: str, file: str, line: int) -> None:
        super().__init__(construct)
        self.construct, self.file, self.line = construct, file, line


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


def rewrite(text: str, is_own: Callable[[str], bool]) -> str:
    """`is_own` tells the program's files from system headers, which are left alone."""
    code = _code_alone(text, is_own)
    for pattern, construct in _REFUSED.items():
        if found := pattern.search(code):
            raise UnsupportedError(construct, *_position(text, found.start()))
    pieces, done = [], 0
    for edit in sorted([*_assembly(text, code), *_launches(text, code), *_small_edits(code)]):
        if edit.start < done:  # inside assembly
            continue
        pieces += [text[done : edit.start], edit.text]
        pieces.append("\n" * text.count("\n", edit.start, edit.end))
        done = edit.end
    return "".join([*pieces, text[done:]])


def _code_alone(text: str, is_own: Callable[[str], bool]) -> str:
    """Of the same length, with foreign files, directives and the insides of literals blanked."""

    def blank(match: re.Match[str]) -> str:
        size = len(match[0])
        return " " * size if match[0][0] == "#" else '"' + "\0" * (size - 2) + '"'

    markers = list(MARKER.finditer(text))
    ends = [marker.start() for marker in markers[1:]] + [len(text)]
    pieces = [" " * markers[0].start()]
    for marker, end in zip(markers, ends, strict=True):
        part = text[marker.start() : end]
        pieces.append(_NOT_CODE.sub(blank, part) if is_own(marker[2]) else " " * len(part))
    return "".join(pieces)


def _position(text: str, index: int) -> tuple[str, int]:
    *_, marker = MARKER.finditer(text, 0, index)
    return marker[2], int(marker[1]) + text.count("\n", marker.end(), index)


def _assembly(text: str, code: str) -> Iterator[_Edit]:
    """Shared headers hold PTX that a program never calls, so the compiler is left to say."""
    end = 0
    while found := _ASSEMBLY.search(code, end):
        end = _closing(code, code.index("(", found.start()))
        if not re.search("volatile|:", code[found.start() : end]):  # need not be a statement
            raise UnsupportedError("inline PTX", *_position(text, found.start()))
        call = emulated_call(text[found.start() : end], code[found.start() : end])
        yield _Edit(found.start(), end, call or "::cuco::emu::inline_ptx()")


def _closing(code: str, start: int) -> int:
    """Just past the parenthesis that matches the one at `start`."""
    depth = 0
    for token in re.compile("[()]").finditer(code, start):
        depth += 1 if token[0] == "(" else -1
        if depth == 0:
            return token.end()
    return len(code)


def _small_edits(code: str) -> Iterator[_Edit]:
    # A launch may forward its arguments, and a forwarded NULL is an integer.
    for found in re.finditer(r"\b__null\b", code):
        yield _Edit(*found.span(), "nullptr")
    # All threads share such a parameter, and may pass its address to each other.
    for found in _GRID_CONSTANT.finditer(code):
        yield _Edit(found.start(), found.start("type"), "")
        yield _Edit(found.start("name"), found.start("name"), "&")
    # To nvcc __shared__ is an attribute, so alignas may follow it.
    for found in _LATE_ALIGNMENT.finditer(code):
        yield _Edit(*found.span("words"), "")
        yield _Edit(found.end(), found.end(), f" {' '.join(found['words'].split())} ")
    # The signature is needed to unpack the arguments.
    functions = set(_VOID_FUNCTION.findall(code))
    for found in _VOID_CAST.finditer(code):
        if found["launch"]:
            yield _Edit(*found.span("cast"), "")
        elif found["name"] in functions:
            yield _Edit(*found.span("cast"), "(void*)(::cuco::emu::Erased)")


def _launches(text: str, code: str) -> Iterator[_Edit]:
    """See include/cuco_launch.h. What is not a launch is left for the compiler to refuse."""
    openings = list(_LAUNCH.finditer(code))
    edges = [0, *(each.start() for each in openings), len(code)]
    # No search goes past another launch, or unbalanced brackets would take quadratic time.
    for opening, first, last in zip(openings, edges, edges[2:], strict=False):
        start = first + _kernel_start(code[first : opening.start()])
        closing = _shape_end(code, opening.end(), last)
        kernel = " ".join(text[start : opening.start()].split())
        if kernel and closing:
            by_signature = (
                f"[&](auto _take) -> decltype(_take({kernel})) {{ return _take({kernel}); }}"
            )
            by_name = f"[&](auto&... _each) {{ {kernel}(_each...); }}"
            yield _Edit(start, opening.end(), f" ::cuco::emu::launcher({by_signature}, {by_name}, ")
            yield _Edit(*closing.span(), ")")


def _shape_end(code: str, start: int, end: int) -> re.Match[str] | None:
    depth = 0
    for token in _SHAPE_TOKEN.finditer(code, start, end):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if depth <= 0 and token[0] != ")":
            return token
    return None


def _kernel_start(code: str) -> int:
    """Walks back over a name with its qualifiers, template arguments, calls and subscripts."""
    start = end = len(code)
    while start:
        at = _skip_space(code, start)
        if code[at - 1] in _OPENERS and not code.endswith("->", 0, at):
            opening = _opening(code, at)
            if _name_before(code, opening) in _KEYWORDS and start != end:
                return start
            start = opening
        elif (name := _name_before(code, at)) and name not in _KEYWORDS:
            start = at - len(name)
            at = _skip_space(code, start)
            if not (joint := _QUALIFIER_AT_END.search(code, max(0, at - _LONGEST_TOKEN), at)):
                return start
            start = joint.start()
        else:
            break
    return start


def _skip_space(code: str, end: int) -> int:
    while end > 1 and code[end - 1].isspace():
        end -= 1
    return end


def _name_before(code: str, end: int) -> str:
    end = _skip_space(code, end)
    found = _NAME_AT_END.search(code, max(0, end - _LONGEST_TOKEN), end)
    return found[0] if found else ""


def _opening(code: str, end: int) -> int:
    """Of the bracket that closes just before `end`. In parentheses, < and > are operators."""
    closers = [code[end - 1]]
    for at in range(end - 2, -1, -1):
        if code[at] == _OPENERS[closers[-1]]:
            closers.pop()
        elif code[at] in (")", "]", closers[-1]):
            closers.append(code[at])
        if not closers:
            return at
    return 0
