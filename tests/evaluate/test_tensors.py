import random
from statistics import median

import numpy as np
import pytest

from engine.evaluate import screen
from engine.evaluate.oracle import float64_outputs
from engine.evaluate.referee import mismatch
from engine.evaluate.statistics import measurement, share_hidden, summarise
from engine.evaluate.tensors import STORAGE, Tensor, difference
from engine.evaluate.worker import Case

VALUES = np.random.default_rng(0).normal(size=1_200_000).astype(np.float32)


def bf16(values):
    return Tensor("bf16", (values.view(np.uint32) >> 16).astype(np.uint16))


def with_element(index, value):
    changed = VALUES.copy()
    changed[index] = value
    return bf16(changed)


def test_one_step_of_rounding_is_within_the_tolerance_but_not_exact():
    stepped = Tensor("bf16", bf16(VALUES).data + 1)
    assert difference(stepped, bf16(VALUES), 0.01) is None
    assert "1200000 of 1200000" in difference(stepped, bf16(VALUES), 0)


@pytest.mark.parametrize("value", [np.nan, np.inf, 9.0])
def test_one_wrong_element_in_the_last_block_is_found(value):
    problem = difference(with_element(-1, value), bf16(VALUES), 0.01)
    assert problem.startswith("1 of 1200000 elements are wrong; element 1199999 ")


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_fails_even_if_the_reference_agrees(value):
    assert difference(with_element(5, value), with_element(5, value), 0.01)
    assert difference(bf16(VALUES), with_element(5, value), 0.01)


@pytest.mark.parametrize("tolerance", [0, 0.005, 2**-7, 0.016, 0.5])
@pytest.mark.parametrize("apart", [-3, -1, 0, 1, 2, 17, 0x8000])
@pytest.mark.parametrize("floor", [0, 1e-3])
def test_the_compiled_pass_agrees_with_the_rule_on_every_bf16_number(tolerance, apart, floor):
    wanted = Tensor("bf16", np.arange(1 << 16).astype(np.uint16))
    got = Tensor("bf16", wanted.data + np.uint16(apart % (1 << 16)))
    with np.errstate(invalid="ignore", over="ignore"):
        bound = tolerance * np.abs(wanted.values()) + floor
        close = (np.abs(got.values() - wanted.values()) <= bound) & np.isfinite(wanted.values())
    for kind, pair in (("bf16", (got.data, wanted.data)), ("f32", (got.values(), wanted.values()))):
        assert screen.all_close(kind, pair[0][close], pair[1][close], tolerance, floor)
        wrong = np.flatnonzero(~close)
        for at in (*wrong[::97], *wrong[np.diff(wrong, prepend=-2) > 1][:200]):
            alone = (each[at : at + 1] for each in pair)
            assert not screen.all_close(kind, *alone, tolerance, floor)


@pytest.mark.parametrize("kind", ["bf16", "f32", "f16", "i32"])
@pytest.mark.parametrize("index", [0, 4095, 4096, (1 << 22) - 1, 1 << 22, 4_799_999])
def test_one_wrong_element_is_found_wherever_the_passes_meet(kind, index):
    values = np.tile(VALUES, 4)
    changed = values.copy()
    changed[index] = 50
    got, wanted = (
        bf16(each) if kind == "bf16" else Tensor(kind, each.astype(STORAGE[kind]))
        for each in (changed, values)
    )
    assert difference(wanted, wanted, 0.01) is None
    assert f"1 of 4800000 elements are wrong; element {index} " in difference(got, wanted, 0.01)


def test_of_several_large_outputs_the_first_wrong_one_is_named():
    right, wrong = bf16(VALUES), bf16(VALUES + 1)
    expected = [{"a": right, "b": right}] * 2
    assert mismatch(expected, expected, {}) is None
    actual = [{"a": right, "b": right}, {"a": wrong, "b": wrong}]
    assert mismatch(actual, expected, {}).startswith("rank 1's 'a': ")
    assert mismatch(actual, expected, {"a": 1e9}).startswith("rank 1's 'b': ")


def test_the_bound_follows_the_outputs_scale():
    tiny = VALUES * np.float32(1e-9)
    assert difference(bf16(np.zeros_like(tiny)), bf16(tiny), 0.01)


def test_large_integers_are_compared_exactly():
    big = np.array([2**30 + 1], np.int32)
    assert difference(Tensor("i32", big - 1), Tensor("i32", big), 0)


def test_a_shorter_output_is_wrong():
    assert "elements, not" in difference(bf16(VALUES[:-1]), bf16(VALUES), 0.01)


@pytest.mark.parametrize("count", [6, 11, 23, 61])
def test_the_interval_covers_the_true_median_of_skewed_noise(count):
    rng = random.Random(1)
    timings = [summarise([rng.lognormvariate(0, 1) for _ in range(count)]) for _ in range(3000)]
    assert 0.94 < sum(each.low <= 1 <= each.high for each in timings) / 3000 < 0.995


def test_drift_cancels_out_of_the_score():
    drift = [1, 1.5, 1.1, 2, 1.3, 1.2]
    result = measurement(drift, [2 * each for each in drift])
    assert (result.score, result.timing.ms) == (2, median(drift))


def test_share_hidden():
    assert share_hidden(4, 2.5, 2) == 0.75
    assert share_hidden(2, 1.9, 2) is None


def test_the_moe_reference_on_a_case_worked_out_by_hand(moe):
    """Each token is constant, so it survives int8, and each expert's weights are constant."""

    def rank(token, expert, weight):
        arrays = {
            "x": np.full(128, token),
            "expert": [expert],
            "affinity": [0.5],
            "w_gate_up": np.full(2 * 8 * 128, weight / 128),
            "w_down": np.full(128 * 8, 1 / 8),
        }
        return {name: Tensor("f64", np.array(each, float)) for name, each in arrays.items()}

    case = Case({"tokens": 1, "hidden": 128, "experts": 1, "idle": 0}, 2)
    outputs = float64_outputs(moe, case, [rank(1, 1, 5), rank(-1, 1, 2)])
    for output, gate in zip(outputs, (2, -2), strict=True):
        assert output["y"].data == pytest.approx(0.5 * gate * gate / (1 + np.exp(-gate)))
