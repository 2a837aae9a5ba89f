"""Refuses rows that their own frame marks as failed or unfinished.

A column's name and words only suggest a failure: "OK" is also Oklahoma, and `error` may hold the
reason why an answer was wrong. So such rows are never left out here. The user decides.
"""

import re
import reprlib

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.column_names import plain_name
from pytest_claims.frames.column_reading import ColumnReading

# docs/reference/recorded-files.md gives both lists.
STATUS_COLUMNS = frozenset(
    {"state", "status", "run_state", "run_status", "job_state", "job_status"}
    | {"trial_state", "trial_status", "status_code", "http_status"}
)
ERROR_COLUMNS = frozenset(
    {"error", "errors", "err", "error_message", "error_msg", "error_type", "error_code"}
    | {"exception", "exception_message", "traceback", "failed", "crashed", "timed_out"}
)

# A whole status, such as "finished" or "SUCCESS".
_FINISHED = re.compile(r"finished|completed?|done|ok|pass(ed)?|succe(ss|ssful|eded)", re.IGNORECASE)
# A status with a word that starts like one of these, such as "crashed" or "NODE_FAIL".
_UNFINISHED = re.compile(
    r"(.*[_ ])?(fail|crash|kill|error|timeout|timed.out|cancel|abort|running|scheduled|pruned"
    r"|oom|diverged|preempted|interrupted).*",
    re.IGNORECASE,
)
_WORDS_FOR_NO_ERROR = {"none", "null", "nan", "n/a", "no", "false", "ok", "-", "[]", "{}"}
_HTTP_OK = 200
_FIRST_HTTP_ERROR = 400
_MAX_VALUES_SUGGESTED = 3  # for `.where`, in the message


def refuse_failed_rows(reading: ColumnReading) -> None:
    """Refuse if a column of statuses or of errors marks any counted row as failed.

    The user can allow such rows with `keep=`. That takes the name of a column, which is then not
    searched, or a single status, such as "pruned". Nor is a row refused that gets its value from
    `.fillna()`, which is meant for runs that failed.
    """
    rows = reading.without_filled(reading.counted_rows)
    exempt_columns = _exempt_columns(reading)
    for name, cells in reading.frame.columns.items():
        if name in exempt_columns or not _may_report_failures(name):
            continue
        is_kept = cells.is_among(set(reading.query.keep))
        is_failed = _mask_of_failures(name, cells) & ~is_kept
        if is_failed[rows].any():
            raise _failed_rows_error(reading, name, is_failed)


def _exempt_columns(reading: ColumnReading) -> set[str]:
    """Return the columns that are not searched for failures, since the user has dealt with them.

    Those are the column that is read, and any that is named in `.where` or in `keep=`.
    """
    query = reading.query
    names = [reading.column.name]
    names += [name for name, _ in query.where_values]
    names += [name for name in query.keep if isinstance(name, str)]
    return set(reading.frame.respell_all(names))


def _may_report_failures(name: str) -> bool:
    """Tell whether a column is named like one of statuses or of errors."""
    return plain_name(name) in STATUS_COLUMNS or plain_name(name) in ERROR_COLUMNS


def _mask_of_failures(name: str, cells: ColumnCells) -> Array:
    """Mark the cells of a status column, or of an error column, that report a failure."""
    if plain_name(name) in STATUS_COLUMNS:
        return _mask_of_unfinished(name, cells)
    return _mask_of_errors(cells)


def _failed_rows_error(reading: ColumnReading, name: str, is_failed: Array) -> ClaimError:
    """Make the error for rows that the column `name` marks as failed. `is_failed` marks them."""
    query = reading.query
    frame = reading.frame
    cells = frame.columns[name]
    rows = reading.without_filled(reading.counted_rows)
    failed_rows = rows[is_failed[rows]]
    condition = _suggest_condition(name, cells, good_rows=rows[~is_failed[rows]])
    return ClaimError(
        f"{query.text} marks {frame.places(failed_rows)} as failed or unfinished: {name!r} "
        f"is {reprlib.repr(cells.raw[failed_rows[0]])}. Run those again, or leave them out "
        f"with .where({condition}), and their partners too if the rows are paired. Leaving "
        "out failures flatters a method. To count them with the values that they have, "
        f"give recorded keep=[{name!r}]."
    )


def _mask_of_unfinished(name: str, cells: ColumnCells) -> Array:
    """Mark the cells of a status column that have an HTTP error code or a word like "crashed"."""
    # A column with a 200 in it is taken for HTTP codes. But the numbers in a column `state` may be
    # codes for the states of a country.
    is_state_column = plain_name(name) == "state"
    has_http_codes = _HTTP_OK in cells.numbers and not is_state_column
    if has_http_codes:
        return np.asarray(cells.numbers >= _FIRST_HTTP_ERROR)
    return cells.is_among(_unfinished_statuses(name, cells))


def _unfinished_statuses(name: str, cells: ColumnCells) -> set[str]:
    """Return the texts of a status column which mean that a run has not finished.

    If the column has a word for success, such as "done", these are all its other texts. Otherwise
    they are only the texts that are known to mean trouble, such as "crashed".
    """
    finished = {text for text in cells.texts if _FINISHED.fullmatch(text)}
    # In a column of US states, "OK" is Oklahoma, and the other states are no failures.
    may_be_oklahoma = plain_name(name) == "state" and finished == {"OK"}
    if finished and not may_be_oklahoma:
        return set(cells.texts - finished)
    return {text for text in cells.texts if _UNFINISHED.fullmatch(text)}


def _mask_of_errors(cells: ColumnCells) -> Array:
    """Mark the cells of an error column that hold a message, or true.

    A number is never marked, since a column such as `error` may hold a result: the test error.
    """
    messages = {text for text in cells.texts if text.lower() not in _WORDS_FOR_NO_ERROR}
    # A cell that is true may count as the number 1, and is then not among the texts.
    return np.asarray(cells.is_among(messages) | cells.is_true)


def _suggest_condition(name: str, cells: ColumnCells, good_rows: Array) -> str:
    """Write an argument of `.where` that keeps the good rows, such as "status='finished'"."""
    values = list(dict.fromkeys(cells.value(row) for row in good_rows))
    if not 0 < len(values) <= _MAX_VALUES_SUGGESTED:
        return "..."
    wanted = values[0] if len(values) == 1 else values
    if name.isidentifier():
        return f"{name}={wanted!r}"
    # A name that can't be a keyword is written as in **{'run status': 'finished'}.
    return f"**{{{name!r}: {wanted!r}}}"
