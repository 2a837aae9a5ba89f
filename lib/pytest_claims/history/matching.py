"""Which checks of two runs measure the same thing, and their values on one scale."""

from collections.abc import Sequence

from msgspec.structs import replace

from pytest_claims.record import Check, ClaimEntry, Ends


def against_zero(check: Check) -> Check:
    """With any plain number that it compares with moved into its region.

    A record holds `accuracy - 0.8` for `greater(accuracy, 0.8)`. In this form the values stay the
    same when the 0.8 is edited.
    """
    numbers = zip((-1, 1), check.constants, strict=False)
    if check.is_share or not (shift := sum(sign * (number or 0) for sign, number in numbers)):
        return check

    def shifted(ends: Ends) -> Ends:
        low, high = (None if end is None else end + shift for end in ends)
        return low, high

    sides = zip(check.sides, check.constants, strict=False)
    return replace(
        check,
        sides=[text if number is None else "0" for text, number in sides],
        constants=[None if number is None else 0.0 for number in check.constants],
        estimate=check.estimate if check.mean is None else check.mean + shift,
        values=[value if isinstance(value, str) else value + shift for value in check.values],
        region=shifted(check.region),
        interval=shifted(check.interval),
        range=shifted(check.range),
        bounds=check.bounds and (check.bounds[0] + shift, check.bounds[1] + shift),
    )


def _scale(check: Check) -> object:
    """Values can be compared, and drawn on one axis, only if this is the same."""
    first, second = (number is None for number in [*check.constants, 0.0, 0.0][:2])
    return check.is_share, check.verb == "reproduces", check.unit, first, second


def _is_same(was: Check, now: Check) -> bool:
    """An unlabelled check is known by its position, which moves when one is added above it."""
    is_named_alike = was.key == now.key or not (was.label or now.label)
    return is_named_alike and (was.verb, was.sides, _scale(was)) == (
        now.verb,
        now.sides,
        _scale(now),
    )


def _is_edited(was: Check, now: Check) -> bool:
    if was.key != now.key or was.mean is None or now.mean is None:
        return was.key == now.key
    is_related = bool(now.label) or was.names == now.names or was.sides == now.sides
    return is_related and _scale(was) == _scale(now)


def match(earlier: Sequence[Check], later: Sequence[Check]) -> dict[int, int]:
    """For the position of each later check of one claim, that of the one which it continues."""
    found: dict[int, int] = {}
    free, by_key = dict(enumerate(earlier)), dict[str, list[int]]()
    for position, was in free.items():
        by_key.setdefault(was.key, []).append(position)
    for keeps_key, fits in (True, _is_same), (False, _is_same), (True, _is_edited):
        for position, now in enumerate(later):
            if position not in found:
                candidates = by_key.get(now.key, []) if keeps_key else free
                fitting = (n for n in candidates if n in free and fits(free[n], now))
                if (first := next(fitting, None)) is not None:
                    found[position] = first
                    del free[first]
    return found


def pairs(was: ClaimEntry, now: ClaimEntry) -> list[tuple[Check, Check]]:
    """The checks that both have, each against zero."""
    earlier, later = (list(map(against_zero, claim.checks)) for claim in (was, now))
    return [(earlier[old], later[new]) for new, old in sorted(match(earlier, later).items())]
