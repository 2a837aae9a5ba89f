"""Concluding a check on trials: the verdict on its whole sample, and the notes on that sample."""

import numpy as np
from msgspec.structs import replace

from pytest_claims.checks import remarks
from pytest_claims.checks.build_check import check_of_sample, describe_condition, never_varied
from pytest_claims.checks.choose_rule import rule_of
from pytest_claims.checks.decision import DecidedCheck
from pytest_claims.checks.on_trials import identical
from pytest_claims.checks.on_trials.observation import Observation
from pytest_claims.checks.on_trials.tally import Tally
from pytest_claims.checks.question import Question
from pytest_claims.record import Check
from pytest_claims.rules.best import CheckSample
from pytest_claims.rules.samples import Values, mean_and_spread
from pytest_claims.rules.verdicts import Conclusion

__tracebackhide__ = True


def conclude(question: Question, observations: list[Observation], is_noisy: bool) -> DecidedCheck:
    """Give the verdict on these observations, as a check with its values and notes.

    `is_noisy` says that the repeat has found noise. The first note then says so.
    """
    tally = Tally(question, capacity=len(observations))
    for observation in observations:
        tally.add(observation)
    question = tally.question_for_these_values()  # allows for values that are yes or no, or skewed
    conclusion = _conclusion(question, tally)

    check = check_of_sample(question, conclusion, tally.values, tally.side_values)
    check = replace(
        _with_sides_described(check, question, tally),
        seeds=[observation.seed for observation in observations],
        values=tally.values.tolist(),
        notes=_notes(question, observations, conclusion, is_noisy),
    )
    return DecidedCheck(check, CheckSample(tally.values, _id_of_draws(question), tally.rounding))


def _id_of_draws(question: Question) -> str | int:
    """Identify what the check has read: plain seeds, or a certain list of examples.

    Two cells of a table are compared in pairs if this is equal for them.
    """
    return "the run's seeds" if question.examples is None else id(question.examples.items)


def _conclusion(question: Question, tally: Tally) -> Conclusion:
    """Ask the rule, and overrule it in the two cases of identical values that it can't judge.

    `usually` is inconclusive if the experiment seems to ignore its seed. A comparison is supported
    if two different functions have agreed on every seed, and that is what it claims.
    """
    conclusion = rule_of(question).conclude(tally.values, tally.rounding)
    if question.verb == "usually" and identical.seems_to_ignore_seed(question, tally.observations):
        return Conclusion("inconclusive", identical=True)
    if conclusion.identical and identical.is_evidence_of_sameness(question, tally.observations):
        return conclusion._replace(verdict="supported")
    return conclusion


def _with_sides_described(check: Check, question: Question, tally: Tally) -> Check:
    """Fill in the check's `means`, `condition` and `never_varied`, which describe its sides."""
    sides = tally.side_values.sides
    parts_of_condition = _parts_of_condition(tally.observations)
    condition = describe_condition(question, parts_of_condition)
    check = replace(check, condition=condition)
    if len(sides) == 2:
        check = replace(check, means=[mean_and_spread(side)[0] for side in sides])

    if question.examples is not None and question.is_yes_or_no:
        return check  # a side that never varies is not suspicious: it may get every example right
    # In `usually(a > b)` the one side may rightly be always true, so look at `a` and `b` instead.
    should_vary = parts_of_condition if condition else sides
    return replace(check, never_varied=never_varied(should_vary))


def _parts_of_condition(observations: list[Observation]) -> list[Values]:
    """Return the values of `a` and those of `b` in `usually(a > b)`, or else an empty list."""
    pair_on_each_seed = np.array([observation.compared for observation in observations])
    return list(pair_on_each_seed.T)


def _notes(
    question: Question, observations: list[Observation], conclusion: Conclusion, is_noisy: bool
) -> list[str]:
    """List what a reader should know of the sample: its noise, skew, ties and margin."""
    notes = _notes_on_spread(question, observations, conclusion, is_noisy)
    if _has_suspicious_ties(question, observations, conclusion):
        cause = identical.likely_cause(question, observations)
        if cause:
            notes.append(cause)
    if question.verb != "usually":  # that verb has no margin
        # A margin far beyond every number that was read is probably in the wrong unit.
        largest = max(_largest_number(observation) for observation in observations)
        notes += remarks.on_margin(question, largest, conclusion)
    return notes


def _notes_on_spread(
    question: Question, observations: list[Observation], conclusion: Conclusion, is_noisy: bool
) -> list[str]:
    """Return a list with one note on noise and skew, or an empty list.

    The two go into one note, since timings usually have both.
    """
    sentences = []
    if is_noisy:
        sentences.append(_note_on_noise(question))
    if not conclusion.identical:
        values = np.array([observation.value for observation in observations])
        sentences += remarks.on_skew(question, values)
    return [" ".join(sentences)] if sentences else []


def _note_on_noise(question: Question) -> str:
    """Write the note for an experiment that gives another result each time that it is run."""
    if question.examples is not None:
        return "Not repeatable: an example got another answer when asked again, as sampled ones do."
    return (
        "Not repeatable: one seed gives another result in each new process, as timings and some "
        f"GPU operations do. {remarks.ON_TIMINGS} If it should not vary, find the generator that "
        "the seed misses."
    )


def _has_suspicious_ties(
    question: Question, observations: list[Observation], conclusion: Conclusion
) -> bool:
    """Tell whether the values are alike in a way that suggests an ignored seed or argument.

    There are two signs. An exact rule does not notice identical values, so there the sign is that
    different calls of one function have always agreed. Otherwise it is that the rule has found the
    values identical, unless they have supported the check or are a yes or no, which often ties.
    """
    has_exact_rule = question.is_yes_or_no or question.verb == "usually"
    if has_exact_rule and identical.ignores_an_argument(question, observations):
        return True
    return conclusion.identical and conclusion.verdict != "supported" and not question.is_yes_or_no


def _largest_number(observation: Observation) -> float:
    """Return the greatest absolute value among an observation's sides and operands."""
    return max(abs(number) for number in observation.sides + observation.operands)
