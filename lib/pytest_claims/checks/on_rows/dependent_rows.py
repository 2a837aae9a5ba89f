"""Allowing for recorded rows that depend on each other: as folds, in groups, or in time.

The problem: such rows say less than as many independent ones. A check that counts each row has too
narrow an interval, and gives wrong verdicts far more often than its alpha allows.

The approach: the mean stays that of all rows, and only its error changes. For groups, the error
comes from leaving out each group in turn. Rows in time are cut into periods of consecutive rows,
which then are the groups. For folds, the ordinary error is widened by a correction.

The limits: the author has to name the groups. `unnamed_groups.py` looks for others, but can find
only those that a column shows.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pytest_claims.checks.build_check import marked_as_share
from pytest_claims.checks.on_rows import estimates, grouped_yes_or_no
from pytest_claims.checks.on_rows.unnamed_groups import Regrouped, refuse_unnamed_groups
from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError
from pytest_claims.frames.groups import grouping
from pytest_claims.frames.reading import ColumnReading
from pytest_claims.record import Basis, Check
from pytest_claims.rules.estimate import Estimate, Groups, count_groups
from pytest_claims.rules.samples import Values

__tracebackhide__ = True


class RowSample(NamedTuple):
    """A sample with its origin: the differences of paired sides, or one independent side."""

    values: Values
    source: grouping.SourceRows | None  # the row of each value, or None if they are from trials
    runs_id: Hashable  # samples with equal ids are of the same runs, and so are paired
    groups: Groups | None = None  # the group or period of each value, once those are looked up


class StandingCheck(NamedTuple):
    """The check that stands once any dependence between its rows is allowed for."""

    check: Check
    estimate: Estimate | None  # None if each row is still one observation


def allow_for_dependence(
    question: Question,
    by_rows: Check,
    readings: Sequence[ColumnReading],
    samples: Sequence[RowSample],
    rounding: float,
) -> StandingCheck:
    """Decide a check again if its rows are folds or in groups.

    `by_rows` is the check with each row as one observation. There is one sample, or one for each of
    two independent sides. Raises ClaimError if the rows cluster in groups that were not named.
    """
    if question.verb == "reproduces":  # it infers nothing, so it has no error to correct
        return StandingCheck(by_rows, estimate=None)
    if question.folds:
        only_sample = samples[0]  # folds are always compared in pairs, which makes one sample
        return _allow_for_folds(question, by_rows, only_sample, question.folds, rounding)

    samples = [_with_named_groups(sample) for sample in samples]
    estimate = _estimate(samples)
    if any(sample.groups is not None for sample in samples):
        by_groups = _check_by_groups(question, by_rows, samples, estimate, rounding)
        standing = StandingCheck(by_groups, estimate)
    else:
        standing = StandingCheck(by_rows, estimate=None)
    refuse_unnamed_groups(question, standing.check, estimate, _other_groupings(samples, readings))
    return standing


def _allow_for_folds(
    question: Question, by_rows: Check, sample: RowSample, folds: int, rounding: float
) -> StandingCheck:
    """Decide the question again, with the wider error that folds have."""
    _refuse_counting_folds(question)
    estimate = Estimate.of_folds(sample.runs_id, sample.values, folds)
    by_folds = estimates.check_of_estimate(question, estimate, rounding, sd=by_rows.sd)
    return StandingCheck(by_folds, estimate)


def _refuse_counting_folds(question: Question) -> None:
    """Refuse `usually` on folds, since their correction applies only to a mean."""
    if question.verb == "usually":
        raise ClaimError(
            "Folds share their training data, so usually can't count them as independent. Compare "
            "their means with greater, less or equal, or give recorded independent=True."
        )


def _with_named_groups(sample: RowSample) -> RowSample:
    """Give a sample the groups of the author's `group=` or `time=`, if it has either."""
    if sample.source is None:
        return sample
    return sample._replace(groups=grouping.named_groups([sample.source]))


def _estimate(samples: Sequence[RowSample]) -> Estimate:
    """Estimate the mean of the first sample less that of any second, each in its own groups."""
    means = []
    for sample in samples:
        sample_id = estimates.id_of_sample(sample.runs_id, sample.groups)
        means.append(Estimate.of_mean(sample_id, sample.values, sample.groups))
    return estimates.first_less_second(means)


def _other_groupings(
    samples: Sequence[RowSample], readings: Sequence[ColumnReading]
) -> Iterator[Regrouped]:
    """Estimate again for each column that would put some sample into other groups."""
    for group_by in grouping.possible_groupings(readings):
        regrouped_samples = []
        new_groups = []
        for sample in samples:
            groups = _new_groups(sample, group_by)
            if groups is None:
                regrouped_samples.append(sample)
            else:
                regrouped_samples.append(sample._replace(groups=groups))
                new_groups.append(groups)
        if new_groups:  # those of the first sample stand for both
            yield Regrouped(group_by, new_groups[0], _estimate(regrouped_samples))


def _new_groups(sample: RowSample, group_by: grouping.GroupBy) -> Groups | None:
    """Group a sample's rows by `group_by`, or return None if that merges nothing new."""
    if sample.source is None:
        return None
    groups = grouping.coarser_groups(sample.source, group_by, sample.groups)
    if groups is None or sample.groups is None:
        return groups
    # Periods of time that are tried may be the very ones that the author has named.
    return None if np.array_equal(groups, sample.groups) else groups


def _check_by_groups(
    question: Question,
    by_rows: Check,
    samples: Sequence[RowSample],
    estimate: Estimate,
    rounding: float,
) -> Check:
    """Decide the question with each group as one observation, as `estimate` has counted them.

    The t test gives the verdict. For a yes or no, an exact test must confirm it.
    """
    basis = estimates.with_error(_checked_basis(samples), estimate)
    check = replace(estimates.check_of_estimate(question, estimate, rounding), basis=basis)
    if by_rows.yes_or_no or question.verb == "usually":
        check = _confirmed_exactly(question, check, by_rows, samples)
    if by_rows.is_share:
        check = marked_as_share(check)
    return replace(check, sd=by_rows.sd, unit=by_rows.unit)  # reports still describe single rows


def _checked_basis(samples: Sequence[RowSample]) -> Basis:
    """Name and count the groups for the record, and refuse a sample that has too few."""
    grouped = [
        (sample.groups, sample.source.reading.query)
        for sample in samples
        if sample.source and sample.groups is not None
    ]
    _, first_query = grouped[0]
    noun = grouping.noun_of_groups(first_query)
    for groups, query in grouped:
        estimates.refuse_too_few_groups(groups, noun, query.text)
    # The record holds one count, so two samples give their larger.
    count = max(count_groups(groups) for groups, _ in grouped)
    return Basis(kind="groups", noun=noun, count=count)


def _confirmed_exactly(
    question: Question, by_groups: Check, by_rows: Check, samples: Sequence[RowSample]
) -> Check:
    """Combine the t test on a yes or no, `by_groups`, with an exact test that suits its groups."""
    grouped = [grouped_yes_or_no.GroupedValues(sample.values, sample.groups) for sample in samples]
    if any(_is_in_periods(sample) for sample in samples):
        return grouped_yes_or_no.confirm_in_time(question, by_groups, grouped)
    return grouped_yes_or_no.confirm(question, by_groups, by_rows, grouped)


def _is_in_periods(sample: RowSample) -> bool:
    """Tell whether a sample's groups are periods of time."""
    if sample.source is None or sample.groups is None:
        return False
    return bool(sample.source.reading.query.time)
