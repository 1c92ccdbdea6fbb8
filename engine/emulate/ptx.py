"""Turns the few PTX instructions that are emulated into calls; see cuco_device/ptx.h."""

import re
from itertools import islice

_MOST_OPERANDS = 30  # g++'s limit
_STRING = re.compile(r'"\0*"')
_OPERAND = re.compile(r'"\0+"\s*\(')
_INSTRUCTION = re.compile(r"\s*(?P<name>[\w.:]+)(?P<places>(?:[\s,{}\[\]]|%\d{1,3})+);\s*")
_MMA = re.compile(r"mma\.sync\.aligned\.m16n8k16\.row\.col\.f32\.(bf16|f16)\.\1\.f32")
_LDMATRIX = re.compile(
    r"ldmatrix\.sync\.aligned(?:\.m8n8|\.x(?P<squares>[124])|\.trans|\.shared(?:::cta)?)+\.b16"
)
_EX2 = re.compile(r"ex2\.approx(\.ftz)?\.f32")


def emulated_call(text: str, code: str) -> str | None:
    """Takes one `asm` statement, as written and with its literals blanked. It must hold a single
    instruction, all of whose operands are the statement's."""
    head = code.partition(":")[0]
    template = "".join(text[s.start() + 1 : s.end() - 1] for s in _STRING.finditer(head))
    instruction = _INSTRUCTION.fullmatch(re.sub(r"\\[nt]", " ", template))
    if not instruction:
        return None
    found = islice(_OPERAND.finditer(code, len(head)), _MOST_OPERANDS)
    operands = [_expression(code, each.end()) for each in found]
    places = [int(each) for each in re.findall(r"\d+", instruction["places"])]
    if not places or max(places) >= len(operands):
        return None
    return _call(instruction["name"], [operands[place] for place in places])


def _expression(code: str, start: int) -> str:
    end, depth = start, 1
    while depth and end < len(code):
        depth += {"(": 1, ")": -1}.get(code[end], 0)
        end += 1
    return " ".join(code[start - 1 : end].split())


def _call(name: str, operands: list[str]) -> str | None:
    if (found := _MMA.fullmatch(name)) and len(operands) == 14:
        function, variant = "mma", found[1] == "bf16"
    elif (found := _EX2.fullmatch(name)) and len(operands) == 2:
        function, variant = "ex2", bool(found[1])
    elif (found := _LDMATRIX.fullmatch(name)) and ".shared" in name:
        if found["squares"] != str(len(operands) - 1):
            return None
        function, variant, operands = "ldmatrix", ".trans" in name, operands[-1:] + operands[:-1]
    else:
        return None
    if "\0" in "".join(operands):  # a literal, whose text is lost
        return None
    return f"::cuco::emu::ptx::{function}<{str(variant).lower()}>({', '.join(operands)})"
