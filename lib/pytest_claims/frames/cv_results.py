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
    """Reshape `cv_results_`. Each new row keeps the file and the number of the row it was in."""
    matches = [match for match in map(_SPLIT_COLUMN.fullmatch, frame.columns) if match]
    splits = sorted({int(match["split"]) for match in matches})
    metrics = {match["metric"] for match in matches}
    stacked = _stack_splits(frame, splits, metrics)
    decimal = frame[matches[0].string].decimal
    # The rows of one file must stay together, so they are sorted by file, and then by split.
    file_of_row = np.tile(frame.file_of_row, len(splits))
    by_file = np.argsort(file_of_row, kind="stable")
    return replace(
        frame,
        columns={name: ColumnCells(raw[by_file], decimal) for name, raw in stacked.items()},
        file_of_row=file_of_row[by_file],
        number_of_row=np.tile(frame.number_of_row, len(splits))[by_file],
        # The user may have saved the columns of only one split, but a k-fold has at least two.
        split_count=max(len(splits), 2),
    )


def _stack_splits(frame: LoadedFrame, splits: list[int], metrics: set[str]) -> dict[str, Array]:
    """Give the cells of the reshaped columns: the rows of the first split, then the next."""
    stacked = {}
    for name, cells in frame.columns.items():
        is_summary = name.startswith(_PREFIXES_OF_SUMMARIES)
        if not _SPLIT_COLUMN.fullmatch(name) and not is_summary:
            stacked[name] = np.tile(cells.raw, len(splits))  # the same in every split
    for metric in metrics:
        by_split = [frame[f"split{split}_{metric}"].raw for split in splits]
        stacked[metric] = np.concatenate(by_split)
    stacked["split"] = np.repeat(np.array(splits, dtype=object), len(frame))
    return stacked
