"""Deciding when a check on trials has read enough seeds.

Trials run only as their observations are asked for. So to stop asking is to stop the trials.
"""

from collections.abc import Iterable
from dataclasses import replace

from pytest_claims.checks.choose_rule import rule_of
from pytest_claims.checks.on_trials import identical
from pytest_claims.checks.on_trials.announcer import Announcer
from pytest_claims.checks.on_trials.observation import Observation
from pytest_claims.checks.on_trials.tally import Tally
from pytest_claims.checks.question import Question
from pytest_claims.rules.verdicts import MAX_IDENTICAL, SequentialRule

__tracebackhide__ = True

# A look reads the whole sample, so a look after every seed takes quadratic time. Beyond this many
# seeds the looks thin out, to one for each further thousandth of the sample.
_SEEDS_WITH_EVERY_LOOK = 1024


def read_until_decided(
    question: Question, observations: Iterable[Observation], announcer: Announcer
) -> None:
    """Read observations until the rule is satisfied, or until there are no more.

    Only a sequential rule can stop early. Nothing is returned: `observations` is lazy, and adds
    each observation to the caller's sample as it is read.
    """
    is_sequential = question.is_sequential
    tally = Tally(question, capacity=_most_observations(question))
    next_look = 1
    for count, observation in enumerate(observations, start=1):
        tally.add(observation)
        if is_sequential and count >= next_look:
            has_enough = _look_and_announce(tally, announcer)
            if has_enough:
                return
            next_look = _next_look_after(count)


def _look_and_announce(tally: Tally, announcer: Announcer) -> bool:
    """Ask the rule whether to stop, and return True if so.

    Otherwise tell the progress display whether the check is only waiting for more seeds.
    """
    # The rule is chosen anew at each look, since it depends on the values so far: on whether they
    # are yes or no, and on their skew.
    question = tally.question_for_these_values()
    rule = _sequential_rule(question)
    has_min_seeds = len(tally.observations) >= (question.min_seeds or 0)
    if has_min_seeds and _may_stop(question, rule, tally):
        return True
    announcer.note_seeds_awaited(_seeds_awaited(rule, tally))
    return False


def _seeds_awaited(rule: SequentialRule, tally: Tally) -> int | None:
    """Return how many seeds support needs, if the sample would be supported but for its size.

    Return None if the check is reading on because its evidence is not clear yet.
    """
    if rule.only_waits_for_seeds(tally.values, tally.rounding):
        return rule.seeds_before_support
    return None


def _next_look_after(count: int) -> int:
    """Return the sample size of the next look: 11 after 10, but 2051 after 2048."""
    skipped_seeds = count // _SEEDS_WITH_EVERY_LOOK
    return count + 1 + skipped_seeds


def _most_observations(question: Question) -> int:
    """Return how many observations the check may read: its fixed seeds, or its budget."""
    if question.seeds:
        return len(question.seeds)
    return question.max_seeds or 0


def _sequential_rule(question: Question) -> SequentialRule:
    """Return the question's rule, with its seeds before support raised to `min_seeds`.

    The progress display gets its number from the rule, and so shows a wait for `min_seeds` too.
    """
    rule = rule_of(question)
    assert isinstance(rule, SequentialRule)
    seeds_before_support = max(rule.seeds_before_support, question.min_seeds or 0)
    return replace(rule, seeds_before_support=seeds_before_support)


def _may_stop(question: Question, rule: SequentialRule, tally: Tally) -> bool:
    """Tell whether the check may stop reading seeds.

    It may if the rule has a verdict, or gives up because the values never vary. Some checks with
    such values read on all the same, in case a different value turns up.
    """
    if question.verb == "usually" and identical.seems_to_ignore_seed(question, tally.observations):
        # The experiment seems to ignore its seed, which the rule would take for a condition that
        # always holds. Read on in case it varies after all, and give up at `MAX_IDENTICAL` seeds.
        return len(tally.observations) >= MAX_IDENTICAL
    has_verdict_or_gives_up = rule.is_decided(tally.values, tally.rounding)
    return has_verdict_or_gives_up and not _awaits_a_different_value(question, rule, tally)


def _awaits_a_different_value(question: Question, rule: SequentialRule, tally: Tally) -> bool:
    """Tell whether to read on although the rule would stop, because a tie may yet be broken.

    That is so in two cases: on examples that have all tied, and for two functions that have agreed
    on every seed.
    """
    if question.examples is not None:
        # The rule gives up on values that are all the same, but many examples in a row may tie.
        are_all_values_the_same = rule.is_stuck(tally.values, tally.rounding)
        return are_all_values_the_same
    if question.is_yes_or_no:
        return False  # an exact rule can judge values that are all alike
    # Sides that have always agreed may yet differ on a rare seed, so they read the whole budget.
    return identical.is_evidence_of_sameness(question, tally.observations)
