"""Telling what an edit did to a check's size, beyond what the test for a shift says.

That test is cautious, so it can miss a harmful edit and then flag its repair. A reader would blame
the repair. The two functions here prevent that. Neither of them raises an alarm.

A night is known by its index in the history, from 0.
"""

from pytest_claims.history.differences import NightComparer
from pytest_claims.history.fields import FieldChange
from pytest_claims.history.trends import Trend
from pytest_claims.record import Check, as_interval

# An edit may be undone within so many of a check's results. This is a judgement: after a week of
# nights the new size is the accepted one, and losing it is news.
_MAX_RESULTS_TO_UNDO = 7
# What has changed before each of so many results in a row, such as a date, counts as no edit.
# Otherwise every pair of ranges that lie apart by luck would be listed.
_ROUTINE_RESULTS = 4


def may_have_moved(trend: Trend, night: int, comparer: NightComparer) -> bool:
    """Tell whether an edited check's range has left its last one, though no shift was found."""
    is_shift = any(shift.night == night for shift in trend.shifts)
    if is_shift or not _has_left_last_range(trend, night):
        return False
    compared_nights = [each for each in trend.night_of_estimate_before if each <= night]
    recent = [_edited_items(trend, each, comparer) for each in compared_nights[-_ROUTINE_RESULTS:]]
    routine = set.intersection(*recent) if len(recent) == _ROUTINE_RESULTS else set()
    return bool(_edited_items(trend, night, comparer) - routine)


def _edited_items(trend: Trend, night: int, comparer: NightComparer) -> set[tuple[str, str | None]]:
    """Return the field and the item of each edit of a check since its last result."""
    return {(change.field, change.item) for change in comparer.differences(trend, night).in_check}


def night_returned_to(trend: Trend, night: int, comparer: NightComparer) -> int | None:
    """Return the night whose size a check has got back by undoing a recent change, or None.

    Say that the size is 1 on night 4. An argument is edited, and the size is 3 on night 5. The
    argument is changed back, and the size is 1 on night 6. Night 6 has then returned to night 4.
    """
    if not _has_left_last_range(trend, night):
        return None
    latest = comparer.differences(trend, night)
    earlier_nights = [each for each in trend.estimates if each < night]
    for edit_night in reversed(earlier_nights[-_MAX_RESULTS_TO_UNDO:]):
        if not _has_left_last_range(trend, edit_night):
            continue
        edit = comparer.differences(trend, edit_night)
        is_back = _is_back(
            original=trend.estimates[edit.since],
            previous=trend.estimates[latest.since],
            now=trend.estimates[night],
        )
        if is_back and _undoes_any(latest.changes, edit.changes):
            return edit.since
    return None


def _has_left_last_range(trend: Trend, night: int) -> bool:
    """Tell whether a check has a range on this night, apart from that of its last estimate."""
    if night not in trend.estimates:
        return False
    since = trend.night_of_estimate_before.get(night)
    return since is not None and _are_apart(trend.estimates[since], trend.estimates[night])


def _are_apart(one: Check, other: Check) -> bool:
    """Tell whether two checks' ranges, as they are shown, do not overlap."""
    low, high = as_interval(one.range)
    other_low, other_high = as_interval(other.range)
    return low > other_high or high < other_low


def _is_back(original: Check, previous: Check, now: Check) -> bool:
    """Tell whether `now` overlaps the original range, which the previous result had left."""
    return _are_apart(original, previous) and not _are_apart(original, now)


def _undoes_any(later: list[FieldChange], earlier: list[FieldChange]) -> bool:
    """Tell whether a later change reverses an earlier one, as 3 -> 1 reverses 1 -> 3."""
    reversals = [(change.field, change.item, change.new, change.old) for change in earlier]
    return any(
        (change.field, change.item, change.old, change.new) in reversals
        for change in later
        if change.field != "Environment.dirty"  # committing an edit reverses this, and undoes none
    )
