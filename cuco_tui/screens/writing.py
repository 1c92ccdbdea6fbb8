"""Has `cuco report` or `cuco export` run, in a process of its own, since a report takes seconds."""

import asyncio
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE

from cuco_tui.pages.errands import COMMAND
from cuco_tui.relayed import relayed


async def write(command: str, number: int, session: str, root: Path) -> str:
    """Returns what it says of the file or folder."""
    arguments = *COMMAND, command, str(number), "--session", session
    process = await asyncio.create_subprocess_exec(
        *arguments, cwd=root, stdin=DEVNULL, stdout=PIPE, stderr=PIPE
    )
    try:
        said, errors = (each.decode(errors="replace") for each in await process.communicate())
    finally:
        with suppress(ProcessLookupError):  # only if the interface closes first is it still there
            process.terminate()
    if process.returncode:
        raise relayed(process.returncode, errors, f"Run `cuco {command} {number}` to see why.")
    return said.strip()
