"""The cards in this machine, asked of the driver without starting CUDA."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import pynvml

from engine.errors import MachineError
from engine.machine.occupancy import Load

_PATHS = {
    pynvml.NVML_TOPOLOGY_INTERNAL: "one board",
    pynvml.NVML_TOPOLOGY_SINGLE: "a PCIe switch",
    pynvml.NVML_TOPOLOGY_MULTIPLE: "PCIe switches",
    pynvml.NVML_TOPOLOGY_HOSTBRIDGE: "PCIe through a processor",
    pynvml.NVML_TOPOLOGY_NODE: "PCIe through a processor",
    pynvml.NVML_TOPOLOGY_SYSTEM: "PCIe across processors",
}


@dataclass(frozen=True)
class Gpu:
    name: str
    uuid: str
    arch: str


@contextmanager
def _driver() -> Iterator[None]:
    try:
        pynvml.nvmlInit()
        try:
            yield
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        raise MachineError(
            f"no usable NVIDIA GPU was found ({error})",
            "Run on a machine where `nvidia-smi` lists a card. Without one, use --target emulator.",
        ) from None


def find_gpus() -> list[Gpu]:
    """At least one card, honouring CUDA_VISIBLE_DEVICES."""
    with _driver():
        gpus = [_describe(index) for index in range(pynvml.nvmlDeviceGetCount())]
    if chosen := visible(gpus, os.environ.get("CUDA_VISIBLE_DEVICES")):
        return chosen
    raise MachineError("no GPU is visible", "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES.")


def has_gpu() -> bool:
    try:
        return bool(find_gpus())
    except MachineError:
        return False


def visible(gpus: list[Gpu], setting: str | None) -> list[Gpu]:
    """As CUDA reads the setting: indexes or UUID prefixes, up to the first that names no card."""
    if setting is None:
        return gpus
    chosen = []
    for word in map(str.strip, setting.split(",")):
        named = [
            gpu
            for index, gpu in enumerate(gpus)
            if word == str(index) or (word.startswith("GPU-") and gpu.uuid.startswith(word))
        ]
        if len(named) != 1:
            break
        chosen += named
    return chosen


def all_are_peers(gpus: list[Gpu]) -> bool:
    with _driver():
        handles = [pynvml.nvmlDeviceGetHandleByUUID(gpu.uuid) for gpu in gpus]
        return all(
            pynvml.nvmlDeviceGetP2PStatus(a, b, pynvml.NVML_P2P_CAPS_INDEX_WRITE)
            == pynvml.NVML_P2P_STATUS_OK
            for a, b in combinations(handles, 2)
        )


def link_between(one: Gpu, other: Gpu) -> str:
    with _driver():
        pair = [pynvml.nvmlDeviceGetHandleByUUID(gpu.uuid) for gpu in (one, other)]
        with suppress(pynvml.NVMLError):  # not every card or container answers
            nvlink = pynvml.nvmlDeviceGetP2PStatus(*pair, pynvml.NVML_P2P_CAPS_INDEX_NVLINK)
            if nvlink == pynvml.NVML_P2P_STATUS_OK:
                return "NVLink"
            return _PATHS[pynvml.nvmlDeviceGetTopologyCommonAncestor(*pair)]
    return "a path that the driver does not name"


def loads_of(uuids: Iterable[str]) -> list[Load]:
    """A card whose driver does not tell, as under MIG, is left out."""
    loads = []
    for uuid in uuids:
        with suppress(pynvml.NVMLError):
            _keep_driver()
            handle = pynvml.nvmlDeviceGetHandleByUUID(uuid)
            percent, processes = pynvml.nvmlDeviceGetUtilizationRates(handle).gpu, 0
            with suppress(pynvml.NVMLError):
                processes = len(pynvml.nvmlDeviceGetComputeRunningProcesses(handle))
            loads.append(Load(f"GPU {pynvml.nvmlDeviceGetIndex(handle)}", percent, processes))
    return loads


@cache
def _keep_driver() -> None:
    """Loads are asked for before every timing, which is too often to open it each time."""
    pynvml.nvmlInit()


def _describe(index: int) -> Gpu:
    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    major, minor = pynvml.nvmlDeviceGetCudaComputeCapability(handle)
    name, uuid = pynvml.nvmlDeviceGetName(handle), pynvml.nvmlDeviceGetUUID(handle)
    return Gpu(name, uuid, f"sm_{major}{minor}")
