"""Reshapes scikit-learn's `cv_results_`, so that it has a row for each split.

As saved, it has a row for each setting, with the columns "split0_test_score", "split1_test_score"
and so on. These are stacked into one column "test_score", and a new column "split" numbers the
splits. Columns that summarise the splits, such as "mean_test_score", are left out.
"""

import re
from dataclasses import replace

import numpy as np

from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.loaded import LoadedFrame
from pytest_claims.frames.remembering import once_for_each

_SPLIT_COLUMN = re.compile(r"split(?P<split>\d+)_(?P<metric>.+)")
_PREFIXES_OF_SUMMARIES = ("mean_", "std_", "rank_")


def is_cv_results(frame: LoadedFrame) -> bool:
    """Tell whether a frame has a column such as "split0_test_score"."""
    return any(map(_SPLIT_COLUMN.fullmatch, frame.columns))


# Columns are paired if they are of the very same frame, so it must be reshaped only once.
@once_for_each
def with_a_row_for_each_split(frame: LoadedFrame) -> LoadedFrame:
    """Reshape `cv_results_`, so that 4 settings with 5 splits each give 20 rows.

    For messages, each new row keeps the file and the row number of the row that it comes from.
    """
    matches = [match for match in map(_SPLIT_COLUMN.fullmatch, frame.columns) if match]
    splits = sorted({int(match["split"]) for match in matches})
    metrics = {match["metric"] for match in matches}
    stacked = _stack_splits(frame, splits, metrics)
    first_split_column = matches[0].string
    decimal = frame[first_split_column].decimal
    # Stacking has put the rows in the order of their splits. A frame must have the rows of each
    # file together, so they are now sorted by file.
    file_of_row = np.tile(frame.file_of_row, len(splits))
    file_order = np.argsort(file_of_row, kind="stable")
    return replace(
        frame,
        columns={name: ColumnCells(raw[file_order], decimal) for name, raw in stacked.items()},
        file_of_row=file_of_row[file_order],
        number_of_row=np.tile(frame.number_of_row, len(splits))[file_order],
        # The user may have saved the columns of only one split, but a k-fold has at least two.
        split_count=max(len(splits), 2),
    )


def _stack_splits(frame: LoadedFrame, splits: list[int], metrics: set[str]) -> dict[str, Array]:
    """Give the cells of each reshaped column: all rows of split 0, then of split 1, and so on.

    The columns C=[1, 10], split0_score=[a, b] and split1_score=[c, d] give C=[1, 10, 1, 10],
    score=[a, b, c, d] and split=[0, 0, 1, 1].
    """
    stacked = {}
    for name, cells in frame.columns.items():
        if _is_the_same_in_every_split(name):
            stacked[name] = np.tile(cells.raw, len(splits))
    for metric in metrics:
        by_split = [frame[f"split{split}_{metric}"].raw for split in splits]
        stacked[metric] = np.concatenate(by_split)
    stacked["split"] = np.repeat(np.array(splits, dtype=object), len(frame))
    return stacked


def _is_the_same_in_every_split(column: str) -> bool:
    """Tell whether a column is one such as "param_C", and no result of one split or of them all."""
    return not (_SPLIT_COLUMN.fullmatch(column) or column.startswith(_PREFIXES_OF_SUMMARIES))
