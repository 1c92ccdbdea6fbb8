"""Plays the product's search against known scores, as a session would but with no store."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from engine.config import SearchSettings
from engine.search.features import Knobs
from engine.search.population import Member, Option, Population
from engine.search.region import Region
from engine.search.search import Proposal, Space, ask
from engine.search.survey import survey
from engine.space.directive import Directive

Lookup = Callable[[Option], float | None]


@dataclass(frozen=True)
class Landscape:
    directives: Sequence[Directive]
    zero: Directive
    score: Lookup  # None is a failure
    modelled_ms: Lookup | None = None
    knobs: Knobs = lambda family, directive: {}


def play(landscape: Landscape, settings: SearchSettings, seed: int) -> list[Proposal]:
    """The seed and generation 0 take two of the candidates. Proposals have the ids 1, 2, ..."""
    known, region = _founded(landscape, settings, seed), Region(landscape.directives)
    space = Space(lambda island, family: region, landscape.knobs)
    proposals: list[Proposal] = []
    queue: deque[tuple[int, Proposal]] = deque()
    while True:
        while len(queue) < settings.lookahead and len(proposals) < settings.candidates - 2:
            if (proposal := ask(known, space, settings, seed)) is None:
                break
            proposals.append(proposal)
            queue.append((len(proposals), proposal))
            known.tried.add(proposal.option)
            known.pending.append(proposal.option)
            known.children[proposal.parent.id] += 1
        if not queue:
            return proposals
        number, proposal = queue.popleft()
        directive, knobs, family = option = known.pending.pop(0)
        known.scores[option] = score = landscape.score(option)
        if score:
            _join(known.islands[proposal.island], Member(number, directive, score, family, knobs))
        if settings.migration_interval and number % settings.migration_interval == 0:
            for index, leader in enumerate([each[0] for each in known.islands]):
                _join(known.islands[(index + 1) % len(known.islands)], leader)


def _founded(landscape: Landscape, settings: SearchSettings, seed: int) -> Population:
    zero = Option(landscape.zero)
    founder = Member(0, landscape.zero, landscape.score(zero) or 1)
    islands = [[founder] for _ in range(settings.islands)]
    known = Population(islands, {zero}, {zero: founder.score})

    def model(option: Option) -> Future[float | None]:
        done: Future[float | None] = Future()
        done.set_result(landscape.modelled_ms(option) if landscape.modelled_ms else None)
        return done

    if landscape.modelled_ms:
        found = survey(landscape.directives, landscape.knobs, model, settings.modelled, seed)
        known.modelled_ms = dict(found)
    return known


def _join(island: list[Member], member: Member) -> None:
    if member not in island:
        island.append(member)
        island.sort(key=lambda each: -each.score)
