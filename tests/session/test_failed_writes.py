"""A write that fails leaves nothing that a second try would be refused for."""

import resource
from contextlib import contextmanager

import pytest

from engine.onboard.plan import Wishes, copy_bundled, plan_workload
from engine.workload.load import load_workload


@contextmanager
def files_of_at_most(size):
    """Python ignores SIGXFSZ, so a longer write fails as on a full disk, for root too."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_half_a_copy_of_a_workload_is_removed(tmp_path):
    files = load_workload("moe").files
    with pytest.raises(OSError, match="too large"), files_of_at_most(len(files["seed.cu"]) - 1):
        copy_bundled("moe", tmp_path)
    folder = copy_bundled("moe", tmp_path)
    assert {each.name: each.read_bytes() for each in folder.iterdir()} == files


def test_half_a_manifest_is_removed(tmp_path):
    (program := tmp_path / "a.cu").write_text("int main() {}\n")
    plan = plan_workload(program, None, Wishes())
    with pytest.raises(OSError, match="too large"), files_of_at_most(20):
        plan.write()
    plan.write()
    assert plan.manifest.read_text() == plan.text
