"""Concluding a check on trials: the verdict on its whole sample, and the notes on that sample."""

import numpy as np
from msgspec.structs import replace

from pytest_claims.checks import remarks
from pytest_claims.checks.build_check import check_of_sample, never_varied
from pytest_claims.checks.choose_rule import rule_of
from pytest_claims.checks.conditions import describe_condition
from pytest_claims.checks.decision import DecidedCheck
from pytest_claims.checks.on_trials import identical
from pytest_claims.checks.on_trials.observation import Observation
from pytest_claims.checks.on_trials.tally import Tally
from pytest_claims.checks.question import Question
from pytest_claims.rules.best import CheckSample
from pytest_claims.rules.samples import Values, mean_and_spread
from pytest_claims.rules.verdicts import Conclusion

__tracebackhide__ = True


class ConcludedSample:
    """A finished sample with its conclusion, from which its check and its notes are made.

    Attributes
    ----------
    conclusion
        The verdict on the sample, with its interval.
    """

    def __init__(self, question: Question, observations: list[Observation]) -> None:
        """Judge the observations, after adapting the question to their kind of values.

        Values that are yes or no get an exact rule, and values that may be skewed a wider interval.
        """
        self._observations = observations
        self._tally = Tally(question, capacity=len(observations))
        for observation in observations:
            self._tally.add(observation)
        self._question = self._tally.question_for_these_values()
        self.conclusion = _conclude(self._question, self._tally)

    def decided_check(self) -> DecidedCheck:
        """Make the check with its verdict, its values and the facts on its sides, but no notes."""
        question = self._question
        tally = self._tally
        values_of_a_and_b = _compared_values(self._observations)
        condition = describe_condition(question, values_of_a_and_b)
        # In `usually(a > b)` the condition may rightly be always true, but `a` and `b` should vary.
        values_that_should_vary = values_of_a_and_b if condition else tally.values_by_side
        check = replace(
            check_of_sample(question, self.conclusion, tally.values, tally.yes_or_no_evidence),
            seeds=[observation.seed for observation in self._observations],
            values=tally.values.tolist(),
            means=_means_of_two_sides(tally.values_by_side),
            condition=condition,
            never_varied=[]
            if _may_get_all_right(question)
            else never_varied(values_that_should_vary),
        )
        return DecidedCheck(
            check, CheckSample(tally.values, _id_of_draws(question), tally.rounding)
        )

    def notes_on_noise_and_skew(self, *, is_noisy: bool) -> list[str]:
        """Return one note or none. Noise and skew share a note, since timings usually have both."""
        sentences = []
        if is_noisy:
            sentences.append(_note_on_noise(self._question))
        if not self.conclusion.identical:
            sentences += remarks.on_skew(self._question, self._tally.values)
        return [" ".join(sentences)] if sentences else []

    def notes_on_ties(self, *, results_vary: bool) -> list[str]:
        """Return a note on the likely cause of suspicious ties, or none.

        `results_vary` says that the trials' results differ between seeds, if only in a field that
        the check does not read.
        """
        if not self._has_suspicious_ties():
            return []
        note = identical.likely_cause(self._question, self._observations, results_vary=results_vary)
        return [note] if note else []

    def _has_suspicious_ties(self) -> bool:
        """Tell whether the values are alike in a way that suggests an ignored seed or argument."""
        question = self._question
        if question.is_yes_or_no:
            # Such values often tie, so only one function that ties with itself is suspicious.
            return identical.ignores_an_argument(question, self._observations)
        if question.verb == "usually" and identical.ignores_an_argument(
            question, self._observations
        ):
            return True  # in `usually(a >= b)`, ties of `a` and `b` count towards support
        # Identical values that support the check are just what was claimed, as by `equal`.
        return self.conclusion.identical and self.conclusion.verdict != "supported"

    def notes_on_margin(self) -> list[str]:
        """Return a note if the margin is far beyond every number that was read, or else none."""
        if self._question.verb == "usually":
            return []  # that verb has no margin
        largest = max(_largest_number(observation) for observation in self._observations)
        return remarks.on_margin(self._question, largest, self.conclusion)


def _conclude(question: Question, tally: Tally) -> Conclusion:
    """Return the rule's conclusion, except in two cases of identical values that mislead a rule."""
    # If the seed is ignored, a condition that always holds has in truth held in only one run.
    if question.verb == "usually" and identical.seems_to_ignore_seed(question, tally.observations):
        return Conclusion("inconclusive", identical=True)
    conclusion = rule_of(question).conclude(tally.values, tally.rounding)
    # A rule gives no verdict on differences that are all 0. But if two different functions have
    # agreed on every seed, that is what `equal` and its like claim.
    if conclusion.identical and identical.is_evidence_of_sameness(question, tally.observations):
        return conclusion._replace(verdict="supported")
    return conclusion


def _may_get_all_right(question: Question) -> bool:
    """Tell whether each example is scored yes or no, so that a side may rightly never vary."""
    return question.examples is not None and question.is_yes_or_no


def _id_of_draws(question: Question) -> str | int:
    """Return an id that is equal for two checks if they read the same seeds or the same examples.

    Two cells of a table with equal ids are compared in pairs. All checks on seeds share one fixed
    id. A check on examples has the `id` of its list of examples.
    """
    return "the run's seeds" if question.examples is None else id(question.examples.items)


def _compared_values(observations: list[Observation]) -> list[Values]:
    """Return an array of the values of `a` and one of the values of `b`, in `usually(a > b)`.

    In any other check, each observation's `compared` is empty, and so is the list returned.
    """
    pair_on_each_seed = np.array([observation.compared for observation in observations])
    return list(pair_on_each_seed.T)


def _means_of_two_sides(sides: list[Values]) -> list[float]:
    """Return the mean of each side, or an empty list if there is only one side."""
    if len(sides) != 2:
        return []
    return [mean for mean, _spread in map(mean_and_spread, sides)]


def _note_on_noise(question: Question) -> str:
    """Write the note for an experiment that gives another result each time that it is run."""
    if question.examples is not None:
        return "Not repeatable: an example got another answer when asked again, as sampled ones do."
    return (
        "Not repeatable: one seed gives another result in each new process, as timings and some "
        f"GPU operations do. {remarks.ON_TIMINGS} If it should not vary, find the generator that "
        "the seed misses."
    )


def _largest_number(observation: Observation) -> float:
    """Return the greatest absolute value among an observation's sides and operands."""
    return max(abs(number) for number in observation.sides + observation.operands)
