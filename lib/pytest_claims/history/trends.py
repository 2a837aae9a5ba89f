"""Each check followed through the full nights of a history."""

from dataclasses import dataclass, field
from itertools import pairwise

from pytest_claims.history import budgets, shifts
from pytest_claims.history.compare import environment_changes, machine_changes, moved_checks
from pytest_claims.history.nights import History, is_full
from pytest_claims.record import Check, Record
from pytest_claims.reporting import words

_RECENT_NIGHTS = 30


@dataclass
class Trend:
    """Nights are counted from 0, over the full ones."""

    number: int
    title: str = ""
    checks: dict[int, Check] = field(default_factory=dict)
    red: dict[int, str] = field(default_factory=dict)
    moved: list[int] = field(default_factory=list)


@dataclass
class Overview:
    summary: str
    dates: list[str]
    trends: list[Trend]
    version_changes: list[int]
    runs: list[tuple[Record, list[str]]]  # partial ones too, each with what changed before it
    unreadable: list[str]
    red_notes: list[tuple[Trend, str]] = field(default_factory=list)
    moved_notes: list[tuple[Trend, str]] = field(default_factory=list)
    fragile_notes: list[tuple[Trend, str]] = field(default_factory=list)

    @property
    def notes(self) -> dict[str, list[tuple[Trend, str]]]:
        named = {
            "Red nights": self.red_notes,
            "Effects that moved": self.moved_notes,
            "Fragile claims": self.fragile_notes,
        }
        return {heading: notes for heading, notes in named.items() if notes}


def analyse(history: History) -> Overview:
    nights = list(filter(is_full, history.records))
    environments = [night.run.environment for night in nights]
    changes = [[], *(environment_changes(*pair) for pair in pairwise(environments))]
    changes_before = {id(night): lines for night, lines in zip(nights, changes, strict=False)}
    overview = Overview(
        summary=_summary(nights, len(history.records) - len(nights)),
        dates=[words.date(night.run.started) for night in nights],
        trends=_follow(nights),
        version_changes=[n for n, p in enumerate(pairwise(environments), 1) if machine_changes(*p)],
        runs=[(record, changes_before.get(id(record), [])) for record in history.records],
        unreadable=history.unreadable,
    )

    def when(night: int) -> str:
        more = f"; and {len(changes[night]) - 6} more" if len(changes[night]) > 6 else ""
        cause = f" (changed then: {'; '.join(changes[night][:6])}{more})" if changes[night] else ""
        return overview.dates[night] + cause

    for trend in overview.trends:
        if trend.red:
            first, last = min(trend.red), max(trend.red)
            state = "still red" if last == len(nights) - 1 else f"last red {overview.dates[last]}"
            note = f"First red night: {when(first)}, {trend.red[first]}. "
            overview.red_notes.append(
                (trend, f"{note}Red on {words.plural(len(trend.red), 'night')}, {state}.")
            )
        for night in trend.moved[-3:]:
            was, now = (words.estimate(trend.checks[n]) for n in (night - 1, night))
            overview.moved_notes.append((trend, f"{was} -> {now} on {when(night)}."))
        if forecast := _fragility_note(trend, len(nights) - 1):
            overview.fragile_notes.append((trend, forecast))
    return overview


def _summary(nights: list[Record], partial: int) -> str:
    text = words.plural(len(nights), "full night")
    if nights:
        red = sum(not night.passed for night in nights)
        text += f" from {nights[0].run.started[:10]} to {nights[-1].run.started[:10]}, {red} red"
    return text + (
        f"; {words.plural(partial, 'partial run')} kept out of the trends." if partial else "."
    )


def _follow(nights: list[Record]) -> list[Trend]:
    trends: dict[str, Trend] = {}
    by_claim: dict[str, list[Trend]] = {}

    def trend_of(claim_key: str, key: str) -> Trend:
        if key not in trends:
            trends[key] = Trend(len(trends) + 1)
            by_claim.setdefault(claim_key, []).append(trends[key])
        return trends[key]

    for night, record in enumerate(nights):
        for claim in record.claims:
            blamed = None
            for position, check in enumerate(claim.checks, 1):
                trend = trend_of(claim.key, check.key)
                label = check.label or (f"check {position}" if len(claim.checks) > 1 else None)
                trend.title = words.title(claim) + (f" ({label})" if label else "")
                trend.checks[night] = check
                if blamed is None and check.verdict == claim.verdict:
                    blamed = trend
            if claim.outcome == "failed":
                # A crash leaves no check behind, and is shown on the claim's first.
                blamed = (
                    blamed
                    or (by_claim.get(claim.key) or [trend_of(claim.key, f"{claim.key}#1")])[0]
                )
                blamed.title = blamed.title or words.title(claim)
                blamed.red[night] = words.status(claim)
        if night:
            for key in moved_checks(nights[night - 1], record):
                trends[key].moved.append(night)
    return list(trends.values())


def _fragility_note(trend: Trend, tonight: int) -> str | None:
    if (latest := trend.checks.get(tonight)) is None or latest.mean is None:
        return None
    since = max([tonight - _RECENT_NIGHTS + 1, *trend.moved])
    by_seed = {
        seed: value
        for night, check in trend.checks.items()
        if night >= since and check.sides == latest.sides and shifts.is_comparable(check, latest)
        for seed, value in zip(check.seeds, check.numbers, strict=False)
    }
    if (found := budgets.fragility(latest, list(by_seed.values()))) is None:
        return None
    cure = (
        f"max_seeds={found.cure} would cure it"
        if found.cure
        else "No practical budget would cure it: the effect sits on the boundary, or does not vary"
    )
    return (
        f"Its budget of {latest.max_seeds} seeds may run out on {found.risk:.0%} of nights. {cure}."
    )
