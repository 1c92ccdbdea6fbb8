"""Writes git objects and moves branches, without touching the working tree, index or HEAD."""

import hashlib
import os
import secrets
import tempfile
import time
import zlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from git import Git, GitCommandError

from engine.errors import CucoError
from engine.history.mover import Mover

FALLBACK_IDENTITY = "cuco <cuco@localhost>"

_PACK_EVERY = 500
_LITTLE_MEMORY = (  # or git keeps every pack mapped while it walks a long history
    *("-c", "core.packedGitWindowSize=256k", "-c", "core.packedGitLimit=2m"),
    *("-c", "core.deltaBaseCacheLimit=1m"),
)
_STALE_SECONDS = 2  # git holds a lock for milliseconds
_FILE, _FOLDER = b"100644", b"40000"

# A name's mode and object id.
Tree = dict[bytes, tuple[bytes, str]]


class GitRepo:
    """Objects are written here rather than by git, whose start-up costs more than they do, or by
    GitPython's database, which knows only SHA-1."""

    def __init__(self, root: Path) -> None:
        self._root, self._git = root, Git(root)
        self._objects = root / self._run("rev-parse", "--git-path", "objects")
        self._hash = self._try("config", "--local", "extensions.objectformat") or "sha1"
        self._trees: dict[str, Tree] = {}
        self._loose: list[str] = []

    def head(self) -> str | None:
        return self._try("rev-parse", "--verify", "--quiet", "HEAD^{commit}")

    def commit_of(self, revision: str) -> str | None:
        name = f"{revision}^{{commit}}"
        return self._try("rev-parse", "--verify", "--quiet", "--end-of-options", name)

    def git(self, *arguments: str) -> str:
        """Runs any command, but none of the user's hooks."""
        return self._run("-c", "core.hooksPath=/dev/null", *arguments)

    def identity(self) -> str:
        configured = self._try("-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT")
        return configured.rsplit(" ", 2)[0] if configured else FALLBACK_IDENTITY

    def branches(self, prefix: str) -> list[str]:
        return self._run(
            "for-each-ref", "--format=%(refname:lstrip=2)", f"refs/heads/{prefix}"
        ).split()

    def tree_of(self, commit: str) -> str:
        return self._run("rev-parse", f"{commit}^{{tree}}")

    def mode_at(self, commit: str | None, path: str) -> str | None:
        """None if there is no commit, or it has nothing there."""
        if commit is None or path == ".":
            return None
        return self._run("--literal-pathspecs", "ls-tree", commit, "--", path)[:6] or None

    def drops_cr(self, path: str, data: bytes) -> bool:
        """Whether `git add` would store these bytes with LF line ends."""
        if b"\r\n" not in data:
            return False
        stored = self._run_on(data, "hash-object", "--stdin", f"--path={path}")
        return stored == self._run_on(data.replace(b"\r\n", b"\n"), "hash-object", "--stdin")

    def with_file(self, tree: str | None, path: str, data: bytes) -> str:
        """A new tree that differs from `tree` in one file."""
        first, _, rest = path.partition("/")
        name, entries = os.fsencode(first), dict(self._read_tree(tree))
        mode, old = entries.get(name, (b"", ""))
        if rest:
            entries[name] = _FOLDER, self.with_file(old if mode == _FOLDER else None, rest, data)
        else:
            entries[name] = mode if mode == b"100755" else _FILE, self._write("blob", data)
        # Git sorts a folder as if its name ended in a slash.
        order = sorted(entries, key=lambda each: each + b"/" * (entries[each][0] == _FOLDER))
        lines = (b"%s %s\0%s" % (entries[n][0], n, bytes.fromhex(entries[n][1])) for n in order)
        return self._write("tree", b"".join(lines))

    def commit(self, tree: str, parents: list[str], identity: str, when: int, message: str) -> str:
        lines = [f"tree {tree}", *(f"parent {parent}" for parent in parents)]
        lines += [f"{role} {identity} {when} +0000" for role in ("author", "committer")]
        return self._write("commit", "\n".join([*lines, "", message]).encode(errors="replace"))

    def move_branch(self, branch: str, commit: str) -> str | None:
        """Returns what kept it from moving, if anything did."""
        ref = f"refs/heads/{branch}"
        if not self._mover.move(ref, commit):
            if self._run("for-each-ref", "--format=%(worktreepath)", ref):
                return "it is checked out"  # moving it would move someone's HEAD
            self._outwait_lock(branch)
            try:
                self._run("-c", "core.hooksPath=/dev/null", "update-ref", ref, commit)
            except CucoError as error:
                return error.detail.partition("\n")[0]
        if len(self._loose) >= _PACK_EVERY:
            self.pack()
        return None

    def free_branch(self, branch: str) -> None:
        """Removes what a crash leaves in the way of moving it: its lock, or an empty file."""
        path = self._branch_path(branch)
        with suppress(OSError):  # moving it will then say what is wrong
            path.with_name(f"{path.name}.lock").unlink(missing_ok=True)
            if not path.stat().st_size:
                path.unlink()

    def tip(self, branch: str) -> str | None:
        with suppress(OSError):  # git has packed it, or keeps refs in another way
            return self._branch_path(branch).read_text(errors="replace").strip() or None
        return self.commit_of(f"refs/heads/{branch}")

    def has(self, name: str) -> bool:
        return self._loose_path(name).exists() or self._try("cat-file", "-e", name) is not None

    def is_whole(self, commit: str, base: str | None) -> bool:
        """Whether git can read all that lies between the two."""
        since = [f"^{base}"] if base else []
        # Git does not open a blob to list it, and so takes an empty file for one.
        emptied = self._emptied()
        listing = "--no-object-names" if emptied else "--quiet"
        names = self._try(*_LITTLE_MEMORY, "rev-list", "--objects", listing, commit, *since)
        return names is not None and emptied.isdisjoint(names.split())

    def read_file(self, revision: str, path: str) -> bytes | None:
        """None if there is no such revision, or it lacks the file."""
        name = self._try(
            "rev-parse", "--verify", "--quiet", "--end-of-options", revision + "^{tree}"
        )
        if name is None or self.mode_at(name, path) is None:
            return None
        text = self._run("cat-file", "blob", f"{name}:{path}", strip_newline_in_stdout=False)
        return os.fsencode(text)

    def pack(self) -> None:
        if not self._loose:
            return
        self._mover.close()  # or it would hold every pack open
        names = "".join(f"{name}\n" for name in self._loose).encode()
        try:
            self._run_on(names, "pack-objects", "--quiet", str(self._objects / "pack/pack"))
        except CucoError:  # `git gc` has pruned some, or there is no room: they do as well loose
            self._loose.clear()
        while self._loose:
            self._loose_path(self._loose.pop()).unlink(missing_ok=True)

    @cached_property
    def _mover(self) -> Mover:
        return Mover(self._root, self._common, self._git.version_info)

    @cached_property
    def _common(self) -> Path:
        return self._root / self._run("rev-parse", "--git-common-dir")

    def _branch_path(self, branch: str) -> Path:
        return self._common / "refs/heads" / branch

    def _outwait_lock(self, branch: str) -> None:
        """Removes it if it stays, since a git that was killed has then left it."""
        lock = self._branch_path(f"{branch}.lock")
        with suppress(OSError):
            made = lock.stat().st_mtime
            time.sleep(min(max(0, made + _STALE_SECONDS - time.time()), _STALE_SECONDS))
            if lock.stat().st_mtime == made:
                lock.unlink()

    def _read_tree(self, tree: str | None) -> Tree:
        if tree is None:
            return {}
        if tree not in self._trees:
            listing = os.fsencode(self._run("ls-tree", "-z", tree))
            rows = (row.split(b"\t", 1) for row in listing.split(b"\0") if row)
            self._trees[tree] = {
                name: (about.split()[0].lstrip(b"0"), about.split()[2].decode())
                for about, name in rows
            }
        return self._trees[tree]

    def _write(self, kind: str, body: bytes) -> str:
        data = f"{kind} {len(body)}\0".encode() + body
        name = hashlib.new(self._hash, data).hexdigest()
        path = self._loose_path(name)
        if not path.exists() or not path.stat().st_size:  # a power cut can leave it empty
            with suppress(FileNotFoundError):  # pruned by `git gc` at once, as it might be later
                self._put(path, zlib.compress(data, 0))  # it is soon packed
            self._loose.append(name)
        return name

    def _put(self, path: Path, data: bytes) -> None:
        with suppress(FileExistsError):
            (folder := path.parent).mkdir()
            folder.chmod(self._objects.stat().st_mode)  # the repository may be shared
        draft = folder / f"tmp_obj_{secrets.token_hex(6)}"
        try:
            with draft.open("xb") as file:
                os.fchmod(file.fileno(), 0o444)
                file.write(data)
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            raise OSError(error.errno, error.strerror, str(folder)) from None
        draft.rename(path)

    def _emptied(self) -> set[str]:
        found = set()
        for path in self._objects.glob("??/*"):
            with suppress(FileNotFoundError):  # another session has packed it
                if not path.stat().st_size:
                    found.add(path.parent.name + path.name)
        return found

    def _loose_path(self, name: str) -> Path:
        return self._objects / f"{name[:2]}/{name[2:]}"

    def _try(self, *arguments: str) -> str | None:
        try:
            return self._run(*arguments)
        except CucoError:
            return None

    def _run_on(self, data: bytes, *arguments: str) -> str:
        with tempfile.TemporaryFile() as file:
            file.write(data)
            file.seek(0)
            return self._run(*arguments, istream=file)

    def _run(self, *arguments: str, **options: Any) -> str:
        try:
            return str(self._git.execute(["git", *arguments], **options))
        except GitCommandError as error:
            raise CucoError(
                f"`git {' '.join(arguments)}` failed",
                "Mend what git reports. Every result is still in the session's store.",
                str(error.stderr).strip().removeprefix("stderr: '").removesuffix("'"),
            ) from None
