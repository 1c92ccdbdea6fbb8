"""Asks a launcher where its ranks land, before any port is opened for them."""

import re
import socket
import subprocess
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from engine.confine.process import Process
from engine.errors import MachineError
from engine.launch import Launcher

START_SECONDS = 180
TRY_THE_LAUNCHER = (
    "Check that the launcher can run `hostname` on every host, and that they reach this one."
)
_SCRIPT = """
for path; do test -r "$path" || echo "cuco-unseen $(uname -n) $path"; done
echo "cuco-host $(uname -n)"
"""


def call_the_roll(launcher: Launcher, ranks: int, needed: Sequence[Path]) -> list[str]:
    """A host's name for each rank, in no order. Each must be able to read all that is `needed`."""
    command, env = launcher.command(["/bin/sh", "-c", _SCRIPT, "sh", *needed], ranks, {})
    with closing(Process(command, env, Path("/"))) as process:
        with suppress(subprocess.TimeoutExpired):
            process.popen.wait(START_SECONDS)
        log = process.log()
    for host, path in re.findall(r"cuco-unseen (\S+) (.+)", log):
        raise MachineError(
            f"{host} cannot read {path}",
            "Keep the repository and cuco's installation where every host sees them by one path.",
        )
    if len(hosts := re.findall(r"cuco-host (\S+)", log)) != ranks:
        launcher.check()
        cause = f"the launcher started {len(hosts)} of {ranks} ranks"
        raise MachineError(cause, TRY_THE_LAUNCHER, log)
    return hosts


def address_for(hosts: Sequence[str], named: Sequence[str] = ()) -> str:
    """Ours, on the interface that leads to them. What a host calls itself is often in no name
    server, so the launcher's names for them, this host's among them, are tried next."""
    if not (others := sorted(set(hosts) - {socket.gethostname()})):
        return "127.0.0.1"
    try:
        return _towards(others[0])
    except OSError as error:
        for name in named:
            with suppress(OSError):
                if not (address := _towards(name)).startswith("127."):
                    return address
        raise MachineError(
            f"no route to {others[0]} is known here ({error})",
            "Run cuco on a host that can look up the IPv4 addresses of the others by their names.",
        ) from None


def _towards(host: str) -> str:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((host, 9))  # it only looks up the route
        return str(probe.getsockname()[0])
