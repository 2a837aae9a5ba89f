"""Reads a column of dates, times or numbers, to put rows in the order of time.

People save dates in many forms, and one cell seldom shows which: 01/02/2020 is in January or in
February. So a form is chosen for the whole column, and must fit every cell. If several forms fit
and give different orders, the author is asked. Parsers that take one cell at a time were ruled out,
since they read 12/01 and 13/01 of one column in different ways without a word.

Months and weekdays are known by their English names only. A date needs its year.
"""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.loaded import Array, LoadedFrame

# As `strptime` spells them, for a date whose parts `_parts_of_date` has set apart by spaces.
_DATE_FORMS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y"),
    *("%d %m %y", "%m %d %y", "%y %m %d"),
    *("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y"),
    *("%Y %m", "%m %Y", "%b %Y", "%Y %b"),
    "",  # a time of day alone
)
_TIME_OF_DAY = re.compile(
    r"(?:^|[T_\s,]+)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?P<half>[AP]M)?\s*(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$",
    re.IGNORECASE,
)
_CLOCK_IN_A_FILE_NAME = re.compile(r"(?<=\d)[T_ ](\d\d)-(\d\d)-(\d\d)$")
_LONGEST_DATE = 60  # characters, with room for a weekday, a month's full name and a time zone
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", re.IGNORECASE)
_ORDINAL_ENDING = re.compile(r"(?<=\d)(st|nd|rd|th)\b", re.IGNORECASE)
_QUARTER = re.compile(r"\bQ([1-4])\b|(?<=\d)Q([1-4])$", re.IGNORECASE)


def ranks_in_time(frame: LoadedFrame, column: str, rows: Array) -> Array:
    """Number the rows from 0 in the order of time. Rows of the same time get the same number."""
    cells = frame[column]
    orders = possible_orders(frame, column, rows)
    if not orders:
        row = _first_misfit(frame, column, rows)
        raise ClaimError(
            f"{column!r} is {cells.raw[row]!r} in {frame.place(row)}, so the rows can't be put in "
            "the order of time. Write all its cells in one form, such as 2024-01-31 or "
            "2024-01-31 13:45, or as numbers."
        )
    for other in orders[1:]:
        differs = other != orders[0]
        if differs.any():
            row = rows[differs.argmax()]
            raise ClaimError(
                f"{column!r} is {cells.raw[row]!r} in {frame.place(row)}, and no row shows which "
                "part is the day, the month or the year. That changes the order of the rows. "
                "Write the dates with the full year first, as in 2024-01-31."
            )
    return orders[0]


def possible_orders(frame: LoadedFrame, column: str, rows: Array) -> list[Array]:
    """Rank the rows in time, once for each way in which all their cells can be read."""
    cells = frame[column]
    numbers = cells.numbers[rows]
    are_numbers = np.isfinite(numbers).all()
    # Others may be months, such as 01.2024, whose order as numbers is not their order in time.
    if are_numbers and not (numbers % 1).any():
        return [_ranks(numbers)]
    texts, text_of_row = np.unique(cells.raw[rows].astype(str), return_inverse=True)
    orders = [_ranks(seconds)[text_of_row] for seconds in _readings(texts.tolist())]
    if are_numbers and not orders:
        return [_ranks(numbers)]
    return orders


def is_date(cell: object) -> bool:
    """Tell whether a cell is text that holds a date, and not a mere number or time of day."""
    if not isinstance(cell, str) or len(cell) > _LONGEST_DATE:
        return False
    is_a_number = re.fullmatch(r"\d*\.?\d*", cell)
    if is_a_number or _TIME_OF_DAY.match(cell):
        return False
    return bool(_readings([cell]))


def _ranks(values: Array) -> Array:
    return np.asarray(np.unique(values, return_inverse=True)[1])


def _first_misfit(frame: LoadedFrame, column: str, rows: Array) -> int:
    """Find the first row whose cell can't be read together with those before it."""
    readable, unreadable = 0, len(rows)
    while unreadable - readable > 1:
        middle = (readable + unreadable) // 2
        if possible_orders(frame, column, rows[:middle]):
            readable = middle
        else:
            unreadable = middle
    return int(rows[readable])


def _readings(texts: Sequence[str]) -> list[Array]:
    """Read the texts as seconds, once for each form of date that fits them all."""
    try:
        return [_seconds([datetime.fromisoformat(text) for text in texts])]
    except ValueError:
        pass
    readings = []
    for form in _DATE_FORMS:
        try:
            readings.append(_seconds([_moment(text, form) for text in texts]))
        except ValueError:
            continue
    return readings


def _seconds(moments: Sequence[datetime]) -> Array:
    if len({moment.tzinfo is None for moment in moments}) > 1:
        raise ValueError("Only some of the times have a time zone.")
    # UTC stands in for a missing zone, so that the machine's own zone plays no part.
    return np.array([each.replace(tzinfo=each.tzinfo or UTC).timestamp() for each in moments])


def _moment(text: str, form: str) -> datetime:
    """Read a date in this form, and any time of day after it. Raise ValueError on a misfit."""
    text = _CLOCK_IN_A_FILE_NAME.sub(r" \1:\2:\3", text)
    clock = _TIME_OF_DAY.search(text)
    date_text = text[: clock.start()] if clock else text
    # With dots, as in 31.01.24, nobody writes a short year first.
    if form.startswith("%y") and "." in date_text:
        raise ValueError(text)
    if not clock and not form:
        raise ValueError(text)
    day = datetime.strptime(_parts_of_date(date_text), form)
    if not clock:
        return day
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"].upper() == "PM" else 0)
    zone = clock["zone"] or ""
    if zone.isalpha():
        zone = "Z"
    second = clock["second"] or "00"
    return datetime.fromisoformat(f"{day.date()}T{hour:02}:{clock['minute']}:{second}{zone}")


def _parts_of_date(text: str) -> str:
    """Reduce a date to its parts: "Friday, January 31st, 2020" becomes "Jan 31 2020"."""
    text = _WEEKDAY.sub("", text)
    text = _ORDINAL_ENDING.sub("", text)
    text = _QUARTER.sub(_last_month_of_quarter, text)
    parts = re.findall(r"\d+|[^-/._,\s\d]+", text)
    return " ".join(part[:3] if part.isalpha() else part for part in parts)


def _last_month_of_quarter(quarter: re.Match[str]) -> str:
    return f" {3 * int(quarter[1] or quarter[2])} "
