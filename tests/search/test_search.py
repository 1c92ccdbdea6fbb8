from collections import Counter
from dataclasses import replace
from itertools import product
from random import Random
from statistics import mean

import pytest

from benchmarks import replay
from engine.config import SearchSettings
from engine.propose.coverage import design_space
from engine.search.population import Member, Option, Population, elites
from engine.search.region import Region, plainest, worth_trying
from engine.search.search import Space, ask
from engine.search.selection import SELECTIONS
from engine.space.directive import Directive
from engine.store import standings
from tests.conftest import open_store
from tests.support import landscapes
from tests.support.table import SEED_MS, table_ms

# The table tells these apart, however many more the rules can write.
SPACE = [
    each
    for each in design_space({}, {})
    if each.backend != "hybrid"
    and each.granularity != "per-tile"
    and each.completion != "counter"
    and each.issuer in ((None, "cta", "warp", "thread") if each.backend == "gin" else (None, "cta"))
    and (each.scope or "world", each.ordering or "acq-rel") == ("world", "acq-rel")
    and each.contexts in (None, "1")
]
FOUNDER = Directive.of(backend="lsa")
TERRAINS = [landscapes.Terrain(number, ("host", "lsa", "gin")) for number in range(20, 26)]


def table_score(option):
    return SEED_MS / table_ms(option.directive)


def play(seed, score=table_score, space=SPACE, **settings):
    return replay.play(replay.Landscape(space, FOUNDER, score), SearchSettings(**settings), seed)


def directives(proposals):
    return [each.option.directive for each in proposals]


def space_of(*islands):
    return Space(lambda island, family: Region(islands[island]), lambda family, directive: {})


def shortfall(change, candidates):
    """Of the best that it finds from the best there is, on average."""

    def one(terrain):
        landscape = change(terrain.landscape())
        found = replay.play(landscape, SearchSettings(candidates=candidates), terrain.number)
        return terrain.best() / max(landscape.score(each.option) or 0 for each in found) - 1

    return mean(map(one, TERRAINS))


@pytest.mark.parametrize("selection", SELECTIONS)
def test_the_same_seed_and_scores_give_the_same_search(selection):
    first, again, other = (play(seed, selection=selection) for seed in (1, 1, 2))
    assert first == again
    assert first != other


def test_it_tries_everything_once_and_then_ends():
    assert Counter([*directives(play(0, candidates=500)), FOUNDER]) == Counter(SPACE)


def test_it_tries_every_setting_of_the_knobs_once_and_then_ends():
    split = Directive.of(backend="lsa", placement="stream-split")
    landscape = replay.Landscape([FOUNDER, split], FOUNDER, table_score, knobs=landscapes.knobs)
    tried = [each.option for each in replay.play(landscape, SearchSettings(candidates=500), 0)]
    assert len(set(tried)) == len(tried)
    assert Counter(each.directive for each in tried) == {FOUNDER: 4 - 1, split: 4 * 4 * 2}


def test_a_space_of_one():
    assert directives(play(0, space=[SPACE[0]])) == [SPACE[0]]
    assert play(0, space=[FOUNDER]) == []


def test_exploring_spreads_over_what_matters():
    early = directives(each for each in play(0) if each.rationale.startswith("Explore"))
    blind = early[: SearchSettings().lookahead]
    assert (len(early), len(plainest(blind))) == (16, len(blind))
    for name in ("backend", "placement"):
        assert {getattr(d, name) for d in early} == {getattr(d, name) for d in SPACE}


def test_it_finds_the_best_far_more_often_than_chance():
    """Chance would find it in 26% of the runs."""
    best = min(SPACE, key=table_ms)
    assert sum(best in directives(play(seed, candidates=32)) for seed in range(20)) >= 17


@pytest.mark.parametrize("issuer", ["cta", "warp", "thread"])
def test_what_it_proposes_follows_the_scores(issuer):
    """Chance would give each issuer a third."""
    space = [each for each in SPACE if each.backend == "gin"]
    tried = directives(play(3, lambda each: 3 if each.directive.issuer == issuer else 2, space))
    assert mean(each.issuer == issuer for each in tried[16:28]) > 0.8


def test_with_the_clock_a_short_search_of_a_large_space_comes_close():
    with_clock = shortfall(lambda each: each, 16)
    assert with_clock < 0.02
    assert with_clock < shortfall(lambda each: replace(each, modelled_ms=None), 16) / 2


def test_measurements_overrule_a_clock_that_has_it_backwards():
    """It starts from the slowest options there are."""
    assert shortfall(lambda each: replace(each, modelled_ms=each.score), 40) < 0.03


def test_it_finds_a_placement_that_the_clock_takes_for_a_fifth_slower():
    def mispriced(landscape):
        best = max(landscape.directives, key=lambda each: landscape.score(Option(each)))

        def model(option):
            is_best = option.directive.placement == best.placement
            return landscape.modelled_ms(option) * (1.2 if is_best else 1)

        return replace(landscape, modelled_ms=model)

    assert shortfall(mispriced, 25) < 0.03


def test_a_few_failed_or_very_slow_ones_do_not_mislead_it():
    def spoilt(landscape):
        def score(option):
            luck = Random(repr(option)).random()
            return None if luck < 0.07 else landscape.score(option) / (50 if luck < 0.14 else 1)

        return replace(landscape, score=score)

    assert shortfall(spoilt, 25) < 0.03


@pytest.mark.parametrize(("nodes", "count"), [(1, 1), (2, 4), (4, 1)])
def test_what_needs_two_kinds_of_peer_is_tried_only_where_there_are_both(nodes, count):
    pairs = product(("gin", "hybrid"), ("world", "rail"))
    space = [Directive.of(backend=backend, scope=scope) for backend, scope in pairs]
    assert worth_trying(space, 4, nodes) == space[:count]
    assert space[2] in worth_trying(space[2:], 4, nodes)  # as when hybrid is pinned


def test_a_grid_that_would_starve_its_own_copies_is_not_tried():
    fused = Directive.of(backend="gin", placement="tile-fused", completion="signal")
    assert worth_trying([FOUNDER, fused], 2, 1, "hbm") == [FOUNDER]
    assert worth_trying([FOUNDER, fused], 2, 2, "pcie") == [FOUNDER, fused]


def search_with(cuco, repo, settings, *options):
    (repo / ".cuco").mkdir()
    (repo / ".cuco/config.toml").write_text(f"[search]\n{settings}\n")
    cuco("run", "moe", "--candidates", 42, "--seed", 0, *options)
    with open_store() as store:
        return store.candidates()


def test_without_migration_nothing_leaks_between_islands(cuco, repo, table):
    candidates = search_with(cuco, repo, "islands = 3\nmigration_interval = 0")
    assert Counter(each.island for each in candidates[2:]) == {0: 14, 1: 13, 2: 13}
    inherited = [each for each in candidates[2:] if each.parent != 2]
    assert inherited
    assert all(candidates[each.parent - 1].island == each.island for each in inherited)


def test_migration_spreads_the_best(cuco, repo, table):
    first, second = standings.islands(search_with(cuco, repo, "migration_interval = 8"), 2, 2)
    assert first[0] == second[0]


def test_a_failure_never_becomes_a_parent(cuco, repo, table):
    candidates = search_with(cuco, repo, "", "--pin", "placement=stream-split")
    failed = {each.id for each in candidates if each.status == "failed"}
    assert failed
    assert failed.isdisjoint(each.parent for each in candidates)


def test_an_island_with_nothing_left_gives_up_its_turn():
    founder = Member(0, FOUNDER, 1)
    known = Population([[founder], [founder]], {Option(FOUNDER)})
    assert ask(known, space_of([FOUNDER], SPACE), SearchSettings(), 0).island == 1


def test_new_kernels_make_old_directives_worth_trying():
    islands = [[Member(0, FOUNDER, 2), Member(1, SPACE[0], 1, "other kernels")]]
    proposal = ask(Population(islands, {Option(FOUNDER)}), space_of([FOUNDER]), SearchSettings(), 0)
    assert (proposal.parent.id, proposal.option.directive) == (1, FOUNDER)


def test_the_archive_keeps_the_best_of_each_cell():
    gin = [Directive.of(backend="gin", issuer=each) for each in ("warp", "thread", "cta")]
    ranked = [Member(number, each, 4 - number) for number, each in enumerate([*gin, FOUNDER])]
    assert [each.id for each in elites(ranked)] == [0, 3]


@pytest.mark.parametrize("name", SELECTIONS)
def test_selection_favours_the_best_without_only_choosing_it(name):
    ranked = [Member(number, FOUNDER, 10 - number) for number in range(8)]
    children, rng = Counter(), Random(0)
    for _ in range(600):
        children[SELECTIONS[name](ranked, children, rng).id] += 1
    assert children[0] > 3 * children[6]
    assert children[1] > 50
