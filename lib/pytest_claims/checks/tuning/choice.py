"""Choosing among the candidates of `best_of`, once their scores are known."""

import math
from collections.abc import Sequence

from pytest_claims import units
from pytest_claims.errors import ClaimError
from pytest_claims.quantities.inputs import Tuning
from pytest_claims.quantities.values import rounding_in
from pytest_claims.record import CandidateEntry, ChoiceEntry

__tracebackhide__ = True

Scores = Sequence[float]  # those of one candidate: one for each seed or run


def choose(
    tuning: Tuning,
    scores_by_candidate: Sequence[Scores],
    seeds: Sequence[int | str],
    *,
    run_column: str | None = None,
    verified: bool | None = None,
) -> ChoiceEntry:
    """Choose the candidate with the best mean score, and refuse if all have diverged.

    If several tie for the best mean, each is marked `is_best`, and the first of them is chosen.
    `seeds`, `run_column` and `verified` say how the scores came about, and only go into the entry.
    """
    means = [_mean_unless_diverged(scores) for scores in scores_by_candidate]
    best_mean = _best_mean(tuning, means)
    candidates = [
        CandidateEntry(
            name=name,
            mean=mean,
            diverged=_count_diverged(scores),
            is_best=mean is not None and _are_tied(mean, best_mean),
        )
        for name, mean, scores in zip(tuning.names, means, scores_by_candidate, strict=True)
    ]
    chosen = next(candidate for candidate in candidates if candidate.is_best)
    return ChoiceEntry(
        code=tuning.text,
        label=tuning.label,
        chosen=chosen.name,
        candidates=candidates,
        score=tuning.score_name,
        unit=units.common_unit([score.unit for score in tuning.scores]),
        best=tuning.best,
        seeds=list(seeds),
        run_column=run_column,
        verified=verified,
    )


def _best_mean(tuning: Tuning, means: Sequence[float | None]) -> float:
    """Return the highest or the lowest of the means, in which None is a diverged candidate."""
    finite_means = [mean for mean in means if mean is not None]
    if not finite_means:
        raise ClaimError(
            f"Every candidate of {tuning.text} has diverged: its {tuning.score_name} was NaN, "
            "infinite or empty on some seed. Add a candidate that is stable. Or say what such a "
            'run scores, as in on=lambda run: run["accuracy"].fillna(0).'
        )
    return max(finite_means) if tuning.best == "highest" else min(finite_means)


def _count_diverged(scores: Scores) -> int:
    return sum(not math.isfinite(score) for score in scores)


def _mean_unless_diverged(scores: Scores) -> float | None:
    """Return the mean score, or None if any is not finite: a mean of the others would flatter."""
    if _count_diverged(scores):
        return None
    return math.fsum(score / len(scores) for score in scores)  # dividing first avoids an overflow


def _are_tied(one: float, other: float) -> bool:
    """Tell whether two mean scores differ by no more than their rounding."""
    return bool(abs(one - other) <= rounding_in(one) + rounding_in(other))
