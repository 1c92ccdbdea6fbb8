"""Decides, once, how a workload's files sit in the repository's commits."""

from itertools import count
from pathlib import Path, PurePosixPath

from engine.errors import InputError
from engine.history.gitrepo import GitRepo
from engine.resources import bundled
from engine.store.records import GitBase
from engine.workload.load import Workload

_SUBMODULE = "160000"


def choose_base(repo: GitRepo, root: Path, workload: Workload) -> GitBase:
    head = repo.head()
    folder = _folder(repo, head, root, workload)
    paths = {file: PurePosixPath(folder, file) for file in workload.files}
    for parent in {parent for path in paths.values() for parent in path.parents}:
        if repo.mode_at(head, str(parent)) == _SUBMODULE:
            raise InputError(
                f"{workload.folder} is in the submodule {parent}, which has commits of its own",
                f"Run cuco inside {root / parent}.",
            )
    converted = [
        file for file, path in paths.items() if repo.drops_cr(str(path), workload.files[file])
    ]
    return GitBase(head, repo.identity(), folder, tuple(converted))


def _folder(repo: GitRepo, head: str | None, root: Path, workload: Workload) -> str:
    usual = f"workloads/{workload.name}"
    if workload.folder.parent == bundled("workloads"):
        return usual
    if workload.folder.is_relative_to(root):
        return workload.folder.relative_to(root).as_posix()
    # It comes from elsewhere, so whatever has its name here is something else.
    names = (usual if number == 1 else f"{usual}-{number}" for number in count(1))
    return next(name for name in names if repo.mode_at(head, name) is None)
