"""The user's repository and the `.cuco/` folder in it."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from engine.errors import InputError, MachineError, choices
from engine.session.liveness import EngineLock
from engine.store.store import Store
from engine.tracking import is_tracked

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]*(\.(?!lock$)[A-Za-z0-9_-]+)*")
_STORE = "store.db"
_CREATED = "created"


def require_git() -> str:
    if path := shutil.which("git"):
        return path
    raise MachineError("git was not found", "Install it, for example with `apt-get install git`.")


def check_session_name(name: str) -> None:
    if len(name) > 100 or not _NAME.fullmatch(name):
        raise InputError(
            f"'{name}' cannot name a session, because it becomes part of a branch name",
            "Use up to 100 letters, digits, '-' and '_', starting with a letter or digit.",
        )


@dataclass(frozen=True)
class Project:
    root: Path

    @classmethod
    def find(cls) -> "Project":
        done = subprocess.run([require_git(), "rev-parse", "--show-toplevel"], capture_output=True)
        if done.returncode:
            raise InputError(
                f"{Path.cwd()} is not in a git working tree, and results are kept as git commits",
                "Run `git init` here, or change to your repository.",
                "" if b"not a git repository" in done.stderr else os.fsdecode(done.stderr),
            )
        return cls(Path(os.fsdecode(done.stdout.removesuffix(b"\n"))).resolve())

    @classmethod
    def find_if_any(cls) -> "Project | None":
        try:
            return cls.find()
        except (InputError, MachineError):
            return None

    def cache(self) -> Path:
        return self._state_folder("cache")

    def session_names(self) -> list[str]:
        """Oldest first."""
        markers = (self.root / ".cuco/sessions").glob(f"*/{_CREATED}")
        return [path.parent.name for path in sorted(markers, key=Path.read_text)]

    def used_names(self) -> set[str]:
        return {path.name for path in (self.root / ".cuco/sessions").glob("*")}

    def open(self, name: str | None) -> Store:
        self._check_own("sessions")
        names = self.session_names()
        if not names:
            raise InputError(f"{self.root} has no sessions", "Start one with `cuco run moe`.")
        if name is not None and name not in names:
            raise InputError(f"there is no session '{name}'", choices(name, names))
        path = self.root / ".cuco/sessions" / (name or names[-1]) / _STORE
        if not path.is_file() or not path.stat().st_size:
            raise InputError(f"{path} is missing or empty", "Restore it, or delete its folder.")
        return Store(path)

    def clear_abandoned(self, name: str) -> None:
        """Frees a name that was claimed by a run which ended before it had made its session."""
        folder = self.root / ".cuco/sessions" / name
        self._check_own("sessions")
        if any(folder.glob("*")) and not (folder / _CREATED).exists():
            with suppress(InputError), closing(EngineLock(folder / _STORE, patience=0)):
                if not (folder / _CREATED).exists():
                    shutil.rmtree(folder)

    def claim(self, name: str) -> bool:
        try:
            (self._state_folder("sessions") / name).mkdir()
        except FileExistsError:
            return False
        return True

    @contextmanager
    def new_session(self, name: str) -> Iterator[tuple[Store, EngineLock]]:
        """Claim its name first, and `announce` it once its store is filled."""
        path = self._state_folder("sessions") / name / _STORE
        with closing(EngineLock(path)) as lock, closing(Store(path)) as store:
            yield store, lock

    def announce(self, store: Store) -> None:
        """Until now, readers pass over the session."""
        store.path.with_name(_CREATED).write_text(f"{time.time_ns():020}\n")

    def inbox(self) -> Path:
        return self._state_folder("inbox")

    def _state_folder(self, name: str) -> Path:
        """Each ignores itself, so that `git status` stays as it was."""
        folder = self.root / ".cuco" / name
        self._check_own(name)
        folder.parent.mkdir(mode=0o755, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.stat().st_mode & 0o077:  # a copy or an archive may have opened it up
            folder.chmod(0o700)
        ignore = folder / ".gitignore"
        if not ignore.is_file() or ignore.read_bytes() != b"*\n":  # a full disk would empty it
            ignore.write_text("*\n")
        return folder

    def _check_own(self, name: str) -> None:
        """Sessions and builds name programs that we run, so they must not come from a commit."""
        folder = self.root / ".cuco" / name
        if os.path.lexists(folder) and is_tracked(folder):
            raise InputError(
                f"git tracks {folder}, which must hold only what was made here",
                f"If it is yours, run `git rm -r --cached .cuco/{name}`. If not, delete it.",
            )
