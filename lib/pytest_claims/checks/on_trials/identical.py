"""Checks whose values are the same on every seed: when that is evidence, and what else it means."""

import math
from collections.abc import Sequence

from pytest_claims.checks.on_trials.sample import Observation
from pytest_claims.checks.question import Question
from pytest_claims.rules.verdicts import seeds_for_most


def is_one_run(question: Question, sample: Sequence[Observation]) -> bool:
    """Whether the numbers that it read are the same on every seed, as when the seed is ignored.

    A yes or no may rightly be the same every time. So may a 0 or a 1 that a condition tests, or
    that stands against its opposite, and so may the infinity of a method that always diverges.
    """
    first = sample[0]
    if question.examples is not None or any(o.numbers != first.numbers for o in sample):
        return False
    if not set(first.numbers) <= {0, 1, math.inf, -math.inf}:
        return True
    is_condition = question.verb == "usually" or first.is_yes_or_no
    return not (is_condition or sorted(_pair(question, first)) == [0, 1])


def is_evidence(question: Question, sample: list[Observation]) -> bool:
    """Two different functions vary with the seed and agree, on enough seeds to say "on most"."""
    if question.verb in ("usually", "reproduces", "measure") or not _agree(question, sample[-1]):
        return False
    if question.examples is not None:
        return False  # ties are normal there, and a rule has to judge them
    low, high = question.region
    alpha = question.alpha
    enough = (
        0.5 ** len(sample) < alpha if question.one_look else len(sample) >= seeds_for_most(alpha)
    )
    return (
        enough
        and len({experiment.code for experiment in question.experiments}) > 1
        and all(
            _agree(question, o) and low + o.rounding < o.value < high - o.rounding for o in sample
        )
        and all(abs(o.value - sample[0].value) <= o.rounding + sample[0].rounding for o in sample)
        and len({_pair(question, o)[0] for o in sample}) > 1
    )


def ignores_an_argument(question: Question, sample: list[Observation]) -> bool:
    """One function, called in two ways, gave the same on every seed."""
    code = {experiment.code for experiment in question.experiments}
    one_function = len({experiment.text for experiment in question.experiments}) > len(code) == 1
    return one_function and all(_agree(question, o) for o in sample)


def likely_cause(question: Question, sample: list[Observation]) -> str | None:
    """Of identical values that gave no verdict."""
    calls = list(dict.fromkeys(experiment.text for experiment in question.experiments))
    noun = question.noun
    if all(o.numbers == sample[0].numbers for o in sample):
        return f"No result varied with the {noun}. Check that {calls[0]} uses its {noun}."
    if not all(_agree(question, o) for o in sample):
        return None
    first, *others = question.experiments
    if any(other.code != first.code for other in others):
        return f"{' and '.join(calls)} agree on every {noun}, so there is no difference to show."
    if ignored := sorted({name for other in others for name in first.differing_arguments(other)}):
        return (
            f"{' and '.join(calls)} agree on every {noun}. Check that it uses {', '.join(ignored)}."
        )
    return "Both sides read the same result."


def _pair(question: Question, observation: Observation) -> tuple[float, ...]:
    """What is compared, whether written as `(a, b)`, as `(a - b, 0)` or as `a >= b`."""
    both_run = sum(bool(side.inputs) for side in question.sides) == 2
    return observation.sides if both_run else observation.operands


def _agree(question: Question, observation: Observation) -> bool:
    pair = _pair(question, observation)
    if len(pair) != 2:
        return False
    return pair[0] == pair[1] or abs(pair[0] - pair[1]) <= observation.rounding
