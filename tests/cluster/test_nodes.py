from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from engine.config import MeasureSettings
from engine.emulate.race import Layout
from engine.evaluate.choose import open_cascade
from engine.explain.timelines import open_modeller
from engine.loop.planner import Planner
from engine.machine.placing import Placing
from engine.machine.target import Target, choose_target
from engine.machine.toolchain import Library
from engine.session.restore import placing_of, workload_of
from engine.space.directive import Backend
from tests.conftest import open_store
from tests.support.table import GPU, TableCascade

NCCL = Library(Path("nccl.h"), Path("libnccl.so.2"), (2, 32, 7))


@pytest.mark.parametrize(
    ("link", "asked", "nodes", "team", "legal", "suffix"),
    [
        ("hbm", None, 1, None, "host copy-engine lsa gin hybrid", ""),
        ("hbm", 2, 2, "2", "host gin hybrid", " (2-node layout)"),
        ("pcie", None, 4, "1", "gin", ""),
        ("pcie", 4, 4, "1", "gin", ""),
        ("pcie", 2, 2, "2", "gin hybrid", " (2-node layout)"),
    ],
)
def test_four_ranks_on_a_card_and_on_its_model(moe, link, asked, nodes, team, legal, suffix):
    card = choose_target(Placing("auto", link, 4, asked), [GPU], NCCL)
    assert card.environment(None).get("NCCL_LSA_TEAM_SIZE") == team
    assert card.hardware == GPU.name + suffix
    modelled = Placing("emulator", None, 4, asked, f"shared-gpu-{link}")
    with closing(open_cascade(moe, modelled, MeasureSettings(), None)) as cascade:
        for target in (card, cascade.target):
            assert target.nodes == nodes
            assert set(Backend) - target.lacking.keys() == set(legal.split())


def test_nodes_alone_choose_the_emulator():
    assert Placing("auto", None, 4, 2).is_emulated
    assert not Placing("auto", "pcie", 4, 2).is_emulated
    assert not Placing("shared-gpu", None, 4, 2).is_emulated


def test_another_rank_count_has_the_teams_that_nccl_would_give_it():
    assert [Layout(4, 2).with_ranks(n).per_node for n in (2, 3, 6)] == [2, 1, 2]
    assert Layout(2, 1).with_ranks(3).nodes == 1


def test_the_layout_is_kept_for_a_resume_and_for_timelines(repo, table, cuco):
    cuco("run", "moe", "--link=pcie", "--ranks=4", "--nodes=2", "--candidates=2", "--headless")
    with open_store() as store, closing(open_modeller(store)) as modeller:
        assert choose_target(placing_of(store), [GPU], NCCL).nodes == 2
        assert modeller.target.nodes == 2


def test_a_launchers_hosts_are_nodes_to_the_rules_and_to_the_clock(repo, cuco, monkeypatch):
    hosts = Target("gpu", None, 4, (GPU,) * 4, {Backend.LSA: "too far"}, 2, "srun")

    def open_table(workload, *_):
        cascade = TableCascade(workload, hosts.lacking)
        cascade.key = replace(
            cascade.key, hardware=hosts.hardware, target="gpu", link=None, ranks=4
        )
        return cascade

    monkeypatch.setattr("engine.evaluate.choose.open_cascade", open_table)
    cuco("run", "moe", "--ranks=4", "--candidates=2", "--headless")
    with open_store() as store, closing(open_modeller(store)) as modeller:
        assert Backend.HYBRID in {
            d.backend for d in Planner(store, workload_of(store)).directives()
        }
        assert modeller.target.nodes == 2
