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
from pytest_claims.history.matching import against_zero, match_positions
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
    # The check on each night that reached it. `against_zero` has moved any plain number on its
    # sides into its region, so that the nights can be compared even if that number was edited.
    checks: dict[int, Check] = field(default_factory=dict)
    # The nights on which the check had an estimate.
    measured: list[int] = field(default_factory=list)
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
        night = self.measured[-1] if self.measured else max(self.checks)
        return self.checks[night]

    def pooled_values(self) -> dict[int, float]:
        """Return the latest values by their seeds, from the nights since the check last changed."""
        if self._steady_period is None:
            return {}
        seeds_and_values = list(self._steady_period.values_by_seed.items())
        return dict(seeds_and_values[-_MAX_POOLED_VALUES:])

    def add_estimate(self, night: int, run: RunEntry, test_count: int) -> None:
        """Add a night to `measured`, and to `moved` or `drifted` if it shows a shift or a drift.

        The night's check must be in `checks` already. `test_count` is the number of checks among
        which the night's chance of a false alarm is divided.
        """
        check = self.checks[night]
        is_steady = False
        if self.measured:
            previous_night = self.measured[-1]
            previous = self.checks[previous_night]
            if shifts.has_moved(previous, check, test_count):
                self.moved[night] = previous_night
            else:
                # Sides with other code mean that the author has changed the experiment.
                is_steady = previous.sides == check.sides
        self.measured.append(night)
        if not check.rows:  # recorded runs have no seeds to pool
            self._pool_values(night, run, test_count, is_steady=is_steady)

    def _pool_values(self, night: int, run: RunEntry, test_count: int, *, is_steady: bool) -> None:
        """Pool a night's values with the earlier ones, and note any drift in `drifted`.

        `is_steady` says that the check has neither shifted nor been edited since its last estimate.
        If it has, or if it has drifted, the earlier values are dropped.
        """
        check = self.checks[night]
        alpha = drifts.FALSE_ALARMS / test_count
        if is_steady and self._steady_period:
            drift = self._steady_period.add_night(check, alpha)
            if drift is None:
                return
            self.drifted[night] = drift
        # The check is new, has changed or has just drifted, so pooling starts anew with this night.
        self._steady_period = drifts.SteadyPeriod(since=run)
        self._steady_period.add_night(check, alpha)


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
        """Add each check of a night's record to its trend, and test those with an estimate."""
        measured_trends = []
        for claim in record.claims:
            reached = self._add_checks(night, claim)
            if claim.outcome == "failed":
                blamed_trend = self._trend_to_blame(night, claim, reached)
                blamed_trend.red[night] = claim
            measured_trends += [trend for trend in reached if trend.checks[night].mean is not None]
        test_count = shifts.count_tests(trend.checks[night] for trend in measured_trends)
        for trend in measured_trends:
            trend.add_estimate(night, record.run, test_count)

    def _add_checks(self, night: int, claim: ClaimEntry) -> list[Trend]:
        """Put each check of a claim into its trend, and return those trends in the checks' order.

        A check that continues no earlier check gets a new trend.
        """
        claims_trends = self._trends_by_claim[claim.key]
        candidates = [trend for trend in claims_trends if trend.checks]
        checks = [against_zero(check) for check in claim.checks]
        # Maps the position of a check to the position in `candidates` of the trend that it
        # continues.
        continued = match_positions([trend.latest for trend in candidates], checks)
        reached = []
        for position, check in enumerate(checks):
            if position in continued:
                trend = candidates[continued[position]]
            else:
                trend = self._trend_for_new_check(claim)
            trend.claim = claim
            trend.position = position + 1
            trend.checks[night] = check
            reached.append(trend)
        # Move this night's trends to the front of the claim's list. The dict drops the repeats.
        self._trends_by_claim[claim.key] = list(dict.fromkeys(reached + claims_trends))
        return reached

    def _trend_for_new_check(self, claim: ClaimEntry) -> Trend:
        """Return the claim's trend that has only crashes so far, or else start a new trend."""
        for trend in self._trends_by_claim[claim.key]:
            if not trend.checks:
                return trend
        return self._start_trend(claim)

    def _trend_to_blame(self, night: int, claim: ClaimEntry, reached: list[Trend]) -> Trend:
        """Return the trend on which to show a claim's red night.

        `reached` are the trends of the checks that the claim made on that night. The first whose
        check has the claim's own verdict is chosen. A crash may leave no such check behind, and is
        then shown on the claim's first trend, which is started if there is none.
        """
        for trend in reached:
            if trend.checks[night].verdict == claim.verdict:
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


class _LastResult(NamedTuple):
    """A claim on the last night that gave it a verdict, and the run of that night."""

    claim: ClaimEntry
    run: RunEntry


def compare_with_history(nights: list[Record], new: Record) -> RecordComparison:
    """Compare a new record with the last night of a history, and add the drifts that it reveals.

    A claim that had no verdict on the last night is compared with its last result before that, and
    is listed in `older_results`. Otherwise, one skipped night would hide a change.
    """
    last_night = nights[-1]
    last_results = _last_results(nights)
    old_claims = {claim.key: claim for claim in last_night.claims}
    older_results = []
    for claim in new.claims:
        last_result = last_results.get(claim.key)
        if claim.verdict and last_result and last_result.run is not last_night.run:
            old_claims[claim.key] = last_result.claim
            older_results.append(OlderResult(claim, last_result.run))

    # This is the last night's record, with the older results standing in for the missing ones.
    old = replace(last_night, claims=list(old_claims.values()))
    comparison = compare(old, new)
    comparison.older_results = older_results
    if new.is_full:  # only a run that covered all claims counts as a night
        comparison.drifted = _drifts_revealed_by(new, nights)
    return comparison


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
        DriftedCheck(trend.claim, trend.checks[new_night], trend.drifted[new_night])
        for trend in follow_checks([*nights, new])
        if new_night in trend.drifted
    ]
