"""Editing a candidate's source in the person's own editor."""

import os
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path

from engine.errors import InputError
from engine.session.store import Store
from engine.steer.seeding import read_source
from engine.workload.blocks import encode, find_blocks, line_at

_TAKE_A_LINE = ("vi", "vim", "nvim", "nano", "emacs", "micro", "kak")


def edit(store: Store, number: int) -> None:
    """An edit that was refused before is opened again."""
    source, path = store.source(number), _file(store, "edits", number)
    if not path.exists():
        path.write_bytes(encode(source))
    _run_editor(path, max((line_at(source, each.start) for each in find_blocks(source)), default=1))


def hand_over(store: Store, number: int, take: Callable[[Store, str, str], str]) -> str:
    """Gives `take` the edited source and its file. The file is kept if it refuses them."""
    path = _file(store, "edits", number)
    if (changed := read_source(path)) == store.source(number):
        path.unlink()
        raise InputError("nothing was changed", "Save the file before you leave the editor.")
    try:
        message = take(store, changed, str(path))
    except InputError as error:
        remedy = f"{error.remedy} Your edit is kept: editing #{number} again goes on from it."
        raise InputError(error.cause, remedy) from None
    path.unlink(missing_ok=True)
    return message


def export(store: Store, number: int) -> Path:
    """Saves its source, and returns where, from the repository's root."""
    path = _file(store, "copies", number)
    path.write_bytes(encode(store.source(number)))
    return path.relative_to(store.root)


def _file(store: Store, folder: str, number: int) -> Path:
    store.path.with_name(folder).mkdir(exist_ok=True)
    return store.path.with_name(folder) / f"{number}{Path(store.setup.source).suffix}"


def _run_editor(path: Path, line: int) -> None:
    setting = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip() or "vi"
    try:
        command = shlex.split(setting)
        where = [f"+{line}"] if Path(command[0]).name in _TAKE_A_LINE else []
        code = subprocess.run([*command, *where, path]).returncode
    except (OSError, ValueError) as error:
        cause = f"the editor '{setting}' cannot be started: {error}"
        raise InputError(cause, "Set $EDITOR to one that is installed.") from None
    if code:
        raise InputError(f"the editor exited with status {code}", f"What it saved is in {path}.")
