"""Following each check through the nights of a history.

Each night's checks are matched with those of earlier nights by `matching.py`, and each is then
tested for a shift and for a drift. The history's page draws one plot for each resulting `Trend`.

Only full runs should be given as nights. A night is known by its index among them, from 0. A claim
is *red* on a night on which pytest reported it as failed.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from pytest_claims.history import drifts, shifts
from pytest_claims.history.compare import DriftedCheck, OlderResult, RecordComparison, compare
from pytest_claims.history.matching import match_positions, with_constants_in_region
from pytest_claims.record import Check, ClaimEntry, Record, RunEntry

# The most values of one check that are pooled. This is a judgement: more would show rarer outliers,
# and would make the history's page slower.
_MAX_POOLED_VALUES = 2000


@dataclass(eq=False)
class Trend:
    """One check or measurement, night by night.

    A claim that has only ever crashed before its first check gets a trend without checks, so that
    its red nights can be shown.
    """

    number: int  # among all trends of the history, from 1
    claim: ClaimEntry  # on the latest night that reached this check
    position: int = 0  # of the check in that claim, from 1. It is 0 if no night has reached one.
    # The check on each night that reached it. Any plain number on its sides has been moved into its
    # region, so that the nights can be compared even if that number was edited.
    check_by_night: dict[int, Check] = field(default_factory=dict)
    nights_with_estimate: list[int] = field(default_factory=list)
    # The claim on each red night that is put down to this check.
    red: dict[int, ClaimEntry] = field(default_factory=dict)
    # For each night on which the size moved, the earlier night that it was compared with.
    moved: dict[int, int] = field(default_factory=dict)
    # Each drift, by the night that revealed it.
    drifted: dict[int, drifts.Drift] = field(default_factory=dict)
    # Holds the values since the check last changed, and tests them for a drift.
    _steady_period: drifts.SteadyPeriod | None = None

    @property
    def latest(self) -> Check:
        """The latest check that has an estimate, or the latest of all if none has one."""
        night = (
            self.nights_with_estimate[-1] if self.nights_with_estimate else max(self.check_by_night)
        )
        return self.check_by_night[night]

    def pooled_values(self) -> dict[int, float]:
        """Return the latest values by their seeds, from the nights since the check last changed."""
        if self._steady_period is None:
            return {}
        seeds_and_values = list(self._steady_period.values_by_seed.items())
        return dict(seeds_and_values[-_MAX_POOLED_VALUES:])

    def add_estimate(self, night: int, run: RunEntry, test_count: int) -> None:
        """Add a night to `nights_with_estimate`, and to `moved` or `drifted` where that applies.

        The night's values also join the steady period, or start a new one if the check has changed.
        Its check must be in `check_by_night` already. `test_count` is the number of checks among
        which the night's chance of a false alarm is divided.
        """
        # Both of these look back to the last measured night, so this night is appended after them.
        # A shift is noted first, because it counts as a change.
        self._note_any_shift(night, test_count)
        is_steady = self._is_unchanged_since_last_estimate(night)
        self.nights_with_estimate.append(night)
        if self.check_by_night[night].rows:  # recorded runs have no seeds to pool
            return
        alpha = drifts.FALSE_ALARMS / test_count
        if is_steady and self._steady_period:
            self._extend_steady_period(self._steady_period, night, run, alpha)
        else:
            self._start_steady_period(night, run, alpha)

    def _note_any_shift(self, night: int, test_count: int) -> None:
        """Add a night to `moved` if its size differs from that of the last measured night."""
        if not self.nights_with_estimate:
            return
        previous_night = self.nights_with_estimate[-1]
        if shifts.has_moved(
            self.check_by_night[previous_night], self.check_by_night[night], test_count
        ):
            self.moved[night] = previous_night

    def _is_unchanged_since_last_estimate(self, night: int) -> bool:
        """Return whether a night follows a measured one with no shift and no edit of the sides."""
        if not self.nights_with_estimate or night in self.moved:
            return False
        previous = self.check_by_night[self.nights_with_estimate[-1]]
        return previous.sides == self.check_by_night[night].sides

    def _extend_steady_period(
        self, period: drifts.SteadyPeriod, night: int, run: RunEntry, alpha: float
    ) -> None:
        """Add a night's values to the period. If they reveal a drift, note it and start anew."""
        drift = period.add_night(self.check_by_night[night], alpha)
        if drift is not None:
            self.drifted[night] = drift
            self._start_steady_period(night, run, alpha)

    def _start_steady_period(self, night: int, run: RunEntry, alpha: float) -> None:
        """Drop the pooled values, and begin a new period with those of this night."""
        self._steady_period = drifts.SteadyPeriod(since=run)
        # The answer is not needed, since one night can't show a drift.
        self._steady_period.add_night(self.check_by_night[night], alpha)


def follow_checks(nights: list[Record]) -> list[Trend]:
    """Return a trend for each check of the nights, in the order in which they first appear."""
    builder = _TrendBuilder()
    for night, record in enumerate(nights):
        builder.add_night(night, record)
    return builder.trends


class _TrendBuilder:
    """Builds the trends of a history, from one night after another."""

    def __init__(self) -> None:
        self.trends: list[Trend] = []
        # The trends of each claim, by its record key. Those whose check was made most recently
        # come first, so that they win if several trends fit a new check.
        self._trends_by_claim: dict[str, list[Trend]] = defaultdict(list)

    def add_night(self, night: int, record: Record) -> None:
        """Add each check of a night's record to its trend, and test those with an estimate.

        If a claim has failed, the night is also marked as red on one of its trends.
        """
        measured_trends = []
        for claim in record.claims:
            reached = self._add_checks(night, claim)
            if claim.outcome == "failed":
                blamed_trend = self._trend_to_blame(night, claim, reached)
                blamed_trend.red[night] = claim
            measured_trends += [
                trend for trend in reached if trend.check_by_night[night].mean is not None
            ]
        # The tests come last, since each must know how many of them the night has.
        test_count = shifts.count_tests(trend.check_by_night[night] for trend in measured_trends)
        for trend in measured_trends:
            trend.add_estimate(night, record.run, test_count)

    def _add_checks(self, night: int, claim: ClaimEntry) -> list[Trend]:
        """Put each check of a claim into its trend, and return those trends in the checks' order.

        A check that continues no earlier check gets a new trend.
        """
        checks = [with_constants_in_region(check) for check in claim.checks]
        continued_trends = _trends_continued_by(checks, self._trends_by_claim[claim.key])
        reached = []
        for position, check in enumerate(checks):
            trend = continued_trends.get(position) or self._trend_for_new_check(claim)
            trend.claim = claim
            trend.position = position + 1
            trend.check_by_night[night] = check
            reached.append(trend)
        self._move_to_front(reached, claim)
        return reached

    def _move_to_front(self, trends: list[Trend], claim: ClaimEntry) -> None:
        """Put these trends first in the claim's list of trends, whether or not it has them yet."""
        with_repeats = trends + self._trends_by_claim[claim.key]
        self._trends_by_claim[claim.key] = list(dict.fromkeys(with_repeats))

    def _trend_for_new_check(self, claim: ClaimEntry) -> Trend:
        """Return the claim's trend that has only crashes so far, or else start a new trend."""
        for trend in self._trends_by_claim[claim.key]:
            if not trend.check_by_night:
                return trend
        return self._start_trend(claim)

    def _trend_to_blame(self, night: int, claim: ClaimEntry, reached: list[Trend]) -> Trend:
        """Return the trend on which to show a claim's red night.

        `reached` are the trends of the checks that the claim made on that night. The first whose
        check has the claim's own verdict is chosen. A crash may leave no such check behind, and is
        then shown on the claim's first trend, which is started if there is none.
        """
        for trend in reached:
            if trend.check_by_night[night].verdict == claim.verdict:
                return trend
        claims_trends = self._trends_by_claim[claim.key]
        if not claims_trends:
            claims_trends.append(self._start_trend(claim))
        return claims_trends[0]

    def _start_trend(self, claim: ClaimEntry) -> Trend:
        """Add an empty trend for this claim to `trends`, and return it."""
        trend = Trend(number=len(self.trends) + 1, claim=claim)
        self.trends.append(trend)
        return trend


def _trends_continued_by(checks: list[Check], trends: list[Trend]) -> dict[int, Trend]:
    """Map the position of each check to the trend that it continues, if it continues one."""
    candidates = [trend for trend in trends if trend.check_by_night]
    matches = match_positions([trend.latest for trend in candidates], checks)
    return {position: candidates[candidate] for position, candidate in matches.items()}


class _LastResult(NamedTuple):
    """A claim on the last night that gave it a verdict, and the run of that night."""

    claim: ClaimEntry
    run: RunEntry


def compare_with_history(nights: list[Record], new: Record) -> RecordComparison:
    """Compare a new record with the last night of a history, and add the drifts that it reveals.

    A claim that had no verdict on the last night is compared with its last result before that, and
    is listed in `older_results`. Otherwise, one skipped night would hide a change.
    """
    old, older_results = _last_night_with_gaps_filled(nights, new)
    comparison = compare(old, new)
    comparison.older_results = older_results
    if new.is_full:  # only a run that covered all claims counts as a night
        comparison.drifted = _drifts_revealed_by(new, nights)
    return comparison


def _last_night_with_gaps_filled(
    nights: list[Record], new: Record
) -> tuple[Record, list[OlderResult]]:
    """Return the last night's record with older results in place of missing ones, and list those.

    A result is missing if its claim has a verdict in `new`, and had none on the last night.
    """
    last_night = nights[-1]
    last_results = _last_results(nights)
    claims_by_key = {claim.key: claim for claim in last_night.claims}
    older_results = []
    for claim in new.claims:
        last_result = last_results.get(claim.key)
        if not claim.verdict or last_result is None:
            continue
        is_from_an_earlier_night = last_result.run is not last_night.run
        if is_from_an_earlier_night:
            claims_by_key[claim.key] = last_result.claim
            older_results.append(OlderResult(claim, last_result.run))
    return replace(last_night, claims=list(claims_by_key.values())), older_results


def _last_results(nights: list[Record]) -> dict[str, _LastResult]:
    """Return the last result of each claim that has ever had a verdict, by its record key."""
    results = {}
    for record in nights:
        for claim in record.claims:
            if claim.verdict:
                results[claim.key] = _LastResult(claim, record.run)
    return results


def _drifts_revealed_by(new: Record, nights: list[Record]) -> list[DriftedCheck]:
    """Return the drifts that show when the new record is added to the history as its next night."""
    new_night = len(nights)
    return [
        DriftedCheck(trend.claim, trend.check_by_night[new_night], trend.drifted[new_night])
        for trend in follow_checks([*nights, new])
        if new_night in trend.drifted
    ]
