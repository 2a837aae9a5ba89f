"""Putting into words how a check's size has moved: by a shift, a drift, or runs that diverged.

A night is known by its index in the history. A drift is *flagged* on the night on which it is first
detected. `Trend.estimates` has the check of each night on which it had an estimate, by that night.
"""

from collections import defaultdict

from pytest_claims.history.differences import BlindSpot, Differences, NightComparer
from pytest_claims.history.drifts import Drift
from pytest_claims.history.fields import FieldChange
from pytest_claims.history.trends import Trend
from pytest_claims.record import Check, Record, as_interval
from pytest_claims.reports import edits, sizes, words
from pytest_claims.reports.sides import scale_of

_WHEN_OF_A_DRIFT = "along the way"

# A field, with the entry that has changed if it is a dict: ("Environment.versions", "numpy").
_FieldAndItem = tuple[str, str | None]
_ChangeByNight = dict[int, FieldChange]


def describe_shift(was: Check, now: Check) -> str:
    """Give a check's old size and its new one, and say which way it has moved.

    For example: "91.0% -> 88.0%, against the statement". A missing mean counts as 0.
    """
    direction = _direction(now, before=was.mean or 0, after=now.mean or 0)
    return f"{sizes.size(was)} -> {sizes.size(now)}, {direction}"


def describe_unconfirmed_move(was: Check, now: Check) -> str:
    """Give the two sizes of a check that may have moved: "91.0% -> 88.0%, though luck ..."."""
    return f"{sizes.size(was)} -> {sizes.size(now)}, though luck is not ruled out"


def describe_return(was: Check, now: Check, earlier_date: str) -> str:
    """Give the two sizes of a check that has returned to its size of an earlier date."""
    return (
        f"{sizes.size(was)} -> {sizes.size(now)}, back to about its size of {earlier_date} "
        "after a change was undone"
    )


def describe_divergence(check: Check) -> str:
    """Say how many runs of a cell or a line have diverged: "3 of 10 seeds diverged"."""
    return f"{check.diverged:,} of {words.plural(check.size, check.noun)} diverged"


def describe_drift(
    trend: Trend, drift: Drift, nights: list[Record], comparer: NightComparer
) -> str:
    """Say how far a size has drifted, when that began and ended, and what changed meanwhile.

    For example: "From about 91% to 88%, against the statement. It began between DAY and DAY, was
    flagged on DAY, and went on to its latest night (changed along the way: ...)".
    """
    check = trend.estimates[drift.flagged]
    scale = scale_of(check)
    # `apart_from` adds digits until the two sizes look different.
    before = scale.text(drift.before, apart_from=[drift.after])
    after = scale.text(drift.after, apart_from=[drift.before])
    direction = _direction(check, drift.before, drift.after)

    days = [words.day(record.run.started) for record in nights]
    began = _when_drift_began(trend, drift, days)
    ended = _when_drift_ended(trend, drift, days)
    return (
        f"From about {before} to {after}, {direction}. It began {began}, was flagged on "
        f"{days[drift.flagged]}, and went on {ended} ({_causes(trend, drift, days, comparer)})"
    )


def _when_drift_began(trend: Trend, drift: Drift, days: list[str]) -> str:
    """Write "between DAY and DAY", or "on DAY or earlier" if the drift may predate the trend."""
    first_night = min(trend.estimates.keys())
    if drift.earliest_start == first_night:
        return f"on {days[drift.latest_start]} or earlier"
    return f"between {days[drift.earliest_start]} and {days[drift.latest_start]}"


def _when_drift_ended(trend: Trend, drift: Drift, days: list[str]) -> str:
    """Write "until about DAY", or "to its latest night" if the drift has not levelled off."""
    latest_night = max(trend.estimates.keys())
    if drift.end == latest_night:
        return "to its latest night"
    return f"until about {days[drift.end]}"


def _direction(check: Check, before: float, after: float) -> str:
    """Say whether a check's mean has moved for or against its statement.

    A measurement asserts nothing, so its mean has only moved "upwards" or "downwards".
    """
    if check.is_measurement:
        scale = scale_of(check)  # it may negate the values, and the word must fit what is shown
        return "upwards" if scale.to_shown(after) > scale.to_shown(before) else "downwards"
    if _depth_in_region(check, after) > _depth_in_region(check, before):
        return "in the statement's favour"
    return "against the statement"


def _depth_in_region(check: Check, mean: float) -> float:
    """Return how far a mean lies inside the check's region. Outside it, the result is negative."""
    low, high = as_interval(check.region)
    return min(mean - low, high - mean)


def _causes(trend: Trend, drift: Drift, days: list[str], comparer: NightComparer) -> str:
    """Say in one clause what changed during a drift, or that no change was found.

    For example: "changed along the way: numpy: 2.1.0 -> 2.2.0, on 2026-01-20".
    """
    last_night = max(drift.end, drift.flagged)
    differences_by_night = {
        night: comparer.differences(trend, night)
        for night in trend.estimates
        if drift.earliest_start < night <= last_night
    }
    dated_edits = describe_edits_of_nights(differences_by_night, days)
    if dated_edits:
        return f"changed {_WHEN_OF_A_DRIFT}: {dated_edits}"
    return _say_no_change(list(differences_by_night.values()))


def describe_edits_of_nights(differences_by_night: dict[int, Differences], days: list[str]) -> str:
    """Word each changed field once, with the day of its change, or else with "on 3 nights"."""
    changes_by_field = _changes_by_field(differences_by_night)
    overall_changes = [_overall_change(changes) for changes in changes_by_field.values()]
    change_by_text = {}
    for edit, change in edits.describe_changes(overall_changes).items():
        nights = list(changes_by_field[change.field, change.item].keys())
        when = f"on {days[nights[0]]}" if len(nights) == 1 else f"on {len(nights)} nights"
        change_by_text[f"{edit}, {when}"] = change
    return edits.join_briefly(change_by_text)


def _say_no_change(nightly_differences: list[Differences]) -> str:
    """Say that no night of a drift shows a change, and name any night's blind spots."""
    blind_spots: set[BlindSpot] = set()
    for differences in nightly_differences:
        blind_spots |= differences.blind_spots
    has_new_seeds = any(differences.has_new_seeds for differences in nightly_differences)
    return edits.no_change(_WHEN_OF_A_DRIFT, blind_spots, has_new_seeds)


def _changes_by_field(
    differences_by_night: dict[int, Differences],
) -> dict[_FieldAndItem, _ChangeByNight]:
    """Regroup the changes of many nights, so that all changes of one field are together."""
    changes_by_field: dict[_FieldAndItem, _ChangeByNight] = defaultdict(dict)
    for night, differences in differences_by_night.items():
        for change in differences.changes:
            changes_of_field = changes_by_field[change.field, change.item]
            changes_of_field[night] = change
    return changes_by_field


def _overall_change(change_by_night: _ChangeByNight) -> FieldChange:
    """Join the changes of one field into one: 1 -> 2 and 2 -> 3 give 1 -> 3."""
    first, last = change_by_night[min(change_by_night)], change_by_night[max(change_by_night)]
    if first.old == last.new:  # it was changed back, and "1 -> 1" would say nothing
        return first
    return first._replace(now=last.now, new=last.new)
