import json
import random
from contextlib import closing
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from benchmarks.rows import ledger, timers
from benchmarks.rows.__main__ import main
from benchmarks.rows.figures import figures, link_use
from benchmarks.rows.host_only import HostOnly, Program
from benchmarks.rows.row import NAMES, Row
from benchmarks.rows.table import misses, table
from engine.clock.lanes import Lanes
from engine.evaluate.results import Measurement, Outcome, RejectedError
from engine.propose.knobs import knobs_of, retune
from engine.space.readback import stated_directive
from engine.workload.load import load_workload
from tests.cluster.test_nodes import NCCL
from tests.conftest import ROOT
from tests.support.cascades import MANIFEST, REFERENCE
from tests.support.stand_in_builder import StandInBuilder
from tests.support.table import GPU

RELAY = ROOT / "benchmarks/relay"


def rows(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_the_manual_has_the_measured_table():
    if not ledger.MEASURED.exists():
        pytest.skip("no row has been measured")
    assert f"\n{rows('table').stdout}\n" in (ROOT / "docs/benchmarks.md").read_text()


def test_names():
    assert [str(Row.parse(name)) for name in NAMES] == list(NAMES)
    assert Row.parse("a/b@paper/pcie/4/2") == Row("a/b", "paper", "pcie", 4, 2)
    assert "does not name a row" in rows("run", "moe/nvlink", code=2).output


def test_a_run_records_each_row_goes_on_after_a_failure_and_resumes(emulator, tmp_path):
    path, name = tmp_path / "rows.json", f"{RELAY}/pcie"
    flags = "--target=emulator", "--candidates=3", f"--results={path}"
    assert "left for later" in rows("run", name, *flags, "--seconds=5").stderr
    assert not path.exists()
    printed = rows("run", "absent/hbm", name, *flags, f"--keep={tmp_path / 'kept'}", code=1).stdout
    failed, row = ledger.read(path).values()
    assert "absent" in failed["error"]
    assert (row["timing"], row["verified"], row["nodes"]) == ("modelled", 3, 2)
    assert row["ms"]["champion"][0] <= row["ms"]["generation 0"][0]
    sent = row["link_gb_per_s"] * row["ms"]["exchanges alone"][0] * 1e6
    assert sent == pytest.approx(2 * 64 * 8 * 4, rel=1e-3)
    (kept,) = (tmp_path / "kept").iterdir()
    assert len(json.loads((kept / "list.json").read_text())) == 3
    assert "CUCO_WORKLOAD" in (kept / "champion.cu").read_text()
    before = path.read_bytes()
    assert rows("run", name, *flags).stdout == printed == rows("table", "--results", path).stdout
    assert path.read_bytes() == before
    assert "another target" in rows("run", name, "--results", path, code=2).output


def test_intervals_come_from_paired_rounds():
    rng = random.Random(1)
    drift = [rng.uniform(1, 2) for _ in range(61)]
    times = {"generation 0": 4, "champion": 2.5, "compute alone": 1, "exchanges alone": 2}
    steady = figures({name: [ms * each for each in drift] for name, ms in times.items()})
    assert steady["share_hidden"] == pytest.approx([0.75] * 3)
    assert steady["champion_over_limit"] == pytest.approx([1.25] * 3)
    noisy = figures({n: [rng.gauss(ms, 0.1) for _ in drift] for n, ms in times.items()})
    _, low, high = noisy["share_hidden"]
    assert 0.65 < low < 0.75 < high < 0.85


@pytest.mark.parametrize(
    ("champion", "host_only", "pace", "missed"),
    [
        (2.3, None, 15, []),
        (2.5, None, 14, ["share hidden", "pace"]),
        (2.1, 2.1, 15, []),
        (2.3, 2.2, 15, ["host-only", "limit"]),
    ],
)
def test_the_table_marks_missed_aims(champion, host_only, pace, missed):
    times = {"generation 0": 4, "champion": champion, "compute alone": 1, "exchanges alone": 2}
    times |= {"best host-only": host_only} if host_only else {}
    record = figures({name: [ms] for name, ms in times.items()})
    record |= {"timing": "measured", "hardware": "a card", "toolchain": "tools"}
    record |= {"candidates_per_minute": pace, "candidates": 3, "verified": 3}
    record |= {"link_gb_per_s": None, "cache": {"cold": True}}
    assert misses(record) == missed
    assert table({"moe/hbm": record}).count("**") == 2 * len(missed)


def test_a_step_is_divided_by_whether_any_rank_sends():
    sending = [[(1, 3), (6, 7)], [(2, 4)]]
    use = link_use(Lanes("a card", 10, [], sending))
    assert use == {"step": 10, "before": 1, "sending": 4, "between": 2, "after": 3}
    assert link_use(Lanes("a card", 10, [], [[], []])) is None


def test_host_only_follows_the_chunks_and_takes_the_champions_knobs(moe):
    block, tried = "EVOLVE-BLOCK-START kernels\n", []
    seed = moe.seed.replace(block, f"{block}constexpr int kTile = 1;  // cuco: tune -2 1\n")

    def evaluate(source, trusted):
        tried.append(directive := stated_directive(source))
        score = 2 + (directive.backend == "copy-engine") - abs((directive.chunks or 1) - 8) / 10
        return Outcome(measurements=[Measurement(score - knobs_of(source)["kTile"] / 10, None)])

    cascade = SimpleNamespace(
        workload=SimpleNamespace(seed=seed, spec=moe.spec),
        target=SimpleNamespace(lacking={}),
        prepare=lambda source: None,
        evaluate=evaluate,
    )
    best = HostOnly(cascade).best({Program(seed): 1}, Program(retune(seed, {"kTile": -2})))
    assert (best.directive.backend, best.directive.chunks) == ("copy-engine", 8)
    assert knobs_of(best.source)["kTile"] == -2
    assert max(each.chunks or 1 for each in tried) == 12


def test_the_final_rounds_time_all_and_check_the_programs(tmp_path, monkeypatch):
    files = {"workload.toml": MANIFEST, "seed.cu": "honest", "reference.py": REFERENCE}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(Row, "load", lambda row: load_workload(row.workload))
    monkeypatch.setattr(timers, "find_gpus", lambda: [GPU])
    monkeypatch.setattr(timers, "find_toolchain", lambda: SimpleNamespace(nccl=NCCL))
    monkeypatch.setattr(timers, "Builder", lambda *_: StandInBuilder(tmp_path))
    monkeypatch.setattr(timers, "ROUNDS", 7)
    with closing(timers.Card(Row.parse(f"{tmp_path}/hbm"), tmp_path)) as card:
        card.begin(2)
        times = card.side_by_side(["honest", "honest"], ["cached"])
        assert {name: len(each) for name, each in times.items()} == {"honest": 7, "cached": 7}
        with pytest.raises(RejectedError, match="elements are wrong"):
            card.side_by_side(["cached"], [])
