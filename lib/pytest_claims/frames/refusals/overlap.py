"""Refuses two sides that would be compared as independent samples, and are none.

They may count the very same rows. Or they may be scores on one test set, of which one side lacks
some examples: if those are the hard ones, it looks better than it is.

Throughout, `ours` and `theirs` are the readings of the first and of the second side.
"""

import re
from collections.abc import Sequence
from itertools import product

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames import column_names
from pytest_claims.frames.cells import Array
from pytest_claims.frames.column_reading import ColumnReading
from pytest_claims.frames.keys import ColumnRows, shared_codes_of

# The patterns below are matched against a column's plain name, such as "query_id" for "Query ID".
_EXAMPLE = (
    "example|sample|item|instance|question|query|prompt|problem|task|doc|document|sentence|segment"
    "|utterance|image|img|topic|case"
)
_ID = "id|idx|index|no|number|uid|uuid|key"
# Such as "query_id", "test_doc_no" or "qid".
_SURELY_AN_EXAMPLE = re.compile(rf"(.*_)?({_EXAMPLE})_?({_ID})|q_?id")
# Such as "question", "id", "patient_id", "filename", or the "index" that `reset_index` makes.
_PERHAPS_AN_EXAMPLE = re.compile(rf"{_EXAMPLE}|(.*_)?(id|idx|uid|uuid)|index|file_?name")
# Such as "run_id" or "slurm_job_id".
_ABOUT_A_RUN = re.compile(
    r"(.*_)?(seed|run|trial|job|exp|experiment|rep|repeat|replicate|repetition|episode|fold|split"
    r"|worker|process|gpu|model|config|checkpoint|version)(_.*)?"
)
# A bare `id` or `index` numbers runs as often as examples. Few studies have more runs than this,
# and few test sets have fewer examples.
_MOST_NUMBERED_RUNS = 30


def refuse_shared_rows(ours: Sequence[ColumnReading], theirs: Sequence[ColumnReading]) -> None:
    """Refuse if both sides count the same cell."""
    for first, second in product(ours, theirs):
        if not _are_of_the_same_column(first, second):
            continue
        shared_rows = _shared_rows(first, second)
        if len(shared_rows):
            raise ClaimError(
                f"Both sides count {first.frame.places(shared_rows)}, so they are neither paired "
                "nor independent. Give each side rows of its own with .where."
            )


def _are_of_the_same_column(first: ColumnReading, second: ColumnReading) -> bool:
    """Tell whether two readings are of a column with the same name, allowing for letter case."""
    our_name = first.value_column
    their_name_in_our_frame = first.frame.spelling(second.value_column)
    return their_name_in_our_frame == our_name


def _shared_rows(first: ColumnReading, second: ColumnReading) -> Array:
    """Find the first reading's rows that the second counts too."""
    if first.frame is second.frame:
        return np.intersect1d(first.counted_rows, second.counted_rows)
    # Two frames may have been read from one file, as by a path and by a glob.
    if set(first.frame.file_identities).isdisjoint(second.frame.file_identities):
        return np.zeros(0, int)
    # A row's origin is its file and its number there, which are the same in both frames.
    their_origins = set(second.frame.row_identities(second.counted_rows))
    is_shared = [
        origin in their_origins for origin in first.frame.row_identities(first.counted_rows)
    ]
    return np.asarray(first.counted_rows[is_shared])


def refuse_partly_shared_examples(
    ours: Sequence[ColumnReading], theirs: Sequence[ColumnReading]
) -> None:
    """Refuse if the sides have some examples in common but not all.

    The examples are known by any column that seems to name them, such as `query_id`.
    """
    readings = [*ours, *theirs]
    if not ours or not theirs:  # a side that is not recorded has no rows
        return
    if not all(reading.query.paired for reading in readings):
        return  # with `paired=False`, the user has said that the sides are unrelated
    # The columns that are compared hold results, whatever their names suggest.
    value_columns = {reading.value_column for reading in readings}
    for name in ours[0].frame.columns:
        if name not in value_columns and _is_column_of_example_ids(name, readings):
            _refuse_partly_shared_ids(name, ours, theirs)


def _is_column_of_example_ids(name: str, readings: Sequence[ColumnReading]) -> bool:
    """Tell whether all the readings have the column `name`, and it seems to identify examples.

    A name such as `query_id` is enough. With a vaguer one, such as `id`, nothing may suggest that
    the column is about runs, and every row must have a value of its own.
    """
    if not all(_has_one_column_named(name, reading) for reading in readings):
        return False
    plain = column_names.plain_name(name)
    if _SURELY_AN_EXAMPLE.fullmatch(plain):
        return True
    if not _PERHAPS_AN_EXAMPLE.fullmatch(plain):
        return False
    if _may_identify_runs(plain, readings):
        return False
    return all(_gives_each_row_its_own_example(name, reading) for reading in readings)


def _may_identify_runs(plain_name: str, readings: Sequence[ColumnReading]) -> bool:
    """Tell whether a column has a name such as `run_id`, or is a bare `id` of only a few rows."""
    if _ABOUT_A_RUN.fullmatch(plain_name):
        return True
    are_few = all(len(reading.counted_rows) <= _MOST_NUMBERED_RUNS for reading in readings)
    return plain_name in ("id", "idx", "index") and are_few


def _has_one_column_named(name: str, reading: ColumnReading) -> bool:
    """Tell whether a reading's frame has a column of this name, and not two."""
    spelling = reading.frame.spelling(name)
    return spelling is not None and spelling not in reading.frame.duplicate_names


def _gives_each_row_its_own_example(name: str, reading: ColumnReading) -> bool:
    """Tell whether the column `name` seems to identify a different example in each counted row."""
    # A column in which a value comes twice is likelier to hold a setting or a group.
    if not reading.frame[name].are_all_different(reading.counted_rows):
        return False
    # Rows that each have a seed or a run id to themselves are runs, and not examples.
    return not column_names.each_row_is_a_run(reading.frame, reading.counted_rows)


def _refuse_partly_shared_ids(
    name: str, ours: Sequence[ColumnReading], theirs: Sequence[ColumnReading]
) -> None:
    """Refuse if the sides share some of their values in the column `name`, but not all.

    The ids 1, 2, 3 against 1, 2 are refused. Against 1, 2, 3 or against 4, 5 they are not.
    """
    readings = [*ours, *theirs]
    # Each id is turned into a code, which is the same number in all the readings.
    ids_by_reading = [_rows_with_an_id(name, reading) for reading in readings]
    codes_by_reading = shared_codes_of(ids_by_reading)
    our_codes = np.concatenate(codes_by_reading[: len(ours)])
    their_codes = np.concatenate(codes_by_reading[len(ours) :])
    shared_codes = np.intersect1d(our_codes, their_codes)
    if not len(shared_codes):
        return  # the sides have different examples, and so are truly independent

    id_count = len(np.union1d(our_codes, their_codes))
    for reading, ids, codes in zip(readings, ids_by_reading, codes_by_reading, strict=True):
        is_shared = np.isin(codes, shared_codes)
        unshared_rows = ids.rows[~is_shared]
        if len(unshared_rows):
            raise _unshared_id_error(name, reading, unshared_rows[0], len(shared_codes), id_count)


def _rows_with_an_id(name: str, reading: ColumnReading) -> ColumnRows:
    """Return the column `name`, with the counted rows in which it is not blank."""
    cells = reading.frame[name]
    is_blank = cells.is_blank[reading.counted_rows]
    return ColumnRows([cells], reading.counted_rows[~is_blank])


def _unshared_id_error(
    name: str, reading: ColumnReading, row: int, shared_count: int, total: int
) -> ClaimError:
    """Make the error for a row whose id, in the column `name`, the other side lacks."""
    return ClaimError(
        f"The two sides share only {shared_count:,} of their {total:,} values of "
        f"{name!r}. For one, {reading.query.text} has {reading.frame[name].raw[row]!r} in "
        f"{reading.frame.place(row)}, which the other side lacks. They would be scored on "
        "different examples. Add the missing rows, or keep the shared ones with .where, "
        f"and pair them with by={name!r}. If the sides are unrelated samples, give "
        "recorded paired=False."
    )
