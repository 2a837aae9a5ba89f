"""The check that the record keeps of a question and its conclusion."""

import math
from collections.abc import Sequence
from dataclasses import replace as replace_fields
from typing import Any

import numpy as np
from msgspec.structs import replace

from pytest_claims import units
from pytest_claims.checks import yes_or_no
from pytest_claims.checks.naming import short_texts
from pytest_claims.checks.question import Question
from pytest_claims.checks.yes_or_no import SideValues
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.quantities.values import rounding_in
from pytest_claims.record import RULES, Check, Condition, as_ends
from pytest_claims.rules import ranges
from pytest_claims.rules.sequences import OPEN, Interval, Values, mean_and_spread
from pytest_claims.rules.verdicts import Conclusion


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
    lists = (
        e.examples
        for e in question.experiments
        if e.examples is not None and not question.summaries
    )
    return next(map(len, lists), None)


def _unit_of(sides: Sequence[Quantity]) -> str | None:
    return units.shared([side.unit for side in sides])


def condition_of(question: Question, compared: Sequence[Values]) -> Condition | None:
    """`compared` has the values of the two quantities that a `usually` compares, if it does."""
    comparison = question.sides[0].comparison
    if question.verb != "usually" or not comparison or len(compared) != 2:
        return None
    symbol, sides = comparison
    infinite = [int(np.isinf(values).sum()) for values in compared]
    # A mean of the runs that did not diverge would flatter their side, so it gets none.
    means = [
        None if count else mean_and_spread(np.sort(values))[0]
        for values, count in zip(compared, infinite, strict=True)
    ]
    # That the bound in `loss < inf` is infinite is no news.
    diverged = [count if side.inputs else 0 for side, count in zip(sides, infinite, strict=True)]
    return Condition(
        symbol=symbol,
        sides=list(map(str, sides)),
        names=[side.name for side in sides],
        unit=_unit_of(sides),
        means=means,
        infinite=diverged if any(diverged) else [],
        short_sides=short_texts(sides),
        constants=[side.constant for side in sides],
        range=as_ends(_range_of_difference(question, sides, compared)),
    )


def _range_of_difference(
    question: Question, sides: Sequence[Quantity], compared: Sequence[Values]
) -> Interval:
    with np.errstate(over="ignore", invalid="ignore"):
        differences = np.sort(compared[0] - compared[1])
    if not np.isfinite(differences).all():
        return OPEN
    compared_alone = replace_fields(question, verb="measure", sides=sides, region=OPEN)
    exact = yes_or_no.exact_question(compared_alone, SideValues(compared, False, 2))
    return ranges.range_of(differences, exact.bounds if exact else None, question.level)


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
    check = concluded(question, found, ranges.range_of(x, bounds, question.level), sd)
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


def never_varied(sides: Sequence[Values]) -> list[bool]:
    """Tell for each of two sides whether it gave the same finite number every time."""
    return [_is_constant(x) for x in sides] if len(sides) > 1 else []


def _is_constant(x: Values) -> bool:
    return bool(len(x) > 1 and np.isfinite(x).all() and np.ptp(x) <= 2 * rounding_in(x[0]))
