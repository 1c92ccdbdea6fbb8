"""What the ranks' hosts say decides the cards, the legal backends and the measurement key."""

import pytest

from engine.cluster import ClusterSettings
from engine.errors import InputError
from engine.machine.gpus import Gpu
from engine.machine.placing import Placing
from engine.ranks.layout import Site, check_request, lay_out
from tests.support.stand_in_relay import NCCL


def target(sites, name="auto", rdma=True, peers=True, slot=0, **cluster):
    """A site is a host's letter and the digits of the cards that its rank sees."""

    def card(host, digit):
        return Gpu("G", host + digit, "sm_80" if digit == "9" else "sm_90")

    no_gin = None if rdma else "GIN needs an RDMA network card"
    found = [Site(s[0], [card(s[0], digit) for digit in s[1:]], no_gin) for s in sites.split()]
    settings = ClusterSettings(launcher="mpirun", **cluster)
    placing = Placing(name, None, len(found), cluster=settings, slot=slot)
    return lay_out(placing, found, NCCL, lambda rank, cards: peers)


@pytest.mark.parametrize(
    ("sites", "options", "hardware", "cards", "lacking"),
    [
        ("a0123 a0123", {}, "2 x G", "a0 a1 a2", ""),
        ("a0123 a0123", {"peers": False}, "2 x G", "a0 a1", "copy-engine hybrid lsa"),
        ("a0123 a0123", {"parallel": 2, "slot": 1}, "2 x G", "a2 a3", ""),
        ("a3 a1", {"rdma": False}, "2 x G", "a3 a1", "gin hybrid"),
        ("a012 a012 b012 b012", {}, "4 x G on 2 hosts", "a0 a1 b0 b1", "lsa"),
        ("a0 b0", {"rdma": False}, "2 x G on 2 hosts", "a0 b0", "copy-engine gin hybrid lsa"),
        ("a0 a0", {}, "G", "a0", "gin hybrid"),
        ("a01 a01", {"name": "shared-gpu", "parallel": 2, "slot": 1}, "G", "a1", "gin hybrid"),
    ],
)
def test_a_layout(sites, options, hardware, cards, lacking):
    found = target(sites, **options)
    assert found.hardware == f"{hardware} (mpirun)"
    assert [gpu.uuid for gpu in found.gpus] == cards.split()
    assert sorted(found.lacking) == lacking.split()


@pytest.mark.parametrize(
    ("sites", "name", "words"),
    [
        ("a01 a01 b01", "gpu", "they fell 2 on a, 1 on b"),
        ("a01 b01 a01 b01", "gpu", "equal run of consecutive ranks"),
        ("a0 a0", "gpu", "no GPU is left for rank 1 on a"),
        ("a01 a01 b0 b0", "auto", "no GPU is left for rank 3 on b"),
        ("a0 b0", "shared-gpu", "fell on 2 hosts"),
        ("a0 b9", "gpu", "sm_80 and sm_90"),
    ],
)
def test_a_layout_that_cannot_work(sites, name, words):
    with pytest.raises(InputError, match=words):
        target(sites, name)


def test_slots_that_are_short_of_cards_do_not_turn_to_sharing_one():
    with pytest.raises(InputError, match="2 evaluations at once need 4 GPUs"):
        target("a01 a01", parallel=2)


@pytest.mark.parametrize(("link", "nodes"), [("pcie", None), (None, 2)])
def test_made_up_nodes_take_no_launcher(link, nodes):
    with pytest.raises(InputError, match="take no launcher"):
        check_request(Placing("shared-gpu", link, 2, nodes))
