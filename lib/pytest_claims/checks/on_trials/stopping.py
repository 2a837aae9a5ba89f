"""Deciding when a check on trials has read enough seeds.

Trials run only as their observations are asked for. So to stop asking is to stop the trials.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

from pytest_claims.checks.choose_rule import rule_of
from pytest_claims.checks.on_trials import identical
from pytest_claims.checks.on_trials.observation import Observation
from pytest_claims.checks.on_trials.tally import Tally
from pytest_claims.checks.question import Question
from pytest_claims.rules.verdicts import MAX_IDENTICAL, SequentialRule

__tracebackhide__ = True

# A look reads the whole sample, so a look after every seed takes quadratic time. Beyond this many
# seeds the looks thin out, to one for each further thousandth of the sample.
_SEEDS_WITH_EVERY_LOOK = 1024


def read_until_decided(
    question: Question,
    observations: Iterable[Observation],
    report_waiting: Callable[[int | None], None],
) -> None:
    """Take observations until the rule is satisfied, or until there are no more.

    `report_waiting` is called after each look that does not stop. If the check would be supported
    already, it gets the number of seeds before support, and otherwise None.
    """
    is_sequential = bool(question.alpha) and not question.one_look
    min_seeds = question.min_seeds or 0
    tally = Tally(question, capacity=_most_observations(question))
    next_look = 1
    for count, observation in enumerate(observations, start=1):
        tally.add(observation)
        if not is_sequential or count < next_look:
            continue
        next_look = count + 1 + count // _SEEDS_WITH_EVERY_LOOK
        fitted = tally.fitted_question()
        rule = _sequential_rule(fitted)
        if count >= min_seeds and _may_stop(fitted, rule, tally):
            return
        is_waiting = rule.only_waits(tally.values, tally.rounding)
        report_waiting(rule.least if is_waiting else None)


def _most_observations(question: Question) -> int:
    """Return how many observations the check may read: its fixed seeds, or its budget."""
    if question.seeds:
        return len(question.seeds)
    return question.max_seeds or 0


def _sequential_rule(question: Question) -> SequentialRule:
    """Return the question's rule, made to withhold support until `min_seeds` have been read."""
    rule = rule_of(question)
    assert isinstance(rule, SequentialRule)
    return replace(rule, least=max(rule.least, question.min_seeds or 0))


def _may_stop(question: Question, rule: SequentialRule, tally: Tally) -> bool:
    """Tell whether to stop reading. The rule says so, except where the values are all alike."""
    if question.verb == "usually" and identical.is_one_run(question, tally.observations):
        # One run, seen again and again, would look like a condition that always holds.
        return len(tally.observations) >= MAX_IDENTICAL
    if not rule.is_decided(tally.values, tally.rounding):
        return False
    if question.examples is not None:
        # The rule gives up on a long run of ties. On examples that is normal, and may yet end.
        return not rule.is_stuck(tally.values, tally.rounding)
    if question.is_yes_or_no:
        return True
    # Sides that have always agreed may yet differ on a rare seed, so they read the whole budget.
    return not identical.is_evidence_of_sameness(question, tally.observations)
