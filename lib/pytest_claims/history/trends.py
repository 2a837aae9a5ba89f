"""Each check followed through the full nights of a history. Nights are counted from 0."""

from collections import defaultdict
from dataclasses import dataclass, field

from msgspec.structs import replace

from pytest_claims.history import drifts, shifts
from pytest_claims.history.compare import Comparison, compare
from pytest_claims.history.matching import against_zero, match
from pytest_claims.record import Check, ClaimEntry, Record, Run

_MAX_POOLED = 2000


@dataclass(eq=False)
class Trend:
    """One check or measurement, night by night. Its checks are against zero, and on one scale."""

    number: int
    claim: ClaimEntry  # on the latest night that reached this check
    position: int = 0  # of the check in that claim, from 1; 0 if no night reached it
    checks: dict[int, Check] = field(default_factory=dict)
    measured: list[int] = field(default_factory=list)  # the nights with an estimate
    red: dict[int, ClaimEntry] = field(default_factory=dict)
    moved: dict[int, int] = field(default_factory=dict)  # each with the night that it moved from
    drifted: dict[int, drifts.Drift] = field(default_factory=dict)
    _stretch: drifts.Stretch | None = None

    @property
    def latest(self) -> Check:
        """With an estimate, if any night has one."""
        return self.checks[self.measured[-1] if self.measured else max(self.checks)]

    def pooled(self) -> dict[int, float]:
        """By seed, the latest values from nights on which the effect was as it is now."""
        return dict(list(self._stretch.values.items())[-_MAX_POOLED:]) if self._stretch else {}

    def add_estimate(self, night: int, run: Run, tests: int) -> None:
        """`tests` is the number of checks that share the night's allowance of false alarms."""
        check, was = self.checks[night], self.latest if self.measured else None
        if was and shifts.has_moved(was, check, tests):
            self.moved[night] = self.measured[-1]
        self.measured.append(night)
        if check.rows:
            return
        alpha = drifts.FALSE_ALARMS / tests
        if self._stretch and was and was.sides == check.sides and night not in self.moved:
            if (drift := self._stretch.add(check, alpha)) is None:
                return
            self.drifted[night] = drift
        self._stretch = drifts.Stretch(run)
        self._stretch.add(check, alpha)


def follow(nights: list[Record]) -> list[Trend]:
    trends: list[Trend] = []
    of_claim: dict[str, list[Trend]] = defaultdict(list)  # those reached most lately come first

    def new_trend(claim: ClaimEntry) -> Trend:
        """One that has only crashed so far is continued by the claim's first check."""
        if not (unreached := [trend for trend in of_claim[claim.key] if not trend.checks]):
            trends.append(Trend(len(trends) + 1, claim))
        return unreached[0] if unreached else trends[-1]

    for night, record in enumerate(nights):
        measured = []
        for claim in record.claims:
            known = [trend for trend in of_claim[claim.key] if trend.checks]
            checks, reached = list(map(against_zero, claim.checks)), []
            continued = match([trend.latest for trend in known], checks)
            for position, check in enumerate(checks):
                trend = known[continued[position]] if position in continued else new_trend(claim)
                trend.claim, trend.position, trend.checks[night] = claim, position + 1, check
                reached.append(trend)
            own = list(dict.fromkeys([*reached, *of_claim[claim.key]]))
            if claim.outcome == "failed":
                # A crash leaves no check behind, and is shown on the claim's first.
                own = own or [new_trend(claim)]
                blamed = [t for t in reached if t.checks[night].verdict == claim.verdict]
                (blamed or own)[0].red[night] = claim
            of_claim[claim.key] = own
            measured += [trend for trend in reached if trend.checks[night].mean is not None]
        tests = shifts.count_tests(trend.checks[night] for trend in measured)
        for trend in measured:
            trend.add_estimate(night, record.run, tests)
    return trends


def compare_with_history(nights: list[Record], new: Record) -> Comparison:
    """Each claim with its last result, and with the drifts that `new` is the first to show."""
    last = {c.key: (c, night.run) for night in nights for c in night.claims if c.verdict}
    decided = [claim for claim in new.claims if claim.verdict and claim.key in last]
    older = [claim for claim in decided if last[claim.key][1] is not nights[-1].run]
    before = {claim.key: claim for claim in nights[-1].claims}
    before |= {claim.key: last[claim.key][0] for claim in older}
    found, tonight = compare(replace(nights[-1], claims=list(before.values())), new), len(nights)
    found.older_results = [(claim, last[claim.key][1]) for claim in older]
    for trend in follow([*nights, new]) if new.is_full else []:
        if drift := trend.drifted.get(tonight):
            found.drifted.append((trend.claim, trend.checks[tonight], drift))
    return found
