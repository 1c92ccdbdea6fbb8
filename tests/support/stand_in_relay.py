"""The real relay, on made-up hosts with made-up cards. All of them are really this machine."""

import os
import secrets
import socket
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from engine.cluster import ClusterSettings
from engine.evaluate import harness
from engine.launch import rank_of
from engine.machine import gpus, network
from engine.machine.placing import Placing
from engine.machine.toolchain import Library
from engine.ranks import relay
from engine.ranks.hosts import Hosts

NCCL = Library(Path("nccl.h"), Path("libnccl.so.2"), (2, 32, 7))
MEMORY_MB = 900  # for the ranks of one worker on one host


def pretend(patch, hosts="a a", cards=3):
    """`hosts` has a name for each rank. The cards' ids are new, so their locks are too."""
    patch.setattr("engine.ranks.relays.RELAY", "tests.support.stand_in_relay")
    patch.setenv("PRETEND_HOSTS", hosts)
    patch.setenv("PRETEND_CARDS", f"{cards} {secrets.token_hex(4)}")


@contextmanager
def open_hosts(folder, hosts="a a", cards=3, target="gpu", **cluster):
    settings = ClusterSettings(**{"launcher": "mpirun"} | cluster, forward=["PRETEND_*"])
    placing = Placing(target, None, len(hosts.split()), cluster=settings)
    with pytest.MonkeyPatch.context() as patch:
        pretend(patch, hosts, cards)
        opened = Hosts(placing, NCCL, folder)
    with closing(opened):
        yield opened


if __name__ == "__main__":
    host = os.environ["PRETEND_HOSTS"].split()[rank_of(os.environ)]
    count, batch = os.environ["PRETEND_CARDS"].split()
    own = [gpus.Gpu("Paper GPU", f"GPU-{batch}-{host}{n}", "sm_90") for n in range(int(count))]
    socket.gethostname = lambda: host
    gpus.find_gpus = lambda: gpus.visible(own, os.environ.get("CUDA_VISIBLE_DEVICES"))
    gpus.all_are_peers, network.why_no_gin = lambda cards: True, lambda: "GIN needs RDMA"
    harness.half_the_memory = lambda: MEMORY_MB
    relay.main()
