"""The real emulator and clock, ahead of a table that stands in for a GPU."""

import shutil
from concurrent.futures import Future
from dataclasses import replace

import pytest

from engine.propose.coverage import design_space
from engine.resources import bundled
from engine.search.survey import AT_ONCE, survey
from engine.store.store import Store
from tests.conftest import open_store
from tests.support import landscapes
from tests.support.sessions import with_comment
from tests.support.table import SEED_MS, TableCascade, lacking_on, table_ms


@pytest.fixture
def run(cuco, repo, emulator, monkeypatch):
    def open_card(workload, placing, *_):
        card = TableCascade(workload, lacking_on(placing))
        card.key = replace(card.key, link="pcie", timing="measured (shared GPU)")
        return card

    def invoke(workload="moe", **settings):
        (repo / ".cuco").mkdir(exist_ok=True)
        lines = [f"{name} = {value}" for name, value in ({"clock_wait": 600} | settings).items()]
        (repo / ".cuco/config.toml").write_text("\n".join(["[search]", *lines]))
        cuco("run", workload, "--link", "pcie", "--candidates", 5, "--seed", 1)

    monkeypatch.setattr("engine.evaluate.choose.open_cascade", open_card)
    return invoke


def forecasts():
    with open_store() as store:
        return store.forecasts()


def test_the_clock_goes_first_and_its_times_are_never_measurements(run, cuco, listed, monkeypatch):
    """The engine dies before they are stored, and after the limit is."""

    def crash(store, found):
        lost.append(found)
        raise RuntimeError("power cut")

    lost = []
    with monkeypatch.context() as patch:
        patch.setattr(Store, "set_forecasts", crash)
        with pytest.raises(RuntimeError, match="power cut"):
            run(modelled=3)
    assert (forecasts(), len(listed())) == (None, 2)
    cuco("resume", "--headless")
    assert forecasts() == lost[0]
    assert len(set(forecasts().values())) == 3
    assert "ms, modelled" in cuco("log").output
    with open_store() as store:
        _, *others = store.candidates()
    assert len(others) == 4
    for each in others:
        assert each.score == pytest.approx(SEED_MS / table_ms(each.directive))


def test_what_the_emulator_cannot_run_is_searched_all_the_same(run, repo, listed):
    seed = shutil.copytree(bundled("workloads") / "moe", repo / "ptx") / "seed.cu"
    ptx = '\n__device__ void pause_a_while() { asm volatile("pmevent 1;"); }'
    seed.write_text(with_comment(seed.read_text(), "kernels", ptx))
    run("./ptx", modelled=2)
    assert (forecasts(), len(listed())) == ({}, 5)


def test_it_can_be_turned_off(run, listed):
    run(modelled=0)
    assert (forecasts(), len(listed())) == (None, 5)


def test_the_gpu_does_not_wait_for_a_slow_clock(run, cuco, listed):
    run(modelled=200, clock_wait=0)
    assert len(listed()) == 5
    assert "could wait no longer" in cuco("log").output


def surveyed(directives, knobs, ms_of):
    asked = []

    def model(option):
        asked.append(option)
        (future := Future()).set_result(ms_of(option))
        return future

    return dict(survey(directives, knobs, model, 40, 0)), asked


def test_a_survey_gives_up_when_nothing_can_be_traced():
    found, asked = surveyed(design_space({}, {}), landscapes.knobs, lambda option: None)
    assert (found, len(asked)) == ({}, AT_ONCE)


def test_a_survey_tunes_knobs_but_not_what_the_clock_cannot_see():
    landscape = landscapes.Terrain(0, ("gin",)).landscape()
    found, asked = surveyed(landscape.directives, landscape.knobs, landscape.modelled_ms)
    assert len(found) == len(asked) == 40
    assert min(found, key=found.get).knobs
    assert {(each.directive.issuer, each.directive.contexts) for each in asked} == {("cta", "1")}
