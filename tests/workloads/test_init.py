"""`cuco init`, on programs that were not written for it."""

import shutil
from pathlib import Path

import pytest

from engine.workload.load import load_workload
from tests.conftest import ROOT

MAIN = """\
// mpirun -np 8 ./app
#include <cublas_v2.h>
#include <curand.h>
#include <stdio.h>
#include <util/log.h>
#include "../common/checks.h"
#include "generated.h"
#define RANKS 4
#define BS 128
constexpr int kRows = 7, kOther = 1;
const int kTileWidth = 16;
__global__ void fill(float* x) { x[threadIdx.x] = 1; }
int main() {
  int size;
  MPI_Init(0, 0);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size != RANKS) return 1;
  fill<<<1, BS>>>(0);
  // printf("Verification: PASS");
  std::cout << "Time: " << 1.5 << " ms" << std::endl;
}
"""


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def test_it_finds_the_parts_of_a_program_that_is_spread_over_folders(cuco, repo):
    write(
        {
            "code/app/main.cu": MAIN,
            "code/common/checks.h": "",
            "code/include/util/log.h": "",
            "code/src/log.cpp": "#include <zlib.h>\n#pragma omp parallel\n",
            "code/test/checks.cu": "int main() {}",
        }
    )
    said = cuco("init", "code/app/main.cu", "-D", "N=2", "--arg", 'say "hi"').stdout
    spec = load_workload("code").spec
    assert (spec.kind, spec.source, spec.ranks) == ("standalone", "app/main.cu", 4)
    assert spec.arguments == ('say "hi"',)
    assert spec.build.model_dump(exclude_defaults=True) == {
        "sources": ("src/log.cpp",),
        "include": ("include",),
        "defines": ("N=2",),
        "flags": ("-Xcompiler=-fopenmp",),
        "libraries": ("cublas", "curand", "z"),
    }
    for words in (
        "lacks `Verification: PASS`",
        "prints `Time: X ms`",
        "no evolve markers",
        "  BS (line 9), kTileWidth (line 11)\n",
        "the folder of generated.h to `include`",
        "`cuco run ./code`",
    ):
        assert words in said


def test_headers_from_outside_the_repository_stay_there(cuco, repo, tmp_path):
    write({tmp_path / "opt/include/far.h": "", "a.cu": '#include "far.h"\nint main() {}'})
    cuco("init", "a.cu", "-I", tmp_path / "opt/include")
    workload = load_workload(".")
    assert workload.spec.build.include == (str(tmp_path / "opt/include"),)
    assert (sorted(workload.files), workload.spec.ranks) == (["a.cu", "workload.toml"], 1)


def test_a_harnessed_source_gets_its_shape_and_outputs_and_then_passes(cuco, repo, emulator):
    shutil.copy(ROOT / "docs/examples/2-harnessed/smooth.cu", repo)
    said = cuco("init", "smooth.cu").stdout
    assert "Set rows, width under [shape]" in said and "ncclAllGather (line " in said
    spec = load_workload(".").spec
    assert (spec.kind, list(spec.outputs)) == ("harnessed", ["all"])
    cuco("check", ".", "--target", "emulator")


def test_a_standalone_program_in_several_files_is_converted_as_described(cuco, repo, emulator):
    text = (ROOT / "docs/examples/1-standalone/smooth.cu").read_text()
    own = "float value_at(size_t index) { return index % 251; }"
    write(
        {
            "app/smooth.cu": text.replace(own, '#include "values.h"'),
            "include/values.h": "float value_at(size_t index);",
            "lib/values.cpp": "#include <cstddef>\n" + own.replace("251", "MODULUS"),
        }
    )
    cuco("init", "app/smooth.cu", "-D", "MODULUS=7", "--arg", 4)
    assert "written" in cuco("convert", ".", "--backend", "lsa").stdout


def test_a_file_in_any_language_can_have_an_evaluator(cuco, repo):
    write({"pack.py": "# EVOLVE-BLOCK-START\n# EVOLVE-BLOCK-END\n", "score.py": ""})
    assert "--evaluator" in cuco("init", "pack.py", code=2).stderr
    cuco("init", "pack.py", "--evaluator", "score.py")
    assert load_workload(".").spec.evaluator == "score.py"


def test_nothing_is_overwritten(cuco, repo):
    write({"a.cu": "int main() {}", "workload.toml": "# mine"})
    assert "never overwritten" in cuco("init", "a.cu", code=2).stderr
    assert 'source = "a.cu"' in cuco("init", "a.cu", "--print").stdout
    assert cuco("init", "a.cu", "--mark").stdout.startswith("kept")
    assert Path("workload.toml").read_text() == "# mine"


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        ("int main() {}\n// EVOLVE-BLOCK-START\n", (), "a.cu:2: this EVOLVE-BLOCK-START is never"),
        ("int main() {}", ("-D", "N=$HOME"), "gives it to a shell"),
        ("CUCO_WORKLOAD(A, B)", ("--arg", "1"), "Leave out --arg"),
    ],
)
def test_after_a_refusal_nothing_has_been_written(cuco, repo, text, flags, words):
    write({"a.cu": text})
    assert words in cuco("init", "a.cu", *flags, code=2).stderr
    assert not Path("workload.toml").exists()


def test_a_bundled_workload_is_copied_once_and_its_name_then_means_the_copy(
    cuco, repo, monkeypatch
):
    (repo / "inner").mkdir()
    monkeypatch.chdir("inner")
    cuco("init", "Ring_Attention")
    copy = load_workload("ring_attention", repo)
    assert copy.folder == repo / "workloads/ring_attention"
    assert copy.files == load_workload("ring_attention").files
    assert "never overwritten" in cuco("init", "ring_attention", code=2).stderr
    assert "Did you mean 'moe'" in cuco("init", "mo", code=2).stderr


def test_a_called_function_brings_the_nearest_source_that_defines_it(cuco, repo):
    write(
        {
            "mine/main.cu": "void launch();\nvoid unused();\nint main() { launch(); }",
            "mine/kernels.cu": "void tick();\nvoid launch() { tick(); }",
            "mine/spare.cu": "void unused() {}",
            "other/kernels.cu": "void launch() {}",
            "other/main.cu": "void tick() {}\nint main() {}",
            "util/clock.cpp": "void tick() {}",
        }
    )
    cuco("init", "mine/main.cu")
    assert load_workload(".").spec.build.sources == ("mine/kernels.cu", "util/clock.cpp")


def test_the_source_names_its_workload_when_the_manifest_is_further_up(cuco, repo, emulator):
    text = (ROOT / "docs/examples/2-harnessed/smooth.cu").read_text()
    write({"app/smooth.cu": f'#include "../one.h"\n{text}', "one.h": ""})
    assert "cuco init" in cuco("check", "app/smooth.cu", code=2).stderr
    cuco("init", "app/smooth.cu")
    assert load_workload("app/smooth.cu").folder == repo
    cuco("check", "app/smooth.cu", "--target", "emulator")


@pytest.mark.parametrize(
    ("text", "flags", "step", "is_needed"),
    [
        ("#ifdef USE_MPI\nMPI_Init(0, 0);\n#endif", (), 'Add "USE_MPI"', True),
        ("#ifdef USE_MPI\nMPI_Init(0, 0);\n#endif", ("-DUSE_MPI=1",), 'Add "USE_MPI"', False),
        ("#ifdef DEBUG\nf();\n#endif\nMPI_Init(0, 0);", (), 'Add "DEBUG"', False),
        ("ncclCommInitAll(0, 2, 0);", (), "Give each GPU a process", True),
        ("// ncclCommInitAll(0, 2, 0);", (), "Give each GPU a process", False),
    ],
)
def test_a_program_that_does_not_start_mpi_is_told_how(cuco, repo, text, flags, step, is_needed):
    write({"a.cu": f"int main() {{\n{text}\n}}"})
    assert (step in cuco("init", "a.cu", *flags).stdout) == is_needed


def test_a_comment_about_the_verdict_is_no_promise_of_one(cuco, repo, emulator):
    write({"a.cu": '// To do: print "Verification: PASS".\nint main() {}'})
    cuco("init", "a.cu")
    cuco("check", ".", "--target", "emulator")
    write({"a.cu": '#include <cstdio>\nint main(int n, char**) { if (!n) puts("Verification:"); }'})
    assert "no rank prints" in cuco("check", ".", "--target", "emulator", code=1).stdout


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("void launch(int);\nint main() { launch(1); }", 125, "it uses launch(int), which neither"),
        (
            "#include <pthread.h>\nint main() { pthread_t t; pthread_create(&t, 0, 0, 0); }",
            125,
            "a second host thread",
        ),
    ],
)
def test_what_the_emulator_lacks_is_named(cuco, repo, emulator, text, code, words):
    write({"a.cu": text})
    assert words in " ".join(
        cuco("check", "a.cu", "--target", "emulator", code=code).stdout.split()
    )
