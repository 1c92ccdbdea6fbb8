"""Where the files that ship with the engine are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

NATIVE = _PACKAGE / "native"
PROFILES = _PACKAGE / "clock/profiles"


def bundled(name: str) -> Path:
    """A wheel holds `workloads` and `knowledge` inside the package; a checkout, beside it."""
    installed = _PACKAGE / "bundled" / name
    return installed if installed.is_dir() else _PACKAGE.parent / name
