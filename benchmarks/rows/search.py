"""A row's search: the real command, in a new repository."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks.rows.row import Row
from engine.errors import CucoError
from engine.evaluate.stopwatch import STAGE_LOG
from engine.session.project import Project
from engine.store.records import Status
from engine.store.store import Store
from engine.workload.blocks import encode

_CUCO = shutil.which("cuco", path=Path(sys.executable).parent) or "cuco"
_STAGES, _PROGRESS = "stages.jsonl", "progress.txt"
_LAST_LINES = 12


def new_project(folder: Path, cache: Path) -> Project:
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    (folder / ".cuco").mkdir()
    (folder / ".cuco/cache").symlink_to(cache)
    return Project(folder)


def search(project: Project, row: Row, target: str, candidates: int, limit: float | None) -> float:
    """Returns its seconds, start-up included. Raises TimeoutExpired after `limit` of them."""
    flags = row.placing(target).flags() | {"shape": row.shape, "candidates": candidates, "seed": 1}
    workload = Path(row.workload).resolve() if "/" in row.workload else row.workload
    command = [_CUCO, "run", workload, "--headless"]
    command += [f"--{name}={value}" for name, value in flags.items() if value]
    env = os.environ | {STAGE_LOG: str(project.root / _STAGES)}
    start = time.monotonic()
    with (project.root / _PROGRESS).open("w") as log:
        done = subprocess.run(
            command, cwd=project.root, env=env, stdout=log, stderr=log, timeout=limit
        )
    if done.returncode:
        ending = (project.root / _PROGRESS).read_text().splitlines()[-_LAST_LINES:]
        cause = f"`cuco run` exited with {done.returncode}"
        raise CucoError(cause, "--keep saves all that it printed.", "\n".join(ending))
    return time.monotonic() - start


def tally(project: Project, store: Store, seconds: float) -> dict[str, Any]:
    tried = [each for each in store.candidates() if each.is_counted]
    failed = (each for each in tried if each.status is Status.FAILED)
    return {
        "candidates": len(tried),
        "verified": sum(each.status is Status.VERIFIED for each in tried),
        "unchecked": sum(each.status is Status.UNCHECKED for each in tried),
        "failures": Counter(each.findings[0].kind for each in failed),
        "candidates_per_minute": len(tried) / seconds * 60,
        "search_seconds": seconds,
        "stage_seconds": stage_seconds(project.root / _STAGES),
    }


def stage_seconds(log: Path) -> dict[str, Counter[str]]:
    """Summed for the seed, the limit and the candidates. The emulator's target writes none."""
    sums: dict[str, Counter[str]] = {}
    for entry in map(json.loads, log.read_text().splitlines() if log.exists() else []):
        sums.setdefault(entry["work"], Counter()).update(entry["seconds"])
    return sums


def keep(project: Project, folder: Path) -> None:
    """Whatever there is, even of a search that failed."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in (_STAGES, _PROGRESS):
        if (project.root / name).exists():
            shutil.copy(project.root / name, folder)
    if not project.session_names():
        return
    with (folder / "list.json").open("w") as file:
        subprocess.run([_CUCO, "list", "--json"], cwd=project.root, stdout=file, check=False)
    with closing(project.open(None)) as store:
        if champion := store.champion():
            (folder / "champion.cu").write_bytes(encode(store.source(champion.id)))
        for each in store.candidates():
            if each.status is Status.FAILED:
                (folder / f"failed-{each.id}.log").write_bytes(encode(store.log(each.id)))
