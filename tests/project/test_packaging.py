"""What an install gets. `python -m benchmarks.install` goes on to use one."""

import os
import re
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from benchmarks.shipped import shipped_files
from engine.confine.memory_file import memory_file
from tests.conftest import ROOT


def build(kind, source, folder):
    command = [sys.executable, "-m", "hatchling", "build", "--target", kind, "--directory", folder]
    subprocess.run(command, cwd=source, check=True, capture_output=True)
    return next(folder.iterdir())


def test_a_wheel_from_the_sdist_has_every_file(tmp_path):
    (tmp_path / "source").mkdir()
    sdist = build("sdist", ROOT, tmp_path / "sdist")
    subprocess.run(["tar", "-xzf", sdist], cwd=tmp_path / "source", check=True)
    wheel = build("wheel", next((tmp_path / "source").iterdir()), tmp_path / "wheel")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == set(map(str, shipped_files().values()))
    assert {"engine/native/include/cuco.h", "engine/bundled/workloads/moe/seed.cu"} <= packed


def test_a_file_in_memory_needs_nothing_that_condas_python_lacks(monkeypatch):
    for name in ("os.memfd_create", "os.MFD_ALLOW_SEALING", "fcntl.F_ADD_SEALS"):
        monkeypatch.delattr(name, raising=False)
    with (
        os.fdopen(memory_file("plain"), "r+b") as plain,
        os.fdopen(memory_file("sealed", can_shrink=False), "r+b") as sealed,
    ):
        for file in (plain, sealed):
            file.truncate(8)
            assert not os.get_inheritable(file.fileno())
        plain.truncate(0)
        with pytest.raises(PermissionError):
            sealed.truncate(0)


def test_every_dependency_is_imported():
    """One that is not would only make the install larger."""
    sources = [path for top in ("cuco_tui", "engine") for path in (ROOT / top).rglob("*.py")]
    text = "\n".join(path.read_text() for path in sources)
    modules, providers = (
        re.findall(r"^ *(?:from|import) (\w+)", text, re.M),
        packages_distributions(),
    )
    used = {canonicalize_name(name) for each in modules for name in providers.get(each, ())}
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert {canonicalize_name(Requirement(each).name) for each in listed} - used == set()
