"""Editing a candidate's source in the person's own editor."""

import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from engine.errors import InputError
from engine.session.store import Store
from engine.steer.seeding import read_source
from engine.workload.blocks import encode, find_blocks, line_at

_TAKE_A_LINE = ("vi", "vim", "nvim", "nano", "emacs", "micro", "kak")


@contextmanager
def edited(store: Store, number: int) -> Iterator[tuple[str, str]]:
    """Yields the new source and its file. If the block refuses it, the file is kept, and the next
    edit of that candidate goes on from it."""
    source = store.source(number)
    path = store.path.with_name("edits") / f"{number}{Path(store.setup.source).suffix}"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(encode(source))
    _run_editor(path, max((line_at(source, each.start) for each in find_blocks(source)), default=1))
    if (changed := read_source(path)) == source:
        path.unlink()
        raise InputError("nothing was changed", "Save the file before you leave the editor.")
    try:
        yield changed, str(path)
    except InputError as error:
        remedy = f"{error.remedy} Your edit is kept: editing #{number} again goes on from it."
        raise InputError(error.cause, remedy) from None
    path.unlink(missing_ok=True)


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
