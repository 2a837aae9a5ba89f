"""Each check followed through the full nights of a history. Nights are counted from 0."""

from dataclasses import dataclass, field

from pytest_claims.history import budgets, shifts
from pytest_claims.history.compare import moved_checks
from pytest_claims.record import Check, ClaimEntry, Record

_RECENT_NIGHTS = 30


@dataclass
class Trend:
    number: int
    claim: ClaimEntry  # on the latest night that reached this check
    position: int = 0  # of the check in that claim, from 1; 0 if no night reached it
    checks: dict[int, Check] = field(default_factory=dict)
    red: dict[int, str] = field(default_factory=dict)  # the claim's status
    moved: list[int] = field(default_factory=list)

    def fragility(self, tonight: int) -> budgets.Fragility | None:
        if (latest := self.checks.get(tonight)) is None or latest.mean is None:
            return None
        since = max([tonight - _RECENT_NIGHTS + 1, *self.moved])
        by_seed = {
            seed: value
            for night, was in self.checks.items()
            if night >= since and was.sides == latest.sides and shifts.is_comparable(was, latest)
            for seed, value in zip(was.seeds, was.numbers, strict=False)
        }
        return budgets.fragility(latest, list(by_seed.values()))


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
    return list(trends.values())
