"""Interpreting a sample whose values are the same on every seed.

The problem: values that never vary have a standard error of 0, and so would decide any check.
Usually they are no evidence at all. The experiment ignores its seed, so that many seeds are one
run, or it ignores the argument in which the two sides differ. The t rule therefore gives no
verdict on them. But sometimes they are just what is claimed: after a refactoring, the old and the
new function should agree on every seed.

The approach: a rule sees only the differences of the sides. The functions here also look at the
raw numbers behind those, and at which functions the sides call, and so tell the cases apart.

The "raw numbers" of an observation are all that it has read of the trials' results, before any
arithmetic: its operands, and the arguments of the author's functions in `map` and `combine`.

The limits: two functions that have always agreed may still differ on a rare seed, so such a check
reads its whole budget. The causes that are named are guesses, and only go into notes.
"""

import math
from collections.abc import Sequence

from pytest_claims.checks.on_trials.observation import Observation
from pytest_claims.checks.question import Question
from pytest_claims.rules.verdicts import fewest_seeds_to_show_a_majority

# The numbers that a working experiment may give on every seed: a no, a yes, and a diverged run.
_MAY_BE_CONSTANT = {0, 1, math.inf, -math.inf}


def seems_to_ignore_seed(question: Question, observations: Sequence[Observation]) -> bool:
    """Tell whether the sample is in effect a single run, as it is when the seed is ignored.

    That is so if the raw numbers are the same on every seed, and a working experiment would hardly
    give them.
    """
    if question.examples is not None:
        return False  # many examples may rightly get the same score
    return _never_varies(observations) and not _may_rightly_be_constant(question, observations[0])


def _may_rightly_be_constant(question: Question, observation: Observation) -> bool:
    """Tell whether a working experiment may give this observation on every seed.

    A condition may, as in `usually(converged)`. So may a side that always succeeds, against one
    that always fails.
    """
    is_only_yes_no_or_diverged = set(observation.raw_numbers) <= _MAY_BE_CONSTANT
    if not is_only_yes_no_or_diverged:
        return False
    is_condition = question.verb == "usually" or observation.is_condition
    is_yes_against_no = _compared_numbers(question, observation) in ((1, 0), (0, 1))
    return is_condition or is_yes_against_no


def is_evidence_of_sameness(question: Question, observations: Sequence[Observation]) -> bool:
    """Tell whether two different functions have agreed on enough seeds to support the check.

    An example is `equal(refactored, original, within=0.01)`, if both always give the same loss. No
    rule gives a verdict there, since the differences never vary.
    """
    if question.verb in ("usually", "reproduces", "measure"):
        return False  # these verbs do not test the difference of two sides
    if question.examples is not None:
        return False  # ties are normal there, and a rule has to judge them
    if not _sides_agree(question, observations[-1]):
        return False  # most samples end here, without a pass over all their seeds
    if not _shows_ties_on_most_seeds(question, tie_count=len(observations)):
        return False  # even if every seed is a tie, there are too few of them
    if _count_functions(question) <= 1:
        return False  # one function may tie with itself only because it ignores an argument
    if not _sides_always_agree(question, observations):
        return False
    if not _are_values_equal_and_in_region(question, observations):
        return False  # a tie is not what the check claims, as in `greater(a, b)`
    # If the sides never vary either, the seed may be ignored, and all seeds are then one run.
    return _first_side_varies(question, observations)


def ignores_an_argument(question: Question, observations: Sequence[Observation]) -> bool:
    """Tell whether one function, called in different ways, gave the same on every seed."""
    calls = {experiment.text for experiment in question.experiments}
    return (
        _count_functions(question) == 1
        and len(calls) > 1
        and _sides_always_agree(question, observations)
    )


def likely_cause(
    question: Question, observations: Sequence[Observation], *, results_vary: bool
) -> str | None:
    """Write a note on why the values are identical, or return None if no cause suggests itself.

    `results_vary` says that the whole results differ between seeds, maybe in a part that the check
    does not read.
    """
    if _never_varies(observations):
        return _note_on_constant_numbers(question, results_vary=results_vary)
    if _sides_always_agree(question, observations):
        return _note_on_agreeing_sides(question)
    return None


def _note_on_constant_numbers(question: Question, *, results_vary: bool) -> str | None:
    """Write any note that is due if a check has read the same raw numbers on every seed."""
    noun = question.noun
    if not results_vary:
        call = question.experiments[0].text
        return f"No result varied with the {noun}. Check that {call} uses its {noun}."
    if question.verb == "measure":
        return None  # a score may be constant by nature, as is the recall of "always say no"
    return f"What this check reads is the same on every {noun}. Only the rest of a result varies."


def _note_on_agreeing_sides(question: Question) -> str:
    """Write the note for two sides that vary from seed to seed, and always tie."""
    calls = dict.fromkeys(experiment.text for experiment in question.experiments)
    agreement = f"{' and '.join(calls)} agree on every {question.noun}"
    if _count_functions(question) > 1:
        return f"{agreement}, so there is no difference to show."
    # Both sides call one function, so it seems to ignore the arguments in which they differ.
    ignored = _differing_arguments(question)
    if ignored:
        return f"{agreement}. Check that it uses {', '.join(ignored)}."
    return "Both sides read the same result."  # not even the arguments differ


def _never_varies(observations: Sequence[Observation]) -> bool:
    """Tell whether all observations have exactly the same raw numbers."""
    first = observations[0].raw_numbers
    return all(observation.raw_numbers == first for observation in observations)


def _compared_numbers(question: Question, observation: Observation) -> tuple[float, ...]:
    """Return the numbers that the check sets against each other on one seed, usually two.

    In `greater(a, b)` they are the two sides. If only one side varies, they are that side's
    operands: `a` and `b` in `greater(a - b, 0)` or `usually(a >= b)`, but only `a` in `greater(a,
    0)`.
    """
    return observation.sides if len(question.varying_sides) == 2 else observation.operands


def _sides_agree(question: Question, observation: Observation) -> bool:
    """Tell whether the check compares two numbers, and they tie on this seed."""
    numbers = _compared_numbers(question, observation)
    if len(numbers) != 2:
        return False
    a, b = numbers
    return a == b or abs(a - b) <= observation.rounding  # `==` is for two infinities


def _sides_always_agree(question: Question, observations: Sequence[Observation]) -> bool:
    return all(_sides_agree(question, observation) for observation in observations)


def _first_side_varies(question: Question, observations: Sequence[Observation]) -> bool:
    """Tell whether `a`, the first of the compared numbers, differs between seeds."""
    values = {_compared_numbers(question, observation)[0] for observation in observations}
    return len(values) > 1


def _shows_ties_on_most_seeds(question: Question, tie_count: int) -> bool:
    """Tell whether `tie_count` ties in a row show, at alpha, that the sides tie on most seeds.

    This is a sign test. If only half of all seeds tied, 5 ties in a row would have a chance of 1 in
    32, which is below an alpha of 0.05.
    """
    if question.one_look:
        chance_if_only_half_tie = 0.5**tie_count
        return chance_if_only_half_tie < question.alpha
    # This is the same test, in a form that is valid at every look.
    return tie_count >= fewest_seeds_to_show_a_majority(question.alpha)


def _are_values_equal_and_in_region(
    question: Question, observations: Sequence[Observation]
) -> bool:
    """Tell whether all values are the same, and inside the region, allowing for their rounding."""
    low, high = question.region
    first = observations[0]
    for observation in observations:
        rounding = observation.rounding
        is_inside = low + rounding < observation.value < high - rounding
        is_like_first = abs(observation.value - first.value) <= rounding + first.rounding
        if not (is_inside and is_like_first):
            return False
    return True


def _count_functions(question: Question) -> int:
    """Count the different pieces of code that the experiments run.

    `train(relu)` and `train(tanh)` are two, since a function that is an argument counts as code.
    """
    return len({experiment.code_ids for experiment in question.experiments})


def _differing_arguments(question: Question) -> list[str]:
    """List the names of the arguments in which any experiment differs from the first."""
    first, *others = question.experiments
    names: set[str] = set()
    for other in others:
        names.update(first.differing_arguments(other))
    return sorted(names)
