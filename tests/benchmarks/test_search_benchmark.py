import json

import pytest
from click.testing import CliRunner

from benchmarks import search
from engine.propose.coverage import design_space
from engine.space.directive import Directive
from tests.support.table import SEED_MS, TableCascade, table_ms

TWO = "--pin", "backend=host,placement=stream-split"


def benchmark(*arguments, code=0):
    result = CliRunner().invoke(search.main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


@pytest.fixture
def card(monkeypatch, emulator):
    opener = "engine.evaluate.choose.open_gpu_cascade"
    monkeypatch.setattr(opener, lambda workload, *_: TableCascade(workload))


def test_a_sweep_goes_on_where_it_stopped(card, tmp_path):
    into = "--into", (path := tmp_path / "sweep.json")
    assert "has 1 of 2" in benchmark("sweep", *TWO, *into, "--seconds", 0)
    assert "has 2 of 2" in benchmark("sweep", *TWO, *into)
    zero, split = json.loads(path.read_text())["rows"].values()
    assert zero["ms"] == pytest.approx(table_ms(Directive.of(backend="lsa")))
    assert split.keys() == {"failure", "modelled_ms"}
    assert zero["ms"] != zero["modelled_ms"] != split["modelled_ms"]
    assert "begun with another subspace" in benchmark("sweep", *into, code=1)
    assert json.loads(benchmark("replay", path))["failed"] == 1


def test_too_large_a_sweep_is_refused(card, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "MOST_DIRECTIVES", 5)
    assert "Add a --pin" in benchmark("sweep", "--into", tmp_path / "sweep.json", code=1)


def test_a_replay_tells_the_clock_from_chance(tmp_path):
    """One directive stands out, and the clock knows it."""
    space = [d for d in design_space({}, {}) if d.backend in ("host", "copy-engine")]
    times = {each: table_ms(each) / (1.3 if each is space[-2] else 1) for each in space}
    rows = {str(d): {"score": SEED_MS / ms, "modelled_ms": ms} for d, ms in times.items()}
    about = dict.fromkeys(("hardware", "toolchain", "workload", "link"), "made up")
    table = about | {"subspace": [], "size": len(rows), "zero": str(space[0]), "rows": rows}
    (path := tmp_path / "sweep.json").write_text(json.dumps(table))
    report = json.loads(benchmark("replay", path, "--evaluations", 5))
    assert report["share_within_3_percent"] == round(1 / len(space), 3)
    assert report["with_clock"]["seeds_within_3_percent"] == 10
    assert report["random"]["seeds_within_3_percent"] <= 5
