"""What is kept up to date must equal what is worked out afresh."""

import random
from contextlib import suppress

import pytest

from cuco_tui.state.tally import Tally, by_directive, standing
from engine.errors import InputError
from engine.steer import review, seeding, undo, veto
from engine.store import standings
from tests.conftest import open_store


@pytest.mark.parametrize("seed", [1, 2])
def test_under_random_steering(session, seed):
    chance, tally = random.Random(seed), Tally()
    actions = [
        veto.veto,
        veto.unveto,
        lambda store, number: review.reject(store, [number]),
        lambda store, number: seeding.seed_candidate(store, chance.randrange(4), number),
        lambda store, _: undo.undo(store),
    ]
    session.hold(candidates=60)
    with open_store() as store:
        for _ in range(12):
            session.pace.allow(2)
            for action in chance.choices(actions, k=8):
                with suppress(InputError):
                    action(store, chance.choice(store.candidates()).id)
                everyone, islands = store.candidates(), store.controls().islands
                tally.update(everyone, islands, 2)
                boards = standings.islands(everyone, islands, 2)
                assert tally.boards == [sorted(each, key=standing) for each in boards]
                assert tally.tried == by_directive(everyone)
                assert tally.queue == standings.queue(everyone)
                assert tally.counted == sum(each.is_counted for each in everyone)
    assert tally.revision > 12
