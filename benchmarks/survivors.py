"""Puts what a model got past the emulator through the GPU's checks, and times it.

    python -m benchmarks.survivors SESSION...

Each session was run in this repository on a `shared-gpu-*` profile, which names the link.
"""

from contextlib import closing

import click

from benchmarks import sessions
from engine.config import MeasureSettings
from engine.errors import InputError
from engine.evaluate.choose import open_gpu_cascade
from engine.machine.placing import Placing
from engine.session.project import Project
from engine.session.restore import placing_of, workload_of
from engine.store import standings
from engine.store.records import Candidate, Operator, Origin
from engine.store.store import Store


def entrants(store: Store) -> list[Candidate]:
    """Generation 0 and the rules' best too, for comparison."""
    passed = [each for each in store.candidates()[1:] if each.admitted]
    by_rules = standings.ranked(each for each in passed if each.origin is Origin.RULES)
    return [c for c in passed if c.model or c.origin is Origin.FAST_PATH or c in by_rules[:1]]


def measure(store: Store) -> None:
    emulated, chosen = placing_of(store), entrants(store)
    _, is_of_a_card, link = (emulated.profile or "").lower().partition("shared-gpu-")
    if not is_of_a_card:
        cause = f"{store.setup.name} did not run on a shared-gpu profile"
        raise InputError(cause, "Name a session that was started with --profile shared-gpu-LINK.")
    placing = Placing("shared-gpu", link, emulated.ranks)
    options = placing, MeasureSettings(rounds=21), Project(store.root).cache
    with closing(open_gpu_cascade(workload_of(store), *options)) as cascade:
        for source in (store.source(each.id) for each in (store.candidate(1), *chosen)):
            cascade.prepare(source)
        print(store.setup.name, cascade.key.hardware, placing.link, f"{placing.ranks} ranks")
        print("  seed", *(each.timing for each in cascade.adopt_seed().measurements))
        for each in chosen:
            judge = cascade.verify if each.operator is Operator.SET_UP else cascade.evaluate
            outcome = judge(store.source(each.id))
            times = [f"{m.timing}, {m.score:.3f}x" for m in outcome.measurements[-1:]]
            modelled = f"(modelled {each.score:.3f}x)" if each.score else ""
            verdict = outcome.failure or "passes"
            print(f"  #{each.id} {each.origin} {each.operator or ''}", verdict, *times, modelled)


@click.command(help=__doc__)
@sessions.named
def main(names: tuple[str, ...]) -> None:
    sessions.for_each(names, measure)


if __name__ == "__main__":
    main()
