"""The files that an install must have, going by the checkout and not by the packaging's rules."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Each folder of the checkout, and where engine/resources.py expects it once installed.
_FOLDERS = {
    "cuco_tui": "cuco_tui",
    "engine": "engine",
    "knowledge": "engine/bundled/knowledge",
    "workloads": "engine/bundled/workloads",
}


def shipped_files(root=ROOT):
    """From each file's path in the checkout to its path in site-packages."""
    return {
        path: Path(installed, path.relative_to(root / folder))
        for folder, installed in _FOLDERS.items()
        for path in (root / folder).rglob("*")
        if path.is_file() and path.suffix != ".pyc" and not path.name.startswith(".")
    }
