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
    """The values that a check judges, with the recorded rows that they come from.

    Paired sides make one sample, which holds their differences. Two independent sides make a sample
    each.
    """

    values: Values
    source: grouping.SourceRows | None  # the row of each value, or None if they are from trials
    runs_id: Hashable  # samples with equal ids are of the same runs, and so are paired
    groups: Groups | None = None  # the group or period of each value, once those are looked up


class CorrectedCheck(NamedTuple):
    """A check whose error allows for any dependence between its rows, with its estimate."""

    check: Check
    estimate: Estimate | None  # None if each row is still one observation


def allow_for_dependence(
    question: Question,
    by_rows: Check,
    readings: Sequence[ColumnReading],
    samples: Sequence[RowSample],
    rounding: float,
) -> CorrectedCheck:
    """Decide a check again with a corrected error, if its rows are folds or are in groups.

    `by_rows` is the check that has counted each row as one observation. It is returned as it is if
    the rows are neither. `samples` has one sample, or one for each of two independent sides.

    Raises ClaimError if the rows cluster in groups that the author has not named.
    """
    if question.verb == "reproduces":  # it infers nothing, so it has no error to correct
        return CorrectedCheck(by_rows, estimate=None)
    if question.folds:
        only_sample = samples[0]  # folds are always compared in pairs, which makes one sample
        return _allow_for_folds(question, by_rows, only_sample, question.folds, rounding)

    samples = [_with_named_groups(sample) for sample in samples]
    # Even without named groups, the search for unnamed ones needs this estimate to compare with.
    estimate = _estimate_in_groups(samples)
    has_named_groups = any(sample.groups is not None for sample in samples)
    if has_named_groups:
        by_groups = _check_by_groups(question, by_rows, samples, estimate, rounding)
        corrected = CorrectedCheck(by_groups, estimate)
    else:
        corrected = CorrectedCheck(by_rows, estimate=None)
    refuse_unnamed_groups(question, corrected.check, estimate, _other_groupings(samples, readings))
    return corrected


def _allow_for_folds(
    question: Question, by_rows: Check, sample: RowSample, folds: int, rounding: float
) -> CorrectedCheck:
    """Decide the question again, with the wider error that folds have."""
    _refuse_counting_folds(question)
    estimate = Estimate.of_folds(sample.runs_id, sample.values, folds)
    by_folds = estimates.check_of_estimate(question, estimate, rounding, sd=by_rows.sd)
    return CorrectedCheck(by_folds, estimate)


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


def _estimate_in_groups(samples: Sequence[RowSample]) -> Estimate:
    """Estimate the mean of one sample, or the first sample's mean minus the second's.

    A sample's error comes from leaving out each of its groups, or each row if it has no groups.
    """
    means = []
    for sample in samples:
        sample_id = estimates.id_of_sample(sample.runs_id, sample.groups)
        means.append(Estimate.of_mean(sample_id, sample.values, sample.groups))
    return estimates.first_less_second(means)


def _other_groupings(
    samples: Sequence[RowSample], readings: Sequence[ColumnReading]
) -> Iterator[Regrouped]:
    """Yield what the check would have estimated if the author had named other groups.

    Each column that could group the rows, such as "patient", is tried in turn. A column that
    changes the groups of no sample is skipped.
    """
    for group_by in grouping.possible_groupings(readings):
        groups_by_sample = [_groups_if_new(sample, group_by) for sample in samples]
        new_groups = [groups for groups in groups_by_sample if groups is not None]
        if not new_groups:
            continue
        regrouped_samples = [
            sample if groups is None else sample._replace(groups=groups)
            for sample, groups in zip(samples, groups_by_sample, strict=True)
        ]
        # `Regrouped` has room for the groups of only one sample, and gets the first.
        yield Regrouped(group_by, new_groups[0], _estimate_in_groups(regrouped_samples))


def _groups_if_new(sample: RowSample, group_by: grouping.GroupBy) -> Groups | None:
    """Return the group of each row by `group_by`, or None if that changes nothing."""
    if sample.source is None:
        return None  # trials have no columns to group by
    groups = grouping.coarser_groups(sample.source, group_by, sample.groups)
    if groups is None:
        return None  # `group_by` merges no observations, or merges them all
    # Periods of time that are tried may be the very ones that the author has named.
    are_named_already = sample.groups is not None and np.array_equal(groups, sample.groups)
    return None if are_named_already else groups


def _check_by_groups(
    question: Question,
    by_rows: Check,
    samples: Sequence[RowSample],
    estimate: Estimate,
    rounding: float,
) -> Check:
    """Decide the question again, with each group of rows as one observation.

    The t test on `estimate`, whose error allows for the groups, gives the verdict. For a yes or no,
    an exact test must confirm that verdict. `by_rows` is the check that ignored the groups. It
    supplies what reports say of single rows: their standard deviation, their unit, and whether
    their mean is a share.
    """
    basis = estimates.with_standard_error(_basis_of_groups(samples), estimate)
    check = replace(estimates.check_of_estimate(question, estimate, rounding), basis=basis)
    if by_rows.yes_or_no or question.verb == "usually":
        check = _confirmed_exactly(question, check, by_rows, samples)
    if by_rows.is_share:
        check = marked_as_share(check)
    return replace(check, sd=by_rows.sd, unit=by_rows.unit)


def _basis_of_groups(samples: Sequence[RowSample]) -> Basis:
    """Describe the groups for the record, as "40 passages", say. Refuse too few groups."""
    groups_and_queries = [
        (sample.groups, sample.source.reading.query)
        for sample in samples
        if sample.source and sample.groups is not None
    ]
    _, first_query = groups_and_queries[0]
    noun = grouping.noun_of_groups(first_query)
    for groups, query in groups_and_queries:
        estimates.refuse_too_few_groups(groups, noun, query.text)
    # The record holds one count, so two samples give their larger.
    count = max(count_groups(groups) for groups, _ in groups_and_queries)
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
