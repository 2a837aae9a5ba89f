"""The mean of recorded rows that depend on each other: in groups, in time, or as folds."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pytest_claims.checks.decide import rule_of
from pytest_claims.checks.on_rows import estimates, streaks
from pytest_claims.checks.on_rows.unnamed_groups import refuse_unnamed_groups
from pytest_claims.checks.question import Question
from pytest_claims.checks.recording import concluded
from pytest_claims.errors import ClaimError
from pytest_claims.frames.groups import grouping
from pytest_claims.frames.reading import ColumnReading
from pytest_claims.record import Basis, Check, as_ends, as_interval
from pytest_claims.rules import ranges
from pytest_claims.rules.estimate import Estimate, Groups
from pytest_claims.rules.exact import ExactPValues
from pytest_claims.rules.fixed import ExactTest
from pytest_claims.rules.sequences import Values
from pytest_claims.rules.verdicts import Conclusion


class CountedValues(NamedTuple):
    """The paired values of a check, or those of one of two independent sides."""

    values: Values
    source: grouping.SourceRows | None  # None for trials
    key: Hashable

    def named_groups(self) -> Groups | None:
        return grouping.named_groups([self.source]) if self.source else None

    def regrouped(self, group_by: grouping.GroupBy, named: Groups | None) -> Groups | None:
        """Group the values in another way, or keep the named groups if that shows nothing new."""
        other = grouping.coarser_groups(self.source, group_by, named) if self.source else None
        return named if other is None else other


def allow_for(
    question: Question,
    check: Check,
    readings: Sequence[ColumnReading],
    samples: Sequence[CountedValues],
    rounding: float,
) -> tuple[Check, Estimate | None]:
    """`check` has counted each row. Gives it with folds or groups allowed for, and its estimate."""
    if question.verb == "reproduces":
        return check, None
    if question.folds:
        return _over_folds(question, check, samples[0], question.folds, rounding)
    named = [sample.named_groups() for sample in samples]
    estimate, is_grouped = _estimate(samples, named), any(g is not None for g in named)
    if is_grouped:
        check = _by_groups(question, check, samples, named, estimate, rounding)

    def by_column(group_by: grouping.GroupBy) -> tuple[Estimate, Groups] | None:
        groups = [s.regrouped(group_by, old) for s, old in zip(samples, named, strict=True)]
        pairs = zip(groups, named, strict=True)
        new = [g for g, old in pairs if g is not None and (old is None or (g != old).any())]
        return (_estimate(samples, groups), new[0]) if new else None

    refuse_unnamed_groups(question, check, readings, estimate, by_column)
    return check, estimate if is_grouped else None


def _estimate(samples: Sequence[CountedValues], groups: Sequence[Groups | None]) -> Estimate:
    first, *second = (
        Estimate.of_mean((s.key, g is None or g.tobytes()), s.values, g)
        for s, g in zip(samples, groups, strict=True)
    )
    return first - second[0] if second else first


def _over_folds(
    question: Question, check: Check, sample: CountedValues, folds: int, rounding: float
) -> tuple[Check, Estimate]:
    if question.verb == "usually":
        raise ClaimError(
            "Folds share their training data, so usually can't count them as independent. Compare "
            "their means with greater, less or equal, or give recorded independent=True."
        )
    estimate = Estimate.of_folds(sample.key, sample.values, folds)
    return replace(estimates.check_on(question, estimate, rounding, None), sd=check.sd), estimate


def _by_groups(
    question: Question,
    by_rows: Check,
    samples: Sequence[CountedValues],
    named: Sequence[Groups | None],
    estimate: Estimate,
    rounding: float,
) -> Check:
    found = [
        (s.source.reading.query, g)
        for s, g in zip(samples, named, strict=True)
        if s.source and g is not None
    ]
    noun = grouping.noun_of_groups(found[0][0])
    for frame, groups in found:
        estimates.refuse_too_few_groups(groups, noun, frame.text)
    basis = Basis(kind="groups", noun=noun, count=max(int(g.max()) + 1 for _, g in found))
    check = estimates.check_on(question, estimate, rounding, basis)
    is_yes_or_no = by_rows.yes_or_no or question.verb == "usually"
    if is_yes_or_no and any(frame.time for frame, _ in found):
        check = _as_yes_or_no_in_time(question, check, samples, named)
    elif is_yes_or_no:
        check = _as_yes_or_no(question, check, by_rows, samples, found[0][1])
    return replace(
        check, sd=by_rows.sd, unit=by_rows.unit, test="binomial" if by_rows.is_share else check.test
    )


def _as_yes_or_no(
    question: Question,
    by_groups: Check,
    by_rows: Check,
    samples: Sequence[CountedValues],
    groups: Groups,
) -> Check:
    """The t test misjudges rare events, so the exact one has to agree with it.

    If each group has one answer and the same weight, the exact test on the groups is enough.
    """
    x, bounds = samples[0].values, question.bounds or (0.0, 1.0)
    once = x[np.unique(groups, return_index=True)[1]]
    is_even = not np.ptp(np.bincount(groups)) or not np.ptp(x)
    if len(samples) == 1 and is_even and (x == once[groups]).all():
        found = rule_of(question).conclude(once, 0.0)._replace(identical=False, detectable=None)
        check = concluded(question, found, ranges.range_of(once, bounds, question.level), None)
        return replace(check, estimate=by_groups.estimate, basis=by_groups.basis)
    return _where_both_agree(question, by_groups, by_rows)


def _as_yes_or_no_in_time(
    question: Question,
    by_periods: Check,
    samples: Sequence[CountedValues],
    named: Sequence[Groups | None],
) -> Check:
    """Make the verdict on periods also depend on an exact test that allows for streaks."""
    tail = (1 - question.level) / 2
    first, *second = (
        sample.values
        if periods is None
        else streaks.thinned(sample.values, periods, question.alpha or tail)
        for sample, periods in zip(samples, named, strict=True)
    )
    rule = rule_of(question)
    if not second:
        found = rule.conclude(first, 0.0)
        quoted = ranges.range_of(first, question.bounds or (0.0, 1.0), question.level)
    else:
        found = Conclusion("measured")
        if isinstance(rule, ExactTest):
            found = rule.compare(first, second[0], 0.0)
        quoted = ExactPValues.of_independent(first, second[0]).interval(tail)
    exact = concluded(question, found._replace(identical=False, detectable=None), quoted, None)
    if by_periods.identical:  # as when every row is a yes, which leaves the t test no spread
        return replace(exact, estimate=by_periods.estimate, basis=by_periods.basis)
    return _where_both_agree(question, by_periods, exact)


def _where_both_agree(question: Question, by_groups: Check, by_rows: Check) -> Check:
    """Keep a verdict only if both checks give it, and take the wider of their intervals."""
    bounds = question.bounds or (0.0, 1.0)

    def widest(field: str) -> tuple[float | None, float | None]:
        lows, highs = zip(
            *(as_interval(getattr(c, field)) for c in (by_groups, by_rows)), strict=True
        )
        return as_ends((max(min(lows), bounds[0]), min(max(highs), bounds[1])))

    p_values = [c.p_value for c in (by_groups, by_rows) if c.p_value is not None]
    return replace(
        by_groups,
        verdict=by_rows.verdict if by_rows.verdict == by_groups.verdict else "inconclusive",
        interval=widest("interval"),
        range=widest("range"),
        p_value=max(p_values, default=None),
        detectable=None,
    )
