"""Reads a column of dates, times or numbers, to put rows in the order of time.

People save dates in many forms, and one cell seldom shows which: 01/02/2020 is in January or in
February. So a form is chosen for the whole column, and must fit every cell. If several forms fit
and give different orders, the user is asked. Parsers that take one cell at a time were ruled out,
since they read 12/01 and 13/01 of one column in different ways without a word.

A row's rank is its place in the order of time, from 0. A ranking is an array with the rank of every
row. The cells 01/02/2020 and 02/01/2020 have two rankings: [1, 0] if the day comes first, and
[0, 1] if the month does.

Months and weekdays are known by their English names only. A date needs its year.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array
from pytest_claims.frames.keys import ranks_of
from pytest_claims.frames.loaded import LoadedFrame

_NO_DATE = ""  # the form of a time of day that stands alone
# The forms as `strptime` spells them, for a date that has been through `_simplify_date`.
_DATE_FORMS = (
    "%Y %m %d",
    "%d %m %Y",
    "%m %d %Y",
    # With a year of two digits.
    "%d %m %y",
    "%m %d %y",
    "%y %m %d",
    # With the month's name.
    "%d %b %Y",
    "%b %d %Y",
    "%Y %b %d",
    "%d %b %y",
    "%b %d %y",
    # Without a day.
    "%Y %m",
    "%m %Y",
    "%b %Y",
    "%Y %b",
    _NO_DATE,
)
# The end of a cell, such as "13:45", " 1:45:30 PM" or "T13:45:30.5+01:00".
_TIME_OF_DAY = re.compile(
    r"(?:^|[T_\s,]+)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?P<am_or_pm>[AP]M)?\s*(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$",
    re.IGNORECASE,
)
# The "_13-45-30" of "2024-01-31_13-45-30".
_TIME_IN_A_FILE_NAME = re.compile(r"(?<=\d)[T_ ](\d\d)-(\d\d)-(\d\d)$")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", re.IGNORECASE)
_ORDINAL_ENDING = re.compile(r"(?<=\d)(st|nd|rd|th)\b", re.IGNORECASE)  # the "st" of "31st"
_QUARTER = re.compile(r"\bQ([1-4])\b|(?<=\d)Q([1-4])$", re.IGNORECASE)  # "Q1 2024" or "2024Q1"
_NUMBER_OR_WORD = re.compile(r"\d+|[^-/._,\s\d]+")
_PLAIN_NUMBER = re.compile(r"\d*\.?\d*")
_LONGEST_DATE = 60  # characters, with room for a weekday, a month's full name and a time zone


def ranks_in_time(frame: LoadedFrame, column: str, rows: Array) -> Array:
    """Number the rows from 0 in the order of time. Rows of the same time get the same number.

    Refuses if the column can't be read as times, or can be read in ways that give different orders.
    """
    cells = frame[column]
    rankings = possible_rankings(frame, column, rows)  # one for each way to read the cells
    if not rankings:
        row = _first_unreadable_row(frame, column, rows)
        raise ClaimError(
            f"The column {column!r} is {cells.raw[row]!r} in {frame.place(row)}, so the rows can't "
            "be put in the order of time. Write all its cells in one form, such as 2024-01-31 or "
            "2024-01-31 13:45, or as numbers."
        )
    first_ranking, *other_rankings = rankings
    for other_ranking in other_rankings:
        disputed_rows = rows[other_ranking != first_ranking]
        if len(disputed_rows):
            row = disputed_rows[0]
            raise ClaimError(
                f"The column {column!r} is {cells.raw[row]!r} in {frame.place(row)}, and no row "
                "shows which part is the day, the month or the year. That changes the order of the "
                "rows. Write the dates with the full year first, as in 2024-01-31."
            )
    return first_ranking


def possible_rankings(frame: LoadedFrame, column: str, rows: Array) -> list[Array]:
    """Rank the rows in time, once for each way in which all their cells can be read.

    Each ranking numbers the rows from 0 in the order of time. The list is empty if no way fits.
    Texts are ranked as dates, and numbers as a rule by their size.
    """
    cells = frame[column]
    numbers = cells.numbers[rows]
    are_all_numbers = np.isfinite(numbers).all()
    if not are_all_numbers:
        return _rankings_as_dates(cells.raw[rows])
    are_whole = not (numbers % 1).any()
    if are_whole:
        return [ranks_of(numbers)]
    # A cell such as 01.2024 reads as a number, but may mean January 2024, which follows 12.2023.
    # So numbers with a fraction are ranked by their size only if they can't all be dates.
    return _rankings_as_dates(cells.raw[rows]) or [ranks_of(numbers)]


def _rankings_as_dates(cells: Array) -> list[Array]:
    """Rank the cells in time, once for each form of date that fits them all."""
    # Each different text is parsed only once. `text_of_cell` has each cell's index into `texts`.
    texts, text_of_cell = np.unique(cells.astype(str), return_inverse=True)
    timestamps_by_form = _timestamps_in_each_form(texts.tolist())
    return [ranks_of(timestamps)[text_of_cell] for timestamps in timestamps_by_form]


def is_date(cell: object) -> bool:
    """Tell whether a cell is text that holds a date, and not a mere number or time of day."""
    if not isinstance(cell, str) or len(cell) > _LONGEST_DATE:
        return False
    # The pattern reaches to the cell's end, so a match at the start covers the whole cell.
    is_only_a_time_of_day = _TIME_OF_DAY.match(cell)
    if _PLAIN_NUMBER.fullmatch(cell) or is_only_a_time_of_day:
        return False
    return bool(_timestamps_in_each_form([cell]))


def _first_unreadable_row(frame: LoadedFrame, column: str, rows: Array) -> int:
    """Find, by bisection, the first row whose cell can't be read together with those before it."""
    # The first `readable_count` rows can be read together, and the first `unreadable_count` can't.
    readable_count = 0
    unreadable_count = len(rows)
    while unreadable_count - readable_count > 1:
        count = (readable_count + unreadable_count) // 2
        if possible_rankings(frame, column, rows[:count]):
            readable_count = count
        else:
            unreadable_count = count
    return int(rows[readable_count])


def _timestamps_in_each_form(texts: Sequence[str]) -> list[Array]:
    """Read the texts as timestamps, once for each form of date that fits them all.

    If they are in the ISO form, which is not ambiguous, no other is tried.
    """
    with suppress(ValueError):
        return [_timestamps([datetime.fromisoformat(text) for text in texts])]
    timestamps_by_form = []
    for form in _DATE_FORMS:
        with suppress(ValueError):
            moments = [_parse_moment(text, form) for text in texts]
            timestamps_by_form.append(_timestamps(moments))
    return timestamps_by_form


def _timestamps(moments: Sequence[datetime]) -> Array:
    """Give each moment in seconds since 1970. Raise ValueError if only some have a time zone."""
    if len({moment.tzinfo is None for moment in moments}) > 1:
        raise ValueError("Only some of the times have a time zone.")
    # UTC stands in for a missing zone, so that the machine's own zone plays no part.
    with_zones = [moment.replace(tzinfo=moment.tzinfo or UTC) for moment in moments]
    return np.array([moment.timestamp() for moment in with_zones])


def _parse_moment(text: str, form: str) -> datetime:
    """Read a date in this form, and any time of day after it. Raise ValueError if it won't fit.

    With the form `_NO_DATE`, the text must be only a time of day, and gets the date 1900-01-01.
    """
    date_text, time_of_day = _split_off_time_of_day(text)
    has_short_year_first = form.startswith("%y")
    if has_short_year_first and "." in date_text:
        raise ValueError("With dots, as in 31.01.24, nobody writes a short year first.")
    if form == _NO_DATE and not time_of_day:  # `strptime` would accept an empty text in this form
        raise ValueError("The text has neither a date nor a time of day.")
    day = datetime.strptime(_simplify_date(date_text), form)
    if not time_of_day:
        return day
    return datetime.fromisoformat(f"{day.date()}T{_as_iso_time(time_of_day)}")


def _split_off_time_of_day(text: str) -> tuple[str, re.Match[str] | None]:
    """Give the date's part of a text, and the match of `_TIME_OF_DAY` at its end, if any."""
    text = _TIME_IN_A_FILE_NAME.sub(r" \1:\2:\3", text)  # "_13-45-30" becomes " 13:45:30"
    time_of_day = _TIME_OF_DAY.search(text)
    date_text = text[: time_of_day.start()] if time_of_day else text
    return date_text, time_of_day


def _as_iso_time(time_of_day: re.Match[str]) -> str:
    """Write a match of `_TIME_OF_DAY` in the ISO form: "1:45 PM UTC" becomes "13:45:00Z"."""
    hour = int(time_of_day["hour"])
    if time_of_day["am_or_pm"]:
        hour %= 12
        if time_of_day["am_or_pm"].upper() == "PM":
            hour += 12
    second = time_of_day["second"] or "00"
    zone = time_of_day["zone"] or ""
    if zone.isalpha():  # "UTC" and "GMT" mean the same
        zone = "Z"
    return f"{hour:02}:{time_of_day['minute']}:{second}{zone}"


def _simplify_date(text: str) -> str:
    """Reduce a date to its parts: "Friday, January 31st, 2020" becomes "Jan 31 2020"."""
    text = _WEEKDAY.sub("", text)
    text = _ORDINAL_ENDING.sub("", text)
    text = _QUARTER.sub(_last_month_of_quarter, text)
    parts = _NUMBER_OR_WORD.findall(text)
    return " ".join(part[:3] if part.isalpha() else part for part in parts)


def _last_month_of_quarter(match: re.Match[str]) -> str:
    """Write the month that stands in for a match of `_QUARTER`: "Q2" becomes " 6 "."""
    quarter = int(match[1] or match[2])
    return f" {3 * quarter} "
