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

    Nothing is returned, since `observations` is lazy and fills the caller's sample as it is read. A
    check that is not sequential simply reads them all.

    `report_waiting` is called after each look that does not stop, for the progress display. If the
    check would be supported but for its seeds before support, it gets that number, and otherwise
    None.
    """
    # The alpha is 0 for `measure` and `reproduces`.
    is_sequential = bool(question.alpha) and not question.one_look
    min_seeds = question.min_seeds or 0
    tally = Tally(question, capacity=_most_observations(question))
    next_look = 1
    for count, observation in enumerate(observations, start=1):
        tally.add(observation)
        if not is_sequential or count < next_look:
            continue
        next_look = count + 1 + count // _SEEDS_WITH_EVERY_LOOK
        # The rule is chosen anew at each look, since it depends on the values so far: on whether
        # they are yes or no, and on their skew.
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
    seeds_before_support = max(rule.least, question.min_seeds or 0)
    return replace(rule, least=seeds_before_support)


def _may_stop(question: Question, rule: SequentialRule, tally: Tally) -> bool:
    """Tell whether to stop reading. The rule decides that, except where the values are all alike.

    A rule is "decided" once it has a verdict, or has given up on values that never vary.
    """
    if question.verb == "usually" and identical.is_one_run(question, tally.observations):
        # The experiment seems to ignore its seed, which the rule would take for a condition that
        # always holds. Read on in case it varies after all, and give up at `MAX_IDENTICAL` seeds.
        return len(tally.observations) >= MAX_IDENTICAL
    if not rule.is_decided(tally.values, tally.rounding):
        return False
    if question.examples is not None:
        # A rule is stuck if all values are the same. On examples a long run of ties is normal, and
        # may yet end, so the check reads on.
        return not rule.is_stuck(tally.values, tally.rounding)
    if question.is_yes_or_no:
        return True  # an exact rule can judge values that are all alike
    # Sides that have always agreed may yet differ on a rare seed, so they read the whole budget.
    return not identical.is_evidence_of_sameness(question, tally.observations)
