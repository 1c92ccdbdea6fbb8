"""How a model's candidates fared in this repository's sessions, and what they would cost.

    python -m benchmarks.answers SESSION...

An attempt is a draft with its repair. Where the provider reported no usage, tokens are estimated
from the size of each prompt and reply, which leaves out the model's thinking.
"""

from statistics import mean
from typing import NamedTuple

import click

from benchmarks import sessions
from engine.model.prices import LIST_PRICES
from engine.model.provider import Usage
from engine.store.records import PENDING, Candidate, Status
from engine.store.store import Store

_MODEL = "claude-sonnet-5-6"
_BYTES_PER_TOKEN = 2.5  # on the dear side for code
_PARENT, _TURN = "\n\n# The program to change", "\n</source>"


class Attempt(NamedTuple):
    first: Candidate
    repair: Candidate | None

    @property
    def verified(self) -> Candidate | None:
        tries = filter(None, self)
        return next((each for each in tries if each.stage is Status.VERIFIED), None)


def attempts(store: Store) -> list[Attempt]:
    """A draft that came to no code counts as a failure. Those still under way are left out."""
    ended = [
        c for c in store.candidates() if c.model and c.stage not in {*PENDING, Status.WITHDRAWN}
    ]
    found: list[Attempt] = []
    for each in ended:
        if each not in (attempt.repair for attempt in found):
            children = (c for c in ended if c.parent == each.id and not each.admitted)
            found.append(Attempt(each, next(children, None)))
    return found


def usages(store: Store) -> list[Usage]:
    """Of every answered call. A stable part that was sent before counts as cached."""
    seen: set[str] = set()
    return [
        call.usage or _estimate(store.calls.prompt(call.id), store.calls.reply(call.id), seen)
        for call in store.calls.all()
        if call.stop
    ]


def _estimate(prompt: str, reply: str, seen: set[str]) -> Usage:
    ends = [at for at in (prompt.find(_PARENT), prompt.find(_TURN)) if at > 0]
    read = max((at for at in ends if prompt[:at] in seen), default=0)
    seen.update(prompt[:at] for at in ends)
    stable = max(ends, default=0)
    sizes = len(prompt) - stable, len(reply), stable - read, read
    return Usage(*(round(size / _BYTES_PER_TOKEN) for size in sizes))


def _describe(attempt: Attempt) -> str:
    score = attempt.verified and attempt.verified.score
    fates = " then ".join(f"#{each.id} {each.stage}" for each in filter(None, attempt))
    return f"{attempt.first.operator:9} {fates}" + (f", {score:.3f}x" if score else "")


@click.command(help=__doc__)
@sessions.named
def main(names: tuple[str, ...]) -> None:
    every, used, coded = list[Attempt](), list[Usage](), list[Candidate]()

    def read(store: Store) -> None:
        for each in attempts(store):
            print(store.setup.name, _describe(each))
            every.append(each)
        used.extend(usages(store))
        coded.extend(each for each in store.candidates() if each.model and each.has_code)

    sessions.for_each(names, read)
    if not (every and coded):
        raise click.ClickException("no model's code has been judged there\nName other sessions.")
    _summarise(every, used, len(coded))


def _summarise(every: list[Attempt], used: list[Usage], coded: int) -> None:
    at_once = mean(each.first.stage is Status.VERIFIED for each in every)
    in_all = mean(each.verified is not None for each in every)
    print(f"{len(every)} attempts: {at_once:.0%} verified at once, {in_all:.0%} within one repair")
    each_candidate = Usage(*(round(sum(column) / coded) for column in zip(*used, strict=True)))
    dollars = sum(map(LIST_PRICES[_MODEL].cost, used)) / coded
    print(f"{len(used)} calls for {coded} candidates")
    print(f"for each candidate: {each_candidate}, ${dollars:.3f} on {_MODEL}")


if __name__ == "__main__":
    main()
