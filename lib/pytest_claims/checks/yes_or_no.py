"""Results that are only yes or no, and the rule for them, which assumes no distribution."""

from dataclasses import replace

from pytest_claims.checks.question import Question
from pytest_claims.checks.sample import Observation
from pytest_claims.rules.sequences import Interval

# One number that has been only 0 or 1 may yet be a count. After this many examples, it is not.
_FEWEST_FOR_A_NUMBER = 32


def question_for(question: Question, first: Observation) -> Question | None:
    """The question with the rule for a yes or no, if its first observation suits that rule."""
    is_comparison = question.verb in ("greater", "less", "equal") and len(question.sides) == 2
    if not (is_comparison and suits(question, first, first)):
        return None
    low, high = bounds = question.bounds or _bounds(question, first)
    if not any(low < end < high for end in question.region):
        return None  # the margin is in another unit, or no yes or no could cross it
    least = question.min_seeds
    if len(first.operands) == 1 and not first.is_yes_or_no and not question.one_look:
        least = max(least or 0, min(_FEWEST_FOR_A_NUMBER, question.max_seeds or 0))
    return replace(question, bounds=bounds, min_seeds=least, is_yes_or_no=True)


def suits(question: Question, first: Observation, latest: Observation) -> bool:
    """Over seeds, only always against never does: any other sample has a spread for the t rule."""
    varying = _varying(question, latest)
    if question.examples is None:
        pair = varying if len(varying) == 2 else latest.operands
        is_difference = abs(sum(varying)) == 1
        return sorted(pair) == [0, 1] and is_difference and latest.value == first.value
    if latest.is_yes_or_no != first.is_yes_or_no:
        return False
    return set(varying) <= ({0, 1} if len(varying) == 2 else {-1, 0, 1})


def _varying(question: Question, observation: Observation) -> tuple[float, ...]:
    pairs = zip(question.sides, observation.sides, strict=True)
    return tuple(value for side, value in pairs if side.inputs)


def _bounds(question: Question, first: Observation) -> Interval:
    """A single side of numbers may be a difference, or a judge's win, tie or loss."""
    if len(_varying(question, first)) == 2:
        return -1.0, 1.0
    least, (a, b) = 0.0 if first.is_yes_or_no else -1.0, first.sides
    return (least - b, 1 - b) if question.sides[0].inputs else (a - 1, a - least)
