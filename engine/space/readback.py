"""What a source's calls say about its directive."""

import re

from engine.errors import InputError
from engine.space.directive import Backend, Directive
from engine.space.pins import parse_pins
from engine.workload.blocks import line_at

_COMMENTS_AND_STRINGS = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)

_CALLS = {
    Backend.HOST: r"Send|Recv|All(?:Reduce|Gather|toAll)|Reduce(?:Scatter)?|B(?:road)?cast"
    r"|Gather|Scatter",
    Backend.COPY_ENGINE: r"PutSignal|Signal|WaitSignal",
    Backend.LSA: r"Get(?:Lsa|Peer)\w*Pointer|LsaBarrierSession",
    Backend.GIN: r"Gin",
}


def backends_used(source: str) -> dict[Backend, int]:
    """Each backend that the source calls, with the line of its first call."""
    code = _COMMENTS_AND_STRINGS.sub(lambda match: "\n" * match[0].count("\n") + " ", source)
    matches = {
        backend: re.search(rf"\bnccl(?:{calls})\b", code) for backend, calls in _CALLS.items()
    }
    return {backend: line_at(code, match.start()) for backend, match in matches.items() if match}


def stated_directive(source: str) -> Directive | None:
    """The directive in its `// Directive:` comments, if its calls bear out the backend. A source
    that states none and makes only host calls is taken for the usual deferred kind."""
    used = backends_used(source).keys()
    words = " ".join(re.findall(r"^// Directive: (.*)", source, re.MULTILINE)).split()
    try:
        values = {"backend": Backend.HOST} | parse_pins(words)
    except InputError:
        return None
    return Directive.of(**values) if used == {values["backend"]} else None
