"""Finding which check of a later record continues which check of an earlier one.

Record keys alone can't tell. The key of a check without a label holds its position in the claim,
which changes when the author adds a check above it. And under one key, the author may have put a
check of something else. So the checks of a claim are matched by what they measure, and also by key.

Before checks are compared, `with_constants_in_region` puts them into a form whose values don't
depend on the number that the author compares with.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pytest_claims.record import Check, StoredInterval


class _ValueScale(NamedTuple):
    """A check's *scale*: the kind of values that it has. Only values on one scale are comparable.

    A share of successes and a difference in seconds are on different scales, for instance.
    """

    is_share: bool  # the values are yes or no, and the estimate is how often
    is_reproduction: bool  # the verb is `reproduces`, whose values are no differences
    unit: str | None
    first_side_is_quantity: bool  # and not a plain number
    second_side_is_quantity: bool


def match_positions(earlier: Sequence[Check], later: Sequence[Check]) -> dict[int, int]:
    """Map the position of each later check to that of the earlier check which it continues.

    Both lists are of one claim. A check that continues none is left out.
    """
    matcher = _CheckMatcher(earlier, later)
    # The surest matches come first, so that a looser one can't take their partners.
    matcher.match_where(_measures_the_same, needs_same_key=True)  # checks that are unchanged
    matcher.match_where(_measures_the_same, needs_same_key=False)  # those that were moved
    matcher.match_where(_is_edited_version, needs_same_key=True)  # those that were edited in place
    return matcher.matches


def with_constants_in_region(check: Check) -> Check:
    """Rewrite a check so that each plain number on its sides is 0, and its region has that number.

    For `greater(accuracy, 0.8)`, a record holds the values of `accuracy - 0.8` and a region above
    0. The returned check has the values of `accuracy` and a region above 0.8. In this form, the
    values stay the same when the author edits the 0.8.
    """
    offset = _subtracted_constant(check)  # the 0.8 above
    # The values of a share are yes or no, and have had nothing subtracted from them.
    if check.is_share or offset == 0:
        return check
    return replace(
        check,
        sides=_side_texts_with_zeros(check),
        constants=[None if constant is None else 0.0 for constant in check.constants],
        # `mean` is the estimate if that is a finite number, and otherwise None.
        estimate=check.estimate if check.mean is None else check.mean + offset,
        # The record holds a value that is not finite as a string, such as "nan".
        values=[value if isinstance(value, str) else value + offset for value in check.values],
        region=_add_to_ends(check.region, offset),
        interval=_add_to_ends(check.interval, offset),
        range=_add_to_ends(check.range, offset),
        bounds=(check.bounds[0] + offset, check.bounds[1] + offset) if check.bounds else None,
    )


def _side_texts_with_zeros(check: Check) -> list[str]:
    """Return the code of each side, with "0" in place of a plain number."""
    sides = zip(check.sides, check.constants, strict=False)
    return [text if constant is None else "0" for text, constant in sides]


def _subtracted_constant(check: Check) -> float:
    """Return the plain number that has been subtracted in a check's values, or 0 if there is none.

    The values are "first side minus second". So `greater(accuracy, 0.8)` gives 0.8, and
    `less(0.8, accuracy)` gives -0.8.
    """
    first, second = _constants_of_both_sides(check)
    return (second or 0.0) - (first or 0.0)


def _constants_of_both_sides(check: Check) -> list[float | None]:
    """Return the plain numbers of the first and of the second side, with None for a quantity.

    `greater(accuracy, 0.8)` gives [None, 0.8]. A side that the check lacks counts as the number 0,
    so `measure(accuracy)` gives [None, 0.0].
    """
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
        """Pair each unmatched later check with the first unmatched earlier check that fits it.

        `fits(earlier, later)` decides that. With `needs_same_key`, only earlier checks with the
        same record key are tried. The new pairs are added to `matches`.
        """
        for later_position, now in enumerate(self._later):
            if later_position in self.matches:
                continue
            possible_partners = self._unmatched_earlier
            if needs_same_key:
                possible_partners = self._unmatched_earlier_with_key(now.key)
            for earlier_position, was in possible_partners.items():
                if fits(was, now):
                    self.matches[later_position] = earlier_position
                    del self._unmatched_earlier[earlier_position]
                    break

    def _unmatched_earlier_with_key(self, key: str) -> dict[int, Check]:
        """Return the earlier checks with this key that have no partner yet, by their positions."""
        return {
            position: self._unmatched_earlier[position]
            for position in self._earlier_positions_by_key.get(key, [])
            if position in self._unmatched_earlier
        }


def _measures_the_same(was: Check, now: Check) -> bool:
    """Return whether two checks have the same verb, sides and scale.

    If either has a label, they must also have the same record key, which holds the label.
    """
    is_labelled = bool(was.label or now.label)
    if is_labelled and was.key != now.key:
        return False
    return was.verb == now.verb and was.sides == now.sides and _scale_of(was) == _scale_of(now)


def _is_edited_version(was: Check, now: Check) -> bool:
    """Return whether `now` is an edit of `was`, given that the two have the same record key.

    It is if they have the same scale, and also share a label, their sides' names or their sides'
    code. If either has no estimate, there are no values to mix up, and the key is enough.
    """
    if was.mean is None or now.mean is None:
        return True
    is_labelled = bool(now.label)  # then `was` has that label too, since the key holds it
    has_same_side_names = was.names == now.names
    has_same_side_code = was.sides == now.sides
    is_related = is_labelled or has_same_side_names or has_same_side_code
    return is_related and _scale_of(was) == _scale_of(now)


def _scale_of(check: Check) -> _ValueScale:
    """Return the facts about a check that say what kind of values it has."""
    first_constant, second_constant = _constants_of_both_sides(check)
    return _ValueScale(
        is_share=check.is_share,
        is_reproduction=check.verb == "reproduces",
        unit=check.unit,
        first_side_is_quantity=first_constant is None,
        second_side_is_quantity=second_constant is None,
    )
