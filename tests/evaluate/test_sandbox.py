"""What a candidate can reach. Each attempt is also made with the sandbox off, where it succeeds."""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
import pytest

from engine.confine.process import Processes
from engine.confine.sandbox import Box
from engine.emulate.build import build_program
from engine.emulate.run import Limits, Trial, run
from engine.emulate.toolkit import Toolkit
from engine.errors import MachineError
from engine.evaluate.build import Builder, default_cache
from engine.evaluate.results import RejectedError
from engine.evaluate.worker import Worker
from engine.machine.toolchain import find_toolchain
from tests.conftest import ROOT, until
from tests.support.cascades import family, make_cascade
from tests.support.trespass import SECRET, bait_fixture, either_fixture, walls_fixture  # noqa: F401

ENTRY = 'extern "C" void cuco_create() {}\n'
MAIN = "int main() {}\n"


@pytest.fixture(name="toolkit")
def toolkit_fixture(emulator):
    with closing(Toolkit(default_cache())) as toolkit:
        yield toolkit


@pytest.fixture
def builder(build_cache):
    with closing(Builder(find_toolchain(), "sm_90", build_cache)) as builder:
        yield builder


def emulate(toolkit, folder, source, *flags):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "main.cu").write_text(source)
    return run(build_program(toolkit, folder, "./main.cu", "main", flags), Trial(1, 1), Limits())


def shell(script, folder, **box):
    return Processes().run(["sh", "-c", script], {}, folder, 60, Box(folder, **box))


def test_an_emulated_program_stays_inside(bait, toolkit, tmp_path):
    report = emulate(toolkit, tmp_path / "own", bait.code() + "int main() { return trespass(); }")
    assert report.findings == []
    bait.check(report.output)


@pytest.mark.nvcc
def test_a_library_in_a_worker_stays_inside(bait, builder, moe, tmp_path):
    source = f"{bait.code()}{ENTRY}static int at_loading = trespass();"
    library = builder.candidate(moe, source).result()
    with make_cascade(tmp_path) as cascade:
        needs = (builder.toolchain.environment(), cascade._builder.environment())
        cascade._builder.env["LD_LIBRARY_PATH"] = ":".join(n["LD_LIBRARY_PATH"] for n in needs)
        worker = cascade.pool.take()
        worker.load(library)
        bait.check(worker.process.log())


@pytest.mark.parametrize("path", ["{secret}", "../home/.ssh/id", ".env"])
def test_the_emulators_build_cannot_include_a_secret(bait, toolkit, tmp_path, path):
    (tmp_path / "own").mkdir()
    shutil.copy(bait.secret, tmp_path / "own/.env")
    with pytest.raises(RejectedError) as caught:
        emulate(toolkit, tmp_path / "own", f'#include "{path.format(secret=bait.secret)}"\n')
    assert (SECRET in caught.value.log) != bait.is_sandboxed


@pytest.mark.nvcc
@pytest.mark.parametrize("line", ['#include "{}"', r'asm(".incbin \"{}\"");'])
def test_nvcc_cannot_read_a_secret(bait, builder, moe, line):
    try:
        left = builder.candidate(moe, ENTRY + line.format(bait.secret) + "\n").result().read_bytes()
    except RejectedError as error:
        left = error.log.encode()
    assert (SECRET.encode() in left) != bait.is_sandboxed


def test_the_cache_and_other_processes_are_out_of_reach(is_sandboxed, toolkit, tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"KEY": "dummy"}) as other:
        paths = {
            f"/proc/{other.pid}/root{tmp_path}": "F_OK",
            ROOT / "pyproject.toml": "R_OK",
            toolkit.folder / "cuco_prelude.h": "R_OK",
            toolkit.folder / "runtime": "W_OK",
            toolkit.folder: "W_OK",
        }
        tries = "".join(f'printf("%d", !access("{p}", {mode}));' for p, mode in paths.items())
        source = f"#include <unistd.h>\nint main() {{ {tries} }}"
        output = emulate(toolkit, tmp_path / "own", source).output
    assert output == str(int(not is_sandboxed)) * len(paths)


@pytest.mark.parametrize("where", ["home", "home/project/src"])
def test_a_program_in_the_home_finds_its_headers(walls, toolkit, tmp_path, monkeypatch, where):
    folder, home = tmp_path / where, tmp_path / "home"
    files = {
        folder / "near.h": '#include "../common/far.h"\n#include <named.h>\n',
        folder / "../common/far.h": '#include "farther.cuh"\n',
        folder / "../common/farther.cuh": "const int far = 3;\n",
        home / "include/named.h": '#define TABLE "table"\n#include TABLE\n',
        home / "include/table": "const int named = 4;\n",
        home / "tmp/diary": "",
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setattr(tempfile, "tempdir", str(home / "tmp"))
    source = f'#include "near.h"\n#if __has_include("{home}/tmp/diary")\n#error\n#endif\n'
    source += 'int main() { printf("%d", far + named); }'
    assert emulate(toolkit, folder, source, f"-I{home / 'include'}").output == "7"


def test_a_compiler_in_the_home_works_through_links_and_wrappers(walls, tmp_path, monkeypatch):
    for folder in ("bin", "tools"):
        (tmp_path / folder).mkdir()
    (tmp_path / "tools/wrapper").write_text(
        '#!/bin/sh\n[ $1 = absent.cpp ] && echo wrapped\nPATH=${PATH#*:} exec g++ "$@"'
    )
    (tmp_path / "tools/wrapper").chmod(0o755)
    (tmp_path / "current").symlink_to("tools")
    (tmp_path / "bin/g++").symlink_to("../current/wrapper")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    (work := tmp_path / "work").mkdir()
    (work / "a.cpp").write_text(MAIN)
    toolkit = Toolkit(tmp_path)
    assert toolkit.compile(["a.cpp"], toolkit.box(work, [])) is None
    assert "wrapped" in toolkit.compile(["absent.cpp"], toolkit.box(work, []))


def test_what_is_private_is_hidden_inside_a_folder_that_is_shown(walls, repo, monkeypatch):
    (repo.parent / "tool").write_text("shown\n")
    (repo / "venv").mkdir()
    (repo / "venv/header").write_text("deeper\n")
    (own := repo.parent / "own").mkdir()
    monkeypatch.setenv("CUCO_SANDBOX_READ", str(repo.parent))
    script = f"cd '{repo}'; ls -A; cat ../tool venv/header; touch new ../new 2>/dev/null"
    assert shell(script, own, readable=[repo / "venv"]) == (1, "venv\nshown\ndeeper\n")


@pytest.mark.parametrize(
    ("script", "code"), [("exit 0", 0), ("exit 1", 1), ("exit 255", 255), ("kill -SEGV $$", -11)]
)
def test_an_ending_is_told_as_it_was(is_sandboxed, tmp_path, script, code):
    assert shell(f"nice; {script}", tmp_path) == (code, "19\n")


def test_a_worker_outlives_its_thread_and_is_gone_once_closed(is_sandboxed, tmp_path):
    with make_cascade(tmp_path) as cascade:
        with ThreadPoolExecutor(1) as thread:
            worker = thread.submit(cascade._loader.start_worker).result()
            thread.submit(worker.await_ready, 60).result()
        with closing(worker):
            worker.load(cascade._builder.candidate(None, "honest").result())
            assert worker.run(cascade.case, [1]).rank_ms == [0.5, 4]
            processes = family(worker)
        assert not any(each.is_running() for each in processes)


def test_a_sandbox_dies_with_an_engine_that_has_no_guard(walls, tmp_path):
    script = (
        "from pathlib import Path\nfrom engine.confine.process import Box, Processes\n"
        "here = Path.cwd()\n"
        "Processes().run(['sh', '-c', ': >up; exec sleep 600'], {}, here, 600, Box(here))"
    )
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, env=env) as engine:
        until((tmp_path / "up").exists)
        started = psutil.Process(engine.pid).children(recursive=True)
        engine.kill()

    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    assert len(started) == 3
    until(lambda: not any(map(is_alive, started)))


def test_a_worker_that_starts_only_outside_is_explained(walls, tmp_path, monkeypatch):
    (needed := tmp_path / "driver").touch()
    with make_cascade(tmp_path) as cascade:
        cascade._builder.env["STAND_IN_NEEDS"] = str(needed)
        with pytest.raises(MachineError, match="but not inside the sandbox") as caught:
            cascade.adopt_seed()
    assert "CUCO_SANDBOX_READ" in caught.value.remedy
    monkeypatch.setenv("CUCO_SANDBOX_READ", str(needed))
    with make_cascade(tmp_path) as cascade:
        cascade._builder.env["STAND_IN_NEEDS"] = str(needed)
        assert cascade.adopt_seed().failure is None


def test_a_worker_is_tried_again_after_one_has_started_outside(walls, tmp_path, monkeypatch):
    """As after a boot, when the first use of CUDA makes the device files."""
    device, try_outside = tmp_path / "device", Worker.starts_without_walls
    monkeypatch.setenv("CUCO_SANDBOX_READ", str(device))
    monkeypatch.setattr(
        Worker, "starts_without_walls", lambda *a: device.touch() or try_outside(*a)
    )
    with make_cascade(tmp_path) as cascade:
        cascade._builder.env["STAND_IN_NEEDS"] = str(device)
        assert cascade.adopt_seed().failure is None
        assert device.exists()
        assert cascade._reference.is_walled


def test_a_sandbox_that_fails_to_start_is_not_blamed_on_the_program(walls, tmp_path):
    (own := tmp_path / "own").mkdir()
    with pytest.raises(MachineError, match="the sandbox cannot start"):
        Processes().run(["true"], {}, ROOT / "docs", 60, Box(own))


def ask_afresh(setting, path, prelude=""):
    script = f"{prelude}from engine.confine.sandbox import why_not\nprint(why_not())"
    env = {"PYTHONPATH": str(ROOT), "CUCO_SANDBOX": setting, "PATH": str(path)}
    return subprocess.check_output([sys.executable, "-c", script], env=env, text=True)


def test_why_not_gives_the_reason_and_the_remedy(tmp_path):
    assert ask_afresh("off", tmp_path) == "the sandbox is turned off; unset CUCO_SANDBOX\n"
    assert "apt-get install bubblewrap" in ask_afresh(
        "", tmp_path, "import os; os.defpath = '/x'\n"
    )
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    assert "here (No permissions); allow it user namespaces" in ask_afresh("", tmp_path)


def test_doctor_says_whether_candidates_are_confined(is_sandboxed, cuco):
    printed = cuco("doctor").stdout
    assert ("✓ sandbox" in printed, "✗ sandbox" in printed) == (is_sandboxed, not is_sandboxed)
