"""The hardware that a trace is priced on. Times are in microseconds."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from engine.errors import InputError, choices
from engine.resources import PROFILES
from engine.space.directive import Backend
from engine.space.legality import Lacking
from engine.tomlfile import Table, read_toml

DEFAULT_PROFILE = "nvlink"
_MANUAL = "docs/reference/clock.md"

# The bounds keep every product and quotient of them finite.
Time = Annotated[float, Field(ge=0, le=1e9)]
Rate = Annotated[float, Field(ge=1e-6, le=1e9)]


class Host(Table):
    """What each kind of call costs the thread that makes it."""

    start_us: Time  # once a step, to start and stop the clock
    launch_us: Time
    gemm_us: Time
    copy_us: Time
    event_us: Time
    sync_us: Time
    nccl_us: Time
    one_sided_us: Time
    submit_us: Time  # from the end of a call until an idle GPU can act on it


class FirstCall(Table):
    """What a step's first call of each kind adds, while the host's caches are cold."""

    launch_us: Time
    gemm_us: Time
    copy_us: Time
    nccl_us: Time
    one_sided_us: Time


class Gpu(Table):
    sms: int = Field(ge=1, le=1 << 20)
    kernel_us: Time  # an empty kernel, behind another on its stream
    memory_gb_per_s: Rate  # reads and writes together
    thread_gb_per_s: Rate  # what one thread can keep in flight
    sm_gb_per_s: Rate  # between one SM and memory
    on_chip_gb_per_s: Rate  # between one SM and its own cache or shared memory
    scalar_tflops: Rate


class Gemm(Table):
    fixed_us: Time
    tensor_tflops: Rate
    tile_gb_per_s: Rate  # how fast one SM can be fed its tile's operands
    memory_gb_per_s: Rate  # how fast all of them can be


class Copies(Table):
    device_us: Time
    device_gb_per_s: Rate
    host_us: Time
    host_gb_per_s: Rate


class Waits(Table):
    """From when something has happened until its waiter goes on."""

    gin_us: Time
    lsa_us: Time
    one_sided_us: Time
    nccl_us: Time
    stream_us: Time
    host_us: Time


class Link(Table):
    latency_us: Time
    gb_per_s: Rate  # out of one GPU, and as much into it
    payload_us: Time = 0  # for which a message that carries data fills it, beyond its bytes
    staged_bytes: float = Field(default=0, ge=0, le=1e12)  # stored before any is forwarded
    in_turn: bool = False  # it carries one message at a time, instead of sharing its rate


class Transport(Table):
    """What a way of sending adds to the link. Messages from one rank to another go in turn."""

    latency_us: Time  # overlaps with the next message
    message_us: Time  # does not
    payload_us: Time = 0  # nor does this, which a bare signal is spared
    gb_per_s: Rate  # from one rank to one other, if the link allows
    sms: int = Field(default=0, ge=0)  # that the sender's kernel holds meanwhile


class Transports(Table):
    gin: Transport
    one_sided: Transport
    nccl: Transport
    nccl_window: Transport


class Profile(Table):
    name: str
    description: str
    ranks_per_node: int | None = Field(default=None, ge=1)  # None puts all on one node
    shared_gpu: bool = False  # every rank runs on the same GPU
    backends: tuple[Backend, ...] | None = Field(default=None, min_length=1)  # None allows all
    host: Host
    first_call: FirstCall
    gpu: Gpu
    gemm: Gemm
    copies: Copies
    waits: Waits
    node: Link  # between the GPUs of one node
    network: Link  # between nodes, and for GIN even within one
    transports: Transports

    @property
    def lacking(self) -> Lacking:
        usable = self.backends or tuple(Backend)
        reason = f"the {self.name} profile has only {', '.join(usable)}"
        return {backend: reason for backend in Backend if backend not in usable}

    def gpu_of(self, rank: int) -> int:
        return 0 if self.shared_gpu else rank

    def node_of(self, rank: int) -> int:
        return rank // self.ranks_per_node if self.ranks_per_node else 0


def profile_names() -> list[str]:
    return sorted(path.stem for path in PROFILES.glob("*.toml"))


def load_profile(name_or_path: str) -> Profile:
    if name_or_path.lower() in profile_names():
        return read_toml(PROFILES / f"{name_or_path.lower()}.toml", Profile, _MANUAL)
    if not name_or_path.endswith(".toml") and "/" not in name_or_path:
        raise InputError(
            f"there is no profile named '{name_or_path}'",
            f"{choices(name_or_path, profile_names())} Or give the path of a .toml file.",
        )
    return read_toml(Path(name_or_path), Profile, _MANUAL)
