"""A history in words, for its page and for the command line."""

from itertools import pairwise

from pytest_claims.history.compare import machine_changes
from pytest_claims.history.trends import Trend, follow
from pytest_claims.record import Record
from pytest_claims.record.files import History
from pytest_claims.reports import changes, sizes, words


class Overview:
    def __init__(self, history: History) -> None:
        nights = [record for record in history.records if record.is_full]
        steps = list(pairwise(night.run.environment for night in nights))
        self._changes = [[], *(changes.environment(*step) for step in steps)]
        changes_before = dict(zip(map(id, nights), self._changes, strict=False))
        self.summary = _summary(nights, len(history.records) - len(nights))
        self.dates = [words.date(night.run.started) for night in nights]
        self.trends = follow(nights)
        self.version_changes = [n for n, step in enumerate(steps, 1) if machine_changes(*step)]
        self.runs = [(record, changes_before.get(id(record), [])) for record in history.records]
        self.unreadable = history.unreadable
        notes = {
            "Red nights": [(trend, self._red(trend)) for trend in self.trends if trend.red],
            "Effects that moved": [
                (t, self._move(t, n)) for t in self.trends for n in t.moved[-3:]
            ],
            "Fragile claims": [(t, note) for t in self.trends if (note := self._fragility(t))],
        }
        self.notes = {heading: found for heading, found in notes.items() if found}

    @staticmethod
    def title(trend: Trend) -> str:
        checks = trend.claim.checks
        label = checks[trend.position - 1].label if trend.position else None
        label = label or (f"check {trend.position}" if len(checks) > 1 else None)
        return words.title(trend.claim) + (f" ({label})" if label else "")

    def _when(self, night: int) -> str:
        lines = self._changes[night]
        more = f"; and {len(lines) - 6} more" if len(lines) > 6 else ""
        cause = f" (changed then: {'; '.join(lines[:6])}{more})" if lines else ""
        return self.dates[night] + cause

    def _red(self, trend: Trend) -> str:
        first, last = min(trend.red), max(trend.red)
        state = "still red" if last == len(self.dates) - 1 else f"last red {self.dates[last]}"
        count = words.plural(len(trend.red), "night")
        return f"First red night: {self._when(first)}, {trend.red[first]}. Red on {count}, {state}."

    def _move(self, trend: Trend, night: int) -> str:
        was, now = (sizes.size(trend.checks[n]) for n in (night - 1, night))
        return f"{was} -> {now} on {self._when(night)}."

    def _fragility(self, trend: Trend) -> str | None:
        if (found := trend.fragility(tonight := len(self.dates) - 1)) is None:
            return None
        cure = "No practical budget would cure it: the effect sits on the boundary, or is constant"
        if found.cure:
            cure = f"max_seeds={found.cure} would cure it"
        budget = trend.checks[tonight].max_seeds
        return f"Its budget of {budget} seeds may run out on {found.risk:.0%} of nights. {cure}."


def _summary(nights: list[Record], partial: int) -> str:
    text = words.plural(len(nights), "full night")
    if nights:
        red = sum(not night.passed for night in nights)
        text += f" from {nights[0].run.started[:10]} to {nights[-1].run.started[:10]}, {red} red"
    left_out = f"; {words.plural(partial, 'partial run')} kept out of the trends" * bool(partial)
    return f"{text}{left_out}."
