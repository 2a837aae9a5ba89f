"""Values that carry labels, as a pandas Series does. Two of them meet by label."""

from collections.abc import Hashable
from typing import Any

from pytest_claims.errors import ClaimError

Labels = tuple[Hashable, ...]


def labels_of(value: Any) -> Labels | None:
    return tuple(value.index) if type(value).__name__ == "Series" else None


def positions(wanted: Labels, own: Labels, text: str) -> list[int]:
    """Where `own` has each of the wanted labels."""
    place = {label: position for position, label in enumerate(own)}
    if not len(place) == len(own) == len(wanted) or place.keys() != set(wanted):
        odd = sorted(map(repr, place.keys() ^ set(wanted)))
        problem = f"only one has {', '.join(odd[:3])}" if odd else "a label stands twice"
        raise ClaimError(f"{text} joins two Series whose labels do not match: {problem}")
    return [place[label] for label in wanted]
