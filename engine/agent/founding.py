"""The fast path for a workload without stages: by rule if that can be, and otherwise by a model."""

from collections.abc import Sequence
from functools import lru_cache

from engine.agent.outage import available_models
from engine.fastpath.convert.rewrite import Conversion, NoRuleError, convert
from engine.space.directive import Backend, Directive
from engine.space.readback import backends_used
from engine.store.records import PENDING, SEED_ID, Candidate, Operator, Origin, Status
from engine.store.store import Draft, Store

_MOST_TRIES = {Operator.SET_UP: 5, Operator.CONVERT: 10}
_SET_UP = "The fast path's first stage: symmetric memory, windows and the device communicator."
_CONVERTED = "Generation 0: each collective replaced under the cautious directive."
_HOST = Directive.of(backend=Backend.HOST)


class Founder:
    def __init__(self, store: Store, seed: str) -> None:
        self._store, self._seed = store, seed

    def next_step(self, cautious: Directive) -> Draft | None:
        """None while one is under way, and once generation 0 stands or cannot be made."""
        if Backend.HOST not in backends_used(self._seed):
            return None
        candidates = self._store.baselines()
        tries = [each for each in candidates if each.origin is Origin.FAST_PATH]
        if any(each.status in PENDING or _is_founded(each) for each in tries):
            return None
        settings = self._store.model_settings()
        if not tries:
            if isinstance(result := by_rule(self._seed, cautious.backend), Conversion):
                draft = cautious, _CONVERTED, SEED_ID, None, None, result.source
                return Draft(Origin.FAST_PATH, *draft, operator=Operator.CONVERT)
            remedy = "" if settings.models else "; a model can try, with --model"
            self._store.journal.warn_once(f"the rules cannot convert the seed: {result}{remedy}")
        models = available_models(self._store.calls.health(), settings)
        if not candidates[0].admitted or not models:
            return None
        return self._by_model(tries, models[0], cautious)

    def _by_model(
        self, tries: Sequence[Candidate], model: str, cautious: Directive
    ) -> Draft | None:
        """Each try goes on from the last, so that its findings are put right one by one."""
        base = next((each.id for each in tries if each.admitted and not each.is_vetoed), None)
        stage = Operator.CONVERT if base else Operator.SET_UP
        made = [c for c in tries if c.operator is stage and c.stage is not Status.WITHDRAWN]
        if len(made) >= _MOST_TRIES[stage]:
            self._store.journal.warn_once(
                f"the fast path gave up after {len(made)} tries at its {stage} stage"
            )
            return None
        judged = [each.id for each in made if each.finished and not each.is_vetoed]
        lineage = max([base or SEED_ID, *judged]), None, None
        directive, rationale = (cautious, _CONVERTED) if base else (_HOST, _SET_UP)
        return Draft(Origin.FAST_PATH, directive, rationale, *lineage, None, model, stage)


@lru_cache(2)
def by_rule(seed: str, backend: Backend) -> Conversion | NoRuleError:
    try:
        return convert(seed, backend)
    except NoRuleError as error:
        return error


def _is_founded(candidate: Candidate) -> bool:
    return bool(candidate.admitted) and candidate.operator is not Operator.SET_UP
