"""Has `cuco check` judge a session's commits again, each in a process of its own."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from cuco_tui.cli import output
from engine.errors import CucoError, InputError
from engine.evaluate.results import Finding, Timing
from engine.results.bisect import Trial
from engine.results.lineage import summary
from engine.session.records import SEED_ID, Candidate
from engine.session.restore import placing_of
from engine.session.store import Store
from engine.workload.shapes import shape_text

# -P, because the repository may have packages of the same names.
_CHECK = (
    sys.executable,
    "-P",
    "-c",
    "from cuco_tui.cli import main; main(prog_name='cuco')",
    "check",
)
_OF_A_TARGET = ("target", "link", "nodes", "profile")


class Rechecker:
    """It stays in the user's folder, so that their settings, paths and build cache apply."""

    def __init__(self, store: Store, worktree: Path, given: dict[str, Any]) -> None:
        folder = worktree / store.setup.git.folder
        flags = _session_flags(store, given) | given
        flags["shape"] = (*filter(None, [shape_text(store.setup.shape)]), *given.get("shape", ()))
        self._command = [*_CHECK, str(folder), "--json", *_spelt(flags)]

    def judge(self, candidate: Candidate) -> Trial:
        output.print_line(f"checking #{candidate.id} {summary(candidate)}", stderr=True)
        said = _run(self._command)
        trial = Trial(
            said["verdict"],
            tuple(Finding(**each) for each in said["findings"]),
            Timing(said["ms"], *said["interval_ms"]) if said["ms"] else None,
            said["timing"],
            said.get("score"),
        )
        output.print_line(f"  {trial}", stderr=True)
        return trial


def _session_flags(store: Store, given: dict[str, Any]) -> dict[str, Any]:
    """The session's link, nodes and profile do not carry over to another target."""
    placing, setup = placing_of(store), store.setup
    target = given.get("target", "emulator" if "profile" in given else placing.target)
    flags = {n: getattr(placing, n) for n in _OF_A_TARGET} if target == placing.target else {}
    return flags | {
        "ranks": placing.ranks,
        "timeout": setup.config.measure.timeout,
        "seed": setup.seed,
        "reference": store.candidate(SEED_ID).commit,
    }


def _spelt(flags: dict[str, Any]) -> list[str]:
    return [
        f"--{name.replace('_', '-')}" + ("" if each is True else f"={each}")
        for name, value in flags.items()
        for each in (value if isinstance(value, tuple) else [value])
        if each is not None
    ]


def _run(command: list[str]) -> dict[str, Any]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, errors="replace") as process:
        try:
            printed, errors = process.communicate()
        except KeyboardInterrupt:
            process.terminate()  # and not kill, so that it ends its compilers and workers
            process.communicate()
            raise
    try:
        return dict(json.loads(printed))
    except ValueError:
        kind = InputError if process.returncode == InputError.exit_code else CucoError
        raise kind("`cuco check` gave no verdict", "Mend what it reports.", errors) from None
