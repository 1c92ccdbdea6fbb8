"""Commands in unusual surroundings: a git hook, a full disk, a session with an odd seed."""

import errno
import re
import shutil
from pathlib import Path

from cuco_tui.cli.check import check
from cuco_tui.cli.rechecking import _flags
from tests.conftest import ROOT, git, open_store


def test_the_demo_keeps_out_of_a_repository_that_a_hook_names(
    cuco, repo, table, tmp_path, monkeypatch
):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("GIT_DIR", str(repo / ".git"))
    folder = re.search(r"cd (\S+) &&", cuco("demo", "--candidates", 1).stderr)[1]
    assert git("branch", "--list", "cuco/*", cwd=repo) == ""
    assert "cuco/moe-1/best" in git("branch", cwd=folder)


def test_marking_survives_a_full_disk_and_keeps_the_mode(cuco, repo, monkeypatch):
    def fill_up(path, data):
        path.open("wb").close()
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    source = Path(shutil.copy(ROOT / "docs/examples/1-standalone/smooth.cu", repo))
    source.chmod(0o640)
    before = source.read_bytes()
    with monkeypatch.context() as full:
        full.setattr(Path, "write_bytes", fill_up)
        assert "space" in cuco("init", "smooth.cu", "--mark", code=1).stderr
    assert source.read_bytes() == before
    cuco("init", "smooth.cu", "--mark")
    assert "EVOLVE-BLOCK-START" in source.read_text()
    assert source.stat().st_mode & 0o777 == 0o640
    assert git("status", "--short").splitlines() == ["?? smooth.cu", "?? workload.toml"]


def test_bisect_gives_check_a_seed_that_it_takes(cuco, repo, table):
    cuco("run", "moe", "--candidates", 1, "--seed", -1)
    with open_store() as store:
        seed = _flags(store, {})["--seed"]
    assert check.make_context("check", ["moe", f"--seed={seed}"]).params["seed"] == seed
