"""Refuses rows that their own table marks as failed or unfinished.

A column's name and words only suggest a failure: "OK" is also Oklahoma, and `error` may hold the
reason why an answer was wrong. So such rows are never left out here. The author decides.
"""

import re
import reprlib
from collections.abc import Collection

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.column_names import plain_name
from pytest_claims.frames.loaded import Array, ColumnCells, LoadedFrame

# docs/recorded.md gives both lists.
STATUS_COLUMNS = frozenset(
    {"state", "status", "run_state", "run_status", "job_state", "job_status"}
    | {"trial_state", "trial_status", "status_code", "http_status"}
)
ERROR_COLUMNS = frozenset(
    {"error", "errors", "err", "error_message", "error_msg", "error_type", "error_code"}
    | {"exception", "exception_message", "traceback", "failed", "crashed", "timed_out"}
)

_FINISHED = re.compile(r"finished|completed?|done|ok|pass(ed)?|succe(ss|ssful|eded)", re.IGNORECASE)
_UNFINISHED = re.compile(
    r"(.*[_ ])?(fail|crash|kill|error|timeout|timed.out|cancel|abort|running|scheduled|pruned"
    r"|oom|diverged|preempted|interrupted).*",
    re.IGNORECASE,
)
_NO_ERROR = {"none", "null", "nan", "n/a", "no", "false", "ok", "-", "[]", "{}"}
_MOST_VALUES_OFFERED = 3


def refuse_failed_rows(
    frame: LoadedFrame, rows: Array, used: Collection[str], keep: Collection[str], text: str
) -> None:
    """Raise an error if a column marks any of these rows as failed.

    `used` are the columns that the author reads or filters by, and so has thought about. `keep`
    holds the columns, or their cells, that the author lets count.
    """
    kept_columns = {frame.spelling(name) for name in keep if isinstance(name, str)}
    for name, cells in frame.columns.items():
        if name in used or name in kept_columns:
            continue
        if plain_name(name) in STATUS_COLUMNS:
            is_marked = _is_unfinished(name, cells)
        elif plain_name(name) in ERROR_COLUMNS:
            is_marked = _has_an_error(cells)
        else:
            continue
        is_failed = (is_marked & ~cells.among(set(keep)))[rows]
        if is_failed.any():
            failed, others = rows[is_failed], rows[~is_failed]
            raise ClaimError(
                f"{text} marks {frame.places(failed)} as failed or unfinished: {name!r} is "
                f"{reprlib.repr(cells.raw[failed[0]])}. Run those again, or leave them out with "
                f".where({_condition_for(name, cells, others)}), and their partners too if the "
                "rows are paired. Leaving out failures flatters a method. To count them with the "
                f"values that they have, give recorded keep=[{name!r}]."
            )


def _condition_for(name: str, cells: ColumnCells, rows: Array) -> str:
    """Write the argument of `.where` that keeps the rows with these rows' values in the column."""
    values = list(dict.fromkeys(cells.value(row) for row in rows))
    if not 0 < len(values) <= _MOST_VALUES_OFFERED:
        return "..."
    wanted = values[0] if len(values) == 1 else values
    if name.isidentifier():
        return f"{name}={wanted!r}"
    return f"**{{{name!r}: {wanted!r}}}"


def _is_unfinished(name: str, cells: ColumnCells) -> Array:
    is_state = plain_name(name) == "state"
    if 200 in cells.numbers and not is_state:  # HTTP's codes
        return np.asarray(cells.numbers >= 400)
    finished = set(filter(_FINISHED.fullmatch, cells.texts))
    is_oklahoma = is_state and finished == {"OK"}
    if finished and not is_oklahoma:
        return cells.among(cells.texts - finished)
    return cells.among(set(filter(_UNFINISHED.fullmatch, cells.texts)))


def _has_an_error(cells: ColumnCells) -> Array:
    """Mark the cells that hold a message, or true. A number is a metric, such as a test error."""
    messages = {text for text in cells.texts if text.lower() not in _NO_ERROR}
    is_true = np.array([str(cell).lower() == "true" for cell in cells.raw], dtype=bool)
    return np.asarray(cells.among(messages) | is_true)
