"""A history in words, for its page and for the command line."""

from bisect import bisect_left
from collections import defaultdict
from functools import cache
from itertools import pairwise, takewhile

from pytest_claims.history.compare import machine_changes
from pytest_claims.history.streaks import RedStreak, current_red_streaks
from pytest_claims.history.trends import Trend, follow_checks
from pytest_claims.record import ClaimEntry, Record
from pytest_claims.record.files import History
from pytest_claims.reports import changes, pooled, sizes, words


class Overview:
    """What there is to say of a history: its trends, its runs, and notes on both."""

    def __init__(self, history: History) -> None:
        self._nights = nights = [record for record in history.records if record.is_full]
        steps = list(pairwise(night.run.environment for night in nights))
        self._environment_changes = cache(self._environment_between)
        self._by_key = [{claim.key: claim for claim in night.claims} for night in nights]
        self._decided = defaultdict[str, list[int]](list)  # by key, the nights with a result
        for number, night in enumerate(nights):
            for claim in night.claims:
                self._decided[claim.key] += [number] * bool(claim.verdict)
        changes_before = {id(night): self._all_changes(n) for n, night in enumerate(nights)}
        self.summary = _summary(history.records)
        self.dates = [words.date(night.run.started) for night in nights]
        self.trends = follow_checks(nights)
        self.range_name = words.range_name(c for t in self.trends for c in t.checks.values())
        self.version_changes = [n for n, step in enumerate(steps, 1) if machine_changes(*step)]
        self.runs = [(record, changes_before.get(id(record), [])) for record in history.records]
        self.unreadable = history.unreadable
        self.breakage = _breakage(history.records)
        self.streaks = {
            self._blamed(streak).number: streak for streak in current_red_streaks(nights)
        }
        still_red = {streak.claim.key for streak in self.streaks.values()}
        pools = [(t, pooled.remarks(t, len(nights) - 1)) for t in self.trends]
        self.wrong_rates = {t.number: pool.wrong_rate for t, pool in pools}
        notes = {
            "Red now": [(self.trends[n - 1], self._streak(s)) for n, s in self.streaks.items()],
            "Red before": [
                (t, self._past(t)) for t in self.trends if t.red and t.claim.key not in still_red
            ],
            "Effects that moved": [
                (t, self._move(t, n)) for t in self.trends for n in list(t.moved)[-3:]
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

    def title(self, trend: Trend) -> str:
        checks = trend.claim.checks
        label = checks[trend.position - 1].label if trend.position else None
        label = label or (f"check {trend.position}" if len(checks) > 1 else None)
        tonight = self._by_key[-1].get(trend.claim.key)
        has_ended = (
            trend.checks and tonight and tonight.is_as_expected and tonight is not trend.claim
        )
        until = f" (until {self.dates[max(trend.checks)][:10]})" if has_ended else ""
        return words.title(trend.claim) + (f" ({label})" if label else "") + until

    def reading(self, trend: Trend, night: int) -> str:
        """What a reader sees on pointing at a night, with what changed since the last result."""
        key, check, red = trend.claim.key, trend.checks.get(night), trend.red.get(night)
        if check and check.mean is not None:
            verdict = _status(red) if red else check.verdict
            text = f"{verdict}{' (unverified)' * check.is_unverified}, {sizes.size(check)}"
            since = _last_before(night, trend.measured)
        elif red:
            text, since = _status(red), None
        else:
            return "no result"
        since = self._last_result(key, night) if since is None else since
        has_news = night and (red or self._changes(key, since, night))
        return f"{text} ({self._cause(key, since, night)})" if has_news else text

    def readings(self, trend: Trend) -> list[str]:
        return [self.reading(trend, night) for night in range(len(self.dates))]

    def turns_to_red(self, trend: Trend) -> list[str]:
        """For the latest three times: the night, and what changed."""
        key = trend.claim.key
        starts = [n for n in trend.red if not n or self._last_result(key, n) not in trend.red]
        return [f"Went red on {self._when(key, n)}: {_status(trend.red[n])}." for n in starts[-3:]]

    def _blamed(self, streak: RedStreak) -> Trend:
        own = [trend for trend in self.trends if trend.claim.key == streak.claim.key]
        return max(own, key=lambda trend: max(trend.red, default=-1))

    def _last_result(self, key: str, night: int) -> int:
        """The night before this one, if the claim has had no result yet."""
        found = _last_before(night, self._decided[key])
        return night - 1 if found is None else found

    def _environment_between(self, since: int, night: int) -> list[str]:
        return changes.environment(*(self._nights[n].run.environment for n in (since, night)))

    def _edits(self, key: str, since: int, night: int) -> list[str]:
        """What the claim's author changed between these nights."""
        was, now = self._by_key[since].get(key), self._by_key[night][key]
        return list(changes.edits(was, now)) if was else ["the claim was added"]

    def _changes(self, key: str, since: int, night: int) -> list[str]:
        return [*self._edits(key, since, night), *self._environment_changes(since, night)]

    def _all_changes(self, night: int) -> list[str]:
        """Of the environment, and of the claims that were red on this night."""
        if not night:
            return []
        red = [claim.key for claim in self._nights[night].claims if claim.outcome == "failed"]
        edits = [
            f"{k}: {e}" for k in red for e in self._edits(k, self._last_result(k, night), night)
        ]
        return [*edits, *self._environment_changes(night - 1, night)]

    def _cause(self, key: str, since: int, night: int) -> str:
        when = (
            "then" if since == night - 1 else f"since its last result, on {self.dates[since][:10]}"
        )
        environment = self._nights[night].run.environment
        return changes.cause(self._changes(key, since, night), when, environment)

    def _when(self, key: str, night: int, since: int | None = None) -> str:
        since = self._last_result(key, night) if since is None else since
        cause = self._cause(key, since, night) if night else "the history's first night"
        return f"{self.dates[night]} ({cause})"

    def _streak(self, streak: RedStreak) -> str:
        first, latest = _status(streak.first), _status(streak.claim)
        text = f"Red since {self._when(streak.claim.key, streak.start)}: {first}."
        if latest != first:
            text += f" Now: {latest}."
        if streak.skipped_since is not None:
            text += f" It was skipped while red, from {self.dates[streak.skipped_since]}."
        return text

    def _past(self, trend: Trend) -> str:
        last = max(trend.red)
        return f"Red on {words.plural(len(trend.red), 'night')}, the last {self.dates[last]}."

    def _move(self, trend: Trend, night: int) -> str:
        since = trend.moved[night]
        movement = changes.movement(trend.checks[since], trend.checks[night])
        return f"{movement}, on {self._when(trend.claim.key, night, since)}."

    def _drift(self, trend: Trend, night: int) -> str:
        tonight = self._nights[night].run
        return f"{changes.drift(trend.checks[night], trend.drifted[night], tonight)}."


def _last_before(night: int, nights: list[int]) -> int | None:
    return nights[place - 1] if (place := bisect_left(nights, night)) else None


def _status(claim: ClaimEntry) -> str:
    """With the message of an error."""
    why = words.first_line(claim.message) if claim.verdict == "error" else ""
    return f"{claim.status}, {why.rstrip('.')}" if why else claim.status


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
