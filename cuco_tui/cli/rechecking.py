"""Has `cuco check` judge a session's commits again, each in a process of its own."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import Any

from cuco_tui.cli import output
from cuco_tui.relayed import COMMAND, relayed
from engine.consent import grant, workload_claims
from engine.evaluate.results import Finding, Timing
from engine.results.bisect import Trial
from engine.results.lineage import summary
from engine.session.restore import placing_of, workload_of
from engine.store.records import SEED_ID, Candidate
from engine.store.store import Store
from engine.workload.build import is_installed
from engine.workload.load import Workload
from engine.workload.shapes import shape_text

Flags = dict[str, Any]  # by their names on the command line; a tuple repeats one


class Rechecker:
    """It stays in the user's folder, so that their settings, paths and build cache apply."""

    def __init__(self, store: Store, worktree: Path, given: Flags, by_time: bool) -> None:
        self._workload, self._folder = workload_of(store), worktree / store.setup.git.folder
        self._by_score = store.progress().key.is_scored and not by_time
        named = _named(self._workload, self._folder, given)
        self._command = [*COMMAND, "check", *named, "--json", *_spelt(_flags(store, given))]

    def judge(self, candidate: Candidate) -> Trial:
        output.print_line(f"checking #{candidate.id} {summary(candidate)}", stderr=True)
        self._supply_what_git_lacks()
        # The session has run this very manifest, wherever its commits have put it.
        grant(workload_claims(replace(self._workload, folder=self._folder)))
        said = _run(self._command)
        trial = Trial(
            said["verdict"],
            tuple(Finding(**each) for each in said["findings"]),
            Timing(said["ms"], *said["interval_ms"]) if said["ms"] and not self._by_score else None,
            said["timing"],
            said["score"],
        )
        output.print_line(f"  {trial}", stderr=True)
        return trial

    def _supply_what_git_lacks(self) -> None:
        """Folders of headers that nothing includes, and of libraries that the user has built."""
        build = self._workload.spec.build
        for name in build.own_include:
            (self._folder / name).mkdir(parents=True, exist_ok=True)
        for name in (each for each in build.library_folders if not is_installed(each)):
            if ".." not in Path(name).parts and not (link := self._folder / name).exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.unlink(missing_ok=True)
                link.symlink_to(self._workload.folder / name)


def _named(workload: Workload, folder: Path, given: Flags) -> list[str]:
    """The workload in the worktree. Its evaluator is the user's, since commits need not hold it."""
    keys = dict(workload.given)
    if script := workload.spec.evaluator:
        keys["evaluator"] = str(workload.folder / script)
    if "--arg" in given:
        keys.pop("arguments", None)
    return replace(workload, folder=folder, given=keys).named


def _flags(store: Store, given: Flags) -> Flags:
    """Where the session ran does not carry over to another target."""
    placing, setup, measure = placing_of(store), store.setup, store.setup.config.measure
    target = given.get("--target", "emulator" if "--profile" in given else placing.target)
    is_placed = target == placing.target and not store.progress().key.is_scored
    own: Flags = {f"--{name}": value for name, value in placing.flags().items() if is_placed}
    own |= {
        "--ranks": placing.ranks,
        # The flag sets both. Where they differ they came from settings, which `check` reads too.
        "--timeout": measure.timeout if measure.timeout == measure.run_timeout else None,
        "--seed": setup.seed % 2**32,  # `cuco run` takes any number, and `cuco check` does not
        "--reference": store.candidate(SEED_ID).commit,
    }
    shape = shape_text(setup.shape) or None, *given.get("--shape", ())
    return own | given | {"--shape": shape}


def _spelt(flags: Flags) -> list[str]:
    return [
        name if each is True else f"{name}{'=' * name.startswith('--')}{each}"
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
        remedy = "`cuco check` judges each commit, and cannot until that is mended."
        raise relayed(process.returncode, errors, remedy) from None
