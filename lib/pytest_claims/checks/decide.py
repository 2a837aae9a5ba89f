"""When a sample decides its question, and the check that the record keeps of it."""

import math
from collections.abc import Iterable, Sequence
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
from pytest_claims.errors import ClaimError, explain
from pytest_claims.record import Check, Condition, as_ends
from pytest_claims.rules import Rule, ranges, rule_for
from pytest_claims.rules.best import RowSample
from pytest_claims.rules.fixed import BinomialTest
from pytest_claims.rules.sequences import Interval, Values, mean_and_spread
from pytest_claims.rules.verdicts import Conclusion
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
    test: Any = "binomial" if question.verb == "usually" else "betting" if betting else "t"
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
        min_seeds=question.min_seeds,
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
    return Condition(
        symbol=symbol,
        sides=list(map(str, sides)),
        names=[side.name for side in sides],
        unit=_unit_of(sides),
        means=[mean_and_spread(np.sort(side))[0] for side in compared],
        short_sides=short_texts(sides),
        constants=[side.constant for side in sides],
        range=as_ends(ranges.mean_range(differences, question.level))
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


def concluded_on(question: Question, found: Conclusion, x: Values, is_yes_or_no: bool) -> Check:
    """Of one sample, or of paired differences."""
    measures_a_share = question.verb == "measure" and is_yes_or_no and len(question.sides) == 1
    is_share = measures_a_share or question.verb == "usually"
    sd = ranges.standard_deviation(x) if len(x) > 1 else None
    check = concluded(question, found, ranges.range_of(x, is_share, question.level), sd)
    check = replace(check, estimate=mean_and_spread(x)[0])
    if question.is_yes_or_no and question.bounds:
        is_one_side = not all(side.inputs for side in question.sides)
        quoted = ranges.yes_or_no_range(x, question.bounds, is_one_side, question.level)
        check = replace(check, range=as_ends(quoted))
        is_yes_or_no |= not is_one_side
    if question.examples is not None and is_yes_or_no and question.verb != "usually":
        check = replace(check, unit=check.unit or units.PERCENT)
    if measures_a_share:
        return replace(check, test="binomial", identical=False, unit=check.unit or units.PERCENT)
    return check


def rule_of(q: Question) -> Rule:
    return rule_for(q.verb, q.region, q.alpha, q.resolution, q.bounds, q.one_look, q.is_yes_or_no)


def read_until_decided(question: Question, observations: Iterable[Observation]) -> None:
    """Take observations until the rule is satisfied, or there are no more."""
    __tracebackhide__ = True
    values = np.empty(len(question.seeds or ()) or question.max_seeds or 0)
    sample, asked, rounding, next_look = list[Observation](), question, 0.0, 1
    for observation in observations:
        values[len(sample)] = observation.value
        sample.append(observation)
        rounding = max(rounding, observation.rounding)
        if len(sample) == 1:
            asked = yes_or_no.question_for(question, observation) or question
        elif asked is not question and not yes_or_no.suits(question, sample[0], observation):
            asked = question
        if len(sample) >= max(next_look, asked.min_seeds or 0) and not question.one_look:
            next_look = len(sample) + 1 + len(sample) // _SEEDS_WITH_EVERY_LOOK
            if _may_stop(asked, sample, values[: len(sample)], rounding):
                return


def conclude(question: Question, sample: list[Observation], is_noisy: bool) -> Decided:
    """The verdict on a sample of trials, with the remarks on it."""
    if all(yes_or_no.suits(question, sample[0], observation) for observation in sample):
        question = yes_or_no.question_for(question, sample[0]) or question
    x = np.array([o.value for o in sample])
    found = rule_of(question).conclude(x, rounding := max(o.rounding for o in sample))
    if found.identical and identical.is_evidence(question, sample):
        found = found._replace(verdict="supported")
    sides = np.array([o.sides for o in sample]).T
    check = replace(
        concluded_on(question, found, x, all(o.is_yes_or_no for o in sample)),
        seeds=[o.seed for o in sample],
        values=x.tolist(),
        means=[mean_and_spread(side)[0] for side in sides if len(sides) == 2],
        condition=condition_of(question, list(np.array([o.compared for o in sample]).T)),
        notes=list(remarks.on_sample(question, sample, found, is_noisy)),
    )
    pairing = "the run's seeds" if question.examples is None else id(question.examples.items)
    return Decided(check, RowSample(x, pairing, rounding))


def _may_stop(question: Question, sample: list[Observation], x: Values, rounding: float) -> bool:
    if not rule_of(question).is_decided(x, rounding):
        return False
    if question.examples is not None:  # a long run of ties is normal, and may yet end
        varies = float(x.max()) - float(x.min()) > 2 * rounding
        return varies or question.is_yes_or_no or question.verb == "usually"
    # Sides that agree may yet differ on a rare seed, so they read the whole budget.
    return not identical.is_evidence(question, sample)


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
