import math

import numpy as np
import pytest

from experiments import normal
from pytest_claims import combine, trial
from pytest_claims.quantities.base import Evaluator


def value_of(quantity, result):
    return quantity.evaluate(Evaluator(lambda _: result)).value


def test_operators_compute_seed_by_seed():
    q = trial(normal)
    cases = [
        (q + 1, 5), (1 + q, 5), (q - 1, 3), (1 - q, -3), (q * 2, 8), (np.float64(2) * q, 8),
        (q / 8, 0.5), (8 / q, 2), (q**3, 64), (3**q, 81), (-q, -4), (abs(-q), 4),
        (q.log(), math.log(4)), (q.map(str), "4"), (combine(max, q, 7), 7),
        (q < 4, False), (q <= 4, True), (q > 4, False), (q >= 4, True), (q == 4, True),
        (q != 4, False), ((q > 1) & (q > 5), False), ((q > 1) | (q > 5), True), (~(q > 1), False),
        ((q > 1) + (q > 2), 2), (sum([q, q]), 8),
    ]  # fmt: skip
    assert [value_of(quantity, 4) for quantity, _ in cases] == [value for _, value in cases]
    assert value_of((q["a"] - 1)[1], {"a": np.array([1, 0], dtype="u1")}) == -1


def test_a_quantity_is_neither_true_nor_a_sequence():
    with pytest.raises(TypeError, match=r"claim\.greater"):
        bool(trial(normal) > 0)
    with pytest.raises(TypeError, match=r"q\.map"):
        max(trial(normal))


def test_a_sum_reads_as_one_and_max_names_what_to_use():
    a, b, c = (trial(normal, mean=n).named(name) for n, name in enumerate("abc"))
    assert (sum([a, b, c]) / 3).name == "((a + b + c) / 3)"
    for misuse in (lambda: max(a, b), lambda: a < b < c):
        with pytest.raises(TypeError, match=r"combine\(max, a, b\).*across"):
            misuse()
