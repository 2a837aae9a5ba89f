"""Finding each stretch of nights on which one check was red.

A night is known by its index in the history, from 0.
"""

from typing import NamedTuple

from pytest_claims.history.states import CheckState


class RedStreak(NamedTuple):
    """The nights on which a check was red, with no night in between on which it was not.

    A night that did not reach the check ends no streak: skipping a red check does not mend it.
    """

    nights: list[int]
    mended: int | None  # the night that ended the streak, or None if none has


def red_streaks(states: dict[int, CheckState]) -> list[RedStreak]:
    """Return all of a check's red streaks, the oldest first, from its state by night."""
    streaks = []
    red_nights: list[int] = []
    for night, state in states.items():
        if state.is_red:
            red_nights.append(night)
        elif red_nights:
            streaks.append(RedStreak(red_nights, mended=night))
            red_nights = []
    if red_nights:
        streaks.append(RedStreak(red_nights, mended=None))
    return streaks
