"""Named starting points for an island."""

from engine.errors import InputError, choices
from engine.space.directive import Directive

PRESETS = {
    "host-overlap": Directive.of(backend="host", placement="stream-split"),
    "copy-pipeline": Directive.of(backend="copy-engine", placement="tile-pipelined", chunks=4),
    "lsa-split": Directive.of(backend="lsa", placement="stream-split", completion="signal"),
    "lsa-pipeline": Directive.of(
        backend="lsa", placement="tile-pipelined", chunks=4, completion="signal"
    ),
    "gin-split": Directive.of(backend="gin", placement="stream-split", completion="signal"),
    "gin-pipeline": Directive.of(
        backend="gin", placement="tile-pipelined", chunks=4, completion="signal"
    ),
    # Our readings of three published systems. Each has a card in knowledge/ that says how.
    "deepep": Directive.of(backend="gin", placement="stream-split", issuer="warp"),
    "flux": Directive.of(backend="lsa", placement="tile-fused", completion="signal"),
    "tokenweave": Directive.of(backend="lsa", placement="tile-pipelined", chunks=2),
}


def preset(name: str) -> Directive:
    if name.lower() not in PRESETS:
        raise InputError(f"there is no preset '{name}'", choices(name, PRESETS))
    return PRESETS[name.lower()]
