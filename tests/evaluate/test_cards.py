"""Topology, the network and busy cards, on a made-up driver and a made-up /sys."""

import json
import subprocess
from types import SimpleNamespace

import pynvml
import pytest

from engine.config import MeasureSettings
from engine.errors import BusyError, SetbackError
from engine.evaluate.pool import holding
from engine.machine import gpus, network, occupancy
from engine.machine.occupancy import Load, Occupancy
from engine.machine.toolchain import find_toolchain
from tests.support.table import TableCascade

PORT = "sys/class/infiniband/mlx5_0/ports/1"
UP = {
    f"{PORT}/state": "4: ACTIVE",
    f"{PORT}/link_layer": "Ethernet",
    f"{PORT}/rate": "400 Gb/sec (4X NDR)",
    "proc/sys/kernel/osrelease": "6.8.0-generic",
}
DRIVER = "proc/driver/nvidia/version"


@pytest.fixture
def host(tmp_path, monkeypatch):
    """Four cards: 0-1 and 2-3 have NVLink, and the other pairs no peer access."""

    def status(one, other, kind):
        return pynvml.NVML_P2P_STATUS_OK if one // 2 == other // 2 else 1

    percents = [0] * 4
    driver = {
        "Init": lambda: None,
        "Shutdown": lambda: None,
        "DeviceGetCount": lambda: 4,
        "DeviceGetHandleByIndex": int,
        "DeviceGetIndex": int,
        "DeviceGetHandleByUUID": lambda uuid: int(uuid[4:]),
        "DeviceGetCudaComputeCapability": lambda card: (9, 0),
        "DeviceGetName": lambda card: "Card",
        "DeviceGetUUID": lambda card: f"GPU-{card}",
        "DeviceGetP2PStatus": status,
        "DeviceGetTopologyCommonAncestor": lambda *pair: pynvml.NVML_TOPOLOGY_SYSTEM,
        "DeviceGetUtilizationRates": lambda card: SimpleNamespace(gpu=percents[card]),
        "DeviceGetComputeRunningProcesses": lambda card: [],
    }
    for name, function in driver.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", function)
    monkeypatch.setattr(gpus, "_keep_driver", lambda: None)
    monkeypatch.setattr(network, "ROOT", tmp_path)
    monkeypatch.setattr(occupancy, "_ECHO_SECONDS", 0)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")

    return SimpleNamespace(write=write, percents=percents)


def doctor(cuco):
    return {item["name"]: item for item in json.loads(cuco("doctor", "--json").stdout)}


@pytest.mark.nvcc
@pytest.mark.parametrize(
    ("files", "said", "has_gin"),
    [
        ({}, "needs an RDMA network card", False),
        (UP | {f"{PORT}/state": "1: DOWN"}, "port that is up", False),
        (UP | {DRIVER: "UNIX Kernel Module"}, "needs GPUDirect", False),
        (UP | {DRIVER: "UNIX Open Kernel Module"}, "(RoCE, 400 Gb/sec); GPUDirect is th", True),
        (UP | {DRIVER: "x", "sys/module/nvidia_peermem/version": "1"}, "nvidia-peermem", True),
        (UP, "not known", True),
    ],
)
def test_the_legal_backends_follow_from_the_network(files, said, has_gin, host, cuco):
    host.write(files)
    items = doctor(cuco)
    assert said in items["RDMA and GIN"]["detail"] and items["RDMA and GIN"]["ok"] == has_gin
    assert ("gin, hybrid" in items["target gpu"]["detail"]) == has_gin


@pytest.mark.nvcc
def test_doctor_reports_topology_peer_access_and_busy_cards(host, cuco, monkeypatch):
    host.percents[2] = 93
    items = doctor(cuco)
    assert items["topology"]["detail"] == "NVLink: 0-1 2-3; PCIe across processors: 0-2 0-3 1-2 1-3"
    assert items["peer access"]["detail"].endswith(": 0-2 0-3 1-2 1-3")
    assert items["cards free"]["detail"] == "GPU 2 is 93% busy"
    assert "lsa" in items["target gpu"]["detail"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,3")
    items = doctor(cuco)
    assert items["cards free"]["ok"] and "backends host;" in items["target gpu"]["detail"]


def watching(*loads, **settings):
    """The last load stays."""
    left = [Load("GPU 0", *each) for each in loads]
    return Occupancy(lambda: [left.pop(0) if left[1:] else left[0]], MeasureSettings(**settings))


def test_our_own_last_step_is_waited_out():
    watching((80, 2), (80, 2), (40, 2), (0, 2), busy_wait=0).await_quiet(2)
    with pytest.raises(BusyError, match="GPU 0 80% busy"):
        watching((80, 2), busy_wait=0).await_quiet(2)


def test_a_quiet_card_is_trusted_until_a_process_arrives(host):
    card = watching((0, 2), (0, 2), (70, 3), (70, 4), busy_wait=0)
    card.await_quiet(2)
    card.await_quiet(3)
    for _ in range(2):
        with pytest.raises(BusyError):
            card.await_quiet(3)


def test_a_busy_card_pauses_the_session_and_blames_no_candidate(
    repo, cuco, table, listed, status, monkeypatch
):
    def evaluate(self, source, *rest):
        raise BusyError("something else keeps GPU 0 80% busy", "Wait.")

    with monkeypatch.context() as busy:
        busy.setattr(TableCascade, "evaluate", evaluate)
        cuco("run", "moe", "--candidates", "3", code=3)
    assert "80% busy" in status()["reason"]
    cuco("resume")
    assert [each["status"] for each in listed()] == ["verified"] * 3


@pytest.mark.parametrize(("hangs", "code"), [(2, 0), (3, 3)])
def test_a_hung_reference_gets_new_workers_and_three_tries(
    hangs, code, repo, cuco, table, listed, monkeypatch
):
    real, left = TableCascade.evaluate, [SetbackError("the reference hung", "Wait.")] * hangs

    def evaluate(self, *arguments):
        if left:
            raise left.pop()
        return real(self, *arguments)

    monkeypatch.setattr(TableCascade, "evaluate", evaluate)
    cuco("run", "moe", "--candidates", "2", code=code)
    assert len(table) == 1 + 3  # the first only describes the machine, for the new session
    assert listed()[1]["status"] == ("queued" if code else "verified")


@pytest.mark.gpu
def test_a_real_card_that_another_process_uses(tmp_path):
    tools, card = find_toolchain(), gpus.find_gpus()[0]
    (tmp_path / "spin.cu").write_text(
        "#include <cstdio>\n__global__ void spin() { __nanosleep(1000000); }\n"
        "int main() { for (int i = 0;; ++i) { spin<<<1, 1>>>(); cudaDeviceSynchronize();"
        ' if (i == 1500) puts("spinning"), fflush(stdout); } }'
    )
    flags = [f"-arch={card.arch}", "-cudart=none", *tools.cudart.link_flags()]
    subprocess.run([tools.nvcc.path, "spin.cu", *flags], cwd=tmp_path, check=True)
    watch = Occupancy(lambda: gpus.loads_of([card.uuid]), MeasureSettings(busy_wait=0))
    start = {"env": tools.environment(), "stdout": subprocess.PIPE}
    with holding([card.uuid]):
        with subprocess.Popen([tmp_path / "a.out"], **start) as other:
            try:
                other.stdout.readline()
                with pytest.raises(BusyError):
                    watch.await_quiet()
            finally:
                other.kill()
        watch.await_quiet()
