"""The part of the record's schema that holds what `best_of` has chosen.

The rules of `schema.py` for changing a field hold here too.
"""

from msgspec import Struct

from pytest_claims.record.tables import BestDirection


class CandidateEntry(Struct, kw_only=True, frozen=True):
    """What one candidate of `best_of` has scored."""

    name: str  # its key in the author's dict, as text
    mean: float | None  # its mean score, or None if it has diverged
    diverged: int = 0  # on how many seeds or runs its score was NaN or infinite
    is_best: bool = False  # true of the chosen candidate, and of any that tie with it


class ChoiceEntry(Struct, kw_only=True, frozen=True):
    """What one call of `best_of` has chosen, and why."""

    code: str  # the call, with "..." where the candidates differ: "best_of(train(rate=...))"
    label: str | None = None
    chosen: str  # the name of the chosen candidate
    candidates: list[CandidateEntry]  # in the author's order
    score: str  # what the candidates were scored by, such as "val_accuracy"
    unit: str | None = None  # of the scores
    best: BestDirection  # whether the highest or the lowest mean score wins
    # The seeds on which the candidates were scored. For recorded runs, the list names the tuning
    # runs instead, each by its value in `run_column`.
    seeds: list[int | str]
    run_column: str | None = None  # the column that numbers recorded runs. It is None for trials.
    verified: bool | None = None  # whether all repeats agreed. It is None for recorded runs.
