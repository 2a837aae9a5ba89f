"""Finding the claims that are red at the end of a history, and since when.

A claim is *red* on a night on which pytest reported it as failed. A night is known by its index in
the history, from 0.
"""

from typing import NamedTuple

from pytest_claims.record import ClaimEntry, Record


class RedStreak(NamedTuple):
    """A claim that has been red on every night on which it ran, from the night `start` on."""

    claim: ClaimEntry  # on its latest red night
    start: int
    first: ClaimEntry  # the claim on the night `start`
    skipped_since: int | None = None  # the night from which it has had no verdict, if any


def current_red_streaks(nights: list[Record]) -> list[RedStreak]:
    """Return a streak for each claim that is still red on the last night."""
    streaks: dict[str, RedStreak] = {}  # by the claim's record key
    for night, record in enumerate(nights):
        earlier_streaks = streaks
        streaks = {}
        for claim in record.claims:
            streak = _streak_after(claim, night, earlier_streaks.get(claim.key))
            if streak:
                streaks[claim.key] = streak
    return list(streaks.values())


def _streak_after(claim: ClaimEntry, night: int, so_far: RedStreak | None) -> RedStreak | None:
    """Return the claim's streak after one more night, or None if it has none then.

    `so_far` is its streak up to the night before. A failure starts or extends a streak, any other
    verdict ends it, and a night without a verdict leaves it standing.
    """
    if claim.outcome == "failed":
        if so_far is None:
            return RedStreak(claim, start=night, first=claim)
        return so_far._replace(claim=claim, skipped_since=None)
    if so_far is None or claim.verdict is not None:
        return None
    # Skipping a red claim hides it and does not mend it, so the streak goes on.
    if so_far.skipped_since is None:
        return so_far._replace(skipped_since=night)
    return so_far
