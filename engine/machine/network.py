"""This host's RDMA network cards, and whether GIN can use them. The kernel is asked, not NCCL."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path("/")
_PEER_MEMORY = ("sys/module/nvidia_peermem", "sys/kernel/mm/memory_peers/nv_mem")
_DMA_BUF_KERNEL = (5, 12)
_OWN_PLUGINS = ("NCCL_GIN_PLUGIN", "NCCL_RMA_PLUGIN")


@dataclass(frozen=True)
class Port:
    name: str
    kind: str
    rate: str
    is_active: bool


def find_ports() -> list[Port]:
    return [
        Port(
            f"{folder.parent.parent.name}:{folder.name}",
            _text(folder / "link_layer").replace("Ethernet", "RoCE"),
            _text(folder / "rate").partition(" (")[0],
            _text(folder / "state").endswith(" ACTIVE"),
        )
        for folder in sorted(ROOT.glob("sys/class/infiniband/*/ports/*"))
    ]


def gpu_direct() -> str | None:
    """How a network card reaches a GPU's memory, or None if it cannot."""
    if any((ROOT / path).exists() for path in _PEER_MEMORY):
        return "through nvidia-peermem"
    if not (driver := _text(ROOT / "proc/driver/nvidia/version")):
        return "not known, as the driver's files are hidden"  # as in some containers
    kernel = re.findall(r"\d+", _text(ROOT / "proc/sys/kernel/osrelease"))[:2]
    # Red Hat has added it to its own, older kernels.
    is_recent = tuple(map(int, kernel)) >= _DMA_BUF_KERNEL or (ROOT / "etc/redhat-release").exists()
    return "through DMA-BUF" if "Open Kernel" in driver and is_recent else None


def gin_obstacle() -> tuple[str, str] | None:
    """A reason and its remedy. Only what is sure to stop GIN counts."""
    if any(os.environ.get(name, "none") != "none" for name in _OWN_PLUGINS):
        return None
    if not (ports := find_ports()):
        remedy = "Use a host that has one; in a container, pass /dev/infiniband in."
        return "GIN needs an RDMA network card", remedy
    if not any(port.is_active for port in ports):
        return "GIN needs an RDMA port that is up", "Check the cable, and `ibstat`."
    if gpu_direct() is None:
        remedy = "Run `modprobe nvidia-peermem`, or use NVIDIA's open kernel driver."
        return "GIN needs GPUDirect RDMA", remedy
    return None


def why_no_gin() -> str | None:
    return obstacle[0] if (obstacle := gin_obstacle()) else None


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
