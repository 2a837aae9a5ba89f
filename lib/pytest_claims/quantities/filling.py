"""What `Quantity.fillna` does: giving a value to NaN, and to the empty cells of recorded runs.

A recorded column refuses an empty cell as soon as it is read, long before any arithmetic. So
`fillna` has two steps. It tells each column to let its empty cells in, and it replaces the NaN that
is left in the result.
"""

import math
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.query import ColumnQuery
from pytest_claims.quantities.base import BaseQuantity, reads_only_columns, text_of_plain_value
from pytest_claims.quantities.inputs import Candidates
from pytest_claims.quantities.operations import Operation
from pytest_claims.quantities.substitution import QuantityT, with_inputs_changed
from pytest_claims.quantities.values import Accepted, describe

__tracebackhide__ = True


def filled(quantity: QuantityT, value: float) -> QuantityT:
    """Return the quantity with `value` in the place of NaN and of empty cells. It has no name."""
    _refuse_misuse(quantity, value)
    text = f"{quantity}.fillna({text_of_plain_value(value)})"
    if reads_only_columns(quantity):
        quantity = _with_empty_cells_let_in(quantity, value)
    replace_nan = Operation(partial(_with_nan_as, float(value)), always_accepts=Accepted.ANYTHING)
    return quantity._from_operation(text, replace_nan, [quantity])


def _with_empty_cells_let_in(quantity: QuantityT, value: float) -> QuantityT:
    """Return the quantity with columns that read an empty cell as a number, and don't refuse it.

    In `runs["a"].fillna(0)`, the cell is read as `value`, so that it counts in any mean that
    `average=True` takes. In `(runs["a"] - runs["b"]).fillna(0)`, it is the difference that is to be
    0. So there the cell is read as NaN, which makes the difference NaN, and that is replaced later.
    """
    empty_value = float(value) if _is_plain_column(quantity) else math.nan
    return with_inputs_changed(quantity, partial(_with_empty_cells_as, empty_value))


def _refuse_misuse(quantity: BaseQuantity, value: object) -> None:
    """Refuse `quantity.fillna(value)` for a summary, or for a value that is no number."""
    if not isinstance(value, Real) or math.isnan(value):
        raise ClaimError(
            "The method fillna takes the number that a diverged run is to count as, such as "
            f"math.inf for a loss or 0 for an accuracy, not {describe(value)}."
        )
    if quantity.summaries:
        raise ClaimError(f"{quantity} is one number. Call fillna on each of its parts instead.")


def _is_plain_column(quantity: BaseQuantity) -> bool:
    """Tell whether a recorded quantity is a column with no arithmetic or function applied to it.

    `runs["a"]` is plain, and so is a `best_of` of plain columns. `runs["a"] - 1` is not.
    """
    if quantity.formula is not None or quantity.functions:
        return False
    source = quantity.inputs[0]  # without arithmetic or a function, there is only one
    if isinstance(source, Candidates):
        return all(_is_plain_column(candidate) for candidate in source.parts)
    return True


def _with_empty_cells_as(value: float, column: ColumnQuery) -> ColumnQuery:
    """Return a query that reads the column's empty cells as `value`.

    If the user has already called `dropna` or `fillna` for this column, that call stands.
    """
    is_dropped = (
        column.drops_empty or column.frame_query.drops_empty
    )  # on the column or on all the runs
    is_filled = column.empty_value is not None
    if is_dropped or is_filled:
        return column
    return replace(column, empty_value=value)


def _with_nan_as(value: float, numbers: Any) -> Any:
    """Return a number or an array with `value` in the place of each NaN."""
    return np.where(np.isnan(numbers), value, numbers)
