"""Following each check through the nights of a history.

Each night's checks are matched with those of earlier nights by `matching.py`. Each resulting
`Trend` is then searched for shifts and for drifts. The history's page draws one plot for each.

A night is known by its index among the records that are given, from 0.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import pairwise

from pytest_claims.history import drifts, shifts
from pytest_claims.history.drifts import Drift, Shift
from pytest_claims.history.matching import match_positions
from pytest_claims.history.series import size_series
from pytest_claims.history.states import CheckState, state_outside_checks, states_of_checks
from pytest_claims.history.streaks import RedStreak, red_streaks
from pytest_claims.record import Check, ClaimEntry, Record

# The most values of one check that are pooled. This is a judgement: more would show rarer outliers,
# and would make the history's page slower.
_MAX_POOLED_VALUES = 2000

_SECONDS_PER_DAY = 24 * 60 * 60


@dataclass(eq=False)
class Trend:
    """One check or measurement, night by night.

    A claim that has ever failed outside its checks also has a trend for that, which has no checks.
    """

    number: int  # among all trends of the history, from 1
    # The check's state by night, for each night that reached it.
    states: dict[int, CheckState] = field(default_factory=dict)
    # The whole check by night, for only those nights on which it had an estimate.
    estimates: dict[int, Check] = field(default_factory=dict)
    shifts: list[Shift] = field(default_factory=list)
    drifts: list[Drift] = field(default_factory=list)

    @property
    def last_night(self) -> int:
        """The latest night that reached the check."""
        return next(reversed(self.states))

    @property
    def claim(self) -> ClaimEntry:
        """The check's claim, on the latest night that reached the check."""
        return self.states[self.last_night].claim

    @property
    def latest(self) -> Check | None:
        """The check on its latest night with an estimate, or on its latest night if none has one.

        It is None for a trend that follows a claim's code outside its checks.
        """
        if self.estimates:
            return next(reversed(self.estimates.values()))
        return self.states[self.last_night].check

    @cached_property
    def streaks(self) -> list[RedStreak]:
        """All the streaks of nights on which the check was red, the oldest first."""
        return red_streaks(self.states)

    @cached_property
    def night_of_estimate_before(self) -> dict[int, int]:
        """For each night with an estimate but the first, the last earlier night that has one."""
        return {night: earlier for earlier, night in pairwise(self.estimates)}

    def add_night(self, night: int, state: CheckState) -> None:
        """Add the check's state on a night that is later than all so far."""
        self.states[night] = state
        if state.check is not None and state.has_estimate:
            self.estimates[night] = state.check

    def shifts_outside_drifts(self) -> list[Shift]:
        """Return the shifts, without those that are only the steps of a drift.

        A jump is never such a step, even during a drift, since it stands alone.
        """
        jumps = drifts.jump_nights(self.shifts)
        return [
            shift for shift in self.shifts if shift.night in jumps or not self._is_in_drift(shift)
        ]

    def _is_in_drift(self, shift: Shift) -> bool:
        """Tell whether a shift came during a drift in the same direction."""
        return any(
            drift.rises == shift.rises and drift.earliest_start < shift.night <= drift.end
            for drift in self.drifts
        )

    def pooled_values(self) -> dict[int, float]:
        """Return the latest values by their seeds, from the nights since the check last changed."""
        values_by_seed: dict[int, float] = {}
        last_change = self._night_of_last_change()
        for night, check in self.estimates.items():
            if night >= last_change:
                values_by_seed.update(zip(check.seeds, check.numbers, strict=False))
        return dict(list(values_by_seed.items())[-_MAX_POOLED_VALUES:])

    def _night_of_last_change(self) -> int:
        """Return the night since which the check's values have been alike, or else 0.

        That is the last night on which the size shifted, a drift ended, or something else was
        measured.
        """
        nights = [shift.night for shift in self.shifts] + [drift.end for drift in self.drifts]
        for earlier, night in pairwise(self.estimates):
            was, now = self.estimates[earlier], self.estimates[night]
            if _what_is_measured(was) != _what_is_measured(now):
                nights.append(night)
        return max(nights, default=0)


def _what_is_measured(check: Check) -> list[str]:
    """Return the code of a check's sides, and the candidate that each `best_of` in them chose."""
    return check.sides + [choice.chosen for choice in check.choices]


def follow_checks(nights: list[Record]) -> list[Trend]:
    """Return a trend for each check of the nights, with its shifts and its drifts.

    The trends are in the order in which their checks first appear.
    """
    builder = _TrendBuilder()
    for night, record in enumerate(nights):
        builder.add_night(night, record)
    trends = builder.trends()

    # The chance of a false alarm that a night is allowed is divided among all its checks.
    test_counts = _count_tests_by_night(trends, len(nights))
    alpha_by_night = [drifts.FALSE_ALARMS / count for count in test_counts]
    days = days_since_first_night(nights)
    for trend in trends:
        trend.shifts = _find_shifts(trend.estimates, test_counts)
        series = size_series(trend.estimates)
        trend.drifts = drifts.find_drifts(series, trend.shifts, days, alpha_by_night)
    return trends


def days_since_first_night(nights: list[Record]) -> list[float]:
    """Return the time of each night in days. If one is undated, they count as a day apart."""
    if not all(record.run.started for record in nights):
        return [float(night) for night in range(len(nights))]
    times = [datetime.fromisoformat(record.run.started).timestamp() for record in nights]
    return [(time - times[0]) / _SECONDS_PER_DAY for time in times]


def _count_tests_by_night(trends: list[Trend], night_count: int) -> list[int]:
    """Count for each night the checks among which its chance of a false alarm is divided."""
    checks_by_night: list[list[Check]] = [[] for _ in range(night_count)]
    for trend in trends:
        for night, check in trend.estimates.items():
            checks_by_night[night].append(check)
    return [shifts.count_tests(checks) for checks in checks_by_night]


def _find_shifts(estimates: dict[int, Check], test_counts: list[int]) -> list[Shift]:
    """Test each night's size against the one before, and return the shifts."""
    found = []
    for since, night in pairwise(estimates):
        was, now = estimates[since], estimates[night]
        if shifts.has_moved(was, now, test_counts[night]):
            found.append(Shift(night, since, rises=shifts.has_risen(was, now)))
    return found


class _TrendBuilder:
    """Sorts the checks of one night after another into trends."""

    def __init__(self) -> None:
        self._trends: list[Trend] = []
        # The trends of each claim, by its record key. Those whose check was made most recently
        # come first, so that they win if several trends fit a new check.
        self._trends_by_claim: dict[str, list[Trend]] = defaultdict(list)
        # The states of each claim's code outside its checks, by its record key and then by night.
        self._states_outside_checks: dict[str, dict[int, CheckState]] = defaultdict(dict)

    def add_night(self, night: int, record: Record) -> None:
        """Add the state of each check of a night's record to its trend."""
        for claim in record.claims:
            self._add_checks(night, claim.key, states_of_checks(claim, record.run))
            outside_checks = state_outside_checks(claim, record.run)
            if outside_checks is not None:
                self._states_outside_checks[claim.key][night] = outside_checks

    def trends(self) -> list[Trend]:
        """Return the trends of the checks, and then those of claims that failed outside theirs."""
        trends = list(self._trends)
        for states in self._states_outside_checks.values():
            if any(state.is_red for state in states.values()):
                trends.append(Trend(number=len(trends) + 1, states=states))
        return trends

    def _add_checks(self, night: int, claim_key: str, states: list[CheckState]) -> None:
        """Add each state of a claim to the trend that its check continues, or to a new one."""
        known_trends = self._trends_by_claim[claim_key]
        # Each of these trends and states has a check. The `if`s only narrow the types, so the
        # positions in the two new lists are also those in `known_trends` and in `states`.
        earlier_checks = [trend.latest for trend in known_trends if trend.latest]
        new_checks = [state.check for state in states if state.check]
        known_position_by_new = match_positions(earlier_checks, new_checks)
        reached = []
        for position, state in enumerate(states):
            known_position = known_position_by_new.get(position)
            trend = self._start_trend() if known_position is None else known_trends[known_position]
            trend.add_night(night, state)
            reached.append(trend)
        # Move the trends that this night has reached to the front.
        self._trends_by_claim[claim_key] = list(dict.fromkeys(reached + known_trends))

    def _start_trend(self) -> Trend:
        """Add an empty trend, and return it."""
        self._trends.append(Trend(number=len(self._trends) + 1))
        return self._trends[-1]
