"""Rewrites a program so that no data travels between its ranks. A sound check then fails.

Barriers and signals are left alone, so that the program still reaches its check.
"""

import re
from dataclasses import replace

from engine.workload.blocks import decode, encode
from engine.workload.load import Workload

_CODE = re.compile(r"\.(cu|cuh|cpp|cc|cxx|h|hh|hpp|hxx|inl)$")
_PRELUDE = """#ifndef CUCO_BROKEN
#define CUCO_BROKEN
#ifdef __cplusplus
#define CUCO_ANYWHERE __host__ __device__
template <class Result, class... Any> Result cuco_skip(const Any&...) { return Result{}; }
template <class Any> CUCO_ANYWHERE Any cuco_none(Any other) {
  if constexpr (requires { other % 2; }) return Any{};
  else return other;
}
#endif
#endif
#line 1
"""
_CALL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|(?:\b(?P<name>\w+))\s*\(""",
    re.DOTALL,
)
_HOST_CALLS = re.compile(
    r"nccl(AllReduce|Reduce|ReduceScatter|Broadcast|Bcast|AllGather|AlltoAll|Gather|Scatter"
    r"|Send|Recv)"
)
# Which arguments may be the amount. GIN's overloads differ, so `cuco_none` goes by the type.
_AMOUNTS = {"ncclPutSignal": (1,), "put": (4, 6), "get": (6,)}
# The function that stays on this rank, and how many of the arguments it takes.
_LOCAL = {
    "ncclGetLsaPointer": ("ncclGetLocalPointer", 2),
    "ncclGetPeerPointer": ("ncclGetLocalPointer", 2),
    "lsaPtr": ("localPtr", 0),
    "peerPtr": ("localPtr", 0),
}


def without_communication(workload: Workload, only_source: bool = False) -> Workload | None:
    """None if it has nothing that this can break."""
    files = {
        name: encode(_PRELUDE + broken)
        for name, data in workload.files.items()
        if name == workload.spec.source or (_CODE.search(name) and not only_source)
        if (broken := _broken(text := decode(data).removeprefix("\ufeff"))) != text
    }
    return replace(workload, files=workload.files | files) if files else None


def _broken(text: str) -> str:
    has_gin = "ncclGin" in text
    # From the end, so that the offsets of calls still to come hold.
    for call in reversed([each for each in _CALL.finditer(text) if each["name"]]):
        name, before = call["name"], text[: call.start()]
        if _HOST_CALLS.fullmatch(name):
            text = f"{before}cuco_skip<ncclResult_t>{text[call.end('name') :]}"
        elif name in _LOCAL or (name in _AMOUNTS and (has_gin or name.startswith("nccl"))):
            if not name.startswith("nccl") and not before.rstrip().endswith((".", "->")):
                continue
            arguments, end = _arguments(text, call.end())
            text = f"{before}{_call(name, arguments)}{text[end:]}"
    return text


def _call(name: str, arguments: list[str]) -> str:
    if name in _LOCAL:
        name, kept = _LOCAL[name]
        return f"{name}({','.join(arguments[:kept])})"
    emptied = (
        f"cuco_none({each})" if at in _AMOUNTS[name] and each.strip()[:1] != "{" else each
        for at, each in enumerate(arguments)
    )
    return f"{name}({','.join(emptied)})"


def _arguments(text: str, start: int) -> tuple[list[str], int]:
    """Those that begin at `start`, and where their closing bracket ends."""
    arguments, depth = [], 0
    for sign in re.compile(r"//[^\n]*|/\*.*?\*/|[][(){},]", re.DOTALL).finditer(text, start):
        if depth == 0 and sign[0] in ",)":
            arguments.append(text[start : sign.start()])
            start = sign.end()
            if sign[0] == ")":
                break
        depth += (sign[0] in ("(", "[", "{")) - (sign[0] in (")", "]", "}"))
    return arguments, start
