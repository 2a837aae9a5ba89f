"""A history in words, for its page and for the command line."""

from itertools import pairwise, takewhile

from pytest_claims.history.compare import machine_changes
from pytest_claims.history.streaks import Streak, red_now
from pytest_claims.history.trends import Trend, follow
from pytest_claims.record import Record
from pytest_claims.record.files import History
from pytest_claims.reports import changes, pooled, sizes, words


class Overview:
    """What there is to say of a history: its trends, its runs, and notes on both."""

    def __init__(self, history: History) -> None:
        self._nights = nights = [record for record in history.records if record.is_full]
        steps = list(pairwise(night.run.environment for night in nights))
        self._changes = [[], *(changes.environment(*step) for step in steps)]
        self._by_key = [{claim.key: claim for claim in night.claims} for night in nights]
        changes_before = {id(night): self._all_changes(n) for n, night in enumerate(nights)}
        self.summary = _summary(history.records)
        self.dates = [words.date(night.run.started) for night in nights]
        self.trends = follow(nights)
        self.version_changes = [n for n, step in enumerate(steps, 1) if machine_changes(*step)]
        self.runs = [(record, changes_before.get(id(record), [])) for record in history.records]
        self.unreadable = history.unreadable
        self.breakage = _breakage(history.records)
        self.streaks = {self._blamed(streak).number: streak for streak in red_now(nights)}
        still_red = {streak.claim.key for streak in self.streaks.values()}
        pools = [(t, pooled.remarks(t, len(nights) - 1)) for t in self.trends]
        self.wrong_rates = {t.number: pool.wrong_rate for t, pool in pools}
        notes = {
            "Red now": [(self.trends[n - 1], self._streak(s)) for n, s in self.streaks.items()],
            "Red before": [
                (t, self._past(t)) for t in self.trends if t.red and t.claim.key not in still_red
            ],
            "Effects that moved": [
                (t, self._move(t, n)) for t in self.trends for n in t.moved[-3:]
            ],
            "Effects that drifted": [
                (t, self._drift(t, n)) for t in self.trends for n in list(t.drifted)[-3:]
            ],
            "Checks whose rule does not suit their values": [
                (t, pool.unsound) for t, pool in pools if pool.unsound
            ],
            "Rare outliers": [(t, pool.outliers) for t, pool in pools if pool.outliers],
            "Fragile claims": [(t, pool.fragile) for t, pool in pools if pool.fragile],
        }
        self.notes = {heading: found for heading, found in notes.items() if found}

    @staticmethod
    def title(trend: Trend) -> str:
        checks = trend.claim.checks
        label = checks[trend.position - 1].label if trend.position else None
        label = label or (f"check {trend.position}" if len(checks) > 1 else None)
        return words.title(trend.claim) + (f" ({label})" if label else "")

    def readings(self, trend: Trend) -> list[str]:
        """For each night, what a reader sees on pointing at it."""

        def reading(night: int) -> str:
            check, status = trend.checks.get(night), trend.red.get(night)
            changed = self.changed(trend, night)
            if check is None or check.mean is None:
                return (status or "no result") + changed
            unverified = " (unverified)" * check.is_unverified
            return f"{status or check.verdict}{unverified}, {sizes.size(check)}{changed}"

        return list(map(reading, range(len(self.dates))))

    def changed(self, trend: Trend, night: int) -> str:
        edits = self._edits(night, trend.claim.key) if night else []
        return f" (changed then: {'; '.join(edits)})" if edits else ""

    def _blamed(self, streak: Streak) -> Trend:
        own = [trend for trend in self.trends if trend.claim.key == streak.claim.key]
        return max(own, key=lambda trend: max(trend.red, default=-1))

    def _edits(self, night: int, key: str) -> list[str]:
        """What the claim's author changed just before this night."""
        was, now = self._by_key[night - 1].get(key), self._by_key[night].get(key)
        return list(changes.edits(was, now)) if was and now else ["the claim was added"] * bool(now)

    def _all_changes(self, night: int) -> list[str]:
        """Of the environment, and of the claims that were red on this night."""
        red = [claim for claim in self._nights[night].claims if night and claim.outcome == "failed"]
        edits = [f"{claim.key}: {edit}" for claim in red for edit in self._edits(night, claim.key)]
        return [*edits, *self._changes[night]]

    def _when(self, night: int, key: str) -> str:
        if not night:
            return f"{self.dates[0]} (the history's first night)"
        lines = [*self._edits(night, key), *self._changes[night]]
        environment = self._nights[night].run.environment
        return f"{self.dates[night]} ({changes.cause(lines, 'then', environment)})"

    def _streak(self, streak: Streak) -> str:
        text = f"Red since {self._when(streak.start, streak.claim.key)}: {streak.claim.status}."
        if streak.skipped_since is not None:
            text += f" It was skipped while red, from {self.dates[streak.skipped_since]}."
        return text

    def _past(self, trend: Trend) -> str:
        last = max(trend.red)
        return f"Red on {words.plural(len(trend.red), 'night')}, the last {self.dates[last]}."

    def _move(self, trend: Trend, night: int) -> str:
        movement = changes.movement(trend.checks[night - 1], trend.checks[night])
        return f"{movement}, on {self._when(night, trend.claim.key)}."

    def _drift(self, trend: Trend, night: int) -> str:
        tonight = self._nights[night].run
        return f"{changes.drift(trend.checks[night], trend.drifted[night], tonight)}."


def _summary(records: list[Record]) -> str:
    nights = [record for record in records if record.is_full]
    text = words.plural(len(nights), "full night")
    if nights:
        red = sum(not night.passed for night in nights)
        text += f" from {nights[0].run.started[:10]} to {nights[-1].run.started[:10]}, {red} red"
    if broken := sum(not record.run.complete for record in records):
        text += f"; {words.plural(broken, 'broken night')}"
    if partial := len(records) - len(nights) - broken:
        text += f"; {words.plural(partial, 'partial run')} kept out of the trends"
    return f"{text}."


def _breakage(records: list[Record]) -> str | None:
    """If no run has covered all the claims since one broke off."""
    since = takewhile(lambda record: not record.is_full, reversed(records))
    if not (broken := [record.run for record in since if not record.run.complete]):
        return None
    return f"Broken since {words.date(broken[-1].started)}. {' '.join(broken[0].problems)}"
