"""One process per rank, under real mpirun and real Slurm, with workers that cheat in known ways."""

import re
import socket
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
import pytest

from engine.cluster import ClusterSettings
from engine.config import MeasureSettings
from engine.confine.sandbox import why_not
from engine.errors import JobLostError, MachineError
from engine.evaluate.cascade import Cascade
from engine.evaluate.pool import holding
from engine.evaluate.results import RejectedError
from engine.launch import open_launcher
from engine.machine.placing import Placing
from engine.ranks.roll_call import address_for, call_the_roll
from engine.ranks.wire import Wire
from engine.workload.load import load_workload
from tests.conftest import until
from tests.support.cascades import MANIFEST, REFERENCE, state_of
from tests.support.launching import needs_mpirun
from tests.support.stand_in_builder import StandInBuilder
from tests.support.stand_in_relay import open_hosts

pytestmark = needs_mpirun


@contextmanager
def launched(folder, **where):
    files = {"workload.toml": MANIFEST, "seed.cu": "honest", "reference.py": REFERENCE}
    for name, text in files.items():
        (folder / name).write_text(text)
    workload, settings = load_workload(str(folder)), MeasureSettings(rounds=6, timeout=20)
    with open_hosts(folder, **where) as hosts:
        builder = StandInBuilder(folder)
        with closing(Cascade(workload, hosts.target, builder, settings, hosts=hosts)) as cascade:
            yield cascade


@pytest.fixture(scope="module")
def cascade(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a workload")
    (folder / "hosts").write_text("localhost slots=2\n")
    with launched(folder, hostfile=str(folder / "hosts")) as cascade:
        cascade.adopt_seed()
        yield cascade


def processes(*words):
    everyone = psutil.process_iter(["cmdline"])
    lines = ((each, each.info["cmdline"] or [""]) for each in everyone)
    found = (each for each, line in lines if all(word in " ".join(line[1:]) for word in words))
    return [each for each in found if "python" in each.info["cmdline"][0]]


def relays_of(folder):
    return [each for each in processes(str(folder)) if "-m" in each.info["cmdline"]]


def harnesses_of(folder):
    family = {child for each in relays_of(folder) for child in each.children(recursive=True)}
    return [each for each in processes("stand_in_worker.py") if each in family]


@pytest.mark.parametrize(
    ("behaviour", "kind", "words"),
    [
        ("wrong-last-rank", "mismatch", "rank 1's 'y'"),
        ("no-barrier", "mismatch", "under delays"),
        ("two-ranks-only", "mismatch", "3 ranks"),
        ("late", "late-write", "another stream"),
        ("false-clock", "clock", "more than it reported"),
        ("last-rank-untimed", "protocol", "not its own alone"),
        ("garbled", "protocol", "garbled"),
        ("outsize", "protocol", "outside the shared memory"),
        ("crash", "crash", "rank 1's process was ended by signal 6"),
        ("hoards", "memory", "over 300 MB of memory, on rank 1"),
        ("writes", "output", "of files, on rank 1"),
    ],
)
def test_a_cheat_or_a_fault_on_one_rank_is_rejected(cascade, behaviour, kind, words):
    failure = cascade.evaluate(behaviour).failure
    assert failure.kind == kind
    assert words in failure.message


def test_the_slowest_rank_is_scored_and_each_has_its_own_card(cascade):
    outcome = cascade.evaluate("slow-last-rank")
    assert outcome.score == 0.5
    assert cascade.key.hardware == "2 x Paper GPU (mpirun)"
    cards = ",".join(gpu.uuid for gpu in cascade.target.gpus)
    assert outcome.log == "".join(f"[rank {n}]\ndevice {n} of {cards}\n" for n in range(3))


def test_a_hang_on_one_rank_ends_what_it_started(cascade, monkeypatch):
    with cascade.pool.turn(), cascade.loaded("hang") as worker:
        monkeypatch.setattr(worker, "_timeout", 3)
        with pytest.raises(RejectedError, match="did not finish in 3 s") as caught:
            worker.run(cascade.case, [1])
    child = ["sleep", re.search(r"\[rank 1\]\n.*\nchild (\S+)", caught.value.log)[1]]
    until(lambda: all(each.info["cmdline"] != child for each in psutil.process_iter(["cmdline"])))


@pytest.mark.skipif(bool(why_not()), reason="there is no sandbox")
def test_a_workers_ranks_share_a_counted_dev_shm_and_differ_in_id(cascade):
    assert cascade.evaluate("hoards-shared").failure.kind == "memory"
    assert not Path("/dev/shm/hoard-0").exists()
    with cascade.pool.turn():
        cascade.pool.warm(1)
        with cascade.pool.quiet():  # the dead are gone, and the living have started
            ranks = harnesses_of(cascade.workload.folder)
    roots = [f"/proc/{each.pid}/root" for each in ranks]
    statuses = "".join(Path(f"/proc/{each.pid}/status").read_text() for each in ranks)
    assert len(set(re.findall(r"NSpid:.*\t(\d+)", statuses))) == 3  # an id for each rank
    folders = [Path(root, "dev/shm").stat() for root in roots]
    assert len({each.st_dev for each in folders}) == 1
    assert len({each.st_ino for each in folders}) == len(roots) / 3 >= 2
    assert not any(Path(f"{root}{cascade.workload.seed_path}").exists() for root in roots)


def test_every_rank_is_frozen_between_turns_and_sees_no_token(cascade):
    cascade.evaluate("honest")
    with cascade.pool.turn():
        cascade.pool.warm(1)
    ranks = harnesses_of(cascade.workload.folder)
    until(lambda: {state_of(each.pid) for each in ranks} == {"T"})
    token = cascade._hosts._relays._token
    for each in (*ranks, *relays_of(cascade.workload.folder)):
        assert token not in repr((each.cmdline(), each.environ()))


def test_a_recorded_step_has_every_ranks_spans(cascade):
    with cascade.pool.turn(), cascade.loaded("honest") as worker:
        recording = worker.record(cascade.case, 1)
        assert len(worker.run(cascade.case, [2]).rank_ms) == 2
    assert [len(each.spans) for each in (*recording.ranks, recording.link)] == [5, 5, 2]


def test_the_relay_takes_turns_with_a_session_on_its_host(cascade):
    order = []

    def queue_up():
        with cascade.pool.turn():
            order.append("launched")

    with holding([cascade.target.gpus[1].uuid]):
        (waiting := threading.Thread(target=queue_up)).start()
        waiting.join(0.5)
        order.append("local")
    waiting.join()
    assert order == ["local", "launched"]


def test_the_port_is_on_loopback_and_needs_the_token(cascade):
    address = cascade._hosts._relays._listener.getsockname()
    assert address[0] == address_for(["localhost"]) == "127.0.0.1"
    with closing(Wire(socket.create_connection(address))) as stranger:
        stranger.send(token="a guess", rank=0)
        assert cascade.evaluate("fast").score == 4
        with pytest.raises(ConnectionError):
            stranger.receive()


def test_ranks_on_two_hosts(tmp_path):
    with launched(tmp_path, hosts="b b a a") as cascade:
        cascade.adopt_seed()
        log = cascade._reference.process.log()
    assert cascade.key.hardware == "4 x Paper GPU on 2 hosts (mpirun)"
    assert re.findall(r"device (\d) of GPU-\w+-(\w)0,GPU-\w+-\w1\n", log) == [
        ("0", "b"), ("1", "b"), ("0", "a"), ("1", "a"),
    ]  # fmt: skip


def guarded_by(relay):
    (guard,) = [each for each in relay.children() if "engine.confine.guard" in each.cmdline()]
    return [Path(word) for word in guard.cmdline()[-2:]]


def test_what_clears_up_after_a_killed_engine_spares_the_relays_guards(tmp_path):
    with open_hosts(tmp_path) as hosts:
        folders = [each for relay in relays_of(tmp_path) for each in guarded_by(relay)]
        folders[-1].mkdir()  # in /dev/shm, as a worker would
        hosts._relays._process.kill()
        until(lambda: not any(each.exists() for each in folders))


def test_a_lost_relay_is_no_candidates_fault_and_leaves_nothing(tmp_path):
    with launched(tmp_path, cards=2) as cascade:
        cascade.adopt_seed()
        ranks, relays = harnesses_of(tmp_path), relays_of(tmp_path)
        folders = guarded_by(relays[0])
        assert len(ranks) >= 4
        assert all(each.exists() for each in folders)
        relays[0].kill()
        with pytest.raises(MachineError, match="contact with the ranks' hosts was lost"):
            cascade.evaluate("honest")
    until(lambda: {state_of(each.pid) for each in (*ranks, *relays)} <= {"gone", "Z"})
    until(lambda: not any(each.exists() for each in folders))


def test_a_host_whose_own_name_is_unknown_is_reached_as_the_hostfile_has_it(slurm, tmp_path):
    """The fixture's network has no name server, and leads nowhere."""
    (path := tmp_path / "hosts").write_text("localhost\nme@10.9.9.9\n")
    cluster = ClusterSettings(launcher="mpirun", hostfile=str(path))
    named = open_launcher(Placing("gpu", None, 2, cluster=cluster), tmp_path).hosts
    with pytest.raises(MachineError, match="no route to far is known"):
        address_for(["localhost", "far"], named)
    slurm("ip", "address", "add", "10.9.9.9/32", "dev", "lo")
    try:
        assert address_for(["localhost", "far"], named) == "10.9.9.9"
    finally:
        slurm("ip", "address", "del", "10.9.9.9/32", "dev", "lo")


def test_a_host_that_cannot_see_the_cache_is_named(tmp_path):
    placing = Placing("gpu", None, 2, cluster=ClusterSettings(launcher="mpirun"))
    with pytest.raises(MachineError, match=f"{socket.gethostname()} cannot read .*/no where"):
        call_the_roll(open_launcher(placing, tmp_path), 2, [tmp_path, tmp_path / "no where"])


def test_a_launcher_that_fails_is_quoted(tmp_path):
    failing = pytest.raises(MachineError, match="started 0 of 2 ranks")
    with failing as caught, open_hosts(tmp_path, args=["--no-such-option"]):
        pass
    assert "no-such-option" in caught.value.detail


def test_in_an_allocation(slurm, tmp_path, monkeypatch):
    slurm.allocate(monkeypatch, 2)
    with launched(tmp_path, launcher="srun", cards=8) as cascade:
        cascade.adopt_seed()
        assert len(cascade.target.gpus) == 2  # Slurm's, of the host's eight
        assert cascade.evaluate("fast").score == 4
        assert "signal 6" in cascade.evaluate("crash").failure.message
        assert len(slurm.steps()) == 1
    until(lambda: not slurm.steps())


def test_a_job_pre_empted_in_mid_step_is_no_candidates_fault(slurm, tmp_path):
    def pre_empt():
        until(lambda: any(each.children() for each in harnesses_of(tmp_path)))
        slurm.fill("urgent")

    with launched(tmp_path, launcher="slurm", cards=8) as cascade:
        cascade.adopt_seed()
        threading.Thread(target=pre_empt).start()
        with pytest.raises(JobLostError):
            cascade.evaluate("hang")
