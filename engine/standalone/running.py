"""Runs a program to its end, at the usual priority, and leaves none of its processes behind."""

import subprocess
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from engine.confine.process import Process
from engine.confine.sandbox import Box
from engine.evaluate.results import Finding
from engine.storage import check_program_had_room


class Ending(NamedTuple):
    code: int
    log: str
    stopped: Finding | None  # the limit that it passed, time included


def run_to_end(
    command: Sequence[str | Path], env: Mapping[str, str], cwd: Path, box: Box, seconds: float
) -> Ending:
    with closing(Process(command, env, cwd, box=box)) as process:
        assert process.popen.stdin is not None
        process.popen.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            process.popen.wait(seconds)
        is_late = process.popen.returncode is None
        process.kill()
        code, log = process.wait(), process.log()
        check_program_had_room(box.folder)
        if is_late:
            return Ending(code, log, Finding("hang", f"it does not end in {seconds:.3g} s"))
        box.check_started(process.popen.returncode, log)
        return Ending(code, log, process.excess())
