"""Saying by which statistical method a check was decided, for the details on its page.

The rules have changed between releases, and each check notes their *edition*. So an old record is
described by the method that it really used.

A check has a `basis` if one observation is not a plain seed, example or row. Its `kind` is then
"groups", "metric" or "tasks". `check.noun` is the word for what gave each value, such as "seed".
"""

from pytest_claims.record import Basis, Check
from pytest_claims.reports import sizes
from pytest_claims.reports.words import percent

_TEST_NAMES = {
    "t": "One-sided t-test",
    "welch": "Welch's one-sided test",
    "exact": "Exact test for a yes or no",
    "binomial": "Exact binomial test",
    "betting": "Betting interval, which holds for any distribution",
}
# This edition had neither Banerjee's form of Welch's test, nor an exact range for a yes or no.
_FIRST_EDITION = 1
# From this edition on, a metric's range allows for the metric's limits and bias.
_EDITION_WITH_METRIC_RANGES = 3


def describe_rule(check: Check) -> str:
    """Name the check's rule with its limits, and say what its sample can have missed.

    For example: "One-sided t-test, one look, alpha 0.01, p = 0.002." A measurement has no rule, so
    its range is described instead.
    """
    if check.is_measurement:
        return f"No verdict. {describe_range(check)}"
    if not check.has_inference:  # this is `reproduces`, which compares with a published figure
        return f"No inference: the mean on fixed {check.noun}s is compared with the figure."
    if check.one_look_test:
        return _describe_one_look(check, check.one_look_test)
    return _describe_sequential_rule(check)


def _describe_one_look(check: Check, test: str) -> str:
    """Name the test that was asked once, with its alpha and its p-value."""
    method = _name_of_test(check, test)
    if _used_banerjees_form(check):
        method += ", in Banerjee's form for unequal sizes"
    method += _source_of_error(check) + _allowance_for_skew(check)
    p_value = "" if check.p_value is None else f", p = {check.p_value:.2g}"
    return f"{method}, one look, alpha {check.alpha:g}{p_value}.{_what_could_be_missed(check)}"


def _name_of_test(check: Check, test: str) -> str:
    """Turn the record's name for a test into the reader's: "t" gives "One-sided t-test"."""
    if _has_jackknife_error(check):  # groups, metrics and tasks are all judged by a t-test
        return _TEST_NAMES["t"]
    return _TEST_NAMES[test]


def _used_banerjees_form(check: Check) -> bool:
    """Return whether the check used the form of Welch's test for samples of unequal sizes."""
    if check.one_look_test != "welch" or check.counted_rows is None:
        return False
    sample_sizes = check.counted_rows.counts
    are_unequal = len(set(sample_sizes)) > 1
    return are_unequal and check.edition_of_rules > _FIRST_EDITION


def _describe_sequential_rule(check: Check) -> str:
    """Name the sequential rule, with its alpha and the fewest and most seeds that it may read."""
    limits = f"alpha {check.alpha:g}, {_seed_limits(check)}"
    if check.rule == "betting":
        return f"Betting confidence sequence, {limits}. It holds for any distribution."
    method = "t confidence sequence" + _allowance_for_skew(check)
    return f"{method}, {limits}.{_what_could_be_missed(check)}"


def _seed_limits(check: Check) -> str:
    """Say how many seeds the check may read: "at least 10 for support and at most 200 seeds"."""
    at_most = f"at most {check.max_seeds} {check.noun}s"
    seeds_before_support = check.least_seeds or 0
    if check.min_seeds:  # the author's minimum holds for any verdict
        return f"at least {max(check.min_seeds, seeds_before_support)} and {at_most}"
    if seeds_before_support:
        return f"at least {seeds_before_support} for support and {at_most}"
    return at_most


def describe_range(check: Check) -> str:
    """Say which kind of confidence interval the check's range is.

    For example: "The 95% range is Student's t interval, two-sided." A metric's range may be of
    a kind of its own, which gets a second sentence.
    """
    level = percent(check.level)
    source = _source_of_error(check)
    if _has_range_made_for_metrics(check):
        return (
            f"The {level} range is the jackknife's interval{source}, two-sided. "
            "It allows for the metric's limits and bias."
        )
    return f"The {level} range is {_kind_of_range(check)} interval{source}, two-sided."


def _has_range_made_for_metrics(check: Check) -> bool:
    """Return whether the range allows for a metric's limits and bias, as newer editions' do."""
    return _is_smooth_metric(check) and check.edition_of_rules >= _EDITION_WITH_METRIC_RANGES


def _is_smooth_metric(check: Check) -> bool:
    """Return whether the check is on a metric that is smooth, unlike a median."""
    if check.basis is None or check.basis.kind != "metric":
        return False
    is_like_median = check.basis.halves  # such a metric gets its error from halves of the data
    return not is_like_median


def _kind_of_range(check: Check) -> str:
    """Name the check's range in words that can stand before "interval", such as "Welch's"."""
    if _has_jackknife_error(check):  # the range is then built on that error, whatever the values
        return "Student's t"
    if check.is_share:  # the estimate is how often a condition held
        return "Clopper and Pearson's exact"
    if check.sides_are_yes_or_no and check.edition_of_rules > _FIRST_EDITION:
        return "an exact"
    if check.one_look_test == "welch":
        return "Welch's"
    return "Student's t"  # the range of a plain mean


def describe_deciding_interval(check: Check) -> str | None:
    """Give the interval that decided the check and say what it means, or return None."""
    ends = sizes.deciding_interval(check)
    if ends is None:
        return None
    when = f", at whichever {check.noun} the check stops" if check.is_sequential else ""
    return (
        f"{ends}. Each end is wrong at most {percent(check.alpha)} of the time{when}. It gives "
        "the verdict, and is not for quoting."
    )


def _has_jackknife_error(check: Check) -> bool:
    """Return whether the check rests on a standard error from leaving out each observation."""
    if check.basis is None or check.one_look_test == "exact":  # that test uses no standard error
        return False
    return check.basis.error is not None


def _source_of_error(check: Check) -> str:
    """Return a clause on where the standard error comes from, or "" for that of a plain mean."""
    if check.basis is not None and _has_jackknife_error(check):
        return f", with the error from leaving out {_what_jackknife_left_out(check, check.basis)}"
    if check.folds:
        return f", with Nadeau and Bengio's correction for {check.folds} folds"
    return ""


def _what_jackknife_left_out(check: Check, basis: Basis) -> str:
    """Say what was left out in turn to find the standard error, such as "each passage"."""
    if basis.halves:
        return "random halves of the data (which suits a median)"
    caveat = " (which suits a smooth metric)" if basis.kind == "metric" else ""
    return f"each {_name_of_observation(check, basis)}{caveat}"


def _name_of_observation(check: Check, basis: Basis) -> str:
    """Name one observation of the check, such as "passage" or "run of each task"."""
    if check.is_on_periods:
        return "period"
    if check.is_across_tasks:
        return _name_of_observation_across_tasks(check)
    return basis.noun


def _name_of_observation_across_tasks(check: Check) -> str:
    """Name one observation of a statistic across tasks: "seed", or "run of each task", say."""
    if check.noun == "seed":  # all tasks share each seed, so it is left out of them all at once
        return "seed"
    return f"{check.noun} of each task"


def _allowance_for_skew(check: Check) -> str:
    """Return a clause that says so if the interval was widened for skewed values, or else ""."""
    return ", widened for skew" if check.allows_for_skew else ""


def _what_could_be_missed(check: Check) -> str:
    """Return " A failure that strikes under 14% of seeds could have been missed.", or "".

    A t-test trusts the spread that it has seen. So a rare bad run, which its sample happens to
    lack, could overturn its support. Other verdicts and other rules get no such sentence.
    """
    if not _is_supported_by_t_test(check):
        return ""
    count, noun = check.observations
    rate = sizes.rate_that_could_be_missed(count, check.alpha)
    return f" A failure that strikes under {100 * rate:.2g}% of {noun}s could have been missed."


def _is_supported_by_t_test(check: Check) -> bool:
    """Return whether a t-test, sequential or with one look, has supported the check."""
    if check.sample_size == 0 or check.all_values_are_equal:  # there was no spread to test
        return False
    is_t_test = check.rule == "t" or check.one_look_test in ("t", "welch")
    return is_t_test and check.verdict == "supported"
