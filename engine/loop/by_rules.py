"""The rules' part in a session: what they propose next, and its code."""

from functools import lru_cache, partial

from engine.config import Review
from engine.errors import InputError
from engine.loop.families import Families, is_fixed
from engine.loop.lessons import Lessons
from engine.loop.queueing import waiting_status
from engine.propose.coverage import island_space
from engine.search.region import Region, worth_trying
from engine.search.search import Proposal, Space, ask
from engine.session.restore import nodes_of
from engine.space.directive import Backend, Directive
from engine.space.legality import refusal
from engine.space.pins import Rule, broken_rule
from engine.space.readback import broken_by_calls
from engine.store.records import Origin, Status
from engine.store.store import Draft, Store
from engine.workload.stages import Schedule

# The pins and bans, and the backends that the target lacks.
_Bounds = tuple[tuple[Rule, ...], tuple[tuple[Backend, str], ...]]
_Closed = frozenset[Directive | None]


class Rules:
    def __init__(self, store: Store, schedule: Schedule | None) -> None:
        self._store, self._schedule = store, schedule
        self._settings = store.setup.config.search
        self._families = Families(store, schedule)
        self._lessons = Lessons(store, self._families, schedule is not None)
        self._written = lru_cache(128)(self._written_region)
        self._open = lru_cache(128)(self._open_region)
        self._fixed = lru_cache(4096)(self._fixed_region)

    def proposal(self) -> Proposal | None:
        controls = self._store.controls()
        settings = self._settings.model_copy(update={"candidates": controls.candidates})
        region = partial(self._region, self._bounds(), self._lessons.turned_down())
        space = Space(region, self._families.knobs)
        return ask(self._lessons.population(), space, settings, self._store.setup.seed)

    def add(self, proposal: Proposal | None) -> bool:
        if proposal:
            option, lineage = proposal.option, (proposal.parent.id, proposal.island)
            directive: Directive | None = option.directive
            family: str | None = option.family
            if is_fixed(option.family):
                directive, family = self._families.first(option.family).directive, None
            parts = directive, proposal.rationale, *lineage, family
            status = waiting_status(self._store.controls().review, None)
            self._store.add(Draft(Origin.RULES, *parts, knobs=option.knobs), status)
        return proposal is not None

    def directives(self) -> list[Directive]:
        """Those that any island may try."""
        bounds, islands = self._bounds(), range(self._store.controls().islands)
        return list({d: None for each in islands for d in self._written(bounds, each).directives})

    def write_code(self) -> None:
        store = self._store
        is_gated = store.controls().review is Review.DIRECTIVES
        for each in store.queue():
            if each.has_code or each.model or (is_gated and each.stage is Status.AWAITING):
                continue
            source = self._families.write(self._families.option_of(each))
            if twin := store.find(source):
                store.change(each.id, status=Status.DROPPED, reason=f"the same code as #{twin.id}")
            else:
                store.set_source(each.id, source)

    def _bounds(self) -> _Bounds:
        return self._store.controls().rules, tuple(self._store.progress().lacking.items())

    def _region(self, bounds: _Bounds, closed: _Closed, island: int, family: str) -> Region:
        if is_fixed(family):
            return self._fixed(bounds, island, family)
        return self._open(bounds, closed, island)

    def _open_region(self, bounds: _Bounds, closed: _Closed, island: int) -> Region:
        return Region(d for d in self._written(bounds, island).directives if d not in closed)

    def _written_region(self, bounds: _Bounds, island: int) -> Region:
        try:
            allowed = island_space(dict(bounds[1]), bounds[0], island, self._schedule)
        except InputError:  # the session has moved to hardware that lacks what is pinned
            allowed = []
        key = self._store.progress().key
        return Region(worth_trying(allowed, key.ranks, nodes_of(self._store), key.link))

    def _fixed_region(self, bounds: _Bounds, island: int, family: str) -> Region:
        """Its own directive, if that is allowed. One that states none cannot show that it is."""
        (rules, lacking), first = bounds, self._families.first(family)
        directive = self._families.option_of(first).directive
        objection = (
            broken_rule(rules, directive, island)
            or broken_by_calls(rules, self._families.source(family), directive, island)
            or refusal(directive, dict(lacking))
            if first.directive
            else any(each.binds(island) for each in rules)
        )
        return Region([] if objection else [directive])
