"""When a sample decides its question, and the check that the record keeps of it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace as replace_fields
from typing import Any

import numpy as np
from msgspec.structs import replace

from pytest_claims import units
from pytest_claims.checks import identical, remarks, yes_or_no
from pytest_claims.checks.naming import short_texts
from pytest_claims.checks.quantity import Quantity
from pytest_claims.checks.question import Question
from pytest_claims.checks.results_table import Decided
from pytest_claims.checks.sample import Observation
from pytest_claims.checks.values import rounding_in
from pytest_claims.checks.yes_or_no import SideValues
from pytest_claims.errors import ClaimError, explain
from pytest_claims.record import RULES, Check, Condition, as_ends
from pytest_claims.rules import Rule, ranges, rule_for
from pytest_claims.rules.best import RowSample
from pytest_claims.rules.fixed import BinomialTest
from pytest_claims.rules.sequences import OPEN, Interval, Values, leans_out_of, mean_and_spread
from pytest_claims.rules.verdicts import MOST_IDENTICAL, Conclusion, SequentialRule
from pytest_claims.seeds import MOST_SEEDS

# A look reads the whole sample. Beyond this many seeds the looks thin out, to keep time linear.
_SEEDS_WITH_EVERY_LOOK = 1024


class Aborted(Exception):
    """Deciding ended in an error. `check` holds what was known by then."""

    def __init__(self, check: Check, error: BaseException) -> None:
        if check.replay:
            error.add_note(f"Replay it with: {check.replay}")
        self.check, self.error = replace(check, verdict="error", error=explain(error)), error


def unanswered(question: Question) -> Check:
    betting = question.verb == "usually" or question.bounds
    test: Any = "exact" if question.is_yes_or_no else "betting" if betting else "t"
    test = "binomial" if question.verb == "usually" else test
    return Check(
        key=question.key,
        label=question.label,
        table=question.table,
        verb=question.verb,
        verdict=None,
        region=as_ends(question.region),
        alpha=question.alpha,
        rule=None if question.one_look or not question.alpha else "betting" if betting else "t",
        test=test if question.one_look else None,
        resolution=question.resolution,
        bounds=question.bounds,
        yes_or_no=question.is_yes_or_no,
        examples=_length_of_list(question),
        level=question.level,
        folds=question.folds,
        rules=RULES,
        min_seeds=question.min_seeds,
        least_seeds=question.least_seeds,
        max_seeds=question.max_seeds,
        printed=question.printed,
        sides=[str(side) for side in question.sides],
        short_sides=short_texts(question.sides),
        constants=[side.constant for side in question.sides],
        names=[side.name for side in question.sides],
        unit=None if question.verb == "usually" else _unit_of(question.sides),
    )


def _length_of_list(question: Question) -> int | None:
    lists = (e.examples for e in question.experiments if e.examples is not None)
    return next(map(len, lists), None)


def _unit_of(sides: Sequence[Quantity]) -> str | None:
    return units.shared([side.unit for side in sides])


def condition_of(question: Question, compared: Sequence[Values]) -> Condition | None:
    """`compared` has the values of the two quantities that a `usually` compares, if it does."""
    comparison = question.sides[0].comparison
    if question.verb != "usually" or not comparison or len(compared) != 2:
        return None
    symbol, sides = comparison
    with np.errstate(over="ignore"):
        differences = np.sort(compared[0] - compared[1])
    is_finite = np.isfinite(differences).all()
    compared_alone = replace_fields(question, verb="measure", sides=sides, region=OPEN)
    exact = yes_or_no.exact_question(compared_alone, SideValues(compared, False, 2))
    return Condition(
        symbol=symbol,
        sides=list(map(str, sides)),
        names=[side.name for side in sides],
        unit=_unit_of(sides),
        means=[mean_and_spread(np.sort(side))[0] for side in compared],
        short_sides=short_texts(sides),
        constants=[side.constant for side in sides],
        range=as_ends(ranges.range_of(differences, exact.bounds if exact else None, question.level))
        if is_finite
        else (None, None),
    )


def concluded(question: Question, found: Conclusion, quoted: Interval, sd: float | None) -> Check:
    """`quoted` is the ordinary range. For a measurement it is also the interval."""
    interval = quoted if question.verb == "measure" else found.interval
    return replace(
        unanswered(question),
        **found._asdict() | {"interval": as_ends(interval)},
        range=as_ends(quoted),
        sd=sd if sd is not None and math.isfinite(sd) else None,
    )


def concluded_on(question: Question, found: Conclusion, x: Values, read: SideValues) -> Check:
    """Of one sample, or of paired differences."""
    bounds = question.bounds if question.is_yes_or_no else None
    bounds = (0.0, 1.0) if question.verb == "usually" else bounds
    sd = ranges.standard_deviation(x) if len(x) > 1 else None
    check = concluded(
        question, found, ranges.range_of(x, bounds, question.level, question.folds), sd
    )
    check = replace(check, estimate=mean_and_spread(x)[0])
    if not question.is_yes_or_no:
        return check
    if question.verb == "measure" and len(question.sides) == 1 and bounds == (0, 1):
        check = replace(check, test="binomial")
    return as_yes_or_no(check, read, is_over_seeds=not (question.examples or question.is_recorded))


def as_yes_or_no(check: Check, read: SideValues, is_over_seeds: bool) -> Check:
    """Its values may rightly all be alike. Over seeds, a number that is 0 or 1 may be a count."""
    is_a_share = check.is_share or read.are_conditions or not is_over_seeds
    return replace(check, identical=False, unit=check.unit or (units.PERCENT * is_a_share or None))


def rule_of(q: Question) -> Rule:
    terms = q.verb, q.region, q.alpha, q.resolution, q.bounds
    return rule_for(*terms, q.one_look, q.is_yes_or_no, q.allows_for_skew, q.least_seeds, q.folds)


class _Tally:
    """A growing sample of trials as arrays, and the question that its values make of a check."""

    def __init__(self, question: Question, size: int) -> None:
        self._question, self._numbers = question, np.empty((1 + len(question.sides), size))
        self.sample: list[Observation] = []
        self.rounding, self._are_conditions, self._are_zero_or_one = 0.0, True, True

    def add(self, observation: Observation) -> None:
        self._numbers[:, len(self.sample)] = observation.value, *observation.sides
        self.sample.append(observation)
        self.rounding = max(self.rounding, observation.rounding)
        self._are_conditions &= observation.is_yes_or_no
        self._are_zero_or_one &= set(observation.operands) <= {0, 1}

    @property
    def x(self) -> Values:
        return self._numbers[0, : len(self.sample)]

    @property
    def read(self) -> SideValues:
        sides = list(self._numbers[1:, : len(self.sample)])
        operands = len(self.sample[0].operands)
        return SideValues(sides, self._are_conditions, operands, self._are_zero_or_one)

    def question(self) -> Question:
        question, read = self._question, self.read
        is_one_run = identical.is_one_run(question, self.sample)
        if not is_one_run and (exact := yes_or_no.exact_question(question, read)):
            return exact
        # Against a plain number, or a side that never varies, no second side cancels the skew.
        is_alone = any(np.ptp(side) <= 2 * self.rounding for side in read.sides)
        return replace_fields(
            question, allows_for_skew=is_alone or leans_out_of(question.region, self.x)
        )


def read_until_decided(
    question: Question, observations: Iterable[Observation], waiting: Callable[[int | None], None]
) -> None:
    """Take observations until the rule is satisfied, or there are no more.

    `waiting` is told the least number of seeds, whenever support waits for nothing else.
    """
    __tracebackhide__ = True
    tally, next_look = _Tally(question, len(question.seeds or ()) or question.max_seeds or 0), 1
    for count, observation in enumerate(observations, 1):
        tally.add(observation)
        if count >= next_look and question.alpha and not question.one_look:
            next_look = count + 1 + count // _SEEDS_WITH_EVERY_LOOK
            rule = rule_of(asked := tally.question())
            assert isinstance(rule, SequentialRule)
            rule = replace_fields(rule, least=max(rule.least, question.min_seeds or 0))
            if count >= (question.min_seeds or 0) and _may_stop(asked, rule, tally):
                return
            waiting(rule.least if rule.only_waits(tally.x, tally.rounding) else None)


def conclude(question: Question, sample: list[Observation], is_noisy: bool) -> Decided:
    """The verdict on a sample of trials, with the remarks on it."""
    tally = _Tally(question, len(sample))
    for observation in sample:
        tally.add(observation)
    question, x, read = tally.question(), tally.x, tally.read
    found = rule_of(question).conclude(x, tally.rounding)
    if question.verb == "usually" and identical.is_one_run(question, sample):
        found = Conclusion("inconclusive", identical=True)
    if found.identical and identical.is_evidence(question, sample):
        found = found._replace(verdict="supported")
    compared = list(np.array([o.compared for o in sample]).T)
    condition = condition_of(question, compared)
    is_varying = question.examples is None or not question.is_yes_or_no
    check = replace(
        concluded_on(question, found, x, read),
        seeds=[o.seed for o in sample],
        values=x.tolist(),
        means=[mean_and_spread(side)[0] for side in read.sides if len(read.sides) == 2],
        condition=condition,
        never_varied=never_varied(compared if condition else read.sides) if is_varying else [],
        notes=list(remarks.on_sample(question, sample, found, is_noisy)),
    )
    pairing = "the run's seeds" if question.examples is None else id(question.examples.items)
    return Decided(check, RowSample(x, pairing, tally.rounding))


def never_varied(sides: Sequence[Values]) -> list[bool]:
    """For each of two sides."""
    return [bool(len(x) > 1 and np.ptp(x) <= 2 * rounding_in(x[0])) for x in sides if sides[1:]]


def _may_stop(question: Question, rule: SequentialRule, tally: _Tally) -> bool:
    if question.verb == "usually" and identical.is_one_run(question, tally.sample):
        return len(tally.sample) >= MOST_IDENTICAL
    if not rule.is_decided(tally.x, tally.rounding):
        return False
    if question.examples is not None:  # a long run of ties is normal, and may yet end
        return not rule.is_stuck(tally.x, tally.rounding)
    # Sides that agree may yet differ on a rare seed, so they read the whole budget.
    return question.is_yes_or_no or not identical.is_evidence(question, tally.sample)


def refuse_undecidable(question: Question, rule: Rule, size: int) -> None:
    """A sample that could never give the verdict that the claim needs is not worth drawing."""
    if question.expects_refutation and question.verb != "measure":
        if not isinstance(rule, BinomialTest):
            return
        rule = BinomialTest(1 - rule.share, rule.alpha)
    if (fewest := rule.fewest_seeds()) is not None and fewest <= size:
        return
    given, noun, cure = f"A budget of max_seeds={size}", "seeds", ""
    if question.one_look:
        given = f"{size} recorded runs" if question.is_recorded else f"seeds={size}"
        noun, cure = "runs", " Use more, or a larger alpha."
    if question.examples is not None and size == len(question.examples):
        given, noun, cure = f"A list of {size} examples", "examples", " Use a longer one."
    needed = f"at least {fewest}" if fewest else f"over {MOST_SEEDS}"
    step = f" and resolution={question.resolution:g}" if question.resolution else ""
    aim = "refute" if question.expects_refutation else "support"
    refusal = ClaimError(
        f"{given} can never {aim} this check: at alpha {question.alpha:g}{step} it takes {needed} "
        f"{noun} even if every one agrees.{cure}"
    )
    raise Aborted(unanswered(question), refusal)
