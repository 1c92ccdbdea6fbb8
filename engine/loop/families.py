"""A session's families: candidates that differ only in what the rules may change."""

from functools import lru_cache

from engine.propose.coverage import gap
from engine.propose.knobs import Knob, Tuning, as_knobs, find_knobs, tuning, with_values
from engine.propose.lowering import lower
from engine.search.population import Option
from engine.space.directive import Backend, Directive
from engine.space.readback import stated_directive
from engine.store.records import Candidate, Origin
from engine.store.store import Store
from engine.workload.marks import Mark, find_marks
from engine.workload.stages import Schedule

_FIXED = "#"  # and the id of a candidate whose schedule is not the rules' to write
_KEPT_SOURCES = 32
_UNSTATED = Directive.of(backend=Backend.HOST)


def is_fixed(family: str) -> bool:
    """Only its knobs may change."""
    return family.startswith(_FIXED)


class Families:
    """A family's first candidate gives its knobs their defaults, and the lowering the rest."""

    def __init__(self, store: Store, schedule: Schedule | None) -> None:
        self._store, self._schedule = store, schedule
        self._names: dict[int, str] = {}
        self.first = lru_cache(None)(self._first)
        self.source = lru_cache(_KEPT_SOURCES)(lambda family: store.source(self.first(family).id))
        self._untuned = lru_cache(_KEPT_SOURCES)(self._marked)
        self.knobs = lru_cache(16384)(self._knobs)

    def option_of(self, candidate: Candidate) -> Option:
        return Option(candidate.directive or _UNSTATED, candidate.knobs, self._name(candidate))

    def write(self, option: Option) -> str:
        return with_values(*self._untuned(option.family, option.directive), dict(option.knobs))

    def tuning_of(self, source: str, family: str | None) -> Tuning:
        """Of a model's or a person's source, before it is stored."""
        directive = stated_directive(source)
        if family is None or directive is None or gap(directive, self._schedule):
            return ()
        assert self._schedule
        kin = (c for c in self._store.candidates() if c.family == family and c.has_code)
        usual = self._store.source(first.id) if (first := next(kin, None)) else source
        values = {name: knob.value for name, knob in find_knobs(source).items()}
        return tuning(find_knobs(lower(usual, self._schedule, directive)), values)

    def _name(self, candidate: Candidate) -> str:
        if self._schedule and candidate.family is not None:
            return candidate.family
        if candidate.id not in self._names:
            root = candidate
            while root.origin is Origin.RULES and root.parent and root.id not in self._names:
                root = self._store.candidate(root.parent)
            self._names[candidate.id] = self._names.get(root.id, f"{_FIXED}{root.id}")
        return self._names[candidate.id]

    def _first(self, family: str) -> Candidate:
        if is_fixed(family):
            return self._store.candidate(int(family.removeprefix(_FIXED)))
        return next(c for c in self._store.candidates() if c.family == family and c.has_code)

    def _marked(self, family: str, directive: Directive) -> tuple[str, list[Mark]]:
        source = self.source(family)
        if not is_fixed(family):
            assert self._schedule
            source = lower(source, self._schedule, directive)
        return source, find_marks(source)

    def _knobs(self, family: str, directive: Directive) -> dict[str, Knob]:
        return as_knobs(self._untuned(family, directive)[1])
