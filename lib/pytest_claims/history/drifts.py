"""Finding the drifts in a series of sizes: slow changes, by steps too small to raise an alarm.

It does not matter where the sizes came from, or what was edited along the way. There are 3 steps.

1. `departures.py` finds the first night on which the sizes have left their earlier level. The
   search begins again from that night, so a long drift gives several departures.
2. Departures in one direction are joined into one drift, unless the sizes paused between them.
3. `ramps.py` estimates when each drift began and ended.

A shift has been reported already, and must not be reported again as a drift. So the search also
begins again at a *jump*, which is a shift that stands alone. Where sizes are very precise, each
step of a drift is a shift. Those come close together, and are no jumps.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from pytest_claims.history.departures import Departure, first_departure
from pytest_claims.history.ramps import USUAL_TOLERANCE, Ramp, fit_ramp
from pytest_claims.history.series import NightlySize, SizeSeries

# The chance of a false alarm on one night, for all checks together. `shifts.FALSE_ALARMS` says how
# the whole allowance is divided.
FALSE_ALARMS = 0.001

# So many shifts in one direction, within so many nights of one of them, are steps of a drift. Both
# are judgements: two unrelated shifts in a fortnight are common enough, and three are not.
_SHIFTS_IN_A_DRIFT = 3
_NEARBY_NIGHTS = 14

# To split a drift in two takes clearer evidence of a pause than the range of a start does.
_TOLERANCE_FOR_A_PAUSE = 1.5 * USUAL_TOLERANCE


class Shift(NamedTuple):
    """A significant change of a check's size from one night with an estimate to the next."""

    night: int
    since: int  # the night that it was compared with
    rises: bool


class Drift(NamedTuple):
    """A slow change of a check's size in one direction."""

    flagged: int  # the first night on which it was significant
    rises: bool
    earliest_start: int  # it began after this night, unless that is the check's first
    latest_start: int  # it had begun by this night
    end: int  # about the night on which it ended, or the latest night if it goes on
    before: float  # the size at its start
    after: float  # the size at its end


class _OpenDrift(NamedTuple):
    """A drift that has been detected, and whose end is not settled yet."""

    first: int  # the index from which its ramp is fitted: 0, or where the drift before it ended
    departure: Departure  # the one that first showed this drift


def jump_nights(shifts: list[Shift], *, with_hindsight: bool = True) -> set[int]:
    """Return the nights of the shifts that stand alone.

    Without hindsight, each shift is judged as on its own night, by the earlier shifts only.
    """
    shift_by_night = {shift.night: shift for shift in shifts}
    nights_ahead = _NEARBY_NIGHTS if with_hindsight else 0
    jumps = set()
    for night, shift in shift_by_night.items():
        nearby_nights = range(night - _NEARBY_NIGHTS, night + nights_ahead + 1)
        nearby = [shift_by_night[other] for other in nearby_nights if other in shift_by_night]
        alike = [other for other in nearby if other.rises == shift.rises]  # the shift itself too
        if len(alike) < _SHIFTS_IN_A_DRIFT:
            jumps.add(night)
    return jumps


def find_drifts(
    series: SizeSeries, shifts: list[Shift], days: list[float], alpha_by_night: list[float]
) -> list[Drift]:
    """Return a check's drifts, the oldest first.

    `days` has the time of each night of the history, and `alpha_by_night` the chance of a false
    alarm that one check is allowed on it.
    """
    # Sizes on fixed seeds can't be compared with later ones, so the change acts as a jump.
    change_of_seeds = {series.end_of_fixed_seeds} if series.end_of_fixed_seeds else set()
    # The search has no hindsight, since an alarm must not depend on later nights.
    restart_nights = jump_nights(shifts, with_hindsight=False) | change_of_seeds
    departures = _all_departures(series.sizes, restart_nights, alpha_by_night)
    # Describing the drifts raises no alarm, so it may use all that is known by now.
    jumps_in_hindsight = jump_nights(shifts, with_hindsight=True) | change_of_seeds
    joiner = _DepartureJoiner(series.sizes, days, jumps_in_hindsight)
    return joiner.drifts(list(departures))


def _all_departures(
    sizes: list[NightlySize], restart_nights: set[int], alpha_by_night: list[float]
) -> Iterator[Departure]:
    """Yield each departure. The search begins again at each, and on each of `restart_nights`."""
    restarts = [index for index, size in enumerate(sizes) if size.night in restart_nights]
    for begin, stop in pairwise([0, *restarts, len(sizes)]):
        while True:
            found = first_departure(sizes[begin:stop], alpha_by_night)
            if found is None:
                break
            # The indices in `found` count from `begin`. Those yielded are in the whole series.
            yield Departure(begin + found.first, begin + found.last, found.rises)
            begin += found.last  # search on from the size at which this departure showed


class _DepartureJoiner:
    """Joins the departures of one series into drifts, by fitting ramps to parts of the series."""

    def __init__(self, sizes: list[NightlySize], days: list[float], jumps: set[int]) -> None:
        self._sizes = sizes
        self._days = days
        self._jumps = jumps  # the nights on which a size may jump, apart from any ramp

    def drifts(self, departures: list[Departure]) -> list[Drift]:
        """Join the departures into drifts, and return those, the oldest first.

        Each departure either continues the current drift, or closes that and opens the next.
        """
        if not departures:
            return []
        drifts = []
        current = _OpenDrift(first=0, departure=departures[0])
        for departure in departures[1:]:
            end_so_far = self._estimate_end(current, next_departure=departure)
            if self._begins_another_drift(departure, current, end_so_far):
                next_start = self._fit(end_so_far, departure.last, departure.rises).start
                # The current drift gets the sizes until the next starts, and at least those that
                # showed its own departure.
                last = max(next_start, current.departure.last)
                drifts.append(self._describe(current, last))
                current = _OpenDrift(end_so_far, departure)
        return [*drifts, self._describe(current, last=len(self._sizes) - 1)]

    def _estimate_end(self, current: _OpenDrift, next_departure: Departure) -> int:
        """Estimate the index at which a drift ends, from the sizes up to the next departure."""
        ramp = self._fit(current.first, next_departure.first, current.departure.rises)
        return ramp.end

    def _begins_another_drift(
        self, departure: Departure, current: _OpenDrift, end_so_far: int
    ) -> bool:
        """Tell whether a departure goes the other way than the current drift, or follows a pause.

        `end_so_far` is the index at which the current drift seems to end. The sizes have paused if
        they were surely still level at some later index.
        """
        if departure.rises != current.departure.rises:
            return True
        ramp = self._fit(end_so_far, departure.last, departure.rises, _TOLERANCE_FOR_A_PAUSE)
        return ramp.earliest_start > end_so_far

    def _describe(self, current: _OpenDrift, last: int) -> Drift:
        """Fit a ramp to a drift's sizes up to the index `last`, and make a `Drift` of it."""
        departure = current.departure
        ramp = self._fit(current.first, last, departure.rises)
        # The fit is corrected so that events are in a possible order. The drift had begun by the
        # time it was flagged, was level before it began, and did not end before it began.
        latest_start = min(ramp.latest_start, departure.last)
        earliest_start = min(ramp.earliest_start, latest_start - 1)
        end = max(ramp.end, latest_start)
        return Drift(
            flagged=self._sizes[departure.last].night,
            rises=departure.rises,
            earliest_start=self._sizes[earliest_start].last_night,
            latest_start=self._sizes[latest_start].night,
            end=self._sizes[end].night,
            before=ramp.before,
            after=ramp.after,
        )

    def _fit(self, first: int, last: int, rises: bool, tolerance: float = USUAL_TOLERANCE) -> Ramp:
        """Fit a ramp to the sizes between two indices. Its places are in the whole series."""
        part = self._sizes[first : last + 1]
        ramp = fit_ramp(part, self._days, self._jumps, rises=rises, tolerance=tolerance)
        return ramp._replace(
            start=first + ramp.start,
            end=first + ramp.end,
            earliest_start=first + ramp.earliest_start,
            latest_start=first + ramp.latest_start,
        )
