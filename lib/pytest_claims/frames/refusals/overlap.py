"""Refuses two sides that would be compared as independent samples, and are none.

They may count the very same rows. Or they may be scores on one test set, of which one side lacks
some examples: if those are the hard ones, it looks better than it is.
"""

import re
from collections.abc import Sequence

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames import column_names
from pytest_claims.frames.keys import codes_of
from pytest_claims.frames.loaded import Array
from pytest_claims.frames.reading import ColumnReading

# These are matched against a column's plain name, such as "query_id" for "Query ID".
_EXAMPLE = (
    "example|sample|item|instance|question|query|prompt|problem|task|doc|document|sentence|segment"
    "|utterance|image|img|topic|case"
)
_ID = "id|idx|index|no|number|uid|uuid|key"
_ID_OF_AN_EXAMPLE = re.compile(rf"(.*_)?({_EXAMPLE})_?({_ID})|q_?id")
_PERHAPS_AN_EXAMPLE = re.compile(rf"{_EXAMPLE}|(.*_)?(id|idx|uid|uuid)|file_?name")
_OF_A_RUN = re.compile(
    r"(.*_)?(seed|run|trial|job|exp|experiment|rep|repeat|replicate|repetition|episode|fold|split"
    r"|worker|process|gpu|model|config|checkpoint|version)(_.*)?"
)
# A bare `id` numbers runs as often as examples. Few studies have more runs than this, and few
# test sets have fewer examples.
_MOST_NUMBERED_RUNS = 30


def refuse_shared_rows(ours: Sequence[ColumnReading], theirs: Sequence[ColumnReading]) -> None:
    """Raise an error if both sides count the same cell."""
    for first in ours:
        for second in theirs:
            if first.source.column.casefold() != second.source.column.casefold():
                continue
            shared = _shared_rows(first, second)
            if len(shared):
                raise ClaimError(
                    f"Both sides count {first.frame.places(shared)}, so they are neither paired "
                    "nor independent. Give each side rows of its own with .where."
                )


def _shared_rows(first: ColumnReading, second: ColumnReading) -> Array:
    """Find the first side's rows that the second counts too, however each names their file."""
    if first.frame.spelling(second.source.column) != first.source.column:
        return first.counted_rows[:0]  # the table has both spellings, as columns of their own
    if first.frame is second.frame:
        return np.intersect1d(first.counted_rows, second.counted_rows)
    is_shared = np.zeros(len(first.counted_rows), bool)
    second_files = {origin: file for file, origin in enumerate(second.frame.origins)}
    for file, origin in enumerate(first.frame.origins):
        if origin not in second_files:
            continue
        their_rows = second.counted_rows[
            second.frame.file_of[second.counted_rows] == second_files[origin]
        ]
        is_in_file = first.frame.file_of[first.counted_rows] == file
        is_theirs = np.isin(
            first.frame.number_of[first.counted_rows], second.frame.number_of[their_rows]
        )
        is_shared |= is_in_file & is_theirs
    return np.asarray(first.counted_rows[is_shared])


def refuse_partly_shared_examples(
    ours: Sequence[ColumnReading], theirs: Sequence[ColumnReading]
) -> None:
    """Raise an error if the sides have some ids of examples in common, but not all."""
    both = [*ours, *theirs]
    if not ours or not theirs or not all(reading.query.paired for reading in both):
        return
    results = {reading.source.column for reading in both}
    for name in ours[0].frame.columns:
        if name not in results and _names_examples(name, both):
            _refuse_partial_overlap(name, ours, theirs)


def _names_examples(name: str, readings: Sequence[ColumnReading]) -> bool:
    for reading in readings:
        spelling = reading.frame.spelling(name)
        if spelling is None or spelling in reading.frame.ambiguous:
            return False
    plain = column_names.plain_name(name)
    if _ID_OF_AN_EXAMPLE.fullmatch(plain):
        return True
    if not _PERHAPS_AN_EXAMPLE.fullmatch(plain) or _OF_A_RUN.fullmatch(plain):
        return False
    if plain in ("id", "idx") and all(len(r.counted_rows) <= _MOST_NUMBERED_RUNS for r in readings):
        return False
    # Under so loose a name, a value that comes twice is a setting or a group.
    is_unique = all(column_names.is_unique(r.frame[name], r.counted_rows) for r in readings)
    return is_unique and not any(
        column_names.each_row_is_a_run(r.frame, r.counted_rows) for r in readings
    )


def _refuse_partial_overlap(
    name: str, ours: Sequence[ColumnReading], theirs: Sequence[ColumnReading]
) -> None:
    both = [*ours, *theirs]
    named_rows = [r.counted_rows[~r.frame[name].blank[r.counted_rows]] for r in both]
    stretches = [(r.frame[name], rows) for r, rows in zip(both, named_rows, strict=True)]
    ends = np.cumsum([len(rows) for rows in named_rows])
    ids = np.split(codes_of([stretches], np.zeros(ends[-1], int)), ends[:-1])
    our_ids = np.concatenate(ids[: len(ours)])
    their_ids = np.concatenate(ids[len(ours) :])
    shared = np.intersect1d(our_ids, their_ids)
    if not len(shared):
        return
    for reading, rows, own_ids in zip(both, named_rows, ids, strict=True):
        lonely = rows[~np.isin(own_ids, shared)]
        if len(lonely):
            total = len(np.union1d(our_ids, their_ids))
            raise ClaimError(
                f"The two sides share only {len(shared):,} of their {total:,} values of {name!r}. "
                f"For one, {reading.query.text} has {reading.frame[name].raw[lonely[0]]!r} "
                f"in {reading.frame.place(lonely[0])}, which the other side lacks. They would be "
                "scored on different examples. Add the missing rows, or keep the shared ones with "
                f".where, and pair them with by={name!r}. If the sides are unrelated samples, give "
                "recorded paired=False."
            )
