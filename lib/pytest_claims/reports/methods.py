"""Saying by which statistical method a check was decided, for the details on its page.

The rules have changed between releases, and each check notes their *edition*. So an old record is
described by the method that it really used.

A check has a `basis` if one observation is not a plain seed, example or row. Its `kind` is then
"groups", "metric" or "tasks". `check.noun` is the word for what gave each value, such as "seed".
Its standard error may then come from the *jackknife*, which leaves out each observation in turn.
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
    """Say which statistical rule decided the check, and with which alpha and how many seeds.

    For example: "One-sided t-test, one look, alpha 0.01, p = 0.002." If a t-test has supported the
    check, a second sentence warns that rare failures could have been missed.
    """
    if check.is_measurement:  # it has no rule, so its range is described instead
        return f"No verdict. {describe_range(check)}"
    if not check.has_inference:  # `reproduces` compares with a published number, by no test
        return f"No inference: the mean on fixed {check.noun}s is compared with the figure."
    if check.one_look_test:
        return _describe_one_look(check, check.one_look_test)
    return _describe_sequential_rule(check)


def _describe_one_look(check: Check, test: str) -> str:
    """Describe a rule for one look: "One-sided t-test, one look, alpha 0.01, p = 0.002."

    `test` is the record's name for the rule, such as "welch".
    """
    method = _name_of_test(check, test)
    if _used_banerjees_form(check):
        method += ", in Banerjee's form for unequal sizes"
    method += _clause_on_standard_error(check) + _clause_on_skew(check)
    facts = [method, "one look", f"alpha {check.alpha:g}"]
    if check.p_value is not None:
        facts.append(f"p = {check.p_value:.2g}")
    return _with_caveat_on_rare_failures(f"{', '.join(facts)}.", check)


def _name_of_test(check: Check, test: str) -> str:
    """Turn the record's name for a test into the reader's: "t" gives "One-sided t-test"."""
    if _uses_jackknife(check):
        # A t-test judges the jackknife's estimate, whichever name the record has for the test.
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
    method = "t confidence sequence" + _clause_on_skew(check)
    return _with_caveat_on_rare_failures(f"{method}, {limits}.", check)


def _seed_limits(check: Check) -> str:
    """Say how many seeds the check may read: "at least 10 for support and at most 200 seeds"."""
    at_most = f"at most {check.max_seeds} {check.noun}s"
    seeds_before_support = check.least_seeds or 0
    if check.min_seeds:  # the author's minimum holds for any verdict, so "for support" is not said
        higher_minimum = max(check.min_seeds, seeds_before_support)
        return f"at least {higher_minimum} and {at_most}"
    if seeds_before_support:  # without the author's minimum, a refutation may come sooner
        return f"at least {seeds_before_support} for support and {at_most}"
    return at_most


def describe_range(check: Check) -> str:
    """Say which kind of confidence interval the check's range is.

    For example: "The 95% range is Student's t interval, two-sided." A metric's range may be of
    a kind of its own, which gets a second sentence.
    """
    level = percent(check.level)
    source = _clause_on_standard_error(check)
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
    """Return whether the check is on a metric that each row moves a little, as it does F1.

    A median is not smooth: it jumps from one value to the next. Its standard error comes from
    random halves of the data, and that is how the record shows the difference.
    """
    if check.basis is None or check.basis.kind != "metric":
        return False
    return not check.basis.halves


def _kind_of_range(check: Check) -> str:
    """Return the words that fill the gap in "The 95% range is ... interval", such as "Welch's"."""
    if _uses_jackknife(check):  # this comes first, since it holds even for values of yes or no
        return "Student's t"
    if check.is_share:  # the estimate is how often a condition held
        return "Clopper and Pearson's exact"
    if check.sides_are_yes_or_no and check.edition_of_rules > _FIRST_EDITION:
        return "an exact"
    if check.one_look_test == "welch":
        return "Welch's"
    return "Student's t"  # as with the jackknife, but from the standard error of a plain mean


def describe_deciding_interval(check: Check) -> str | None:
    """Write the ends of the interval that decided the check, and explain how to read them.

    Return None if the check has no such interval to show.
    """
    ends = sizes.deciding_interval(check)
    if ends is None:
        return None
    guarantee = f"Each end is wrong at most {percent(check.alpha)} of the time"
    if check.is_sequential:
        guarantee += f", at whichever {check.noun} the check stops"
    return f"{ends}. {guarantee}. It gives the verdict, and is not for quoting."


def _uses_jackknife(check: Check) -> bool:
    """Return whether the check rests on a standard error from leaving out each observation."""
    if check.basis is None or check.one_look_test == "exact":  # that test uses no standard error
        return False
    standard_error = check.basis.error  # the record has one only if it is not that of a plain mean
    return standard_error is not None


def _clause_on_standard_error(check: Check) -> str:
    """Say where the standard error comes from: ", with the error from leaving out each passage".

    The usual standard error of a plain mean needs no comment, and gives "".
    """
    if check.basis is not None and _uses_jackknife(check):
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
    """Name what the jackknife leaves out of a statistic across tasks.

    With trials, all tasks share each seed, so a "seed" is left out of them all at once. Otherwise
    each task has its own values, and the name is, for example, "run of each task".
    """
    if check.noun == "seed":
        return "seed"
    return f"{check.noun} of each task"


def _clause_on_skew(check: Check) -> str:
    """Return a clause that says so if the interval was widened for skewed values, or else ""."""
    return ", widened for skew" if check.allows_for_skew else ""


def _with_caveat_on_rare_failures(description: str, check: Check) -> str:
    """Add a warning to a rule's description if a t-test has supported the check.

    For example: "A failure that strikes under 14% of seeds could have been missed." A t-test trusts
    the spread that it has seen, so a rare bad run that its sample lacks could overturn its support.
    """
    if not _is_supported_by_t_test(check):
        return description
    observation_count, noun = check.observations  # such as (40, "passage")
    rate = sizes.rate_that_could_be_missed(observation_count, check.alpha)
    caveat = f"A failure that strikes under {100 * rate:.2g}% of {noun}s could have been missed."
    return f"{description} {caveat}"


def _is_supported_by_t_test(check: Check) -> bool:
    """Return whether a t-test, sequential or with one look, has supported the check."""
    if check.sample_size == 0 or check.all_values_are_equal:  # there was no spread to test
        return False
    is_t_test = check.rule == "t" or check.one_look_test in ("t", "welch")
    return is_t_test and check.verdict == "supported"
