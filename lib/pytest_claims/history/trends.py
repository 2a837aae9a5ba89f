"""Each check followed through the full nights of a history. Nights are counted from 0."""

from dataclasses import dataclass, field

from pytest_claims.history import drifts, shifts
from pytest_claims.history.compare import Comparison, compare, moved_checks
from pytest_claims.record import Check, ClaimEntry, Record, Run

_MOST_POOLED = 2000


@dataclass
class Trend:
    """One check or measurement, night by night."""

    number: int
    claim: ClaimEntry  # on the latest night that reached this check
    position: int = 0  # of the check in that claim, from 1; 0 if no night reached it
    checks: dict[int, Check] = field(default_factory=dict)
    red: dict[int, str] = field(default_factory=dict)  # the claim's status
    moved: list[int] = field(default_factory=list)
    drifted: dict[int, drifts.Drift] = field(default_factory=dict)
    _stretch: drifts.Stretch | None = None
    _measured: Check | None = None  # the latest with an estimate

    def pooled(self) -> dict[int, float]:
        """By seed, the latest values from nights on which the effect was as it is now."""
        return dict(list(self._stretch.values.items())[-_MOST_POOLED:]) if self._stretch else {}

    def pool(self, night: int, run: Run, alpha: float) -> None:
        check = self.checks[night]
        if check.mean is None or check.rows:
            return
        was, self._measured = self._measured, check
        is_same = was and was.sides == check.sides and shifts.is_comparable(was, check)
        if self._stretch and is_same and night not in self.moved:
            if (drift := self._stretch.add(check, alpha)) is None:
                return
            self.drifted[night] = drift
        self._stretch = drifts.Stretch(run)
        self._stretch.add(check, alpha)


def follow(nights: list[Record]) -> list[Trend]:
    trends: dict[str, Trend] = {}
    first_of_claim: dict[str, Trend] = {}

    def trend_of(claim: ClaimEntry, key: str) -> Trend:
        if key not in trends:
            trends[key] = Trend(len(trends) + 1, claim)
            first_of_claim.setdefault(claim.key, trends[key])
        return trends[key]

    for night, record in enumerate(nights):
        for claim in record.claims:
            blamed = None
            for position, check in enumerate(claim.checks, 1):
                trend = trend_of(claim, check.key)
                trend.claim, trend.position, trend.checks[night] = claim, position, check
                if blamed is None and check.verdict == claim.verdict:
                    blamed = trend
            if claim.outcome == "failed":
                # A crash leaves no check behind, and is shown on the claim's first.
                blamed = blamed or first_of_claim.get(claim.key)
                (blamed or trend_of(claim, f"{claim.key}#1")).red[night] = claim.status
        if night:
            for key in moved_checks(nights[night - 1], record):
                trends[key].moved.append(night)
        reached = [trend for trend in trends.values() if night in trend.checks]
        for trend in reached:
            trend.pool(night, record.run, drifts.FALSE_ALARMS / len(reached))
    return list(trends.values())


def compare_with_history(nights: list[Record], new: Record) -> Comparison:
    """With the last of these full nights, and with the drifts that `new` is the first to show."""
    found, tonight = compare(nights[-1], new), len(nights)
    for trend in follow([*nights, new]) if new.is_full else []:
        if drift := trend.drifted.get(tonight):
            found.drifted.append((trend.claim, trend.checks[tonight], drift))
    return found
