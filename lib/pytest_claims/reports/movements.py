"""Putting into words how a check's size has moved: by a shift, a drift, or runs that diverged."""

from collections import defaultdict

from pytest_claims.history.differences import BlindSpot, Differences, NightComparer
from pytest_claims.history.drifts import Drift
from pytest_claims.history.fields import FieldChange
from pytest_claims.history.trends import Trend
from pytest_claims.record import Check, Record, as_interval
from pytest_claims.reports import edits, sizes, words
from pytest_claims.reports.sides import scale_of

_WHEN_OF_A_DRIFT = "along the way"


def describe_shift(was: Check, now: Check) -> str:
    """Give a check's old size and its new one, and say whether the change helps the statement."""
    direction = _direction(now, before=was.mean or 0, after=now.mean or 0)
    return f"{sizes.size(was)} -> {sizes.size(now)}, {direction}"


def describe_divergence(check: Check) -> str:
    """Say how many runs of a cell or a line have diverged: "3 of 10 seeds diverged"."""
    return f"{check.diverged:,} of {words.plural(check.size, check.noun)} diverged"


def describe_drift(
    trend: Trend, drift: Drift, nights: list[Record], comparer: NightComparer
) -> str:
    """Say how far a size has drifted, when that began and ended, and what changed meanwhile.

    For example: "From about 91% to 88%, against the statement. It began between DAY and DAY, was
    flagged on DAY, and went on to the last night (changed along the way: ...)".
    """
    check = trend.estimates[drift.flagged]
    scale = scale_of(check)
    # `apart_from` adds digits until the two sizes look different.
    before = scale.text(drift.before, apart_from=[drift.after])
    after = scale.text(drift.after, apart_from=[drift.before])
    direction = _direction(check, drift.before, drift.after)

    days = [words.day(record.run.started) for record in nights]
    began = f"between {days[drift.earliest_start]} and {days[drift.latest_start]}"
    if drift.earliest_start == min(trend.estimates):
        began = f"on {days[drift.latest_start]} or earlier"
    ended = f"until about {days[drift.end]}"
    if drift.end == max(trend.estimates):
        ended = "to its latest night"
    return (
        f"From about {before} to {after}, {direction}. It began {began}, was flagged on "
        f"{days[drift.flagged]}, and went on {ended} ({_causes(trend, drift, days, comparer)})"
    )


def _direction(check: Check, before: float, after: float) -> str:
    """Say whether a check's mean has moved for or against its statement.

    A measurement asserts nothing, so its mean has only moved "upwards" or "downwards".
    """
    if check.is_measurement:
        scale = scale_of(check)  # it may negate the values, and the word must fit what is shown
        return "upwards" if scale.to_shown(after) > scale.to_shown(before) else "downwards"
    low, high = as_interval(check.region)
    # The room is the distance to the region's nearer end. It is negative outside the region.
    room_before = min(before - low, high - before)
    room_after = min(after - low, high - after)
    return "in the statement's favour" if room_after > room_before else "against the statement"


def _causes(trend: Trend, drift: Drift, days: list[str], comparer: NightComparer) -> str:
    """Say in one clause what changed during a drift, each thing once, with its day or its count."""
    last_night = max(drift.end, drift.flagged)
    differences_by_night = {
        night: comparer.differences(trend, night)
        for night in trend.estimates
        if drift.earliest_start < night <= last_night
    }
    steps_by_field = _steps_by_field(differences_by_night)
    overall_changes = [_from_first_to_last(steps) for steps in steps_by_field.values()]

    lines = []
    for edit, change in edits.describe_changes(overall_changes).items():
        nights = list(steps_by_field[change.field, change.item])
        when = f"on {days[nights[0]]}" if len(nights) == 1 else f"on {len(nights)} nights"
        lines.append(f"{edit}, {when}")
    if lines:
        return f"changed {_WHEN_OF_A_DRIFT}: {'; '.join(lines)}"

    blind_spots: set[BlindSpot] = set()
    for differences in differences_by_night.values():
        blind_spots |= differences.blind_spots
    has_new_seeds = any(each.has_new_seeds for each in differences_by_night.values())
    return edits.no_change(_WHEN_OF_A_DRIFT, blind_spots, has_new_seeds)


def _steps_by_field(
    differences_by_night: dict[int, Differences],
) -> dict[tuple[str, str | None], dict[int, FieldChange]]:
    """Collect the changes of many nights, by their field and item, and then by their night."""
    steps: dict[tuple[str, str | None], dict[int, FieldChange]] = defaultdict(dict)
    for night, differences in differences_by_night.items():
        for change in differences.changes:
            steps[change.field, change.item][night] = change
    return steps


def _from_first_to_last(steps: dict[int, FieldChange]) -> FieldChange:
    """Join the changes of one field into one: 1 -> 2 and 2 -> 3 give 1 -> 3.

    If the field has ended as it began, its first change stands for all.
    """
    first, last = steps[min(steps)], steps[max(steps)]
    if first.old == last.new:
        return first
    return first._replace(now=last.now, new=last.new)
