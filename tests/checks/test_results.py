"""Results in the forms that libraries return."""

import datetime
import random
from collections import deque
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from pytest_claims import ClaimError, trial


class OtherArray:
    """Converts as the arrays of JAX and TensorFlow do."""

    def __init__(self, content):
        self.content = content

    def __array__(self, dtype=None, copy=None):
        return np.array(self.content, dtype)


FORMS = {
    "other array": lambda x: {"score": OtherArray(x)},
    "decimal": lambda x: {"score": Decimal(x)},
    "namespace": lambda x: SimpleNamespace(score=x),
    "deque": lambda x: {"score": deque([0, x], maxlen=1)},
    "one element": lambda x: {"score": np.array([[x]])},
    "unread fields": lambda x: {"score": x, "day": datetime.date(2020, 1, 1), "fit": object()},
    "masked text": lambda x: {"score": x, "solver": np.ma.array(["svd"], dtype=object)},
}


def result(*, seed, form):
    return FORMS[form](random.Random(seed).random())


@pytest.mark.parametrize("form", FORMS)
def test_the_number_is_read(claim, form):
    size = claim.measure(trial(result, form=form)["score"], seeds=3)
    assert size.values == [random.Random(seed).random() for seed in size.seeds]
    assert size.verified


def test_an_unusable_field_is_named_once_it_is_read(claim):
    with pytest.raises(ClaimError, match=r"day.*an object of type date"):
        claim.measure(trial(result, form="unread fields")["day"], seeds=3)


def importances(*, seed, order):
    return pd.Series({"a": random.Random(seed).random(), "b": 0.0, "c": 2.0})[list(order)]


def test_series_meet_by_label(claim):
    gap = trial(importances, order="abc") - trial(importances, order="cab")
    assert claim.measure(abs(gap).map(np.max), seeds=3).values == [0, 0, 0]
    with pytest.raises(ClaimError, match="label"):
        claim.measure((gap + trial(importances, order="ab")).map(np.max), seeds=3)
