"""Gathering all that is said about a history, for its page and for `pytest-claims history`.

A run is *full* if it covered all claims, *partial* if only some were selected, and *broken* if it
ended before every selected claim had a result. Only a full run counts as a night here, and a night
is known by its index among those, from 0.

`trend_texts.py` has the words about single checks. This module sorts them under headings, and adds
what concerns whole runs.
"""

from collections import defaultdict
from typing import NamedTuple

from pytest_claims.history.differences import NightComparer
from pytest_claims.history.trends import Trend, follow_checks
from pytest_claims.record import Check, Record, RunEntry
from pytest_claims.record.files import History
from pytest_claims.reports import edits, movements, words
from pytest_claims.reports.plots.nights import NightsPlot, nights_plot
from pytest_claims.reports.pooled import PooledRemarks, pooled_remarks
from pytest_claims.reports.timeline import Timeline
from pytest_claims.reports.trend_texts import TrendTexts

_HEADINGS = (
    "Red now",
    "Effects that moved",
    "Effects that drifted",
    "Red before",
    "Checks whose rule does not suit their values",
    "Rare outliers",
    "Fragile claims",
)
# These change on most nights, and so get no line in the plots.
_FIELDS_OF_THE_CODE = {"Environment.commit", "Environment.dirty", "Environment.uncommitted"}
# A run's line names the edits of only so many of its checks that have turned red.
_MAX_CHECKS_IN_A_RUN = 10


class TrendNote(NamedTuple):
    """A sentence or two about one trend, and the night that a link to its plot should pick."""

    trend: Trend
    text: str
    night: int


class ListedRun(NamedTuple):
    """One line of the page's list of runs."""

    record: Record
    changes: list[str]  # what had changed before it. A run that is no night has none.
    gap: str | None = None  # a sentence on the time without a night before it, if that was long


class HistoryOverview:
    """All that the views say about a history.

    Attributes
    ----------
    summary
        A sentence that counts the nights, and one on any gaps between them.
    breakage
        A warning if no full night has followed a broken run, or else None.
    unreadable
        A sentence on each file in the history that is not a record.
    timeline
        The date and the position of each night.
    trends
        Each check, followed through the nights.
    texts
        Writes a trend's title, its nights and its red streaks.
    range_name
        What the plots' legend calls a range, such as "95% range".
    version_changes
        The nights whose machine or packages differ from those of the night before.
    runs
        Every run, full or not, the oldest first.
    remarks
        What each trend's values from all nights show, such as rare outliers.
    notes
        What a reader should look at, under headings. The most urgent heading comes first.
    """

    def __init__(self, history: History) -> None:
        """Follow each check through the history's full nights, and prepare the texts."""
        nights = [record for record in history.records if record.is_full]
        self._nights = nights
        self.timeline = Timeline(nights)
        self.trends = follow_checks(nights)
        self._comparer = NightComparer(nights, self.trends)
        self.texts = TrendTexts(self.timeline, self._comparer)

        self.summary = _count_nights(history.records) + _count_gaps(self.timeline)
        self.breakage = _warn_of_broken_runs(history.records)
        self.unreadable = history.unreadable
        self.range_name = words.range_name(_checks_of(self.trends))
        self.version_changes = self._nights_with_other_versions()
        self.runs = self._list_runs(history.records)
        self.remarks = {trend: pooled_remarks(trend, len(nights) - 1) for trend in self.trends}
        self.notes = self._notes_by_heading()

    def title(self, trend: Trend) -> str:
        """Name a trend by its claim and its check."""
        return self.texts.title(trend)

    def plot(self, trend: Trend) -> NightsPlot:
        """Plot a trend that has a check."""
        return nights_plot(trend, self.timeline, self.version_changes)

    def _nights_with_other_versions(self) -> list[int]:
        """Return the nights whose machine or packages differ from those of the night before."""
        nights = []
        for night in range(1, len(self._nights)):
            fields = {change.field for change in self._comparer.run_changes(night - 1, night)}
            if any(field.startswith("Environment.") for field in fields - _FIELDS_OF_THE_CODE):
                nights.append(night)
        return nights

    def _list_runs(self, records: list[Record]) -> list[ListedRun]:
        """Pair each record with what had changed before it, if it is a full night."""
        turned_red = _trends_by_start_of_streak(self.trends)
        runs = []
        night = 0
        for record in records:
            if record.is_full:
                changes = self._changes_before(night, turned_red[night])
                runs.append(ListedRun(record, changes, _describe_gap(self.timeline, night)))
                night += 1
            else:
                runs.append(ListedRun(record, changes=[]))
        return runs

    def _changes_before(self, night: int, turned_red: list[Trend]) -> list[str]:
        """List the edits of the checks that turned red on a night, and then those of its run."""
        if night == 0:  # there is no earlier night to compare with
            return []
        lines = []
        for trend in turned_red[:_MAX_CHECKS_IN_A_RUN]:
            differences = self._comparer.differences(trend, night)
            described = edits.describe_changes(differences.in_check + differences.in_claim)
            lines += [f"{trend.claim.key}: {edit}" for edit in described]
        lines += map(str, edits.describe_changes(self._comparer.run_changes(night - 1, night)))
        return list(dict.fromkeys(lines))

    def _notes_by_heading(self) -> dict[str, list[TrendNote]]:
        """Collect the notes on all trends, and leave out the headings that have none."""
        notes: dict[str, list[TrendNote]] = {heading: [] for heading in _HEADINGS}
        for trend in self.trends:
            notes["Red now"] += self._notes_on_streaks(trend, are_over=False)
            notes["Red before"] += self._notes_on_streaks(trend, are_over=True)
            notes["Effects that moved"] += self._notes_on_shifts(trend)
            notes["Effects that drifted"] += self._notes_on_drifts(trend)
            for heading, text in _advice_by_heading(self.remarks[trend]).items():
                notes[heading].append(TrendNote(trend, text, trend.last_night))
        return {heading: listed for heading, listed in notes.items() if listed}

    def _notes_on_streaks(self, trend: Trend, are_over: bool) -> list[TrendNote]:
        """Describe those of a trend's red streaks that are over, or the one that is not."""
        return [
            TrendNote(trend, self.texts.describe_streak(trend, streak), streak.nights[0])
            for streak in trend.streaks
            if self.texts.is_over(trend, streak) == are_over
        ]

    def _notes_on_shifts(self, trend: Trend) -> list[TrendNote]:
        """Describe each shift of a trend that is not just a step of a drift."""
        return [
            TrendNote(trend, self.texts.describe_shift(trend, shift), shift.night)
            for shift in trend.shifts_outside_drifts()
        ]

    def _notes_on_drifts(self, trend: Trend) -> list[TrendNote]:
        """Describe each drift of a trend."""
        notes = []
        for drift in trend.drifts:
            text = movements.describe_drift(trend, drift, self._nights, self._comparer)
            notes.append(TrendNote(trend, f"{text}.", drift.flagged))
        return notes


def _advice_by_heading(remarks: PooledRemarks) -> dict[str, str]:
    """Return those of a check's remarks that call for a look, each under its heading."""
    texts = {
        "Checks whose rule does not suit their values": remarks.unsuitable_rule,
        "Rare outliers": remarks.outliers,
        "Fragile claims": remarks.fragile,  # they may run out of seeds before they are decided
    }
    return {heading: text for heading, text in texts.items() if text}


def _trends_by_start_of_streak(trends: list[Trend]) -> dict[int, list[Trend]]:
    """Return, for any night, the trends that turned red on it."""
    turned_red = defaultdict(list)
    for trend in trends:
        for streak in trend.streaks:
            turned_red[streak.nights[0]].append(trend)
    return turned_red


def _checks_of(trends: list[Trend]) -> list[Check]:
    """Return the checks of all trends, on all nights that gave them an estimate."""
    return [check for trend in trends for check in trend.estimates.values()]


def _describe_gap(timeline: Timeline, night: int) -> str | None:
    """Say how long there was no full run before a night, or return None if that was not long."""
    if night not in timeline.gaps:
        return None
    return f"No full run in the {_span_of_gap(timeline, night)}."


def _count_gaps(timeline: Timeline) -> str:
    """Say, after a space, how many gaps the history has and which is the longest, or return ""."""
    if not timeline.gaps:
        return ""
    longest = _span_of_gap(timeline, max(timeline.gaps, key=lambda night: timeline.gaps[night]))
    if len(timeline.gaps) == 1:
        return f" There was no full run in the {longest}."
    return f" It has {len(timeline.gaps)} gaps, and the longest is the {longest}."


def _span_of_gap(timeline: Timeline, night: int) -> str:
    """Describe the gap before a night: "10 days between 2026-01-20 and 2026-01-31"."""
    length = words.plural(timeline.gaps[night], "day")
    return f"{length} between {timeline.days[night - 1]} and {timeline.days[night]}"


def _count_nights(records: list[Record]) -> str:
    """Say how many full nights there are and how many are red, and count the other runs."""
    nights = [record for record in records if record.is_full]
    broken_count = sum(not record.run.complete for record in records)
    partial_count = len(records) - len(nights) - broken_count

    text = words.plural(len(nights), "full night")
    if nights:
        first_day = words.day(nights[0].run.started)
        last_day = words.day(nights[-1].run.started)
        red_count = sum(not night.passed for night in nights)
        text += f" from {first_day} to {last_day}, {red_count} red"
    if broken_count:
        text += f"; {words.plural(broken_count, 'broken night')}"
    if partial_count:
        text += f"; {words.plural(partial_count, 'partial run')} kept out of the trends"
    return f"{text}."


def _warn_of_broken_runs(records: list[Record]) -> str | None:
    """Say since when runs have been breaking off, and why the latest did.

    Return None if no run has broken off since the last full night.
    """
    broken_runs: list[RunEntry] = []  # since the last full night, the oldest first
    for record in records:
        if record.is_full:
            broken_runs = []
        elif not record.run.complete:
            broken_runs.append(record.run)
    if not broken_runs:
        return None
    latest_problems = " ".join(broken_runs[-1].problems)
    return f"Broken since {words.date(broken_runs[0].started)}. {latest_problems}"
