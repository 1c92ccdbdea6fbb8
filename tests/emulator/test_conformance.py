"""Programs that check their own results, run on the emulator's stand-ins and on the real thing.

Passing on both is what keeps the stand-ins from drifting.
"""

import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from engine.confine.process import Process
from engine.evaluate.pool import WorkerPool
from engine.machine.gpus import find_gpus
from engine.machine.placing import Placing
from engine.machine.target import choose_target
from engine.machine.toolchain import find_toolchain
from tests.conftest import ROOT

FOLDER = ROOT / "tests/data/conformance"
THREADS = ROOT / "tests/data/corpus/threads"
PROGRAMS = sorted(path.stem for path in FOLDER.glob("*.cu"))
CUDA_PROGRAMS = [name for name in PROGRAMS if name != "mpi"]
RANKS = {"mpi": 3, "collectives": 3}
SECONDS = 25


def source_of(name):
    return (FOLDER / f"{name}.cu").read_text()


@pytest.fixture
def emulate(cuco, emulator, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def check(path, *flags, code):
        layout = ("--target", "emulator", "--ranks", RANKS.get(path.stem, 2))
        return json.loads(cuco("check", path, *layout, *flags, "--json", code=code).stdout)

    return check


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_passes_in_the_emulator(name, emulate):
    assert emulate(FOLDER / f"{name}.cu", code=0)["findings"] == []


@pytest.mark.parametrize(
    ("name", "culprit"),
    [
        ("tensor_cores", "load_matrix_sync(left, tile[0]"),
        ("async_copies", "__pipeline_memcpy_async(&stages"),
        ("ptx", 'asm volatile("ldmatrix'),
        ("gemms", "cublasSgemm(handle, kAsIs, kAsIs, kM / 2"),
    ],
)
def test_a_race_through_a_stand_in_names_the_callers_line(name, culprit, emulate):
    line = source_of(name).partition(culprit)[0].count("\n") + 1
    findings = emulate(FOLDER / f"{name}.cu", "-D", "FAULT", code=1)["findings"]
    assert any(each["kind"] == "race" and line in each["lines"] for each in findings), findings


def test_an_asynchronous_copy_is_not_there_before_its_wait(emulate):
    assert emulate(FOLDER / "async_copies.cu", "-D", "TOO_EARLY", code=1)["verdict"] == "fail"


def test_a_wrong_answer_in_one_lane_fails(emulate, tmp_path):
    copy = shutil.copytree(FOLDER, tmp_path / "copy") / "warps.cu"
    copy.write_text(source_of("warps").replace("lane > 28", "lane > 29"))
    assert emulate(copy, code=1)["verdict"] == "fail"


def one_source():
    """Every program in a namespace of its own, so that CUDA's headers are compiled once."""
    includes = re.findall(r"^#include .+", "".join(map(source_of, CUDA_PROGRAMS)), re.MULTILINE)
    programs = [f'namespace {name} {{\n#include "{name}.cu"\n}}' for name in CUDA_PROGRAMS]
    choices = [
        f'if (!strcmp(argv[1], "{name}")) _exit(threads::run({name}::main, {RANKS.get(name, 1)}));'
        for name in CUDA_PROGRAMS
    ]
    return "\n".join([*includes, *programs, "int main(int, char** argv) {", *choices, "}"])


def build(tools, arch, folder):
    (folder / "all.cu").write_text(one_source())
    libraries = (tools.nccl, tools.cublas, tools.cudart)
    command = [
        tools.nvcc.path,
        *("-std=c++20", "--expt-relaxed-constexpr", "--extended-lambda", "-cudart=none"),
        f"-gencode=arch={arch.replace('sm', 'compute')},code={arch}",
        *(f"-I{each}" for each in (FOLDER, THREADS, *(each.header.parent for each in libraries))),
        folder / "all.cu",
        *(flag for library in libraries for flag in library.link_flags()),
        *("-lpthread", "-o", folder / "all"),
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return folder / "all"


def failure_of(command, environment, folder, ranks):
    with closing(Process(command, environment, folder)) as process:
        with suppress(subprocess.TimeoutExpired):
            process.popen.wait(SECONDS)
        code, log = process.popen.returncode, process.log()
    if code == 0 and log.count("PASS") == ranks:
        return ""
    return f"{command[-1]}: {'timed out' if code is None else f'status {code}'}\n{log}\n"


@pytest.mark.nvcc
def test_they_build_with_nvcc(tmp_path):
    build(find_toolchain(), "sm_90", tmp_path)


@pytest.mark.gpu
def test_they_pass_on_a_card(tmp_path):
    tools, gpu = find_toolchain(), find_gpus()[0]
    program = build(tools, gpu.arch, tmp_path)
    target = choose_target(Placing("shared-gpu", "hbm", 3), [gpu], tools.nccl)
    environment = tools.environment() | target.environment(None)

    def run(name):
        # Only ranks that share a card need every kernel loaded first, and that takes seconds.
        loading = {} if name in RANKS else {"CUDA_MODULE_LOADING": "LAZY"}
        return failure_of([program, name], environment | loading, tmp_path, RANKS.get(name, 1))

    # Its ranks wait for each other, so it may not share the card with a session.
    with WorkerPool(None, [gpu.uuid], 0).turn(), ThreadPoolExecutor(4) as pool:
        if failures := "".join(pool.map(run, CUDA_PROGRAMS)):
            pytest.fail(failures, pytrace=False)


@pytest.mark.skipif(not shutil.which("ompi_info"), reason="Open MPI is not installed")
def test_the_mpi_program_passes_on_open_mpi(tmp_path):
    program = tmp_path / "mpi"
    compiler = ["mpicxx", "-std=c++20", "-DOMPI_SKIP_MPICXX", "-x", "c++"]
    subprocess.run([*compiler, FOLDER / "mpi.cu", "-o", program], check=True)
    command = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", "3", program]
    this_machine_only = {"OMPI_MCA_btl": "self,vader", "OMPI_MCA_plm": "^rsh"}
    assert failure_of(command, this_machine_only, tmp_path, 3) == ""
