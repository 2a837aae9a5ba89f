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
from pytest_claims.frames.loaded import LoadedFrame
from pytest_claims.frames.query import FrameQuery

# docs/recorded.md gives both lists.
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


def refuse_failed_rows(
    query: FrameQuery, frame: LoadedFrame, rows: Array, value_column: str
) -> None:
    """Refuse if a column of statuses or of errors marks any of these rows as failed.

    A column is skipped if the user has evidently thought about it: it is `value_column`, which the
    check reads, or `.where` filters on it, or `keep=` names it. `keep=` may also name a single
    status, such as "pruned", which then marks no row as failed.
    """
    kept_columns = {frame.spelling(name) for name in query.keep if isinstance(name, str)}
    exempt_columns = {value_column, *query.where_columns(frame), *kept_columns}
    for name, cells in frame.columns.items():
        if name in exempt_columns:
            continue
        if plain_name(name) in STATUS_COLUMNS:
            is_marked = _has_unfinished_status(name, cells)
        elif plain_name(name) in ERROR_COLUMNS:
            is_marked = _has_an_error(cells)
        else:
            continue
        is_kept = cells.is_among(set(query.keep))
        is_failed = is_marked[rows] & ~is_kept[rows]
        if is_failed.any():
            failed_rows = rows[is_failed]
            condition = _suggest_condition(name, cells, rows[~is_failed])
            raise ClaimError(
                f"{query.text} marks {frame.places(failed_rows)} as failed or unfinished: {name!r} "
                f"is {reprlib.repr(cells.raw[failed_rows[0]])}. Run those again, or leave them out "
                f"with .where({condition}), and their partners too if the rows are paired. Leaving "
                "out failures flatters a method. To count them with the values that they have, "
                f"give recorded keep=[{name!r}]."
            )


def _has_unfinished_status(name: str, cells: ColumnCells) -> Array:
    """Mark the cells of a status column that do not say that the run has finished.

    In a column of HTTP codes, which is known by having a 200, the error codes are marked. If any
    cell has a known word for finished, every other text is marked. Otherwise only the known words
    for a failure are.
    """
    # A column "state" may hold the states of a country. Then 200 is no HTTP code, and "OK" is
    # Oklahoma.
    may_be_a_place = plain_name(name) == "state"
    if _HTTP_OK in cells.numbers and not may_be_a_place:
        return np.asarray(cells.numbers >= _FIRST_HTTP_ERROR)
    finished = {text for text in cells.texts if _FINISHED.fullmatch(text)}
    is_oklahoma = may_be_a_place and finished == {"OK"}
    if finished and not is_oklahoma:
        return cells.is_among(cells.texts - finished)
    return cells.is_among({text for text in cells.texts if _UNFINISHED.fullmatch(text)})


def _has_an_error(cells: ColumnCells) -> Array:
    """Mark the cells of an error column that hold a message, or true.

    A number is never marked, since a column such as `error` may hold a result: the test error.
    """
    messages = {text for text in cells.texts if text.lower() not in _WORDS_FOR_NO_ERROR}
    is_true = np.array([str(cell).lower() == "true" for cell in cells.raw], dtype=bool)
    return np.asarray(cells.is_among(messages) | is_true)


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
