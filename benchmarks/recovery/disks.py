"""Real full disks and read-only folders. The mounts are in the campaign's own namespace."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def small_disk(folder: Path, megabytes: int = 128) -> Iterator[None]:
    """The folder keeps what it had."""
    folder.mkdir(parents=True, exist_ok=True)
    aside = folder.rename(folder.with_name(f"{folder.name}.aside"))
    folder.mkdir()
    with _mounted(folder, "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs"):
        shutil.copytree(aside, folder, dirs_exist_ok=True)
        shutil.rmtree(aside)
        yield


@contextmanager
def full(folder: Path, spare_bytes: int = 0) -> Iterator[None]:
    """Of a small disk."""
    filler = folder / "filler"
    with filler.open("wb", buffering=0) as file:
        with suppress(OSError):
            while file.write(bytes(2**20)):
                pass
        os.ftruncate(file.fileno(), max(0, file.tell() - spare_bytes))
    try:
        yield
    finally:
        filler.unlink()


@contextmanager
def read_only(folder: Path) -> Iterator[None]:
    """Even to root. Files that are open already can still be written."""
    with _mounted(folder, "--bind", "-o", "ro", str(folder)):
        yield


@contextmanager
def _mounted(folder: Path, *how: str) -> Iterator[None]:
    subprocess.run(["mount", *how, folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
