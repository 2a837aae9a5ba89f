"""Putting one check's nights into words: its title, each night, and each red streak.

A night is known by its index in the history, from 0. Wherever something happened, the text names
what had changed since the check's last result, as the likely cause.
"""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

from pytest_claims.history.differences import Differences, NightComparer
from pytest_claims.history.edited_sizes import may_have_moved, night_returned_to
from pytest_claims.history.states import CheckState, surely_lacks
from pytest_claims.history.streaks import RedStreak
from pytest_claims.history.trends import Trend
from pytest_claims.reports import edits, movements, sizes, words
from pytest_claims.reports.timeline import Timeline

# If more later nights of a red streak have changes, they are summed up and not told one by one.
_MAX_LATER_NIGHTS_TOLD = 5


class NightNote(NamedTuple):
    """What the page says about one night of a trend, when a reader picks that night in the plot."""

    text: str
    is_event: bool  # the check turned red or was mended, moved, was flagged or was edited


class SizeNews(NamedTuple):
    """A sentence on how a check's size changed on one night, and the heading that it goes under."""

    heading: str
    text: str


class TrendTexts:
    """Writes the texts about the trends of one history."""

    def __init__(self, timeline: Timeline, comparer: NightComparer) -> None:
        self._timeline = timeline
        self._comparer = comparer
        self._newest_night = len(timeline.dates) - 1
        self._nights_of_shifts = cache(_nights_of_shifts_outside_drifts)

    def title(self, trend: Trend) -> str:
        """Name a trend by its claim and its check, and say when it ended if the check is gone."""
        title = words.title(trend.claim) + _which_check(trend.states[trend.last_night])
        if self.is_gone(trend):
            title += f" (until {self._timeline.days[trend.last_night]})"
        return title

    def is_gone(self, trend: Trend) -> bool:
        """Tell whether a trend's check no longer exists, because it or its whole claim was removed.

        A check that later nights merely did not reach, as when its claim failed before it, is not
        gone.
        """
        key = trend.claim.key
        is_claim_gone = self._comparer.claim_on(self._newest_night, key) is None
        if is_claim_gone:
            return True
        last_result = trend.states[trend.last_night]
        is_outside_checks = last_result.check is None
        if is_outside_checks:  # a claim's own code lasts as long as the claim
            return False
        later_nights = range(trend.last_night + 1, self._newest_night + 1)
        later_claims = (self._comparer.claim_on(night, key) for night in later_nights)
        # A claim `surely_lacks` a check if it ran far enough to make the check, and did not.
        return any(claim and surely_lacks(claim, last_result) for claim in later_claims)

    def is_over(self, trend: Trend, streak: RedStreak) -> bool:
        """Tell whether a red streak has ended, because its check was mended or taken out."""
        return streak.mended is not None or self.is_gone(trend)

    def night_notes(self, trend: Trend) -> list[NightNote]:
        """Return a note for each night of the history: the check's result, or why it has none.

        A night on which something happened to the check also says what had changed before it.
        """
        # Night 0 has no earlier night to be compared with.
        differences_by_night = {
            night: self._comparer.differences(trend, night) for night in trend.states if night > 0
        }
        remarks_by_night = _shifts_and_drifts_by_night(trend)
        nights_with_news = _nights_that_turned_red_or_green(trend) | remarks_by_night.keys()
        event_nights = nights_with_news | _nights_with_new_edits(differences_by_night)

        notes = []
        for night in range(self._newest_night + 1):
            state = trend.states.get(night)
            if state is None:
                notes.append(NightNote(self._why_no_result(trend, night), is_event=False))
                continue
            text = "; ".join([_result(state), *remarks_by_night.get(night, [])])
            differences = differences_by_night.get(night)
            # Where a reader looks for a cause, it is worth saying even that nothing has changed.
            calls_for_cause = state.is_red or night in nights_with_news
            if differences and (differences.changes or calls_for_cause):
                text += f" ({self._changes_before(differences, night)})"
            notes.append(NightNote(text, is_event=night in event_nights))
        return notes

    def _why_no_result(self, trend: Trend, night: int) -> str:
        """Say why a night did not reach a trend's check."""
        claim = self._comparer.claim_on(night, trend.claim.key)
        if claim is None:
            return "no result, since the run did not have this claim"
        if claim.verdict is None:
            return f"no result, since the claim was {claim.status}"
        # The nearest night that did make the check shows where in the claim the check stands. If
        # this night's claim ran past that place, it did not have the check.
        nearest_night = min(trend.states, key=lambda reached: abs(reached - night))
        if surely_lacks(claim, trend.states[nearest_night]):
            return "no result, since the claim did not have this check"
        return "not reached, since the claim failed before it"

    def describe_streak(self, trend: Trend, streak: RedStreak) -> str:
        """Say when a check was red, what had changed, how it failed, and what ended that.

        For example: "Red on 2 nights from <date and changes>: refuted. Later: inconclusive. Green
        again on <date and changes>."
        """
        first_night, last_night = streak.nights[0], streak.nights[-1]
        first_status = _status(trend.states[first_night])
        last_status = _status(trend.states[last_night])
        is_red_now = not self.is_over(trend, streak)
        start = self.date_with_causes(trend, first_night)

        if is_red_now:
            text = f"Red since {start}: {first_status}."
        else:
            text = (
                f"Red on {words.plural(len(streak.nights), 'night')} from {start}: {first_status}."
            )
        text += self._changes_while_red(trend, streak)
        if last_status != first_status:
            text += f" {'Now' if is_red_now else 'Later'}: {last_status}."
        if streak.mended is not None:
            text += f" Green again on {self.date_with_causes(trend, streak.mended)}."
            text += self._edits_since_error(trend, streak.mended)
        elif is_red_now and last_night < self._newest_night:  # the newest nights have no result
            text += f" {self._since_when_unreached(trend, last_night + 1)}"
        return text

    def _changes_while_red(self, trend: Trend, streak: RedStreak) -> str:
        """Say what changed on a streak's nights after its first, or return "" if nothing did."""
        differences_by_night = {}
        for night in streak.nights[1:]:
            differences = self._comparer.differences(trend, night)
            if differences.changes:
                differences_by_night[night] = differences
        if len(differences_by_night) > _MAX_LATER_NIGHTS_TOLD:
            summary = movements.describe_edits_of_nights(differences_by_night, self._timeline.days)
            return f" Changed on its later red nights: {summary}."
        dates = [self.date_with_causes(trend, night) for night in differences_by_night]
        return "".join(f" Still red on {date}." for date in dates)

    def _edits_since_error(self, trend: Trend, night: int) -> str:
        """Say how a check was edited between an error and this night, or else return ""."""
        described = edits.describe_changes(self._comparer.edits_since_error(trend, night))
        if not described:
            return ""
        return f" Changed since the error: {'; '.join(map(str, described))}."

    def _since_when_unreached(self, trend: Trend, night: int) -> str:
        """Say that a red check was skipped, or was not reached, from this night on."""
        claim = self._comparer.claim_on(night, trend.claim.key)
        claim_ran = claim is not None and claim.verdict is not None
        # A claim that ran, and yet did not make this check, must have failed before the check.
        what_happened = "not reached" if claim_ran else "skipped"
        return f"It was {what_happened} while red, from {self._timeline.dates[night]}."

    def describe_new_size(self, trend: Trend, night: int) -> SizeNews | None:
        """Say how a check's size moved on a night and what had changed, or return None if no news.

        A shift that is only a step of a drift is no news, since the drift is described.
        """
        since = trend.night_of_estimate_before.get(night)
        if since is None:
            return None
        was, now = trend.estimates[since], trend.estimates[night]
        returned_to = night_returned_to(trend, night, self._comparer)
        if returned_to is not None:
            heading = "Effects that returned"
            text = movements.describe_return(was, now, self._timeline.dates[returned_to])
        elif night in self._nights_of_shifts(trend):
            heading = "Effects that moved"
            text = movements.describe_shift(was, now)
        elif may_have_moved(trend, night, self._comparer):
            heading = "Effects that may have moved"
            text = movements.describe_unconfirmed_move(was, now)
        else:
            return None
        return SizeNews(heading, f"{text}, on {self.date_with_causes(trend, night)}.")

    def date_with_causes(self, trend: Trend, night: int) -> str:
        """Return a night's date, and in brackets what had changed since the check's last result.

        For example: "2026-01-31 03:00 UTC (changed then: the claim was added)".
        """
        date = self._timeline.dates[night]
        if night == 0:
            return f"{date} (the history's first night)"
        differences = self._comparer.differences(trend, night)
        return f"{date} ({self._changes_before(differences, night)})"

    def _changes_before(self, differences: Differences, night: int) -> str:
        """Say what had changed between the check's last result and this night.

        If that result is from the night before, the text is like "changed then: ...". If it is
        older, the text names its day: "changed since its last result on 2026-01-28: ...".
        """
        follows_last_result = differences.since == night - 1 and night not in self._timeline.gaps
        if follows_last_result:
            return edits.possible_causes(differences, "then")
        day = self._timeline.days[differences.since]
        return edits.possible_causes(differences, f"since its last result on {day}")


def _nights_of_shifts_outside_drifts(trend: Trend) -> set[int]:
    return {shift.night for shift in trend.shifts_outside_drifts()}


def _shifts_and_drifts_by_night(trend: Trend) -> dict[int, list[str]]:
    """Return a few words for each shift and each drift, by the night that flagged it."""
    remarks = defaultdict(list)
    for shift in trend.shifts_outside_drifts():
        remarks[shift.night].append("the effect moved")
    for drift in trend.drifts:
        remarks[drift.flagged].append("a drift was flagged")
    return remarks


def _nights_that_turned_red_or_green(trend: Trend) -> set[int]:
    """Return the first night of each red streak, and each night that ended one."""
    starts = {streak.nights[0] for streak in trend.streaks}
    return starts | {streak.mended for streak in trend.streaks if streak.mended is not None}


def _nights_with_new_edits(differences_by_night: dict[int, Differences]) -> set[int]:
    """Return the nights on which some field of the check or of its claim began to change.

    A field counts only if it had not also changed at the result before. So an argument that changes
    on the nights 3, 4 and 5 gives just night 3.
    """
    nights = set()
    edited_before: set[str] = set()
    for night, differences in differences_by_night.items():
        edited = {change.field for change in differences.in_check + differences.in_claim}
        if edited - edited_before:
            nights.add(night)
        edited_before = edited
    return nights


def _result(state: CheckState) -> str:
    """Write a check's verdict and its size. A mean rank also names the rows that it ties with."""
    if state.check is None or not state.has_estimate:
        return _status(state)
    remarks = state.check.notes if _is_mean_rank(state) else []
    return ", ".join([_status(state), sizes.size(state.check), *remarks])


def _is_mean_rank(state: CheckState) -> bool:
    """Tell whether a state stands for a row's mean rank in a table, and not for a real check.

    The history numbers the mean ranks after the claim's own checks. In a claim with 6 checks, they
    have the positions from 7 on.
    """
    return state.position > len(state.claim.checks)


def _which_check(state: CheckState) -> str:
    """Name a check in brackets: " (gain)", " (check 2)", or "" if it needs no name."""
    if state.check is None:
        return " (outside its checks)"
    if state.check.label:
        return f" ({state.check.label})"
    return f" (check {state.position})" if len(state.claim.checks) > 1 else ""


def _status(state: CheckState) -> str:
    """Write how a check ended on one night: "refuted", "supported (unverified)", "error, no file".

    This is the check's own verdict, and not that of its claim. A state without a check stands for
    the claim's code outside its checks, which has either raised an error or failed.
    """
    claim, check = state.claim, state.check
    if check is None:
        return _with_message("error" if claim.verdict == "error" else "failed", claim.message)
    if check.verdict == "error":
        return _with_message("error", check.error)
    if check.diverged:  # a table's cell in which some runs were infinite or NaN
        return movements.describe_divergence(check)
    status = str(check.verdict)
    if check.verdict == "supported" and claim.expect_refuted is not None:
        status += ", against its expect_refuted mark"
    return f"{status} (unverified)" if check.is_unverified else status


def _with_message(status: str, message: str | None) -> str:
    """Add the first line of a message to a status, if there is a message."""
    first_line = words.first_line(message).rstrip(".")
    return f"{status}, {first_line}" if first_line else status
