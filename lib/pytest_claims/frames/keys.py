"""Numbers rows by what they hold, so that rows can be grouped and paired by whole numbers.

A row's key is its cells in some columns, such as `seed` and `task`. Its code is a number that
stands for that key. Equal keys get equal codes, and the codes run from 0 without gaps. The cells
1, 1.0 and "1" count as equal.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pytest_claims.frames.cells import Array, ColumnCells

# From here on, a float can't tell a whole number from the next one.
FLOAT_PRECISION_LIMIT = 2**53


class ColumnRows(NamedTuple):
    """Some rows of one frame, with the columns that make up their keys."""

    columns: Sequence[ColumnCells]
    rows: Array


def codes_of(columns: Sequence[ColumnCells], rows: Array, within: Array | None = None) -> Array:
    """Give each of these rows the code of its key in these columns.

    `within` has a whole number for each row, such as that of its file. Rows that differ in it
    get different codes, whatever their cells.
    """
    codes = np.zeros(len(rows), int) if within is None else ranks_of(within)
    for cells in columns:
        codes = combine_codes(codes, _codes_of_cells(cells.raw[rows], cells.numbers[rows]))
    return codes


def shared_codes_of(parts: Sequence[ColumnRows]) -> list[Array]:
    """Give the codes of each part's rows, such that a key has the same code in every part.

    The parts may come from different frames, and must have equally many columns. Their rows are put
    end to end, coded together one column at a time, and then split up again.
    """
    sizes = [len(part.rows) for part in parts]
    codes = np.zeros(sum(sizes), int)
    for index in range(len(parts[0].columns)):
        codes = combine_codes(codes, _codes_of_joined_column(parts, index))
    boundaries = np.cumsum(sizes)[:-1]
    return np.split(codes, boundaries)


def _codes_of_joined_column(parts: Sequence[ColumnRows], index: int) -> Array:
    """Put the cells of each part's column number `index` end to end, and give their codes."""
    raw = np.concatenate([part.columns[index].raw[part.rows] for part in parts])
    numbers = np.concatenate([part.columns[index].numbers[part.rows] for part in parts])
    return _codes_of_cells(raw, numbers)


def combine_codes(major: Array, minor: Array) -> Array:
    """Give one code to each pair of codes, in the order of `major` and then of `minor`.

    The major codes [0, 0, 1, 1] and the minor codes [1, 0, 1, 1] give [1, 0, 2, 2].
    """
    # Each pair becomes a number of two digits, in a base that is higher than any minor code.
    base = minor.max(initial=0) + 1
    return ranks_of(major * base + minor)


def count_codes(codes: Array) -> int:
    """Count the different codes."""
    return int(codes.max(initial=-1)) + 1


def split_by_code(rows: Array, codes: Array) -> list[Array]:
    """Give the rows of each code. The rows [4, 5, 6] with the codes [1, 0, 1] give [5], [4, 6]."""
    sorted_rows = rows[np.argsort(codes, kind="stable")]
    ends = np.cumsum(np.bincount(codes)).tolist()
    return [sorted_rows[start:end] for start, end in pairwise([0, *ends])]


def varies_within(cells: ColumnCells, rows: Array, sets: Array) -> bool:
    """Tell whether two rows of one set differ in a column. `sets` has a number for each row."""
    sets_split_by_column = codes_of([cells], rows, within=sets)
    return count_codes(sets_split_by_column) > len(np.unique(sets))


def has_commonest_code(codes: Array) -> Array:
    """Mark the rows that have the most frequent code."""
    commonest = np.bincount(codes).argmax()
    return np.asarray(codes == commonest)


def ranks_of(values: Array) -> Array:
    """Number values from the smallest on: [30, 10, 30, 20] gives [2, 0, 2, 1]."""
    _, ranks = np.unique(values, return_inverse=True)
    return np.asarray(ranks)


def _codes_of_cells(raw: Array, numbers: Array) -> Array:
    """Give codes to the cells of one column, from the cells as saved and their numbers.

    If every cell is a number that a float holds exactly, the codes go from the smallest number on.
    Otherwise they go in the order of appearance.
    """
    # A cell that is text or missing has NaN for its number, for which this comparison is false.
    is_exact_number = np.abs(numbers) < FLOAT_PRECISION_LIMIT
    if is_exact_number.all():
        return ranks_of(numbers)
    keys = _comparable_cells(raw, numbers, is_exact_number)
    code_of_key = {key: code for code, key in enumerate(dict.fromkeys(keys))}
    return np.fromiter(map(code_of_key.__getitem__, keys), int, len(keys))


def _comparable_cells(raw: Array, numbers: Array, is_exact_number: Array) -> Array:
    """Give each cell as its number, so that "1" equals 1.0, or else as it was saved."""
    keys = np.where(is_exact_number, numbers.astype(object), raw)
    is_huge = np.abs(numbers) >= FLOAT_PRECISION_LIMIT
    keys[is_huge] = keys[is_huge].astype(str)  # long ids are compared by their digits
    return keys
