"""Saying by which statistical method a check was decided, for the details on its page.

A check's field `rule` names its sequential rule, and `test` names its rule for one look. It has at
most one of the two. Its field `rules` is the *edition* of the rules in the release that decided it,
and an old record is described by the method that it really used.

The field `basis` is set if one observation is not a plain seed, example or row. Its `kind` is then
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
# From this edition on, a metric's range is that of `rules/scores.py`, and not Student's.
_EDITION_WITH_SCORE_RANGES = 3


def describe_rule(check: Check) -> str:
    """Name the check's rule with its limits, and say what its sample can have missed."""
    if check.is_measurement:
        return f"No verdict. {describe_range(check)}"
    if not check.has_inference:  # this is `reproduces`, which compares with a published figure
        return f"No inference: the mean on fixed {check.noun}s is compared with the figure."
    if check.test:
        return _describe_one_look(check, check.test)
    return _describe_sequential_rule(check)


def _describe_one_look(check: Check, test: str) -> str:
    """Name the test that was asked once, with its alpha and its p-value."""
    method = _name_of_test(check, test) + _source_of_error(check) + _allowance_for_skew(check)
    p_value = "" if check.p_value is None else f", p = {check.p_value:.2g}"
    return f"{method}, one look, alpha {check.alpha:g}{p_value}.{_what_could_be_missed(check)}"


def _name_of_test(check: Check, test: str) -> str:
    """Return the name that readers see for `test`, which is the check's rule for one look."""
    # Whatever the record's `test` says, an error from the jackknife is judged by a t-test.
    name = _TEST_NAMES["t"] if _has_jackknife_error(check) else _TEST_NAMES[test]
    if _used_banerjees_form(check):
        name += ", in Banerjee's form for unequal sizes"
    return name


def _used_banerjees_form(check: Check) -> bool:
    """Return whether the check used the form of Welch's test for samples of unequal sizes."""
    # `rows.counts` has one count for paired recorded runs, and two for independent samples.
    has_unequal_samples = check.rows is not None and len(set(check.rows.counts)) > 1
    return check.test == "welch" and has_unequal_samples and check.rules > _FIRST_EDITION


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
    fewest = max(check.min_seeds or 0, check.least_seeds or 0)
    if not fewest:
        return at_most
    # An author's `min_seeds` delays any verdict. Without it, `fewest` is the default wait in
    # `least_seeds`, which delays only support.
    purpose = "" if check.min_seeds else " for support"
    return f"at least {fewest}{purpose} and {at_most}"


def describe_range(check: Check) -> str:
    """Say which kind of confidence interval the check's range is.

    For example: "The 95% range is Student's t interval, two-sided." A metric's range may be of
    a kind of its own, which gets a second sentence.
    """
    level = percent(check.level)
    source = _source_of_error(check)
    if _has_score_range(check):
        return (
            f"The {level} range is the jackknife's interval{source}, two-sided. "
            "It allows for the metric's limits and bias."
        )
    return f"The {level} range is {_kind_of_range(check)} interval{source}, two-sided."


def _has_score_range(check: Check) -> bool:
    """Return whether the range allows for a metric's limits and bias, as newer editions' do."""
    return _is_smooth_metric(check) and check.rules >= _EDITION_WITH_SCORE_RANGES


def _is_smooth_metric(check: Check) -> bool:
    """Return whether the check is on a metric that is smooth, unlike a median."""
    basis = check.basis
    # `halves` is set for a metric such as a median, whose error comes from halves of the data.
    return basis is not None and basis.kind == "metric" and not basis.halves


def _kind_of_range(check: Check) -> str:
    """Name the check's range in words that can stand before "interval", such as "Welch's"."""
    if _has_jackknife_error(check):  # the range is then built on that error, whatever the values
        return "Student's t"
    if check.is_share:  # the estimate is how often a condition held
        return "Clopper and Pearson's exact"
    if check.yes_or_no and check.rules > _FIRST_EDITION:  # a mean of sides that are yes or no
        return "an exact"
    if check.test == "welch":
        return "Welch's"
    return "Student's t"  # the range of a plain mean


def describe_deciding_interval(check: Check) -> str | None:
    """Give the interval that decided the check and say what it means, or return None."""
    ends = sizes.deciding_interval(check)
    if ends is None:
        return None
    when = f", at whichever {check.noun} the check stops" if check.rule else ""
    return (
        f"{ends}. Each end is wrong at most {percent(check.alpha)} of the time{when}. It gives "
        "the verdict, and is not for quoting."
    )


def _has_jackknife_error(check: Check) -> bool:
    """Return whether the check rests on a standard error from leaving out each observation."""
    # `basis.error` holds that standard error. The exact test makes no use of it.
    return check.basis is not None and check.basis.error is not None and check.test != "exact"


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
    if check.rows and check.rows.time:  # the rows follow each other in time
        return "period"
    if basis.kind == "tasks":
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
    """Return a sentence on how rare a failure the sample could have missed, or "".

    A t-test trusts the spread that it has seen, so a rare bad run that it never met could overturn
    its support. Only a check that a t-test has supported gets the sentence. If all its values are
    identical, `sentences.agreement_caveat` gives a similar sentence instead.
    """
    is_t_rule = check.rule == "t" or check.test in ("t", "welch")
    if not is_t_rule or check.verdict != "supported" or check.identical or not check.size:
        return ""
    count, noun = check.observations
    # All observations miss a failure with the chance (1 - rate) ** count. This rate makes it alpha.
    rate = 1 - check.alpha ** (1 / count)
    return f" A failure that strikes under {100 * rate:.2g}% of {noun}s could have been missed."
