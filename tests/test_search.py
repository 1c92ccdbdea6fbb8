from collections import Counter, deque
from random import Random
from statistics import mean

import pytest

from engine.config import SearchSettings
from engine.propose.coverage import design_space
from engine.search.population import Island, Member, cell_of
from engine.search.search import Search
from engine.search.selection import SELECTIONS
from engine.space.directive import Directive
from tests.table import SEED_MS, table_ms

SPACE = design_space({}, {})
FOUNDER = Directive.of(backend="lsa")


def table_score(directive):
    return SEED_MS / table_ms(directive)


def play(seed, score=table_score, space=SPACE, **settings):
    """The search and its proposals, which have the ids 1, 2, ..."""
    settings = SearchSettings(**settings)
    search = Search(space, Member(0, FOUNDER, table_score(FOUNDER)), settings, seed)
    search.learn(FOUNDER, table_score(FOUNDER))
    proposals, window = [], deque()
    while True:
        while len(window) < settings.lookahead and len(proposals) < settings.candidates:
            if (proposal := search.ask()) is None:
                break
            proposals.append(proposal)
            window.append((proposal, len(proposals)))
        if not window:
            return search, proposals
        proposal, number = window.popleft()
        search.tell(proposal, number, score(proposal.directive))


@pytest.mark.parametrize("selection", SELECTIONS)
def test_the_same_seed_and_scores_give_the_same_search(selection):
    first, again, other = (play(seed, selection=selection)[1] for seed in (1, 1, 2))
    assert first == again
    assert first != other


def test_it_tries_everything_once_and_then_ends():
    tried = [each.directive for each in play(0, candidates=500)[1]]
    assert Counter([*tried, FOUNDER]) == Counter(SPACE)


def test_a_space_of_one():
    assert [each.directive for each in play(0, space=[SPACE[0]])[1]] == [SPACE[0]]
    assert play(0, space=[FOUNDER])[1] == []


def test_exploring_visits_new_cells():
    early = [each for each in play(0)[1] if each.rationale.startswith("Explore")]
    assert len({cell_of(each.directive) for each in early}) == len(early) == 16


def test_it_finds_the_best_far_more_often_than_chance():
    """Chance would find it in 26% of the runs."""
    best = max(SPACE, key=table_score)
    runs = [play(seed, candidates=30)[1] for seed in range(20)]
    assert sum(best in [each.directive for each in run] for run in runs) >= 17


@pytest.mark.parametrize("issuer", ["cta", "warp", "thread"])
def test_what_it_proposes_follows_the_scores(issuer):
    """Chance would give each issuer a third."""
    space = design_space({}, {"backend": "gin"})
    _, proposals = play(3, lambda each: 3 if each.issuer == issuer else 2, space)
    assert mean(each.directive.issuer == issuer for each in proposals[16:28]) > 0.8


def test_without_migration_nothing_leaks_between_islands():
    _, proposals = play(0, islands=3, migration_interval=0)
    assert Counter(each.island for each in proposals) == {0: 14, 1: 13, 2: 13}
    inherited = [each for each in proposals if each.parent]
    assert inherited
    assert all(proposals[each.parent - 1].island == each.island for each in inherited)


def test_migration_spreads_the_best():
    search, _ = play(0, migration_interval=8)
    assert search.islands[0].ranked[0] == search.islands[1].ranked[0]


def test_a_failure_never_becomes_a_parent():
    _, proposals = play(0, lambda each: None if each.backend == "gin" else table_score(each))
    assert all(
        proposals[each.parent - 1].directive.backend != "gin" for each in proposals if each.parent
    )


def test_the_archive_keeps_the_best_of_each_cell():
    island = Island()
    for number, (issuer, score) in enumerate([("cta", 1), ("warp", 3), ("thread", 2)]):
        island.add(Member(number, Directive.of(backend="gin", issuer=issuer), score))
    island.add(Member(3, FOUNDER, 0.5))
    assert [each.id for each in island.elites()] == [1, 3]


@pytest.mark.parametrize("name", SELECTIONS)
def test_selection_favours_the_best_without_only_choosing_it(name):
    ranked = [Member(number, FOUNDER, 10 - number) for number in range(8)]
    children, rng = Counter(), Random(0)
    for _ in range(600):
        children[SELECTIONS[name](ranked, children, rng).id] += 1
    assert children[0] > 3 * children[6]
    assert children[1] > 50
