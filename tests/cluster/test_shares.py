"""What evaluations that run at once share out: this host's GPUs, and the builds."""

from concurrent.futures import CancelledError, ThreadPoolExecutor
from threading import Event

import pytest

from engine.cluster import ClusterSettings
from engine.errors import InputError
from engine.evaluate.claims import claiming
from engine.machine.gpus import Gpu
from engine.machine.placing import Placing
from engine.machine.target import choose_target
from tests.evaluate.test_machine import nccl


@pytest.fixture
def cards_of(monkeypatch):
    """Each slot's, a letter for a card."""
    monkeypatch.setattr("engine.machine.target.all_are_peers", lambda gpus: True)

    def choose(target, ranks, slots, cards):
        gpus, cluster = (
            [Gpu("Card", each, "sm_90") for each in cards],
            ClusterSettings(parallel=slots),
        )
        placings = (Placing(target, None, ranks, cluster=cluster, slot=n) for n in range(slots))
        targets = (choose_target(each, gpus, nccl(2, 32, 7)) for each in placings)
        return ["".join(gpu.uuid for gpu in each.gpus) for each in targets]

    return choose


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        (("gpu", 2, 1, "abcd"), ["abc"]),
        (("gpu", 2, 2, "abcd"), ["ab", "cd"]),
        (("auto", 2, 2, "abcdefgh"), ["abc", "efg"]),
        (("gpu", 2, 3, "abcdefgh"), ["ab", "cd", "ef"]),
        (("shared-gpu", 4, 2, "ab"), ["a", "b"]),
        (("auto", 4, 2, "ab"), ["a", "b"]),
    ],
)
def test_each_slot_has_cards_of_its_own(cards_of, asked, expected):
    assert cards_of(*asked) == expected


@pytest.mark.parametrize(
    ("asked", "words", "most"),
    [
        (("gpu", 2, 3, "abcde"), "need 6 GPUs, 2 each, and 5 can be seen", 2),
        (("auto", 2, 2, "ab"), "need 4 GPUs, 2 each, and 2 can be seen", 1),
        (("auto", 2, 2, "a"), "need 2 GPUs, 1 each, and 1 can be seen", 1),
    ],
)
def test_too_few_cards_are_refused(cards_of, asked, words, most):
    with pytest.raises(InputError, match=words) as caught:
        cards_of(*asked)
    assert f"--parallel {most}." in caught.value.remedy


def test_a_second_builder_waits_for_the_first_unless_it_is_closed(tmp_path):
    product, waiting = tmp_path / "product", Event()

    def look(is_cancelled):
        with claiming(product, is_cancelled):
            return product.exists()

    with ThreadPoolExecutor() as pool, claiming(product, lambda: False):
        with pytest.raises(CancelledError):
            look(lambda: True)
        second = pool.submit(look, waiting.set)
        assert waiting.wait(60)
        product.touch()
    assert second.result() and list(tmp_path.iterdir()) == [product]
