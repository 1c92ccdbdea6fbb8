"""What a source's calls say about its directive."""

import re
import textwrap
from collections.abc import Iterable

from engine.errors import InputError
from engine.space.directive import Backend, Completion, Contexts, Directive, Issuer, Value
from engine.space.legality import Lacking
from engine.space.pins import Rule, broken_rule, parse_pins
from engine.workload.blocks import find_blocks, line_at
from engine.workload.comments import only_code

_CALLS = {
    Backend.HOST: r"Send|Recv|All(?:Reduce|Gather|toAll)|Reduce(?:Scatter)?|B(?:road)?cast"
    r"|Gather|Scatter",
    Backend.COPY_ENGINE: r"PutSignal|Signal|WaitSignal",
    Backend.LSA: r"Get(?:Lsa|Peer)\w*Pointer|LsaBarrierSession",
    Backend.GIN: r"Gin",
}
# A program on GIN that has the value must name this. Other values leave no such trace.
_TRACES: dict[Value | None, tuple[str, str]] = {
    Completion.SIGNAL: (r"(?:wait|read)Signal", "waitSignal"),
    Completion.SIGNAL_SHADOW: (r"SignalShadow|(?:Meet|Follow)Shadow", "a signal's shadow"),
    Completion.COUNTER: (r"(?:wait|read)Counter", "waitCounter"),
    Issuer.WARP: (r"ncclCoopWarp\b|ncclCoopTile<32>", "ncclCoopWarp"),
    Issuer.WARP_SPAN: (r"ncclCoopWarpSpan", "ncclCoopWarpSpan"),
    Issuer.TILE: (r"ncclCoopTile", "ncclCoopTile"),
    Issuer.CTA: (r"ncclCoopCta", "ncclCoopCta"),
}
_CHUNK_COUNT = re.compile(r"\bconst(?:expr)?\s+\w+\s+k?_?chunks\s*=\s*(\d+)\s*;", re.IGNORECASE)
_CONTEXT_COUNT = re.compile(r"\bginContextCount\s*=\s*(\d+)\s*;")
_STATEMENT = re.compile(r"^// Directive: .*\n", re.MULTILINE)


def backends_used(source: str) -> dict[Backend, int]:
    """Each backend that the source calls, with the line of its first call."""
    code = only_code(source)
    # A pattern that began with \b would be tried at every character.
    matches = {
        backend: re.search(rf"nccl(?<!\wnccl)(?:{calls})\b", code)
        for backend, calls in _CALLS.items()
    }
    return {backend: line_at(code, match.start()) for backend, match in matches.items() if match}


def backends_lacked(source: str, lacking: Lacking) -> dict[Backend, int]:
    """Those that it calls and the target lacks. A hybrid needs LSA only within each node."""
    used = backends_used(source)
    is_hybrid = Backend.HYBRID not in lacking and used.keys() >= set(Backend.HYBRID.parts)
    excused = Backend.HYBRID.parts if is_hybrid else ()
    return {each: line for each, line in used.items() if each in lacking and each not in excused}


def backends_chosen(source: str) -> dict[Backend, int]:
    """The same within the evolve blocks, since no candidate can help what is frozen."""
    text, at = "", 0
    for block in find_blocks(source):
        text += "\n" * source.count("\n", at, block.start) + source[block.start : block.end]
        at = block.end
    return backends_used(text)


def broken_by_calls(
    rules: Iterable[Rule], source: str, directive: Directive, island: int | None
) -> tuple[Rule, int] | None:
    """A pin or ban that the directive obeys but some call does not, and that call's line."""
    if binding := [each for each in rules if each.dimension == "backend"]:
        for backend, line in backends_chosen(source).items():
            rule = broken_rule(binding, Directive.of(backend=backend), island)
            if rule and backend not in directive.backend.parts:
                return rule, line
    return None


def stated_directive(source: str) -> Directive | None:
    """The directive in its `// Directive:` comments, if its calls bear out the backend. A source
    that states none and makes only host calls is taken for the usual deferred kind."""
    used = backends_used(source).keys()
    words = " ".join(re.findall(r"^// Directive: (.*)", source, re.MULTILINE)).split()
    try:
        values = {"backend": Backend.HOST} | parse_pins(words)
    except InputError:
        return None
    directive = Directive.of(**values)
    return directive if used == set(directive.backend.parts) else None


def restate(source: str, directive: Directive) -> str:
    """With this directive in its comments: where they were, or else atop the last evolve block."""
    stated = _STATEMENT.search(source)
    for block in reversed(blocks := find_blocks(source)):
        inside = _STATEMENT.sub("", source[block.start : block.end])
        source = source[: block.start] + inside + source[block.end :]
    homes = (
        i for i, each in enumerate(blocks) if stated and each.start <= stated.start() < each.end
    )
    at = find_blocks(source)[next(homes, -1)].start
    ending = "\r\n" if source.endswith("\r\n", 0, at) else "\n"
    lines = "".join(f"// Directive: {line}{ending}" for line in directive_lines(directive))
    return source[:at] + lines + source[at:]


def directive_lines(directive: Directive) -> list[str]:
    return textwrap.wrap(str(directive).replace(",", " "), 85, break_on_hyphens=False)


def contradiction(source: str, directive: Directive) -> str | None:
    """How the code fails to bear out the directive, as far as its names can tell."""
    code, used = only_code(source), backends_used(source)
    for backend in (each for each in directive.backend.parts if each not in used):
        return f"backend={directive.backend}, but it makes no {backend} call"
    # Host calls may set up, or send counts, beside any other backend.
    for backend in sorted(
        backends_chosen(source).keys() - {Backend.HOST, *directive.backend.parts}
    ):
        return f"backend={directive.backend}, but it also uses {backend}"
    for name in ("completion", "issuer") if directive.backend.uses_gin else ():
        value = getattr(directive, name)
        if value in _TRACES and not re.search(_TRACES[value][0], code):
            return f"{name}={value}, but it never uses {_TRACES[value][1]}"
    chunks, contexts = _CHUNK_COUNT.findall(code), _CONTEXT_COUNT.findall(code)
    if directive.chunks and chunks and str(directive.chunks) not in chunks:
        return f"chunks={directive.chunks}, but it has {chunks[0]}"
    if directive.contexts in (Contexts.TWO, Contexts.MANY) and contexts == ["1"]:
        return f"contexts={directive.contexts}, but it asks for one"
    return None


def has_device_set_up(source: str) -> bool:
    code = only_code(source)
    return "ncclDevCommCreate" in code and "ncclCommWindowRegister" in code
