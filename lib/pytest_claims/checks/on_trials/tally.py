"""A check's observations as arrays, which is the form in which a rule takes them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pytest_claims.checks.on_trials import identical
from pytest_claims.checks.on_trials.observation import Observation
from pytest_claims.checks.question import Question
from pytest_claims.checks.yes_or_no import YesOrNoEvidence, exact_question
from pytest_claims.rules.samples import Values, has_tail_towards_boundary, is_constant

__tracebackhide__ = True


class Tally:
    """Collects observations in arrays, and adapts the question to their kind of values.

    A rule is asked after every seed, so the arrays are allocated once and filled as seeds arrive.

    Attributes
    ----------
    observations
        All that have been added, in order.
    rounding
        The largest rounding of any of them.
    """

    def __init__(self, question: Question, capacity: int) -> None:
        """Make room for `capacity` observations."""
        self.observations: list[Observation] = []
        self.rounding = 0.0
        self._question = question
        self._values = np.empty(capacity)
        self._sides = np.empty((len(question.sides), capacity))  # a row for each side
        self._are_conditions = True  # whether the varying sides have only given True or False
        self._are_operands_zero_or_one = True  # whether the raw values have all been 0 or 1

    def add(self, observation: Observation) -> None:
        """Append an observation, and update what is known of the whole sample."""
        position = len(self.observations)
        self._values[position] = observation.value
        self._sides[:, position] = observation.sides
        self.observations.append(observation)
        self.rounding = max(self.rounding, observation.rounding)
        if not observation.is_condition:
            self._are_conditions = False
        if any(operand not in (0, 1) for operand in observation.operands):
            self._are_operands_zero_or_one = False

    @property
    def values(self) -> Values:
        """The value of each observation: its first side, less any second."""
        return self._values[: len(self.observations)]

    @property
    def values_by_side(self) -> list[Values]:
        """The values of each side by itself."""
        return list(self._sides[:, : len(self.observations)])

    @property
    def yes_or_no_evidence(self) -> YesOrNoEvidence:
        """The facts that show whether the sides are yes or no."""
        return YesOrNoEvidence(
            values_by_side=self.values_by_side,
            are_conditions=self._are_conditions,
            operand_count=len(self.observations[0].operands),
            are_operands_zero_or_one=self._are_operands_zero_or_one,
        )

    def question_for_these_values(self) -> Question:
        """Return the question, adapted to the values that have been added so far.

        Values that are yes or no get an exact rule. For any others, the question says whether the
        interval must allow for skew.
        """
        question = self._question
        evidence = self.yes_or_no_evidence
        # An experiment that ignores its seed may give 1 every time. That is one result, which an
        # exact rule would count as many independent wins.
        may_use_exact_rule = not identical.seems_to_ignore_seed(question, self.observations)
        if may_use_exact_rule:
            exact = exact_question(question, evidence)  # None unless the values are yes or no
            if exact is not None:
                return exact
        return replace(
            question, allows_for_skew=self._needs_skew_allowance(evidence.values_by_side)
        )

    def _needs_skew_allowance(self, values_by_side: Sequence[Values]) -> bool:
        """Tell whether the interval should be widened, in case the values are skewed.

        It should if a side is constant, or if the values have a long tail that points
        towards a boundary of the claimed region.
        """
        # The skews of two varying sides tend to cancel in their difference, but against a constant
        # side they don't.
        if any(is_constant(side, self.rounding) for side in values_by_side):
            return True
        # For the claim "above 0", such a tail is a few very low values. A sample that has met too
        # few of them looks better than it should.
        return has_tail_towards_boundary(self._question.region, self.values)
