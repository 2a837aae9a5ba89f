"""Evaluating the two steps that take a value as it is: `q[key]`, and a function of the user's.

Arithmetic first converts its operands to numbers. These two don't, so they also work on a dict, on
text, and on NaN.

The *labels* of a value are the index of the pandas Series that it was computed from, such as
("cat", "dog"). Arithmetic turns a Series into a plain array, and so keeps the labels beside it.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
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
    # In a trial's result, an `Unusable` replaces a field that can't be stored, such as a model.
    if isinstance(item.value, Unusable):
        raise ClaimError(f"{quantity}[{key!r}] is {item.value.what}")

    # `pick` returns a value without labels. A slice of a Series is still a Series, and needs them.
    if whole.labels and isinstance(key, slice):
        return item._replace(labels=whole.labels[key])
    return item


def _index_of(key: Any, whole: Evaluated) -> Any:
    """Turn a label into its position in the array, and return any other key as it is.

    With the labels ("cat", "dog"), the key "dog" gives 1, and the key 0 stays 0. Labels come first:
    with the labels (5, 0), the key 0 gives 1.
    """
    if whole.labels and isinstance(key, Hashable) and key in whole.labels:
        return whole.labels.index(key)
    return key


def evaluate_and_call(
    fn: Callable[..., object], arguments: Sequence[BaseQuantity], evaluator: Evaluator
) -> Evaluated:
    """Compute the value of `combine(fn, *arguments)`: evaluate the arguments, and call `fn`.

    On one seed, `fn` is called once. On recorded runs, it is called once for each row.
    """
    # A check later looks at this list, to tell whether an experiment varies with its seed.
    given_to_user_functions = evaluator.mapped
    values = []
    for argument in arguments:
        value = argument.evaluate(evaluator).value
        values.append(value)
        if not _is_constant(argument):
            given_to_user_functions.append(value)
    if evaluator.is_on_one_seed:
        return Evaluated(fn(*values))
    return _call_for_each_row(fn, arguments, values)


def _is_constant(argument: BaseQuantity) -> bool:
    """Tell whether an argument is a fixed value, as the 2 in `combine(max, loss, 2)` is."""
    return not argument.inputs


def _call_for_each_row(
    fn: Callable[..., object], arguments: Sequence[BaseQuantity], values: Sequence[Any]
) -> Evaluated:
    """Call `fn` row by row on the arguments' values, and return its results as one column."""
    columns: list[Iterable[Any]] = []
    for argument, value in zip(arguments, values, strict=True):
        if _is_constant(argument):
            columns.append(repeat(value))  # the same value for every row
        else:
            columns.append(value.tolist())
    results = list(map(fn, *columns))  # this stops at the end of the recorded columns
    return Evaluated(np.array(results))
