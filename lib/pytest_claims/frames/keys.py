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
    """Give a code to each of these rows, which is equal for rows that agree in all the columns.

    One column with the cells ["b", "a", "b"] gives [0, 1, 0].

    `within` is as long as `rows`, and has a whole number for each, such as its file's. Rows that
    differ in that number get different codes, whatever their cells are.
    """
    codes = np.zeros(len(rows), int) if within is None else ranks_of(within)
    for cells in columns:
        codes = combine_codes(codes, _codes_of_cells(cells.raw[rows], cells.numbers[rows]))
    return codes


def shared_codes_of(row_sets: Sequence[ColumnRows]) -> list[Array]:
    """Give codes to several sets of rows at once, so that a key has the same code in every set.

    A set with the seeds [5, 7] and one with the seeds [7, 9] give [0, 1] and [1, 2]. The sets may
    come from different frames, and must have equally many columns. Their rows are put end to end,
    coded together one column at a time, and then split up again.
    """
    sizes = [len(row_set.rows) for row_set in row_sets]
    codes = np.zeros(sum(sizes), int)
    for index in range(len(row_sets[0].columns)):
        codes = combine_codes(codes, _codes_of_joined_column(row_sets, index))
    boundaries = np.cumsum(sizes)[:-1]
    return np.split(codes, boundaries)


def _codes_of_joined_column(row_sets: Sequence[ColumnRows], index: int) -> Array:
    """Take the column at `index` from every set, put their cells end to end, and code those."""
    raw = np.concatenate([row_set.columns[index].raw[row_set.rows] for row_set in row_sets])
    numbers = np.concatenate([row_set.columns[index].numbers[row_set.rows] for row_set in row_sets])
    return _codes_of_cells(raw, numbers)


def combine_codes(major: Array, minor: Array) -> Array:
    """Give one code to each pair of codes, in the order of `major` and then of `minor`.

    `major` and `minor` each have a code for every row. Rows with the pairs (0, 1), (0, 0), (1, 1)
    and (1, 1) get the codes 1, 0, 2 and 2.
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
    """Tell whether any two rows that belong to the same set differ in the column `cells`.

    `sets` has the number of each row's set, such as its file. With the sets [0, 0, 1], this is true
    of the cells [5, 6, 7], and false of [5, 5, 7].
    """
    # A set whose rows differ in the column gets several codes, and any other set gets one.
    codes = codes_of([cells], rows, within=sets)
    set_count = len(np.unique(sets))
    return count_codes(codes) > set_count


def commonest_code_mask(codes: Array) -> Array:
    """Tell for each code whether it is the most frequent: [0, 1, 1] gives [False, True, True]."""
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
    """Give each cell in the form in which it is compared with the others.

    A number becomes a float, so that "1" equals 1.0. A number too large for an exact float, such as
    a long id, becomes a string of its digits. Any other cell stays as it was saved.
    """
    keys = np.where(is_exact_number, numbers.astype(object), raw)
    is_huge = np.abs(numbers) >= FLOAT_PRECISION_LIMIT
    keys[is_huge] = keys[is_huge].astype(str)
    return keys
