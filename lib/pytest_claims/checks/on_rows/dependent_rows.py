"""Allowing for recorded rows that depend on each other: as folds, in groups, or in time.

The problem: such rows say less than as many independent ones. A check that counts each row has too
narrow an interval, and gives wrong verdicts far more often than its alpha allows.

The approach: the mean stays that of all rows, and only its error changes. For groups, the error
comes from leaving out each group in turn. Rows in time are cut into periods of consecutive rows,
which then are the groups. For folds, the ordinary error is widened by a correction.

The limits: the author has to name the groups. `unnamed_groups.py` looks for others, but can find
only those that a column shows.
"""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from pytest_claims.checks.build_check import marked_as_share
from pytest_claims.checks.on_rows import estimates, grouped_yes_or_no
from pytest_claims.checks.on_rows.unnamed_groups import Regrouped, refuse_unnamed_groups
from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError
from pytest_claims.frames.groups import grouping
from pytest_claims.frames.query import FrameQuery
from pytest_claims.frames.reading import ColumnReading
from pytest_claims.record import Basis, Check
from pytest_claims.rules.estimate import Estimate, Groups
from pytest_claims.rules.samples import Values

__tracebackhide__ = True


class RowSample(NamedTuple):
    """A sample with its origin: the differences of paired sides, or one independent side."""

    values: Values
    source: grouping.SourceRows | None  # the row of each value, or None if they are from trials
    key: Hashable  # samples with equal keys are of the same runs, and so are paired


class _NamedGroups(NamedTuple):
    """The groups of one sample, with the query whose `group=` or `time=` has named them."""

    groups: Groups
    query: FrameQuery


def allow_for_dependence(
    question: Question,
    by_rows: Check,
    readings: Sequence[ColumnReading],
    samples: Sequence[RowSample],
    rounding: float,
) -> tuple[Check, Estimate | None]:
    """Decide a check again if its rows are folds or in groups.

    Rows that are not folds are also refused if they cluster in groups that were not named.

    `by_rows` is the check with each row as one observation. There is one sample, or one for each of
    two independent sides. Returns the check that stands, with the estimate that it rests on. That
    estimate is None if `by_rows` stands as it is.
    """
    if question.verb == "reproduces":  # it infers nothing, so it has no error to correct
        return by_rows, None
    if question.folds:
        only_sample = samples[0]  # folds are always compared in pairs, which makes one sample
        return _allow_for_folds(question, by_rows, only_sample, question.folds, rounding)
    return _allow_for_groups(question, by_rows, readings, samples, rounding)


def _allow_for_folds(
    question: Question, by_rows: Check, sample: RowSample, folds: int, rounding: float
) -> tuple[Check, Estimate]:
    """Decide the question again, with the wider error that folds have."""
    _refuse_counting_folds(question)
    estimate = Estimate.of_folds(sample.key, sample.values, folds)
    by_folds = estimates.check_of_estimate(question, estimate, rounding, basis=None)
    return replace(by_folds, sd=by_rows.sd), estimate  # an estimate has no sd of its own


def _allow_for_groups(
    question: Question,
    by_rows: Check,
    readings: Sequence[ColumnReading],
    samples: Sequence[RowSample],
    rounding: float,
) -> tuple[Check, Estimate | None]:
    """Decide the question again by the author's groups, or return `(by_rows, None)` without any.

    Either way, refuse it if the rows cluster by some column that the author has not named.
    """
    groups_by_sample = [_named_groups_of(sample) for sample in samples]
    # The search for unnamed groups compares `estimate` with what `regroup` gives for each column.
    estimate = _estimate(samples, groups_by_sample)
    regroup = partial(_regroup, samples, groups_by_sample)
    if all(groups is None for groups in groups_by_sample):
        refuse_unnamed_groups(question, by_rows, readings, estimate, regroup)
        return by_rows, None
    by_groups = _check_by_groups(question, by_rows, samples, groups_by_sample, estimate, rounding)
    refuse_unnamed_groups(question, by_groups, readings, estimate, regroup)
    return by_groups, estimate


def _named_groups_of(sample: RowSample) -> Groups | None:
    """Return the group of each row by the author's `group=` or `time=`, or None without either."""
    return grouping.named_groups([sample.source]) if sample.source else None


def _refuse_counting_folds(question: Question) -> None:
    """Refuse `usually` on folds, since their correction applies only to a mean."""
    if question.verb == "usually":
        raise ClaimError(
            "Folds share their training data, so usually can't count them as independent. Compare "
            "their means with greater, less or equal, or give recorded independent=True."
        )


def _estimate(samples: Sequence[RowSample], groups_by_sample: Sequence[Groups | None]) -> Estimate:
    """Estimate the mean of the first sample less that of any second, each in its own groups."""
    means = [
        Estimate.of_mean(estimates.sample_identity(sample.key, groups), sample.values, groups)
        for sample, groups in zip(samples, groups_by_sample, strict=True)
    ]
    return estimates.first_less_second(means)


def _regroup(
    samples: Sequence[RowSample],
    named_by_sample: Sequence[Groups | None],
    group_by: grouping.GroupBy,
) -> Regrouped | None:
    """Estimate again with the rows grouped by `group_by`, or return None if that changes nothing.

    `named_by_sample` has the groups that the author has named for each sample, if any. A sample
    keeps those unless `group_by` merges some of its rows or groups. The groups that are returned
    with the estimate are those of the first sample whose groups have changed.
    """
    groups_by_sample = []
    changed_groups = []
    for sample, named in zip(samples, named_by_sample, strict=True):
        tried = grouping.coarser_groups(sample.source, group_by, named) if sample.source else None
        groups_by_sample.append(named if tried is None else tried)
        # Periods of time that are tried may be the very ones that the author has named.
        if tried is not None and (named is None or (tried != named).any()):
            changed_groups.append(tried)
    if not changed_groups:
        return None
    return Regrouped(_estimate(samples, groups_by_sample), changed_groups[0])


def _check_by_groups(
    question: Question,
    by_rows: Check,
    samples: Sequence[RowSample],
    groups_by_sample: Sequence[Groups | None],
    estimate: Estimate,
    rounding: float,
) -> Check:
    """Decide the question with each group as one observation, as `estimate` has counted them.

    The t test gives the verdict. For a yes or no, an exact test must confirm it. The standard
    deviation and the unit stay those of `by_rows`, the check with each row as an observation.
    """
    named = _groups_with_queries(samples, groups_by_sample)
    noun = grouping.noun_of_groups(named[0].query)
    for groups, query in named:
        estimates.refuse_too_few_groups(groups, noun, query.text)
    check = estimates.check_of_estimate(question, estimate, rounding, _basis_of(named, noun))

    if by_rows.yes_or_no or question.verb == "usually":
        check = _confirmed_exactly(question, check, by_rows, samples, groups_by_sample)
    if by_rows.is_share:
        check = marked_as_share(check)
    return replace(check, sd=by_rows.sd, unit=by_rows.unit)


def _confirmed_exactly(
    question: Question,
    by_groups: Check,
    by_rows: Check,
    samples: Sequence[RowSample],
    groups_by_sample: Sequence[Groups | None],
) -> Check:
    """Combine the t test on a yes or no, `by_groups`, with an exact test that suits its groups."""
    named = _groups_with_queries(samples, groups_by_sample)
    values = [sample.values for sample in samples]
    are_periods = any(query.time for _, query in named)
    if are_periods:
        return grouped_yes_or_no.confirm_in_time(question, by_groups, values, groups_by_sample)
    first_groups = named[0].groups  # `confirm` uses them only if there is just one sample
    return grouped_yes_or_no.confirm(question, by_groups, by_rows, values, first_groups)


def _groups_with_queries(
    samples: Sequence[RowSample], groups_by_sample: Sequence[Groups | None]
) -> list[_NamedGroups]:
    """List the groups of each sample that has any, with the query that has named them."""
    named = []
    for sample, groups in zip(samples, groups_by_sample, strict=True):
        if sample.source and groups is not None:
            named.append(_NamedGroups(groups, sample.source.reading.query))
    return named


def _basis_of(named: Sequence[_NamedGroups], noun: str) -> Basis:
    """Describe the groups for the record. It holds one count, so two samples give their larger."""
    group_counts = [int(groups.max()) + 1 for groups, _ in named]  # groups are numbered from 0
    return Basis(kind="groups", noun=noun, count=max(group_counts))
