"""Rewrites a program so that no data travels between its ranks. A sound check then fails.

Barriers and signals are left alone, so that the program still reaches its check.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from engine.workload.blocks import decode, encode
from engine.workload.comments import CHARACTER, COMMENT, STRING
from engine.workload.load import Workload

_CODE = re.compile(r"\.(cu|cuh|cpp|cc|cxx|h|hh|hpp|hxx|inl)$")
_MOST_SPARED = 4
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
_CALL = re.compile(rf"{COMMENT}|{STRING}|{CHARACTER}|(?P<member>(?:\.|->)\s*)?\b(?P<name>\w+)\s*\(")
_SIGN = re.compile(rf"{COMMENT}|[][(){{}},]")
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


def without_communication(workload: Workload) -> Iterator[Workload]:
    """First with everything broken. But a pointer to a peer may lead to a flag that is waited
    for, so the others each spare one. There are none if it has nothing that this can break."""
    spec = workload.spec
    texts = {
        name: decode(data).removeprefix("\ufeff")
        for name, data in workload.files.items()
        # An evaluator is handed one file, and finds the others by itself.
        if name == spec.source or (_CODE.search(name) and not spec.evaluator)
    }
    calls = [(name, call) for name, text in texts.items() for call in _calls(text)]
    pointers = [each for each in calls if each[1]["name"] in _LOCAL]
    for spared in (None, *pointers[:_MOST_SPARED]):
        broken: dict[str, str] = {}
        # From the end, so that the offsets of calls still to come hold.
        for name, call in (each for each in reversed(calls) if each is not spared):
            broken[name] = _broken(broken.get(name, texts[name]), call)
        if files := {name: encode(_PRELUDE + text) for name, text in broken.items()}:
            yield replace(workload, files=workload.files | files)


def _calls(text: str) -> Iterator[re.Match[str]]:
    has_gin = "ncclGin" in text
    for call in (each for each in _CALL.finditer(text) if each["name"]):
        name = call["name"]
        is_known = name in _LOCAL or name in _AMOUNTS or _HOST_CALLS.fullmatch(name)
        is_nccls = name.startswith("nccl") or (call["member"] and (has_gin or name in _LOCAL))
        if is_known and is_nccls:
            yield call


def _broken(text: str, call: re.Match[str]) -> str:
    before = text[: call.start("name")]
    if _HOST_CALLS.fullmatch(call["name"]):
        return f"{before}cuco_skip<ncclResult_t>{text[call.end('name') :]}"
    arguments, end = _arguments(text, call.end())
    return f"{before}{_call(call['name'], arguments)}{text[end:]}"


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
    for sign in _SIGN.finditer(text, start):
        if depth == 0 and sign[0] in ",)":
            arguments.append(text[start : sign.start()])
            start = sign.end()
            if sign[0] == ")":
                break
        depth += (sign[0] in ("(", "[", "{")) - (sign[0] in (")", "]", "}"))
    return arguments, start
