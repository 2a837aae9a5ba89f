"""The statistics. A `Rule` says when a sample is enough, and what the sample shows.

Everything here is a pure function of numbers, and knows nothing of trials, files or pytest.
docs/explanations/statistics.md gives the formulas.

Start with `rule_for` below, which picks a check's rule.

- `samples` has the basic types, and the mean, spread and skew of a sample.
- `sequences` has the intervals that may be looked at after every seed.
- `verdicts` makes a `SequentialRule` of such an interval, and defines a rule's `Conclusion`.
- `fixed` has the rules for one look. They get their p-values from `p_values`, or for a yes or no
  from `exact`.
- `estimate` gives the error of a mean of groups or folds, and `across` that of a mean of tasks.
- `jackknife` gives the error of a metric, `scores` its interval, and `medians` a quantile's error.
- `ranges` has the ordinary intervals that reports quote.
- `best` decides which cells of a table are bold, and `ranks` how its rows rank.
- `bisection` has the two searches that the others share.
"""

from typing import Protocol

from pytest_claims.rules.fixed import BinomialTest, BoundedTest, ExactTest, TTest
from pytest_claims.rules.samples import Interval, Values
from pytest_claims.rules.sequences import BettingSequence, TSequence
from pytest_claims.rules.verdicts import Conclusion, FixedSeedsRule, NoVerdictRule, SequentialRule


class Rule(Protocol):
    """A statistical test of a sample `x`.

    Each value may be off by `rounding`, and a difference that small is never evidence.
    """

    def fewest_seeds(self) -> int | None:
        """Return the size of the smallest sample that could give support, or None if none could."""

    def is_decided(self, x: Values, rounding: float) -> bool:
        """Say whether the check may stop reading seeds. A rule for one look never says so."""

    def conclude(self, x: Values, rounding: float) -> Conclusion:
        """Give the verdict on the whole sample."""


def rule_for(
    verb: str,
    region: Interval,
    alpha: float,
    resolution: float | None,
    bounds: Interval | None,
    one_look: bool = False,
    is_yes_or_no: bool = False,
    allows_for_skew: bool = False,
    seeds_before_support: int | None = None,
) -> Rule:
    """Choose the rule for a check.

    `measure` and `reproduces` get rules that infer nothing. Any other verb gets a test for one
    look, or else a sequential rule. A sequential rule uses the betting sequence for values with
    known bounds, such as the zeros and ones of `usually`, and the t sequence for other values.

    Parameters
    ----------
    verb, region, alpha
        What the check claims, and its chance of a wrong verdict.
    resolution
        The step of a discrete metric, if the author has given it.
    bounds
        The least and the greatest possible value, if they are known.
    one_look
        Whether the size of the sample was fixed beforehand.
    is_yes_or_no
        Whether the values are a yes or no, or the difference of two.
    allows_for_skew
        Whether a sequential t rule widens its interval for skewed values.
    seeds_before_support
        How many seeds a sequential rule on a mean must read before it may support the claim.
    """
    if verb == "measure":
        return NoVerdictRule()
    if verb == "reproduces":
        return FixedSeedsRule(region)
    if one_look:
        return _rule_for_one_look(verb, region, alpha, resolution, bounds, is_yes_or_no)
    if verb == "usually":
        return _sequential_rule_for_share(region, alpha)
    sequence = _sequence_for_mean(bounds, resolution, allows_for_skew)
    return SequentialRule(
        sequence,
        region,
        alpha,
        # Identical values suggest an ignored seed, so they get no verdict. A yes or no is exempt,
        # since it may well be the same on every seed.
        needs_spread=not is_yes_or_no,
        seeds_before_support=seeds_before_support or 0,
    )


def _sequential_rule_for_share(region: Interval, alpha: float) -> SequentialRule:
    """Return the sequential rule of `usually`, whose values are 1 for a yes and 0 for a no.

    A condition may well hold on every seed, so the rule gives a verdict even if no value differs.
    """
    between_zero_and_one = BettingSequence()  # these are its default bounds
    return SequentialRule(between_zero_and_one, region, alpha, needs_spread=False)


def _sequence_for_mean(
    bounds: Interval | None, resolution: float | None, allows_for_skew: bool
) -> BettingSequence | TSequence:
    """Return the betting sequence if the values have known bounds, and otherwise the t sequence."""
    if bounds:
        return BettingSequence(*bounds)
    return TSequence(resolution or 0.0, allows_for_skew)


def _rule_for_one_look(
    verb: str,
    region: Interval,
    alpha: float,
    resolution: float | None,
    bounds: Interval | None,
    is_yes_or_no: bool,
) -> Rule:
    """Choose the test for a sample whose size was fixed beforehand. `rule_for` has the parameters.

    - `usually` gets the binomial test.
    - Any other yes or no gets an exact test. Its `bounds` are always known, such as -1 and 1 for
      the difference of two.
    - Other values with known bounds get a test that rests on those bounds.
    - The rest get the t test.
    """
    if verb == "usually":
        return BinomialTest(share=region[0], alpha=alpha)  # the region starts at the share
    if bounds and is_yes_or_no:
        return ExactTest(bounds, region, alpha)
    if bounds:
        return BoundedTest(BettingSequence(*bounds), region, alpha)
    return TTest(region, alpha, resolution or 0.0)
