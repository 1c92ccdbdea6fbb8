"""Confines whatever compiles or runs a candidate, with bubblewrap."""

import os
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from engine.confine import sight
from engine.confine.limits import MB, Allowance
from engine.confine.mounts import mounts
from engine.errors import MachineError

REMEDY = (
    "Name any folder that it lacks in CUCO_SANDBOX_READ, or set CUCO_SANDBOX=off to run "
    "candidates unconfined."
)

_ISOLATION = (
    *("--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--cap-drop", "ALL", "--die-with-parent", "--as-pid-1", "--proc", "/proc", "--dev", "/dev"),
)
# If memory runs out between two measurements, the kernel ends the candidate and not the engine.
_LIMITS = "exec 2>/dev/null; ulimit -c 0; ulimit -f {blocks}; echo 1000 >/proc/self/oom_score_adj"
# A shell is the first process. Bubblewrap does not wait for its own, so it would end while a
# killed worker still held the GPU. Status 1 is left to mean that bubblewrap itself failed.
_STANDS_FOR_1 = 128
_FIRST_PROCESS = f'(exec "$@" 2>&1); s=$?; exit $((s == 1 ? {_STANDS_FOR_1} : s))'


@dataclass(frozen=True)
class Box:
    """What one program may use, beside the system's own programs and libraries."""

    folder: Path  # the only one that it can write
    readable: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    allowance: Allowance = field(default_factory=Allowance)
    has_gpu: bool = False
    is_walled: bool = field(default_factory=lambda: why_not() is None)
    # For a rank that is a process. NCCL joins it to others through the machine's network, and uses
    # NVLink and PCIe only between those that have one /dev/shm. This folder serves as that.
    shared_memory: Path | None = None
    # NCCL and CUDA tell a host's processes apart by their ids, which start afresh in each sandbox.
    skipped_ids: int = 0

    def command(
        self, command: Sequence[str | Path], env: Mapping[str, str], cwd: Path
    ) -> list[str | Path]:
        # The limit on one file also holds for the shared memory that carries a worker's tensors.
        largest = self.allowance.memory if self.has_gpu else self.allowance.files
        limits = _LIMITS.format(blocks=largest * MB // 512)
        if not self.is_walled:
            return ["/bin/sh", "-c", f'{limits}; exec "$@" 2>&1', "sh", *command]
        readable, skips = [*sight.system(), *self.readable], "(:); " * self.skipped_ids
        return [
            *(w for w in _bubblewrap()[0] if not (self.shared_memory and w == "--unshare-net")),
            *(_gpu_mounts(self.shared_memory) if self.has_gpu else ()),
            *mounts(sight.without_home(readable), [*sight.private(), *self.hidden], self.folder),
            *("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", cwd.absolute()),
            # A bubblewrap that is setuid loses these on the way in.
            *(word for n in ("LD_LIBRARY_PATH", "TMPDIR") for word in _setting(n, env)),
            *("/bin/sh", "-c", f"{limits}; {skips}{_FIRST_PROCESS}", "sh", *command),
        ]

    def status(self, code: int) -> int:
        """The program's own, in `subprocess`'s terms."""
        if not self.is_walled:
            return code
        if code == _STANDS_FOR_1:
            return 1
        return 128 - code if 128 < code < 128 + signal.NSIG else code

    def check_started(self, code: int, log: str) -> None:
        if self.is_walled and code == 1:
            raise MachineError(f"the sandbox cannot start: {_last_line(log)}", REMEDY, log)


def why_not() -> str | None:
    """None when candidates are sandboxed. Otherwise one line, with the reason and the remedy."""
    return "; ".join(problem) if (problem := obstacle()) else None


def obstacle() -> tuple[str, str] | None:
    """The same, as the reason and the remedy."""
    if os.environ.get("CUCO_SANDBOX", "").lower() == "off":
        return "the sandbox is turned off", "unset CUCO_SANDBOX"
    return _bubblewrap()[1]


def toolchain_remedy() -> str:
    """For tools that fail on a program known to be good."""
    usual = "Run `cuco doctor`, and check that the disk is not full."
    return usual if why_not() else f"{usual} The sandbox may be in the way. {REMEDY}"


@cache
def _bubblewrap() -> tuple[list[str], tuple[str, str] | None]:
    """How to start it, or else what stands in the way."""
    if not (path := shutil.which("bwrap") or shutil.which("bwrap", path=os.defpath)):
        return [], ("bwrap was not found", "install it, as with `apt-get install bubblewrap`")
    # It makes a user namespace unasked for all but root, who needs one only in a container.
    for user in ((), ("--unshare-user",)):
        start = [str(Path(path).absolute()), *user, *_ISOLATION]
        if (complaint := _try(start)) is None:
            return start, None
    remedy = "allow it user namespaces (sysctl, AppArmor or the container's settings)"
    return [], (f"bwrap cannot make a sandbox here ({complaint})", remedy)


def _try(start: list[str]) -> str | None:
    shown = mounts(sight.system(), [], Path("/nonexistent"))
    command = [*start, *shown, "--remount-ro", "/dev", "--remount-ro", "/", "/bin/sh", "-c", ":"]
    try:
        done = subprocess.run(
            command, env={}, stdin=subprocess.DEVNULL, capture_output=True, timeout=60
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return getattr(error, "strerror", None) or "it hangs"
    return _last_line(done.stderr.decode(errors="replace")) if done.returncode else None


def _gpu_mounts(shared_memory: Path | None) -> list[str]:
    arguments = [*(("--bind", str(shared_memory)) if shared_memory else ("--tmpfs",)), "/dev/shm"]
    for pattern in ("nvidia*", "infiniband", "gdrdrv", "dxg"):
        for device in sorted(Path("/dev").glob(pattern)):
            arguments += ["--dev-bind-try", str(device), str(device)]
    for folder in ("/sys", "/proc/driver/nvidia"):
        arguments += ["--ro-bind-try", folder, folder]
    if shared_memory:
        return arguments
    # Ranks are threads, so they meet on the loopback interface whatever the machine's are called.
    return [*arguments, "--setenv", "NCCL_SOCKET_IFNAME", "lo", "--unsetenv", "NCCL_COMM_ID"]


def _setting(name: str, env: Mapping[str, str]) -> tuple[str, ...]:
    return ("--setenv", name, env[name]) if name in env else ()


def _last_line(log: str) -> str:
    return log.strip().rpartition("\n")[2].removeprefix("bwrap: ") or "it gives no reason"
