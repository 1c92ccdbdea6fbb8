"""Each limit in docs/limits.md: what is at it is taken, and what is beyond it is refused."""

import re
import shutil
from pathlib import Path

import pytest

from engine import limits
from engine.config import config_path, load_config
from engine.confine.process import Processes
from engine.errors import InputError
from engine.evaluate.results import RejectedError
from engine.fastpath.analyse import analyse
from engine.launch.hostfile import read_hostfile
from engine.limits import MAX_LOG_BYTES, MAX_SETTINGS_BYTES, MAX_SOURCE_BYTES
from engine.model.edits import EditError, apply_reply
from engine.model.provider import Stop, Trouble
from engine.ranks import joined
from engine.session import lifecycle
from engine.standalone import ranks
from engine.standalone.running import Ending
from engine.standalone.scores import read_results
from engine.workload.blocks import check_source, read_source
from engine.workload.load import load_workload
from tests.conftest import ROOT, open_store
from tests.model.test_providers import events, rig  # noqa: F401
from tests.support import model_server
from tests.support.scripted_model import swapping

BLOCK = "// EVOLVE-BLOCK-START\na0();\n// EVOLVE-BLOCK-END\n"
CHATTER = "first\n" + ("é" * 49 + "\n") * 2000 + "last"


def pad(path, size):
    with path.open("ab") as file:
        file.truncate(size)


@pytest.fixture
def own(repo):
    return Path(shutil.copytree(ROOT / "workloads/moe", "own"))


def test_the_manual_states_each_limit():
    stated = re.findall(
        r"^\| [^|]+ \| ([\d,]+(?: [KM]iB)?)", (ROOT / "docs/limits.md").read_text(), re.M
    )
    values = {name: value for name, value in vars(limits).items() if name.startswith("MAX_")}
    spelt = (limits.in_units(v) if "BYTES" in name else f"{v:,}" for name, v in values.items())
    assert sorted(stated) == sorted(spelt)


def test_a_source_is_read_up_to_its_limit_and_no_further(tmp_path):
    pad(path := tmp_path / "a.cu", MAX_SOURCE_BYTES)
    assert len(read_source(path)) == MAX_SOURCE_BYTES
    with pytest.raises(InputError, match="over 4 MiB"):
        read_source(Path("/dev/zero"))


@pytest.mark.parametrize("command", ["run", "check", "analyze"])
def test_a_command_refuses_a_larger_source(cuco, own, command):
    pad(own / "seed.cu", MAX_SOURCE_BYTES + 1)
    assert "seed.cu is over 4 MiB" in cuco(command, own, code=2).stderr
    assert not list(Path().glob(".cuco/sessions/*"))


@pytest.mark.parametrize(
    ("file", "most", "words"),
    [
        ("reference.py", limits.MAX_FILE_BYTES, "64 MiB"),
        ("workload.toml", MAX_SETTINGS_BYTES, "256 KiB"),
    ],
)
def test_a_workloads_other_files(own, file, most, words):
    pad(own / file, most + 1)
    with pytest.raises(InputError, match=f"{file} is over {words}"):
        load_workload(str(own))


def test_the_config_and_a_hostfile(tmp_path):
    (path := config_path(tmp_path)).parent.mkdir()
    path.write_text("#" * MAX_SETTINGS_BYTES)
    assert load_config(tmp_path).search.islands == 2
    pad(path, MAX_SETTINGS_BYTES + 1)
    for read in (lambda: load_config(tmp_path), lambda: read_hostfile(path)):
        with pytest.raises(InputError, match="over 256 KiB"):
            read()


def test_evolve_blocks():
    check_source(BLOCK * limits.MAX_BLOCKS, "it")
    with pytest.raises(InputError, match="1,001 evolve blocks"):
        check_source(BLOCK * (limits.MAX_BLOCKS + 1), "it")


def test_calls_that_are_analysed():
    launches = "k<<<1, 1>>>(x);\n" * (limits.MAX_ANALYSED_CALLS + 1)
    with pytest.raises(InputError, match="over 2,000 launches"):
        analyse(f"__global__ void k(float* x) {{}}\nint main() {{ float* x; {launches} }}")


def test_functions_of_one_name():
    overloads = [f"void f(Tag<{n}>) {{}}\n" for n in range(limits.MAX_OVERLOADS + 1)]
    analyse("".join(overloads[1:]) + "int main() {}")
    with pytest.raises(InputError, match="over 100 functions named f"):
        analyse("".join(overloads) + "int main() {}")


def test_edits_in_a_reply():
    edits = [swapping(f"a{n}();", f"a{n + 1}();") for n in range(limits.MAX_EDITS + 1)]
    assert "a1000();" in apply_reply(BLOCK, "".join(edits[:-1]))
    with pytest.raises(EditError, match="over 1,000 edits"):
        apply_reply(BLOCK, "".join(edits))


def test_a_reply_cannot_take_a_source_beyond_its_limit():
    source = BLOCK.ljust(MAX_SOURCE_BYTES, ";")
    with pytest.raises(EditError, match="over 4 MiB"):
        apply_reply(source, swapping("a0();", "a10();"))


def test_a_servers_reply_and_response(rig, monkeypatch):  # noqa: F811
    text = {"type": "text_delta", "text": "a " * (limits.MAX_REPLY // 4)}
    delta = {"type": "content_block_delta", "index": 0, "delta": text}
    reply = rig(events({"type": "message_start", "message": {}}, delta, delta, delta)).ask()
    assert (reply.stop, "2,000,000 characters" in reply.detail) == (Stop.CUT_OFF, True)
    monkeypatch.setattr("engine.model.sdk.MAX_RESPONSE_BYTES", limits.MIB)
    for status, kind in ((200, "text/event-stream"), (500, "text/html")):
        failure = rig(model_server.Page(status, "a" * 2 * limits.MIB, kind)).failure()
        assert (failure.trouble, "over 1 MiB" in failure.cause) == (Trouble.FATAL, True)


def test_an_evaluators_results(tmp_path):
    (tmp_path / "correct.json").write_text('{"correct": true}')
    (tmp_path / "metrics.json").write_text(f'{{"combined_score": 1, "public": "{"a" * 10**6}"}}')
    assert len(read_results(tmp_path, Ending(0, "", None)).log) < MAX_LOG_BYTES
    pad(tmp_path / "metrics.json", limits.MAX_RESULT_BYTES + 1)
    with pytest.raises(RejectedError, match="over 16 MB"):
        read_results(tmp_path, Ending(0, "", None))


def test_a_process_leaves_the_start_and_the_end_of_its_log(tmp_path):
    """Compilers, workers, evaluators and launchers are all such processes."""
    _, log = Processes().run(["seq", "100000"], {}, tmp_path, 600)
    start, end = log.split("\n[... 523,359 bytes were cut here ...]\n")
    assert (start[:4], end[-7:], len(start + end)) == ("1\n2\n", "100000\n", MAX_LOG_BYTES)


@pytest.mark.parametrize("join", [joined.joined_log, ranks.joined_log])
def test_ranks_share_the_limit_on_a_log(join):
    log = join([CHATTER] * limits.MAX_RANKS)
    assert [log.count(each) for each in ("first", "were cut", "last")] == [limits.MAX_RANKS] * 3
    assert len(log.encode()) < 1.2 * MAX_LOG_BYTES


def test_the_engines_log_keeps_its_end(cuco, repo, table, monkeypatch):
    cuco("run", "moe", "--candidates", 1, "--headless")
    monkeypatch.setattr(lifecycle, "ENGINE", ("true",))
    with open_store() as store:
        (path := lifecycle.engine_log(store)).write_text(CHATTER)
        with lifecycle.resuming(store) as lock:
            lifecycle.launch(store, lock)
    assert path.read_bytes() == CHATTER.encode()[-MAX_LOG_BYTES:]


@pytest.mark.parametrize("flag", ["--ranks", "--nodes", "--islands"])
def test_ranks_and_islands_as_flags(cuco, repo, flag):
    assert "1<=x<=64" in cuco("run", "moe", flag, 65, code=2).stderr
    assert not Path(".cuco").exists()


def test_ranks_and_islands_in_files(own, repo):
    manifest = own / "workload.toml"
    manifest.write_text(manifest.read_text().replace("ranks = 2", "ranks = 65"))
    config_path(repo).parent.mkdir()
    config_path(repo).write_text("search.islands = 65")
    for read in (lambda: load_workload(str(own)), lambda: load_config(repo)):
        with pytest.raises(InputError, match=r"(ranks|islands).* 64"):
            read()
    header = (ROOT / "engine/native/include/cuco_rows.h").read_text()
    assert f"kMaxRanks = {limits.MAX_RANKS};" in header


def test_seeding_makes_no_island_beyond_the_last(cuco, repo, table):
    cuco("run", "moe", "--islands", limits.MAX_ISLANDS, "--candidates", 3, "--headless")
    assert "seeded island 63" in cuco("seed", "--island", 63, 3).stdout
    assert "there is no island 64" in cuco("seed", "--island", 64, 3, code=2).stderr
