"""Finding which check of a later record continues which check of an earlier one.

Record keys alone can't tell. The key of a check without a label holds its position in the claim,
which changes when the author adds a check above it. And under one key, the author may have put a
check of something else. So the checks of a claim are matched by what they measure, and also by key.

Before checks are compared, `against_zero` puts them into a form whose values don't depend on the
number that the author compares with.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pytest_claims.record import Check, ClaimEntry, StoredInterval


class MatchedChecks(NamedTuple):
    """A check of an earlier record, and the check of a later record that continues it."""

    was: Check
    now: Check


class _ValueScale(NamedTuple):
    """What has to be the same for two checks' values to be compared, or drawn on one axis."""

    is_share: bool  # the values are yes or no, and the estimate is how often
    is_reproduction: bool
    unit: str | None
    first_side_is_quantity: bool  # and not a plain number
    second_side_is_quantity: bool


def matched_checks(was: ClaimEntry, now: ClaimEntry) -> list[MatchedChecks]:
    """Return the checks that two entries of one claim have in common, each against zero."""
    earlier = [against_zero(check) for check in was.checks]
    later = [against_zero(check) for check in now.checks]
    continued = match_positions(earlier, later)
    return [
        MatchedChecks(was=earlier[continued[position]], now=later[position])
        for position in sorted(continued)
    ]


def match_positions(earlier: Sequence[Check], later: Sequence[Check]) -> dict[int, int]:
    """Map the position of each later check to that of the earlier check which it continues.

    Both lists are of one claim. A check that continues none is left out.
    """
    matcher = _CheckMatcher(earlier, later)
    # The surest matches come first, so that a looser one can't take their partners.
    matcher.match_where(_measures_the_same, needs_same_key=True)
    matcher.match_where(_measures_the_same, needs_same_key=False)
    matcher.match_where(_is_edited_version, needs_same_key=True)
    return matcher.matches


def against_zero(check: Check) -> Check:
    """Return the check with any plain number on its sides moved into its region.

    For `greater(accuracy, 0.8)`, a record holds the values of `accuracy - 0.8` and a region above
    0. The returned check has the values of `accuracy` and a region above 0.8. In this form, the
    values stay the same when the author edits the 0.8.
    """
    offset = _offset_of_constants(check)
    if check.is_share or not offset:
        return check
    sides = zip(check.sides, check.constants, strict=False)
    return replace(
        check,
        sides=[text if constant is None else "0" for text, constant in sides],
        constants=[None if constant is None else 0.0 for constant in check.constants],
        estimate=check.estimate if check.mean is None else check.mean + offset,
        # The record holds a value that is not finite as a string, such as "nan".
        values=[value if isinstance(value, str) else value + offset for value in check.values],
        region=_add_to_ends(check.region, offset),
        interval=_add_to_ends(check.interval, offset),
        range=_add_to_ends(check.range, offset),
        bounds=(check.bounds[0] + offset, check.bounds[1] + offset) if check.bounds else None,
    )


def _offset_of_constants(check: Check) -> float:
    """Return what to add to the values, "first side minus second", to take plain numbers out."""
    first, second = _constants_of_both_sides(check)
    return (second or 0.0) - (first or 0.0)


def _constants_of_both_sides(check: Check) -> list[float | None]:
    """Return each side's plain number, with None for a quantity and 0 for a missing side."""
    padded = [*check.constants, 0.0, 0.0]
    return padded[:2]


def _add_to_ends(ends: StoredInterval, offset: float) -> StoredInterval:
    """Move an interval by the offset. An open end, which is None, stays open."""
    low, high = (None if end is None else end + offset for end in ends)
    return low, high


class _CheckMatcher:
    """Pairs up the earlier and the later checks of one claim, in rounds, using each check once."""

    def __init__(self, earlier: Sequence[Check], later: Sequence[Check]) -> None:
        self.matches: dict[int, int] = {}  # the earlier check's position, by the later one's
        self._later = later
        self._unmatched_earlier = dict(enumerate(earlier))  # by position
        # This index keeps the matching quick for a table with many cells.
        self._earlier_positions_by_key: dict[str, list[int]] = {}
        for position, check in enumerate(earlier):
            self._earlier_positions_by_key.setdefault(check.key, []).append(position)

    def match_where(self, fits: Callable[[Check, Check], bool], *, needs_same_key: bool) -> None:
        """Give each unmatched later check the first unmatched earlier one with `fits(was, now)`."""
        for later_position, now in enumerate(self._later):
            if later_position in self.matches:
                continue
            candidates = self._unmatched_earlier
            if needs_same_key:
                candidates = self._unmatched_earlier_with_key(now.key)
            fitting = (position for position, was in candidates.items() if fits(was, now))
            earlier_position = next(fitting, None)
            if earlier_position is not None:
                self.matches[later_position] = earlier_position
                del self._unmatched_earlier[earlier_position]

    def _unmatched_earlier_with_key(self, key: str) -> dict[int, Check]:
        """Return the earlier checks with this key that have no partner yet, by their positions."""
        return {
            position: self._unmatched_earlier[position]
            for position in self._earlier_positions_by_key.get(key, [])
            if position in self._unmatched_earlier
        }


def _measures_the_same(was: Check, now: Check) -> bool:
    """Return whether two checks have the same verb, sides and scale, and no different labels."""
    # The key of a check without a label may have changed with its position.
    is_labelled = bool(was.label or now.label)
    if is_labelled and was.key != now.key:
        return False
    return was.verb == now.verb and was.sides == now.sides and _scale_of(was) == _scale_of(now)


def _is_edited_version(was: Check, now: Check) -> bool:
    """Return whether a check is an edit of the earlier one with its key, and not a new check.

    An edit keeps the scale, and also a label, the quantities' names or the sides.
    """
    if was.mean is None or now.mean is None:  # without an estimate, only the key can tell
        return True
    is_related = bool(now.label) or was.names == now.names or was.sides == now.sides
    return is_related and _scale_of(was) == _scale_of(now)


def _scale_of(check: Check) -> _ValueScale:
    first_constant, second_constant = _constants_of_both_sides(check)
    return _ValueScale(
        is_share=check.is_share,
        is_reproduction=check.verb == "reproduces",
        unit=check.unit,
        first_side_is_quantity=first_constant is None,
        second_side_is_quantity=second_constant is None,
    )
