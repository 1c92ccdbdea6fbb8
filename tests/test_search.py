from collections import Counter, deque
from random import Random
from statistics import mean

import pytest

from engine.config import SearchSettings
from engine.propose.coverage import design_space
from engine.search.population import Member, Population, cell_of, elites
from engine.search.search import ask
from engine.search.selection import SELECTIONS
from engine.session import standings
from engine.space.directive import Directive
from tests.conftest import open_store
from tests.table import SEED_MS, table_ms

SPACE = design_space({}, {})
FOUNDER = Directive.of(backend="lsa")


def table_score(directive):
    return SEED_MS / table_ms(directive)


def play(seed, score=table_score, space=SPACE, **settings):
    """The population and the proposals, which have the ids 1, 2, ... Nothing migrates."""
    settings = SearchSettings(**settings)
    founder = Member(0, FOUNDER, table_score(FOUNDER))
    islands = [[founder] for _ in range(settings.islands)]
    known = Population(islands, {("", FOUNDER)}, {FOUNDER: founder.score})
    proposals, window = [], deque()
    while True:
        while len(window) < settings.lookahead and len(proposals) < settings.candidates:
            if (proposal := ask(known, [space] * settings.islands, settings, seed)) is None:
                break
            proposals.append(proposal)
            window.append((proposal, len(proposals)))
            known.tried.add(("", proposal.directive))
            known.pending.append(proposal.directive)
            known.children[proposal.parent.id] += 1
        if not window:
            return known, proposals
        proposal, number = window.popleft()
        known.pending.remove(proposal.directive)
        known.scores[proposal.directive] = result = score(proposal.directive)
        if result:
            islands[proposal.island].append(Member(number, proposal.directive, result))
            islands[proposal.island].sort(key=lambda each: -each.score)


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


def search_with(cuco, repo, settings):
    (repo / ".cuco").mkdir()
    (repo / ".cuco/config.toml").write_text(f"[search]\n{settings}\n")
    cuco("run", "moe", "--candidates", 42, "--seed", 0)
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
    candidates = search_with(cuco, repo, "")
    failed = {each.id for each in candidates if each.status == "failed"}
    assert failed
    assert failed.isdisjoint(each.parent for each in candidates)


def test_an_island_with_nothing_left_gives_up_its_turn():
    founder = Member(0, FOUNDER, 1)
    known = Population([[founder], [founder]], {("", FOUNDER)})
    assert ask(known, [[FOUNDER], SPACE], SearchSettings(), 0).island == 1


def test_new_kernels_make_old_directives_worth_trying():
    islands = [[Member(0, FOUNDER, 2), Member(1, SPACE[0], 1, "other kernels")]]
    proposal = ask(Population(islands, {("", FOUNDER)}), [[FOUNDER]], SearchSettings(), 0)
    assert (proposal.parent.id, proposal.directive) == (1, FOUNDER)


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
