"""Finding tools and cards, and what follows from them."""

import json
from pathlib import Path

import pytest

from engine.errors import CucoError, MachineError
from engine.evaluate.checks import unseen_cases
from engine.machine import target, toolchain
from engine.machine.gpus import Gpu, visible
from engine.machine.placing import Placing
from engine.machine.target import choose_target
from engine.machine.toolchain import Library

GPUS = [Gpu("Card", f"GPU-{letter * 4}", "sm_90") for letter in "abcd"]


def nccl(*version):
    return Library(Path("nccl.h"), Path("libnccl.so.2"), version)


@pytest.fixture(autouse=True)
def one_node(monkeypatch):
    monkeypatch.setattr(target, "all_are_peers", lambda gpus: True)
    monkeypatch.setattr(target, "why_no_gin", lambda: "GIN needs an RDMA network card")


@pytest.mark.parametrize(
    ("placing", "cards", "expected"),
    [
        (("auto", None, 2), 1, ("shared-gpu", "hbm", "measured (shared GPU)", set())),
        (("auto", None, 2), 4, ("gpu", None, "measured", {"gin", "hybrid"})),
        (
            ("auto", "pcie", 2),
            4,
            (
                "shared-gpu",
                "pcie",
                "measured (shared GPU)",
                {"host", "copy-engine", "lsa", "hybrid"},
            ),
        ),
    ],
)
def test_auto_takes_the_best_target(placing, cards, expected):
    chosen = choose_target(Placing(*placing), GPUS[:cards], nccl(2, 32, 7))
    assert (chosen.name, chosen.link, chosen.timing, set(chosen.lacking)) == expected


@pytest.mark.parametrize(
    ("placing", "version", "words"),
    [
        (("shared-gpu", None, 2), (2, 28, 9), "is NCCL 2.28.9, and shared-gpu on hbm needs 2.30.3"),
        (("shared-gpu", "pcie", 2), (2, 30, 4), "needs 2.30.5"),
        (("shared-gpu", None, 9), (2, 32, 7), "at most 8 ranks"),
        (("gpu", None, 5), (2, 32, 7), "need 5 GPUs"),
        (("gpu", "pcie", 2), (2, 32, 7), "only to shared-gpu"),
        (("gpu", None, 4, 2), (2, 32, 7), "the gpu target is one host"),
        (("shared-gpu", "pcie", 4, 3), (2, 32, 7), "evenly over 3 nodes"),
        (("shared-gpu", "pcie", 4, 1), (2, 32, 7), "at least two"),
        (("shared-gpu", "hbm", 4, 2), (2, 30, 4), "needs 2.30.5"),
    ],
)
def test_an_impossible_target_is_refused(placing, version, words):
    with pytest.raises(CucoError, match=words) as caught:
        choose_target(Placing(*placing), GPUS, nccl(*version))
    assert caught.value.exit_code == 2


@pytest.mark.parametrize(
    ("ranks", "cards", "counts"),
    [(2, 4, [2, 2, 3]), (2, 2, [2, 2, 1]), (3, 3, [3, 3, 2]), (1, 1, [1, 1])],
)
def test_checks_include_another_rank_count_that_fits(moe, ranks, cards, counts):
    cases = unseen_cases(
        moe, choose_target(Placing("gpu", None, ranks), GPUS[:cards], nccl(2, 32, 7))
    )
    assert [case.ranks for case in cases] == counts
    assert all(case.shape["tokens"] % 2 for case in cases)


@pytest.mark.parametrize(
    ("setting", "indexes"), [(None, [0, 1, 2, 3]), ("", []), ("2, 0", [2, 0]), ("GPU-b,-1,3", [1])]
)
def test_visible_devices(setting, indexes):
    assert visible(GPUS, setting) == [GPUS[index] for index in indexes]


@pytest.fixture
def old_nccl(tmp_path, monkeypatch):
    for folder in ("include", "lib"):
        (tmp_path / folder).mkdir()
    header = "#define NCCL_MAJOR 2\n#define NCCL_MINOR 27\n#define NCCL_PATCH 7\n"
    (tmp_path / "include/nccl.h").write_text(header)
    (tmp_path / "lib/libnccl.so.2").touch()
    monkeypatch.setenv("NCCL_HOME", str(tmp_path))


@pytest.mark.nvcc
def test_too_old_an_nccl(old_nccl, repo, cuco):
    message = cuco("run", "moe", "--target", "shared-gpu", code=2).stderr
    assert "nccl.h is NCCL 2.27.7" in message
    assert "pip install --upgrade nvidia-nccl-cu13" in message
    checked = json.loads(cuco("check", "moe", "--build-only", "--json", code=125).stdout)
    assert checked["verdict"] == "unsupported"


def test_doctor_names_what_is_missing_and_the_fix(old_nccl, repo, cuco, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    items = {item["name"]: item for item in json.loads(cuco("doctor", "--json").stdout)}
    assert [items[name]["ok"] for name in ("git", "repository", "NCCL", "GPU")] == [
        True,
        True,
        False,
        False,
    ]
    assert items["NCCL"]["remedy"] in cuco("doctor").stdout


def test_doctor_fails_without_the_essentials(cuco, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "apt-get install g++" in cuco("doctor", code=1).stdout


def test_a_wrong_cuda_home_is_not_passed_over(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    with pytest.raises(MachineError, match="nvcc was not found in CUDA_HOME"):
        toolchain.find_nvcc()


def test_without_a_gpu_the_emulator_needs_no_nccl(old_nccl, emulator, repo, cuco, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert json.loads(cuco("check", "moe", "--json").stdout)["timing"] == "modelled"
