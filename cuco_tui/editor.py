"""Editing a candidate's source, or the summary, in the person's own editor."""

import os
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from engine.errors import InputError
from engine.fastpath.mark import mark
from engine.steer.seeding import read_source
from engine.steer.settings import set_summary
from engine.store.store import Store
from engine.workload.blocks import encode, find_blocks, line_at

_TAKE_A_LINE = ("vi", "vim", "nvim", "nano", "emacs", "micro", "kak")
_MOST_BYTES = 2**20  # that are read of a summary; the engine allows far fewer


def edit(store: Store, number: int) -> None:
    """An edit that was refused before is opened again."""
    source, path = _editable(store, number), _file(store, "edits", number)
    if not path.exists():
        path.write_bytes(encode(source))
    _run_editor(path, max((line_at(source, each.start) for each in find_blocks(source)), default=1))


def _editable(store: Store, number: int) -> str:
    """A seed may have no evolve blocks, but an edit is taken only with those chosen for it."""
    return mark(store.source(number))


def hand_over(store: Store, number: int, take: Callable[[Store, str, str], str]) -> str:
    """Gives `take` the edited source and its file. The file is kept if it refuses them."""
    path = _file(store, "edits", number)
    if (changed := read_source(path)) == _editable(store, number):
        path.unlink()
        raise InputError("nothing was changed", "Save the file before you leave the editor.")
    try:
        message = take(store, changed, str(path))
    except InputError as error:
        remedy = f"{error.remedy} Your edit is kept: editing #{number} again goes on from it."
        raise InputError(error.cause, remedy) from None
    path.unlink(missing_ok=True)
    return message


def edit_summary(store: Store) -> None:
    """An edit that was refused before is opened again."""
    path, first = _summary_files(store)
    if not path.exists():
        text = f"{latest.text}\n" if (latest := store.summaries.latest()) else ""
        for each in (first, path):
            each.write_bytes(text.encode())
    _run_editor(path, 1)


def hand_over_summary(store: Store) -> str:
    """Leaving the editor with no change must not put back one that the model has since replaced."""
    path, first = _summary_files(store)
    message = "the summary is unchanged"
    if path.exists() and not (first.exists() and first.read_bytes() == path.read_bytes()):
        try:
            with path.open("rb") as file:
                message = set_summary(store, summary_in(file, "the summary"))
        except InputError as error:
            remedy = f"{error.remedy} Your edit is kept: editing again goes on from it."
            raise InputError(error.cause, remedy) from None
    for each in (path, first):
        each.unlink(missing_ok=True)
    return message


def summary_in(file: BinaryIO, name: str) -> str:
    if len(data := file.read(_MOST_BYTES + 1)) > _MOST_BYTES:
        raise InputError(f"{name} is over a megabyte", "Cut it; a summary goes into every prompt.")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8", "Save it as UTF-8 text.") from None


def _summary_files(store: Store) -> tuple[Path, Path]:
    """The one that is edited, and what it held at first."""
    (folder := store.path.with_name("edits")).mkdir(exist_ok=True)
    return folder / "summary.md", folder / "summary.orig"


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
