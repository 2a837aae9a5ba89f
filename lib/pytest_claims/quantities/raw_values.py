"""Evaluating the two steps that take a value as it is: `q[key]`, and a function of the user's.

Arithmetic first converts its operands to numbers. These two don't, so they also work on a dict, on
text, and on NaN.
"""

from collections.abc import Callable, Hashable, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.quantities.base import BaseQuantity, Evaluator
from pytest_claims.quantities.operations import Evaluated
from pytest_claims.quantities.values import describe
from pytest_claims.trials.experiments.results import Unusable

__tracebackhide__ = True


def evaluate_and_pick(quantity: BaseQuantity, key: Any, evaluator: Evaluator) -> Evaluated:
    """Compute the value of `quantity[key]`, and refuse an item that is missing or unusable."""
    whole = quantity.evaluate(evaluator)
    try:
        item = whole.pick(_index_of(key, whole))
    except (LookupError, TypeError):
        raise ClaimError(f"{quantity} has no [{key!r}]: it is {describe(whole.value)}") from None
    if isinstance(item.value, Unusable):  # it stands for what a result can't hold, such as a model
        raise ClaimError(f"{quantity}[{key!r}] is {item.value.what}")

    # A slice of a pandas Series has labels of its own, which `pick` has dropped.
    if whole.labels and isinstance(key, slice):
        return item._replace(labels=whole.labels[key])
    return item


def _index_of(key: Any, whole: Evaluated) -> Any:
    """Return the position of a key among the labels of a pandas Series, or else the key itself.

    Arithmetic turns a Series into a plain array, which has only positions, and keeps its labels
    apart. A key such as 0, which could be either, is taken for a label.
    """
    if whole.labels and isinstance(key, Hashable) and key in whole.labels:
        return whole.labels.index(key)
    return key


def evaluate_and_call(
    fn: Callable[..., object], arguments: Sequence[BaseQuantity], evaluator: Evaluator
) -> Evaluated:
    """Compute the value of `combine(fn, *arguments)`, with one call for the seed or for each row.

    The evaluator keeps the values that `fn` gets, apart from plain numbers. A check uses them to
    tell whether an experiment varies with its seed.
    """
    values = []
    for argument in arguments:
        value = argument.evaluate(evaluator).value
        values.append(value)
        if argument.inputs:
            evaluator.mapped.append(value)
    if evaluator.is_on_one_seed:
        return Evaluated(fn(*values))
    return _call_for_each_row(fn, arguments, values)


def _call_for_each_row(
    fn: Callable[..., object], arguments: Sequence[BaseQuantity], values: Sequence[Any]
) -> Evaluated:
    """Call `fn` row by row on the arguments' values, and return its results as one column."""
    # Each value is a whole column, except that a plain number has to be repeated for every row.
    columns = []
    for argument, value in zip(arguments, values, strict=True):
        columns.append(value.tolist() if argument.inputs else repeat(value))
    results = list(map(fn, *columns))
    return Evaluated(np.array(results))
