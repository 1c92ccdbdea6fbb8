"""Programs with their own main, on the emulator and on a card."""

import json
import shutil
from pathlib import Path

import pytest

from engine.evaluate.results import RejectedError
from engine.fastpath.convert.rewrite import convert
from engine.space.directive import Backend
from engine.standalone.breaking import without_communication
from engine.standalone.printed import read_rank
from engine.workload.load import load_workload
from tests.conftest import ROOT, git
from tests.data.programs import source_of
from tests.support.scripted_model import adding, model_fixture  # noqa: F401

AVERAGE = ROOT / "tests/data/standalone/average.cu"
VERDICT = 'printf("Verification: %s\\nTime: %.4f ms\\n", wrong ? "FAIL" : "PASS", ms);'

pytestmark = pytest.mark.usefixtures("emulator")


@pytest.fixture(autouse=True)
def average(repo):
    return Path(shutil.copy(AVERAGE, repo))


@pytest.fixture
def check(cuco):
    def kinds(*arguments, code=0):
        found = json.loads(cuco("check", *arguments, "--json", code=code).stdout)
        return [each["kind"] for each in found["findings"]]

    return lambda *arguments, code=0: kinds(*arguments, "--target", "emulator", code=code)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_knobs_are_ranked_by_the_clock_and_a_blind_check_is_kept_in_sight(
    cuco, average, status, listed
):
    edit(average, '"PASS", ms)', '"PASS", 1.0 / kPasses)')  # what it prints favours the slowest
    flags = "-DBLIND", "--target", "emulator", "--candidates", 2, "--headless"
    assert "cannot be trusted" in cuco("run", "average.cu", *flags).stderr
    cuco("resume", "--candidates", 9, "--headless")
    assert len(listed()) == 3
    assert status()["best"]["knobs"] == {"kPasses": 1}
    assert status()["timing"] == "modelled (self-reported check)"
    assert "cannot be trusted" in status()["warnings"][0]
    assert "Modelled on" in cuco("timeline").stdout


def test_the_fast_path_gives_generation_0_and_a_model_goes_on(cuco, repo, model, listed):
    (repo / "app").mkdir()
    (repo / "sizes.h").write_text("const int kUnused = 1;\n")
    (repo / "app/pipeline.cu").write_text('#include "../sizes.h"\n' + source_of("pipeline.cu"))
    flags = "--target", "emulator", "--candidates", 3, "--headless", *model.flags
    cuco("run", "app/pipeline.cu", *flags)
    assert [(each["origin"], each["status"]) for each in listed()] == [
        *(("seed", "verified"), ("fast-path", "verified"), ("model", "verified"))
    ]
    files = git("ls-tree", "-r", "--name-only", "cuco/pipeline-1/all")
    assert files.split() == ["app/pipeline.cu", "notes.txt", "sizes.h"]
    prompt = model.asked("code")[0].system
    assert "its own `main`" in prompt
    assert not [word for word in ("A harness", "cuco.h", "`step`") if word in prompt]


def test_a_sound_check_gets_no_warning_and_the_time_can_be_bounded(check):
    assert check("average.cu", "--max-ms", 10) == []
    assert check("average.cu", "--max-ms", 0.001, code=1) == ["slow"]


@pytest.mark.parametrize("backend", [Backend.LSA, Backend.GIN])
def test_transfers_from_the_device_are_broken_too(check, backend):
    (path := Path("device.cu")).write_text(convert(source_of("pipeline.cu"), backend).source)
    assert check(path) == []
    edit(path, "wrong += result[i] != value;", "")
    assert check(path) == ["blind"]


def test_a_version_must_keep_every_ranks_verdict(check, average):
    edit(average, VERDICT, f"if (rank < kPasses) {VERDICT}")
    shutil.copy(average, version := Path("version.cu"))
    edit(version, "kPasses = 3", "kPasses = 1")
    assert check(average, version, code=1) == ["protocol"]
    assert check(version) == []  # as a seed, it may report from rank 0 alone


def test_a_search_needs_a_verdict(cuco, average):
    edit(average, VERDICT, "")
    refusal = cuco("run", "average.cu", "--target", "emulator", "--headless", code=2).stderr
    assert "no rank prints `Verification: PASS`" in refusal


def test_a_check_needs_no_sound_markers(check, average):
    edit(average, "EVOLVE-BLOCK-END", "EVOLVE-BLOCK-START")
    assert check(average, "-DBLIND") == ["blind"]


def test_an_evaluators_cuda_is_checked_for_races_and_its_check_for_blindness(cuco, average):
    Path("lenient.py").write_text("def evaluate(path):\n    return {'combined_score': 1}\n")
    assert "blind" in cuco("check", average, "--evaluator", "lenient.py").stdout
    edit(average, "out[at] =", "out[0] =")
    assert "race" in cuco("check", average, "--evaluator", "lenient.py", code=1).stdout


@pytest.mark.parametrize(
    ("output", "printed"),
    [
        ("Verification: PASS (roughly)\nTime: 1.5 ms\nTime: 0.1 ms\n", (1, 1.5)),
        ("[1] Time: 2e-1ms\r\nSet-up Time: 9 ms\nVerification: max error 0\n", (0, 0.2)),
        ("Verification: MISMATCH\n", None),
        ("Verification: PASS\nTime: nan ms\n", None),
        ("Verification: PASS\nTime: -1 ms\n", None),
    ],
)
def test_what_a_rank_may_print(output, printed):
    if printed:
        assert read_rank(output, 0, "") == printed
    else:
        with pytest.raises(RejectedError):
            read_rank(output, 0, "")


@pytest.mark.nvcc
def test_broken_programs_still_build_with_nvcc(cuco):
    source = convert(source_of("pipeline.cu"), Backend.GIN).source
    source += "__global__ void k(ncclWindow_t w) { *(int*)ncclGetLsaPointer(w, 0, 1) = 1; }\n"
    source += "void f(ncclComm_t c) { ncclAllReduce(0, 0, 1, ncclInt, ncclSum, c, 0); }\n"
    Path("device.cu").write_text(source)
    Path("broken.cu").write_text(next(without_communication(load_workload("device.cu"))).seed)
    assert "built, not run" in cuco("check", "broken.cu", "--build-only", "--arch", "sm_90").stdout


@pytest.mark.gpu
@pytest.mark.parametrize(("flags", "kinds"), [((), ["note"]), (("-DBLIND",), ["note", "blind"])])
def test_two_processes_share_a_card_and_are_broken_there(cuco, average, monkeypatch, flags, kinds):
    """The header is not emulated, so the blind check is a run on the card too."""
    edit(average, "#include <vector>", "#include <vector>\n#include <cuda/version>")
    Path(".cuco").mkdir()
    Path(".cuco/config.toml").write_text("[measure]\nruns = 1\n")
    found = json.loads(cuco("check", average, "--target", "shared-gpu", *flags, "--json").stdout)
    assert [each["kind"] for each in found["findings"]] == kinds
    assert (found["ms"] > 0, found["timing"]) == (True, "self-reported (shared GPU)")
