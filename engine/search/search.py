"""Asks for the next directive to try, and is told how it did.

Its only inputs are its seed and the sequence of calls, so the same ones give the same search.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from engine.config import SearchSettings
from engine.search.population import Island, Member, cell_of, migrate
from engine.search.selection import SELECTIONS
from engine.search.surrogate import Surrogate
from engine.space.directive import Directive

_EXPLOIT_REACH = 2


@dataclass(frozen=True)
class Proposal:
    island: int
    parent: int
    directive: Directive
    rationale: str


class Search:
    def __init__(
        self, space: Sequence[Directive], founder: Member, settings: SearchSettings, seed: int
    ) -> None:
        """The founder starts every island. Pins may have left it outside the space."""
        self.islands = [Island() for _ in range(settings.islands)]
        for island in self.islands:
            island.add(founder)
        self._settings, self._seed = settings, seed
        self._untried = list(space)
        self._surrogate = Surrogate(list(dict.fromkeys([*space, founder.directive])))
        self._scores: dict[Directive, float | None] = {}
        self._pending: list[Directive] = []
        self._children: Counter[int] = Counter()
        self._asked = self._told = 0

    def learn(self, directive: Directive, score: float | None) -> None:
        """Records a result that came from elsewhere. It will not be proposed."""
        if directive in self._untried:
            self._untried.remove(directive)
            self._scores[directive] = score

    def ask(self) -> Proposal | None:
        """None when nothing new is left."""
        if not self._untried:
            return None
        rng = Random(f"{self._seed}:{self._asked}")
        index = self._asked % len(self.islands)
        exploring = self._asked < self._settings.explore_share * self._settings.candidates
        island = self.islands[index]
        select = SELECTIONS[self._settings.selection]
        parent = select(island.elites() if exploring else island.ranked, self._children, rng)
        options = self._unexplored() if exploring else self._neighbours(parent.directive)
        directive = self._most_promising(options, 1 if exploring else 0.3, rng)
        self._asked += 1
        self._children[parent.id] += 1
        self._untried.remove(directive)
        self._pending.append(directive)
        phase = "Explore" if exploring else "Exploit"
        return Proposal(index, parent.id, directive, f"{phase}: {_change(parent, directive)}.")

    def tell(self, proposal: Proposal, candidate: int, score: float | None) -> None:
        """A score of None is a failure, which is learnt from but never becomes a parent."""
        self._pending.remove(proposal.directive)
        self._scores[proposal.directive] = score
        if score is not None:
            self.islands[proposal.island].add(Member(candidate, proposal.directive, score))
        self._told += 1
        interval = self._settings.migration_interval
        if interval and self._told % interval == 0:
            migrate(self.islands)

    def _unexplored(self) -> list[Directive]:
        """Those in the archive's least visited cells."""
        visits = Counter(map(cell_of, [*self._scores, *self._pending]))
        fewest = min(visits[cell_of(each)] for each in self._untried)
        return [each for each in self._untried if visits[cell_of(each)] == fewest]

    def _neighbours(self, parent: Directive) -> list[Directive]:
        distances = {each: parent.distance(each) for each in self._untried}
        reach = max(_EXPLOIT_REACH, min(distances.values()))
        return [each for each, distance in distances.items() if distance <= reach]

    def _most_promising(self, options: list[Directive], optimism: float, rng: Random) -> Directive:
        predictions = self._surrogate.predict(self._scores, self._pending)

        def promise(directive: Directive) -> float:
            mean, deviation = predictions[directive]
            return mean + optimism * deviation * rng.gauss(1, 0.5)

        return max(options, key=promise)


def _change(parent: Member, directive: Directive) -> str:
    before = parent.directive.values()
    changes = [
        f"{name} {before[name]} -> {value}" if before[name] else f"{name} {value}"
        for name, value in directive.values().items()
        if value is not None and value != before[name] and name != "granularity"
    ]
    return ", ".join(changes) or "the same directive, written by the rules"
