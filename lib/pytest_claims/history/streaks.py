"""Which claims are red now, and since when. Nights are counted from 0."""

from typing import NamedTuple

from pytest_claims.record import ClaimEntry, Record


class Streak(NamedTuple):
    """A claim that has been red on every night since `start`."""

    claim: ClaimEntry  # on its latest red night
    start: int
    first: ClaimEntry  # on that night
    skipped_since: int | None  # a skip hides a red claim, and does not mend it


def red_now(nights: list[Record]) -> list[Streak]:
    streaks: dict[str, Streak] = {}
    for night, record in enumerate(nights):
        earlier, streaks = streaks, {}
        for claim in record.claims:
            so_far = earlier.get(claim.key)
            if claim.outcome == "failed":
                start, first = (so_far.start, so_far.first) if so_far else (night, claim)
                streaks[claim.key] = Streak(claim, start, first, None)
            elif so_far and claim.verdict is None:
                streaks[claim.key] = so_far._replace(skipped_since=so_far.skipped_since or night)
    return list(streaks.values())
