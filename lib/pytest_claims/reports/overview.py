"""Putting a history into words, for its page and for `pytest-claims history`.

A run is *full* if it covered all claims, *partial* if only some were selected, and *broken* if it
ended before every selected claim had a result. Only a full run counts as a night here, and a night
is known by its index among those, from 0. A claim is *red* on a night on which pytest reported it
as failed. Its *status* is its verdict, or a word such as "finding" or "skipped".

A trend has these fields, in which nights are known by their indices:

    checks     the check, by each night that made it
    measured   the nights on which the check had an estimate
    red        the claim, by each red night that is put down to this check
    moved      the night that it was compared with, by each night on which the size shifted
    drifted    the drift, by each night that revealed one

Wherever something happened to a claim, the text names what had changed since the claim's last
result, as the likely cause. `NightChanges` finds that, and `HistoryOverview` has the rest.
"""

from bisect import bisect_left
from collections import defaultdict
from typing import NamedTuple

from pytest_claims.history.compare import machine_changes
from pytest_claims.history.streaks import RedStreak, current_red_streaks
from pytest_claims.history.trends import Trend, follow_checks
from pytest_claims.record import Check, ClaimEntry, Record, RunEntry
from pytest_claims.record.files import History
from pytest_claims.reports import changes, sizes, words
from pytest_claims.reports.pooled import PooledRemarks, pooled_remarks

# Of a trend's shifts, drifts and turns to red, only this many of each are told: the latest.
_MAX_EVENTS = 3


class TrendNote(NamedTuple):
    """A sentence or two about one trend."""

    trend: Trend
    text: str


class ListedRun(NamedTuple):
    """One line of the page's list of runs."""

    record: Record
    changes: list[str]  # what had changed before it. A run that is no night has none.


class NightChanges:
    """Finds what has changed between two nights: in one claim, and in the environment."""

    def __init__(self, nights: list[Record]) -> None:
        """Index each night's claims, and the nights on which each claim had a verdict."""
        self._nights = nights
        self._claims_by_night: list[dict[str, ClaimEntry]] = []  # each by its record key
        self._nights_with_result: dict[str, list[int]] = defaultdict(list)  # by the claim's key
        for night, record in enumerate(nights):
            self._claims_by_night.append({claim.key: claim for claim in record.claims})
            for claim in record.claims:
                if claim.verdict:
                    self._nights_with_result[claim.key].append(night)
        # Every trend asks about the same pairs of nights, so the answers are kept.
        self._known_environment_changes: dict[tuple[int, int], list[str]] = {}

    def last_result_before(self, key: str, night: int) -> int:
        """Return the last earlier night that gave the claim a verdict.

        A claim with no earlier verdict, such as a new one, is compared with the night before. So
        that night is returned for it.
        """
        last_night = _last_before(night, self._nights_with_result[key])
        return night - 1 if last_night is None else last_night

    def affecting_claim(self, key: str, since: int, night: int) -> list[str]:
        """List the changes between two nights that may have affected the claim with this key."""
        return [*self._in_claim(key, since, night), *self._in_environment(since, night)]

    def before_night(self, night: int) -> list[str]:
        """List what had changed before a night, for that night's line in the list of runs.

        Edits are listed only for the claims that are red, as possible causes, and count from each
        claim's last result. The environment's changes follow, and count from the night before.
        """
        if night == 0:  # there is no earlier night to compare with
            return []
        lines = []
        for claim in self._nights[night].claims:
            if claim.outcome == "failed":
                since = self.last_result_before(claim.key, night)
                edits = self._in_claim(claim.key, since, night)
                lines += [f"{claim.key}: {edit}" for edit in edits]
        return lines + self._in_environment(night - 1, night)

    def possible_causes(self, key: str, since: int, night: int) -> str:
        """Say in one clause what `affecting_claim` lists, or that only the seeds changed.

        Between consecutive nights, it reads "changed then: ...". After a gap, it reads "changed
        since its last result, on 2026-01-31: ...".
        """
        if since == night - 1:
            when = "then"
        else:
            when = f"since its last result, on {words.day(_date_of(self._nights[since]))}"
        environment = self._nights[night].run.environment
        return changes.possible_causes(self.affecting_claim(key, since, night), when, environment)

    def _in_claim(self, key: str, since: int, night: int) -> list[str]:
        """List what the claim's author has changed between two nights."""
        was = self._claims_by_night[since].get(key)
        if was is None:
            return ["the claim was added"]
        return changes.claim_edits(was, self._claims_by_night[night][key])

    def _in_environment(self, since: int, night: int) -> list[str]:
        """List what differs between two nights in the commit, the machine and the packages."""
        known = self._known_environment_changes
        if (since, night) not in known:
            old = self._nights[since].run.environment
            new = self._nights[night].run.environment
            known[since, night] = changes.environment_changes(old, new)
        return known[since, night]


class HistoryOverview:
    """All that the views say about a history.

    Attributes
    ----------
    summary
        One sentence that counts the nights.
    breakage
        A warning if no full night has followed a broken run, or else None.
    unreadable
        A sentence on each file in the history that is not a record.
    dates
        The date and time of each night.
    trends
        Each check, followed through the nights.
    range_name
        What the plots' legend calls a range, such as "95% range".
    version_changes
        The nights whose machine or packages differ from those of the night before.
    runs
        Every run, full or not, the oldest first.
    streaks
        The claims that are still red, each by the number of the trend that shows it.
    wrong_rates
        Any sentence on how often a check's rule would be wrong, by the number of its trend.
    notes
        What a reader should look at, under headings. The most urgent heading comes first.
    """

    def __init__(self, history: History) -> None:
        """Follow each check through the history's full nights, and prepare all the texts."""
        nights = [record for record in history.records if record.is_full]
        self._nights = nights
        self._changes = NightChanges(nights)
        latest_claims = nights[-1].claims if nights else []
        self._latest_claims = {claim.key: claim for claim in latest_claims}

        self.summary = _count_nights(history.records)
        self.breakage = _warn_of_broken_runs(history.records)
        self.unreadable = history.unreadable
        self.dates = [_date_of(record) for record in nights]
        self.trends = follow_checks(nights)
        self.range_name = words.range_name(_checks_of(self.trends))
        self.version_changes = _nights_with_other_versions(nights)
        self.runs = self._list_runs(history.records)
        self.streaks = {
            self._trend_showing(streak).number: streak for streak in current_red_streaks(nights)
        }
        # The remarks are what a check's values from all nights show, such as rare outliers.
        remarks = {trend: pooled_remarks(trend, len(nights) - 1) for trend in self.trends}
        self.wrong_rates = {trend.number: remarks[trend].wrong_rate for trend in self.trends}
        self.notes = self._notes_by_heading(remarks)

    def title(self, trend: Trend) -> str:
        """Name a trend by its claim and its check, and say when it ended if the check is gone."""
        title = words.title(trend.claim) + _which_check(trend)
        if self._has_ended(trend):
            last_date = self.dates[max(trend.check_by_night)]
            title += f" (until {words.day(last_date)})"
        return title

    def _has_ended(self, trend: Trend) -> bool:
        """Return whether the trend's check has been taken out of its claim by the last night."""
        latest = self._latest_claims.get(trend.claim.key)
        if not trend.check_by_night or latest is None:
            return False
        last_night = len(self._nights) - 1
        # A claim that failed or was skipped may still have the check, and not have reached it.
        return latest.is_as_expected and last_night not in trend.check_by_night

    def describe_night(self, trend: Trend, night: int) -> str:
        """Return what a reader sees on pointing at one night of a trend's plot.

        A night with an estimate gets its verdict and size, and a red night without one gets the
        claim's status. Possible causes may follow in brackets. Any other night gets "no result".
        """
        check = trend.check_by_night.get(night)
        red_claim = trend.red.get(night)
        if check and check.mean is not None:
            text = _verdict_and_size(check, red_claim)
            # A reader compares this point of the plot with the one before, so changes count from
            # that one.
            since = _last_before(night, trend.nights_with_estimate)
            if since is None:
                since = self._changes.last_result_before(trend.claim.key, night)
            return text + self._causes_in_brackets(trend, night, since)
        if red_claim:
            since = self._changes.last_result_before(trend.claim.key, night)
            return _status_with_error(red_claim) + self._causes_in_brackets(trend, night, since)
        return "no result"

    def _causes_in_brackets(self, trend: Trend, night: int, since: int) -> str:
        """Say in brackets what changed between the nights `since` and `night`, or return "".

        A red night gets the brackets even if nothing changed, since that is worth knowing too.
        """
        if night == 0:  # there is no earlier night to compare with
            return ""
        key = trend.claim.key
        if night in trend.red or self._changes.affecting_claim(key, since, night):
            return f" ({self._changes.possible_causes(key, since, night)})"
        return ""

    def describe_nights(self, trend: Trend) -> list[str]:
        """Return the text of `describe_night` for each night of the history."""
        return [self.describe_night(trend, night) for night in range(len(self.dates))]

    def turns_to_red(self, trend: Trend) -> list[str]:
        """Return a sentence on each of the last few times that a trend went red."""
        turns = [night for night in trend.red if not self._was_red_already(trend, night)]
        sentences = []
        for night in turns[-_MAX_EVENTS:]:
            status = _status_with_error(trend.red[night])
            date = self._date_with_causes(trend.claim.key, night)
            sentences.append(f"Went red on {date}: {status}.")
        return sentences

    def _was_red_already(self, trend: Trend, night: int) -> bool:
        """Return whether the trend was red at its claim's last result before this night."""
        return night != 0 and self._changes.last_result_before(trend.claim.key, night) in trend.red

    def _list_runs(self, records: list[Record]) -> list[ListedRun]:
        """Pair each record with what had changed before it, if it is a full night."""
        runs = []
        night = 0
        for record in records:
            if record.is_full:
                runs.append(ListedRun(record, self._changes.before_night(night)))
                night += 1
            else:
                runs.append(ListedRun(record, changes=[]))
        return runs

    def _trend_showing(self, streak: RedStreak) -> Trend:
        """Return the one of a red claim's trends that was red most recently."""
        claims_trends = [trend for trend in self.trends if trend.claim.key == streak.claim.key]

        def last_red_night(trend: Trend) -> int:
            """Return the last night on which the trend was red, or -1 if it never was."""
            return max(trend.red, default=-1)

        return max(claims_trends, key=last_red_night)

    def _notes_by_heading(self, remarks: dict[Trend, PooledRemarks]) -> dict[str, list[TrendNote]]:
        """Collect the notes on all trends, and leave out the headings that have none."""
        unsuitable_rules = {trend: remark.unsuitable_rule for trend, remark in remarks.items()}
        outliers = {trend: remark.outliers for trend, remark in remarks.items()}
        # A check is fragile if it may run out of seeds before it is decided.
        fragile = {trend: remark.fragile for trend, remark in remarks.items()}
        notes_by_heading = {
            "Red now": self._notes_on_red_now(),
            "Red before": self._notes_on_red_before(),
            "Effects that moved": self._notes_on_shifts(),
            "Effects that drifted": self._notes_on_drifts(),
            "Checks whose rule does not suit their values": _notes_from(unsuitable_rules),
            "Rare outliers": _notes_from(outliers),
            "Fragile claims": _notes_from(fragile),
        }
        return {heading: notes for heading, notes in notes_by_heading.items() if notes}

    def _notes_on_red_now(self) -> list[TrendNote]:
        """Return a note on each claim that is still red."""
        notes = []
        for trend_number, streak in self.streaks.items():
            trend = self.trends[trend_number - 1]  # numbers start at 1
            notes.append(TrendNote(trend, self._describe_streak(streak)))
        return notes

    def _describe_streak(self, streak: RedStreak) -> str:
        """Say since when a claim has been red, how it failed at first, and how it fails now."""
        first_status = _status_with_error(streak.first)
        latest_status = _status_with_error(streak.claim)
        start = self._date_with_causes(streak.claim.key, streak.start)
        text = f"Red since {start}: {first_status}."
        if latest_status != first_status:
            text += f" Now: {latest_status}."
        if streak.skipped_since is not None:
            text += f" It was skipped while red, from {self.dates[streak.skipped_since]}."
        return text

    def _notes_on_red_before(self) -> list[TrendNote]:
        """Say how often each trend has been red, unless its claim still is."""
        still_red = {streak.claim.key for streak in self.streaks.values()}
        notes = []
        for trend in self.trends:
            if trend.red and trend.claim.key not in still_red:
                nights = words.plural(len(trend.red), "night")
                last_date = self.dates[max(trend.red)]
                notes.append(TrendNote(trend, f"Red on {nights}, the last {last_date}."))
        return notes

    def _notes_on_shifts(self) -> list[TrendNote]:
        """Describe the last few shifts of each trend."""
        notes = []
        for trend in self.trends:
            for night, since in list(trend.moved.items())[-_MAX_EVENTS:]:
                shift = changes.describe_shift(
                    trend.check_by_night[since], trend.check_by_night[night]
                )
                date = self._date_with_causes(trend.claim.key, night, since)
                notes.append(TrendNote(trend, f"{shift}, on {date}."))
        return notes

    def _notes_on_drifts(self) -> list[TrendNote]:
        """Describe the last few drifts of each trend."""
        notes = []
        for trend in self.trends:
            for night, drift in list(trend.drifted.items())[-_MAX_EVENTS:]:
                text = changes.describe_drift(
                    trend.check_by_night[night], drift, self._nights[night].run
                )
                notes.append(TrendNote(trend, f"{text}."))
        return notes

    def _date_with_causes(self, key: str, night: int, since: int | None = None) -> str:
        """Return a night's date, and in brackets what had changed for the claim with this key.

        For example: "2026-01-31 03:00 UTC (changed then: the claim was added)". Changes count from
        the night `since` if it is given, and otherwise from the claim's last result.
        """
        if night == 0:
            return f"{self.dates[night]} (the history's first night)"
        if since is None:
            since = self._changes.last_result_before(key, night)
        return f"{self.dates[night]} ({self._changes.possible_causes(key, since, night)})"


def _which_check(trend: Trend) -> str:
    """Name a trend's check in brackets: " (gain)", " (check 2)", or "" if it needs no name."""
    if not trend.check_by_night:  # the claim has only ever crashed before its first check
        return ""
    checks = trend.claim.checks
    label = checks[trend.position - 1].label  # `position` counts the claim's checks from 1
    if label:
        return f" ({label})"
    return f" (check {trend.position})" if len(checks) > 1 else ""


def _verdict_and_size(check: Check, red_claim: ClaimEntry | None) -> str:
    """Write a night's verdict and size. On a red night, the claim's status replaces the verdict."""
    verdict = _status_with_error(red_claim) if red_claim else check.verdict
    doubt = " (unverified)" if check.is_unverified else ""
    return f"{verdict}{doubt}, {sizes.size(check)}"


def _notes_from(text_by_trend: dict[Trend, str | None]) -> list[TrendNote]:
    """Make a note for each trend that has a text."""
    return [TrendNote(trend, text) for trend, text in text_by_trend.items() if text]


def _date_of(record: Record) -> str:
    """Write the date and the time at which the record's run started."""
    return words.date(record.run.started)


def _last_before(night: int, sorted_nights: list[int]) -> int | None:
    """Return the last of the sorted nights that comes before this one, or None."""
    earlier_count = bisect_left(sorted_nights, night)
    return sorted_nights[earlier_count - 1] if earlier_count else None


def _checks_of(trends: list[Trend]) -> list[Check]:
    """Return the checks of all trends on all nights."""
    checks: list[Check] = []
    for trend in trends:
        checks += trend.check_by_night.values()
    return checks


def _nights_with_other_versions(nights: list[Record]) -> list[int]:
    """Return the nights whose machine or packages differ from those of the night before."""
    environments = [record.run.environment for record in nights]
    return [
        night
        for night in range(1, len(nights))
        if machine_changes(environments[night - 1], environments[night])
    ]


def _status_with_error(claim: ClaimEntry) -> str:
    """Return the claim's status, and for an error also the first line of its message."""
    message = words.first_line(claim.message)
    if claim.verdict == "error" and message:
        return f"{claim.status}, {message.rstrip('.')}"
    return claim.status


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
