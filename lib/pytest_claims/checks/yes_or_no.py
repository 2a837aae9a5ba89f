"""Results that are only yes or no. They get exact rules, in trials and in recorded rows alike."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pytest_claims.checks.limits import LEAST_SEEDS
from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError
from pytest_claims.rules.sequences import Interval, Values


class SideValues(NamedTuple):
    """What a check has read of each of its sides."""

    sides: Sequence[Values]
    are_conditions: bool  # whether each side that is no plain number gave true or false
    operands: int  # how many results the sides were computed from
    are_operands_zero_or_one: bool = True


def are_zero_or_one(*samples: Values) -> bool:
    return all(((x == 0) | (x == 1)).all() for x in samples)


def exact_question(question: Question, read: SideValues) -> Question | None:
    """The question with the rule for a yes or no, if these values are such."""
    if question.verb in ("usually", "reproduces") or not (bounds := _bounds(question, read)):
        return None
    (low, high), (least, most) = question.region, bounds
    if read.are_conditions:
        cannot_fail, cannot_pass = low < least and most < high, most <= low or high <= least
        if question.verb != "measure" and (cannot_fail or cannot_pass):
            raise ClaimError(
                f"This check can't {'fail' if cannot_fail else 'pass'}: its results are yes or no, "
                "and its margin is beyond what they can reach. Give it as a fraction, such as 0.05."
            )
        return replace(question, bounds=bounds, least_seeds=None, is_yes_or_no=True)
    # Numbers may be counts that have been small so far. Wider bounds or a wide margin say so.
    is_in_reach = question.verb == "measure" or least < low < most or least < high < most
    if not is_in_reach or not np.allclose(question.bounds or bounds, bounds):
        return None
    waits = question.least_seeds if read.operands == 1 else None
    return replace(
        question, bounds=bounds, least_seeds=waits and min(waits, LEAST_SEEDS), is_yes_or_no=True
    )


def _bounds(question: Question, read: SideValues) -> Interval | None:
    """Of the first side less any second."""
    varying = [x for side, x in zip(question.sides, read.sides, strict=True) if side.inputs]
    if len(varying) == 2:
        return (-1.0, 1.0) if are_zero_or_one(*varying) else None
    # A difference of two scores may be 0 for long, and is no yes or no for that.
    is_of_scores = read.operands > 1 and not (read.are_conditions or read.are_operands_zero_or_one)
    if is_of_scores or not are_zero_or_one(np.abs(varying[0])):
        return None
    sign = 1 if question.sides[0].inputs else -1
    level = sum(side.constant or 0.0 for side in question.sides)
    # One side of numbers may be a difference, or a judge's win, tie or loss, with no loss so far.
    # It must be, if it is compared with a level that no share is below.
    ends = [level + sign * end for end in question.region if math.isfinite(end)]
    is_share = read.operands == 1 and varying[0].min() >= 0 and min(ends, default=1) > 0
    least = 0.0 if read.are_conditions or is_share else -1.0
    return (least - level, 1 - level) if sign > 0 else (level - 1, level - least)
