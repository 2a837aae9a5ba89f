"""Rows that their own file marks as failed or unfinished. Their values are seldom results."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from pytest_claims.frames.loaded import Array, Cells, LoadedFrame

_STATUS = re.compile(r"(.*[/_. ])?(state|status)([_ ]?code)?", re.IGNORECASE)
_ERROR = re.compile(
    r"(.*[/_. ])?(error|err|exception|traceback|failed|crashed|timed_out)s?"
    r"([_. ](message|msg|reason|info)|\.(type|code))?",
    re.IGNORECASE,
)
_FINISHED = re.compile(r"finished|completed?|done|ok|pass(ed)?|succe(ss|ssful|eded)", re.IGNORECASE)
_UNFINISHED = re.compile(
    r"(.*[_ ])?(fail|crash|kill|error|timeout|timed.out|cancel|abort|running|scheduled|pruned).*",
    re.IGNORECASE,
)
_NO_ERROR = {"none", "null", "nan", "n/a", "no", "false", "ok", "-", "[]", "{}"}


class Failure(NamedTuple):
    """The rows that one column marks."""

    column: str
    rows: Array


def marked_rows(
    frame: LoadedFrame, rows: Array, exempt: Collection[str], keep: Collection[str]
) -> Iterator[Failure]:
    """`exempt` are columns that the author has used, and `keep` columns or cells that may count."""
    for name, cells in frame.columns.items():
        find = _unfinished if _STATUS.fullmatch(name) else _ERROR.fullmatch(name) and _errors
        if find and name not in exempt and name not in keep:
            is_marked = find(cells) & ~cells.among(set(keep))
            if len(found := rows[is_marked[rows]]):
                yield Failure(name, found)


def _unfinished(cells: Cells) -> Array:
    """A column of other states, such as a country's, has none of the known words."""
    if 200 in cells.numbers:  # HTTP's
        return np.asarray(cells.numbers >= 400)
    finished = set(filter(_FINISHED.fullmatch, cells.texts))
    is_a_status = finished or any(map(_UNFINISHED.fullmatch, cells.texts))
    return cells.among(cells.texts - finished if is_a_status else set())


def _errors(cells: Cells) -> Array:
    """A message, or true. A number there is a metric, such as a test error."""
    messages = {text for text in cells.texts if text.lower() not in _NO_ERROR}
    is_true = np.array([str(cell).lower() == "true" for cell in cells.raw], dtype=bool)
    return np.asarray(cells.among(messages) | is_true)
