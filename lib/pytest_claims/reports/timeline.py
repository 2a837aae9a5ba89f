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
        """Give each night its date and its position, and find the gaps."""
        self.dates = [words.date(record.run.started) for record in nights]
        self.days = [words.day(date) for date in self.dates]
        times = days_since_first_night(nights)
        days_per_step = _usual_step(times)
        if days_per_step:
            self.positions = [1 + time / days_per_step for time in times]
        else:  # all nights have the same time, so they are simply put side by side
            self.positions = [1.0 + night for night in range(len(nights))]
        self.gaps = _days_missed_by_night(times, days_per_step)

    def nearest_night(self, position: float) -> int:
        """Return the night that lies nearest to a position."""
        distances = [abs(each - position) for each in self.positions]
        return distances.index(min(distances))


def _usual_step(times: list[float]) -> float:
    """Return the length of a step in days, given each night's time in days since the first night.

    It is the median time between two nights, or `_MIN_STEP_SHARE` of the whole history if that is
    more. It is 0 if all nights have the same time.
    """
    if len(times) < 2:
        return 0.0
    intervals = [later - earlier for earlier, later in pairwise(times)]
    length_of_history = times[-1]
    return max(median(intervals), _MIN_STEP_SHARE * length_of_history)


def _days_missed_by_night(times: list[float], days_per_step: float) -> dict[int, int]:
    """Map each night that follows a gap to the number of days without a run in that gap.

    Nights on the days 0, 1, 4 and 5 give {2: 2}, since two days were missed before night 2.
    """
    # Where there are several runs a day, a pause of a few hours is still no gap.
    longest_ordinary_pause = _GAP_LENGTH * max(days_per_step, 1)
    days_missed = {}
    for night, (earlier_time, time) in enumerate(pairwise(times), start=1):
        pause = time - earlier_time
        if pause > longest_ordinary_pause:
            days_missed[night] = round(pause) - 1
    return days_missed
