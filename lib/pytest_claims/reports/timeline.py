"""Placing a history's nights along an axis of time, so that a gap between them shows.

`canvas.py` draws at *positions* 1, 2, 3, ... Here one position is one *step*: the usual time from
a night to the next. Nightly runs with two nights missing are at 1, 2, 5, 6.
"""

from itertools import pairwise
from statistics import median

from pytest_claims.history.trends import days_since_first_night
from pytest_claims.record import Record
from pytest_claims.reports import words

# A step is at least this share of the whole history, so that a night's column can be seen.
_MIN_STEP_SHARE = 1 / 400
# Nights that are over this many steps apart, and over this many days, have a gap between them.
_GAP_LENGTH = 1.75


class Timeline:
    """The times of a history's nights. A night is known by its index, from 0.

    Attributes
    ----------
    dates, days
        Each night's start in words: "2026-01-31 03:00 UTC", and "2026-01-31".
    positions
        Each night's position. The first is at 1.
    gaps
        For each night that follows a gap, how many days between it and the night before had no run.
    """

    def __init__(self, nights: list[Record]) -> None:
        self.dates = [words.date(record.run.started) for record in nights]
        self.days = [words.day(date) for date in self.dates]
        times = days_since_first_night(nights)
        step = _usual_step(times)
        if step:
            self.positions = [1 + time / step for time in times]
        else:  # there is only one time
            self.positions = [1.0 + night for night in range(len(nights))]
        self.gaps = {
            night: round(time - earlier_time) - 1
            for night, (earlier_time, time) in enumerate(pairwise(times), start=1)
            if time - earlier_time > _GAP_LENGTH * max(step, 1)
        }

    def nearest_night(self, position: float) -> int:
        """Return the night that lies nearest to a position."""
        distances = [abs(each - position) for each in self.positions]
        return distances.index(min(distances))


def _usual_step(times: list[float]) -> float:
    """Return the usual time between nights, or 0 if no two differ."""
    if len(times) < 2:
        return 0.0
    intervals = [later - earlier for earlier, later in pairwise(times)]
    return max(median(intervals), _MIN_STEP_SHARE * times[-1])
