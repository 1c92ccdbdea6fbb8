"""Writes files to the disk. Several are given by their paths within a folder."""

import shutil
from collections.abc import Mapping
from pathlib import Path


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def write_new_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Whole or not at all, since half of it would look like the whole. Raises FileExistsError if
    anything has its name."""
    folder.mkdir(parents=True)
    try:
        write_files(folder, files)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def write_new_file(path: Path, data: bytes) -> None:
    """The same for one file."""
    path.touch(exist_ok=False)
    try:
        path.write_bytes(data)
    except BaseException:
        path.unlink(missing_ok=True)
        raise
