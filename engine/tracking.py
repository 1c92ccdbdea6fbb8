"""What git knows of a file. It is asked where the file lies, which may be in a submodule."""

import os
import shutil
import subprocess
from pathlib import Path

_PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # a hook or `git bisect run` may set them


def is_tracked(path: Path) -> bool:
    """Or anything within it, or what it is a link to. If git will not say, it counts as tracked."""
    for each in {path.absolute(), path.resolve()}:
        if each.parent.is_dir() and shutil.which("git"):
            done = _git(each.parent, "ls-files", "--", f":(literal,icase){each.name}")
            if done.stdout or (done.returncode and b"not a git repository" not in done.stderr):
                return True
    return False


def place_of(file: Path) -> tuple[str, ...]:
    """It is the same in every worktree of a repository."""
    if not shutil.which("git"):
        return (str(file),)
    where = _git(file.parent, "rev-parse", "--git-common-dir", "--show-prefix")
    common, _, prefix = os.fsdecode(where.stdout).partition("\n")
    return str((file.parent / common).resolve()), prefix, file.name


def _git(folder: Path, *arguments: str) -> "subprocess.CompletedProcess[bytes]":
    env = {name: value for name, value in os.environ.items() if name not in _PLACES}
    command = ["git", "-C", str(folder), *arguments]
    return subprocess.run(command, env=env | {"LC_ALL": "C"}, capture_output=True)
