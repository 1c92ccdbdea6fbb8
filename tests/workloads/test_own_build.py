"""A workload's own sources, headers, flags, libraries and environment."""

import json
import shutil
import subprocess
from contextlib import closing

import pytest

from engine.confine import sight
from engine.errors import InputError
from engine.evaluate.build import Builder
from engine.machine import toolchain
from engine.workload.load import load_workload
from tests.conftest import ROOT, git

OWN_FILES = [
    *("inc/math/scale.h", "inc/math/sizes.h", "lib/scale.cu", "lib/sizes.c"),
    *("seed.cu", "workload.toml"),
]


@pytest.fixture
def folder(repo):
    return shutil.copytree(ROOT / "tests/data/several_files", repo / "my workload")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def install_library(prefix, answer=42):
    """As a wheel does: there is no libanswer.so, only the file with the version."""
    for part in ("include", "lib"):
        (prefix / part).mkdir(parents=True, exist_ok=True)
    (prefix / "include/answer.h").write_text("int answer();\n")
    command = ["g++", "-shared", "-fPIC", "-xc++", "-", "-o", prefix / "lib/libanswer.so.1"]
    subprocess.run(command, input=f"int answer() {{ return {answer}; }}", text=True, check=True)


@pytest.fixture
def prefix(folder, tmp_path, monkeypatch):
    """Of a library outside the repository, which the workload now calls."""
    install_library(prefix := tmp_path / "opt dir")
    monkeypatch.setenv("ANSWER_HOME", str(prefix))
    keys = '"$ANSWER_HOME/include"]\nlibraries = ["answer"]\nlibrary_folders = ["$ANSWER_HOME/lib"]'
    edit(folder / "workload.toml", '"inc"]', f'"inc", {keys}')
    edit(folder / "seed.cu", "#include <cstdlib>", "#include <answer.h>")
    edit(folder / "seed.cu", "if (!told", "if (answer() != 42 || !told")
    return prefix


def checked(cuco, folder, *flags, code=0):
    return json.loads(cuco("check", folder, "--json", *flags, code=code).stdout)


def test_the_emulator_builds_every_source_and_sets_the_environment(cuco, folder, emulator):
    assert checked(cuco, folder, "--target", "emulator")["verdict"] == "pass"
    edit(folder / "lib/scale.cu", "if (i < count) to[i]", "if (i < count) to[0]")
    race = checked(cuco, folder, "--target", "emulator", code=1)["findings"][0]
    assert race["kind"] == "race" and "scale.cu:5" in race["message"]


def test_a_library_that_the_emulator_cannot_link_is_named(cuco, folder, prefix, emulator):
    report = checked(cuco, folder, "--target", "emulator", code=125)
    assert "the emulator cannot link libanswer" in report["findings"][0]["message"]


@pytest.mark.nvcc
def test_nvcc_links_an_installed_library_that_a_worker_can_then_load(folder, prefix, build_cache):
    workload, tools = load_workload(str(folder)), toolchain.find_toolchain()

    def build():
        with closing(Builder(tools, "sm_90", build_cache)) as builder:
            return builder.candidate(workload, workload.seed).result()

    library, env = build(), workload.environment(tools.environment())
    needed = subprocess.run([shutil.which("ldd"), library], env=env, capture_output=True, text=True)
    assert str(prefix / "lib/libanswer.so.1") in needed.stdout
    assert prefix / "lib" in sight.for_worker(library, env)
    assert env["SEVERAL_FILES"] == "good day"
    assert build() == library
    install_library(prefix, answer=43)
    assert build() != library


@pytest.mark.nvcc
def test_nvcc_takes_every_kind_of_flag_that_is_allowed(folder, build_cache):
    flags = (
        "-O3 -g -w -lineinfo -std=c++20 -U OLD --use_fast_math --fmad=false --ftz true "
        "--prec-div=false --prec-sqrt=false --restrict --extended-lambda -maxrregcount 64 "
        "--extra-device-vectorization --diag-suppress=177,550 -Xptxas -v,-dlcm=cg "
        "-Xcompiler -O3,-march=x86-64,-fopenmp"
    )
    (folder / "workload.toml").write_text(f'[build]\nflags = ["{flags}"]')
    (folder / "seed.cu").write_text('__global__ void f() {}\nextern "C" void cuco_create() {}')
    workload = load_workload(str(folder))
    with closing(Builder(toolchain.find_toolchain(), "sm_90", build_cache)) as builder:
        assert builder.candidate(workload, workload.seed).result().is_file()


@pytest.mark.gpu
def test_on_a_card_it_runs_with_its_library_and_environment(
    cuco, folder, prefix, emulator, shared_builds
):
    report = checked(cuco, folder, "--target", "shared-gpu", code=125)
    assert report["verdict"] == "unchecked" and report["ms"] > 0


def test_the_first_commit_has_the_sources_and_the_headers_that_they_reach(cuco, folder, table):
    (folder / "inc/unused.h").write_text("")
    cuco("run", folder, "--headless", "--candidates", 1, "--session", "one")
    files = git("ls-tree", "-r", "--name-only", "cuco/one/best:my workload").splitlines()
    assert files == OWN_FILES


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('[build]\nflags = ["-ccbin", "clang++"]', "can run a program"),
        ('[build]\nflags = ["-Xcompiler", "-Wall,-fplugin=x.so"]', "can run a program"),
        ('[build]\nflags = ["-Xcompiler=-Wa,-x"]', "not among the flags"),
        ('[build]\nflags = ["-Xlinker=-Bsymbolic"]', "replace the calls"),
        ('[build]\nflags = ["--cudart static"]', "share one CUDA runtime"),
        ('[build]\nflags = ["--default-stream", "per-thread"]', "renames the CUDA calls"),
        ('[build]\nflags = ["-arch=sm_80"]', "the card's"),
        ('[build]\nflags = ["-rdc=true"]', "through a header"),
        ('[build]\nflags = ["-Iinc"]', "`include`"),
        ('[build]\nflags = ["-O2 -lz"]', "`libraries`"),
        ('[build]\nflags = ["-DN=$(nproc)"]', "gives it to a shell"),
        ('[build]\ndefines = ["N=`nproc`"]', "gives it to a shell"),
        ('[build]\nlibraries = ["libz.so"]', "as it would follow -l"),
        ('[build]\nsources = ["../other.cu"]', "outside the workload's folder"),
        ('[build]\nsources = ["gone.cu"]', "gone.cu: No such file"),
        ('[build]\ninclude = ["gone"]', "not a folder"),
        ('[build]\ninclude = ["$NO_SUCH_HOME/include"]', "NO_SUCH_HOME, which is not set"),
        ('[environment]\nLD_PRELOAD = "x.so"', "loads other code"),
        ('[environment]\nCUDA_VISIBLE_DEVICES = "1"', "the harness sets it"),
        ('libraries = ["curand"]', "[build]"),
    ],
)
def test_what_cannot_be_built_or_would_unhook_the_harness_is_refused(folder, table, words):
    (folder / "workload.toml").write_text(table)
    with pytest.raises(InputError) as caught:
        load_workload(str(folder)).arguments()
    assert words in caught.value.cause


def test_cublas_may_be_named_in_either_place(folder):
    for text in ('libraries = ["cuBLAS"]', '[build]\nlibraries = ["cublasLt", "nccl"]'):
        (folder / "workload.toml").write_text(text)
        workload = load_workload(str(folder))
        assert workload.spec.uses_cublas and workload.arguments().linker == ()
