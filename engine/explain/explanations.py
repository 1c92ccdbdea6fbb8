"""What each of a candidate's choices is worth. Ablations are no candidates, and use no budget."""

from collections.abc import Callable

from pydantic import TypeAdapter

from engine.errors import CucoError, InputError
from engine.evaluate.results import RejectedError
from engine.explain.ablations import Ablations
from engine.explain.visiting import storing, visiting
from engine.explain.worth import Row, weigh
from engine.propose.coverage import cautious_directive
from engine.session.restore import workload_of
from engine.space.directive import Backend, Directive
from engine.store import standings
from engine.store.records import Candidate, Origin
from engine.store.store import Store

_ROWS = TypeAdapter(list[Row])
_KIND = "explanation"


def stored_explanation(store: Store, number: int) -> list[Row] | None:
    data = store.studies.read(number, _KIND)
    return _ROWS.validate_json(data) if data else None


def explain(store: Store, candidate: Candidate, tell: Callable[[str], None]) -> list[Row]:
    """Stores it too. That takes about as long as evaluating one candidate for each row."""
    workload, source = workload_of(store), store.source(candidate.id)
    if (schedule := workload.spec.schedule) is None:
        raise InputError(
            "the workload has no [schedule], so the rules cannot undo a choice",
            f"`cuco diff {candidate.id}` shows what it changed.",
        )
    directive = candidate.directive or Directive.of(backend=Backend.HOST)
    from engine.standalone.judged import SelfJudged  # here, as it loads numpy

    with visiting(store) as cascade:
        assert not isinstance(cascade, SelfJudged)  # that has no schedule
        ablations = Ablations(workload.seed, schedule, source, directive, cascade.target.lacking)
        cascade.prepare(workload.seed)
        cascade.prepare(source, is_probe=True)  # it has had its race check
        tell("building and checking the seed")
        cascade.adopt_seed()
        try:
            rows = weigh(cascade, source, ablations, _backend_of_zero(store), tell)
        except RejectedError as error:
            cause = f"#{candidate.id} no longer passes: {error}"
            raise CucoError(cause, "Run `cuco doctor`, and try again.", error.log) from None
    with storing(store, cascade.key):
        store.studies.write(candidate.id, _KIND, _ROWS.dump_json(rows))
    return rows


def _backend_of_zero(store: Store) -> Backend:
    zero = standings.baseline(store.candidates(), Origin.FAST_PATH)
    cautious = cautious_directive(store.progress().lacking, store.setup.pins)
    directive = (zero and zero.directive) or cautious
    return directive.backend if directive else Backend.HOST
