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
from pytest_claims.history.streaks import RedStreak
from pytest_claims.history.trends import Trend, follow_checks
from pytest_claims.record import Check, Record, RunEntry
from pytest_claims.record.files import History
from pytest_claims.reports import edits, movements, words
from pytest_claims.reports.plots.nights import NightsPlot, nights_plot
from pytest_claims.reports.pooled import pooled_remarks
from pytest_claims.reports.timeline import Timeline
from pytest_claims.reports.trend_texts import TrendTexts

# The record's environment also describes the code, which changes on most nights.
_FIELDS_OF_THE_CODE = {"Environment.commit", "Environment.dirty", "Environment.uncommitted"}
# In the list of runs, a night names the edits of at most this many checks that were red on it.
_MAX_CHECKS_IN_A_RUN = 10


class TrendNote(NamedTuple):
    """A sentence or two about one trend, such as when it turned red."""

    trend: Trend
    text: str
    night: int  # the night that it is about. The page links the note to that night in the plot.


class ListedRun(NamedTuple):
    """One line of the page's list of runs."""

    record: Record
    changes: list[str]  # what had changed before it. A run that is no night has none.
    gap: str | None = None  # after a long pause: "No full run in the 10 days between ..."


class HistoryOverview:
    """The texts and plots on a history, prepared once for its page and for the terminal.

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
        The object that writes a trend's title, its nights and its red streaks.
    range_name
        What the plots' legend calls a range, such as "95% range".
    version_changes
        The nights whose machine or packages differ from those of the night before.
    runs
        Every run, full or not, the oldest first.
    remarks
        For each trend, the advice that its values from all nights give, as on rare outliers.
    notes
        The list of things to look at: streaks, shifts, drifts and the `remarks` that call for
        action. They stand under headings such as "Red now", with the most urgent heading first.
    """

    def __init__(self, history: History) -> None:
        """Follow each check through the history's full nights, and prepare the texts."""
        nights = [record for record in history.records if record.is_full]
        last_night = len(nights) - 1
        self._nights = nights
        self.timeline = Timeline(nights)
        self.trends = follow_checks(nights)
        self._comparer = NightComparer(nights, self.trends)
        self.texts = TrendTexts(self.timeline, self._comparer)

        self.summary = _sentence_on_runs(history.records)
        if self.timeline.gaps:
            self.summary += f" {_sentence_on_gaps(self.timeline)}"
        self.breakage = _warning_on_broken_runs(history.records)
        self.unreadable = history.unreadable
        self.range_name = words.range_name(_checks_of(self.trends))
        self.version_changes = self._nights_with_other_versions()
        self.runs = self._list_runs(history.records)

        # The notes come last, since they quote the remarks.
        self.remarks = {trend: pooled_remarks(trend, last_night) for trend in self.trends}
        self.notes = self._notes_by_heading()

    def title(self, trend: Trend) -> str:
        """Name a trend by its claim and its check."""
        return self.texts.title(trend)

    def plot(self, trend: Trend) -> NightsPlot:
        """Plot a trend's estimates over the nights, with a line at each change of versions."""
        return nights_plot(trend, self.timeline, self.version_changes)

    def _nights_with_other_versions(self) -> list[int]:
        """Return the nights whose machine or packages differ from those of the night before."""
        later_nights = range(1, len(self._nights))
        return [night for night in later_nights if self._has_other_versions(night)]

    def _has_other_versions(self, night: int) -> bool:
        """Return whether a night's machine or packages differ from those of the night before."""
        changes = self._comparer.run_changes(night - 1, night)
        return any(_describes_machine_or_packages(change.field) for change in changes)

    def _list_runs(self, records: list[Record]) -> list[ListedRun]:
        """Make a line for each run. A full night's line has what changed, and any gap before it."""
        red_by_night = _red_trends_by_night(self.trends)
        runs = []
        night = 0  # only full runs are nights, so this counts those
        for record in records:
            if record.is_full:
                changes = self._changes_before(night, red_by_night.get(night, []))
                runs.append(ListedRun(record, changes, _describe_gap(self.timeline, night)))
                night += 1
            else:
                runs.append(ListedRun(record, changes=[]))
        return runs

    def _changes_before(self, night: int, red_trends: list[Trend]) -> list[str]:
        """List what has changed for a night: in the checks that were red on it, and in the run.

        `red_trends` has the trends of those checks. Only the first few are looked at.
        """
        if night == 0:  # there is no earlier night to compare with
            return []
        lines = []
        for trend in red_trends[:_MAX_CHECKS_IN_A_RUN]:
            lines += self._changes_of_check(trend, night)
        lines += self._changes_of_run(night)
        return list(dict.fromkeys(lines))  # the checks of one claim may share a change

    def _changes_of_check(self, trend: Trend, night: int) -> list[str]:
        """List the edits of a check and its claim: "test_a: margin: above 80% -> above 95%"."""
        differences = self._comparer.differences(trend, night)
        described = edits.describe_changes(differences.in_check + differences.in_claim)
        return [f"{trend.claim.key}: {edit}" for edit in described]

    def _changes_of_run(self, night: int) -> list[str]:
        """List how a night's run differs from the one before, as in its commit or its packages."""
        changes = self._comparer.run_changes(night - 1, night)
        return [str(edit) for edit in edits.describe_changes(changes)]

    def _notes_by_heading(self) -> dict[str, list[TrendNote]]:
        """Collect the notes on all trends, and leave out the headings that have none."""
        # Every trend gives every heading, even without notes, so the headings keep their order.
        all_notes: dict[str, list[TrendNote]] = defaultdict(list)
        for trend in self.trends:
            for heading, notes in self._notes_on_trend(trend).items():
                all_notes[heading] += notes
        return {heading: notes for heading, notes in all_notes.items() if notes}

    def _notes_on_trend(self, trend: Trend) -> dict[str, list[TrendNote]]:
        """Return one trend's notes under each heading, from the most urgent heading down."""
        ended_streaks = [streak for streak in trend.streaks if self.texts.is_over(trend, streak)]
        current_streaks = [streak for streak in trend.streaks if streak not in ended_streaks]
        notes_on_sizes = self._notes_on_sizes(trend)
        remarks = self.remarks[trend]
        unsuitable_rule_notes = _notes_on_remark(trend, remarks.unsuitable_rule)
        return {
            "Red now": self._notes_on_streaks(trend, current_streaks),
            "Effects that moved": notes_on_sizes["Effects that moved"],
            "Effects that drifted": self._notes_on_drifts(trend),
            "Effects that may have moved": notes_on_sizes["Effects that may have moved"],
            "Effects that returned": notes_on_sizes["Effects that returned"],
            "Red before": self._notes_on_streaks(trend, ended_streaks),
            "Checks whose rule does not suit their values": unsuitable_rule_notes,
            "Rare outliers": _notes_on_remark(trend, remarks.outliers),
            "Fragile claims": _notes_on_remark(trend, remarks.fragile),  # may run out of seeds
        }

    def _notes_on_streaks(self, trend: Trend, streaks: list[RedStreak]) -> list[TrendNote]:
        """Describe each of these red streaks, with a link to its first night."""
        return [
            TrendNote(trend, self.texts.describe_streak(trend, streak), streak.nights[0])
            for streak in streaks
        ]

    def _notes_on_sizes(self, trend: Trend) -> dict[str, list[TrendNote]]:
        """Describe each sudden change of a trend's size, by heading. Other headings give []."""
        notes = defaultdict(list)
        for night in trend.estimates:
            news = self.texts.describe_new_size(trend, night)
            if news:
                notes[news.heading].append(TrendNote(trend, news.text, night))
        return notes

    def _notes_on_drifts(self, trend: Trend) -> list[TrendNote]:
        """Describe each drift of a trend, with a link to the night on which it was flagged."""
        notes = []
        for drift in trend.drifts:
            text = movements.describe_drift(trend, drift, self._nights, self._comparer)
            notes.append(TrendNote(trend, f"{text}.", drift.flagged))
        return notes


def _notes_on_remark(trend: Trend, remark: str | None) -> list[TrendNote]:
    """Turn a remark into a list of one note, on the trend's last night. None gives no notes."""
    return [TrendNote(trend, remark, trend.last_night)] if remark else []


def _describes_machine_or_packages(field: str) -> bool:
    """Return True for a field such as "Environment.cpu", and False for "Environment.commit"."""
    return field.startswith("Environment.") and field not in _FIELDS_OF_THE_CODE


def _red_trends_by_night(trends: list[Trend]) -> dict[int, list[Trend]]:
    """Group the trends by the nights on which they were red. Those that turned red come first."""
    turned_red = defaultdict(list)
    stayed_red = defaultdict(list)
    for trend in trends:
        for streak in trend.streaks:
            turned_red[streak.nights[0]].append(trend)
            for night in streak.nights[1:]:
                stayed_red[night].append(trend)
    return {night: turned_red[night] + stayed_red[night] for night in {*turned_red, *stayed_red}}


def _checks_of(trends: list[Trend]) -> list[Check]:
    """Return the checks of all trends, on all nights that gave them an estimate."""
    return [check for trend in trends for check in trend.estimates.values()]


def _describe_gap(timeline: Timeline, night: int) -> str | None:
    """Say how long there was no full run before a night, or return None if that was not long."""
    if night not in timeline.gaps:
        return None
    return f"No full run in the {_span_of_gap(timeline, night)}."


def _sentence_on_gaps(timeline: Timeline) -> str:
    """Say how many gaps a history has, and which is the longest. It must have at least one."""
    days_by_night = timeline.gaps  # the length of each gap, by the night that ended it
    night_after_longest = max(days_by_night, key=lambda night: days_by_night[night])
    longest = _span_of_gap(timeline, night_after_longest)
    if len(days_by_night) == 1:
        return f"There was no full run in the {longest}."
    return f"It has {len(days_by_night)} gaps, and the longest is the {longest}."


def _span_of_gap(timeline: Timeline, night: int) -> str:
    """Describe the gap before a night: "10 days between 2026-01-20 and 2026-01-31"."""
    length = words.plural(timeline.gaps[night], "day")
    return f"{length} between {timeline.days[night - 1]} and {timeline.days[night]}"


def _sentence_on_runs(records: list[Record]) -> str:
    """Count the runs of each kind: "9 full nights from ... to ..., 2 red; 1 broken night."."""
    nights = [record for record in records if record.is_full]
    broken_count = sum(not record.run.complete for record in records)
    partial_count = len(records) - len(nights) - broken_count

    text = _phrase_on_full_nights(nights)
    if broken_count:
        text += f"; {words.plural(broken_count, 'broken night')}"
    if partial_count:
        text += f"; {words.plural(partial_count, 'partial run')} kept out of the trends"
    return f"{text}."


def _phrase_on_full_nights(nights: list[Record]) -> str:
    """Count the nights and the red ones: "9 full nights from 2026-01-01 to 2026-01-09, 2 red"."""
    count = words.plural(len(nights), "full night")
    if not nights:
        return count
    first_day = words.day(nights[0].run.started)
    last_day = words.day(nights[-1].run.started)
    red_count = sum(not night.passed for night in nights)
    return f"{count} from {first_day} to {last_day}, {red_count} red"


def _warning_on_broken_runs(records: list[Record]) -> str | None:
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
