"""Telling an author what to do about an inconclusive check, and explaining a puzzling verdict.

A verdict can puzzle because views quote the ordinary range, whereas the deciding interval gives the
verdict. The range may be clear of the margin while the check is inconclusive. With a large alpha,
it may also hold the margin while the check is decided.
"""

import math

from pytest_claims.record import Check, as_interval
from pytest_claims.reports import regions, sizes
from pytest_claims.reports.words import percent, plural, rough_duration

# A budget is recommended at this many times the forecast need, since the forecast is rough.
_BUDGET_FACTOR = 2


def advice_on(check: Check) -> str | None:
    """Return the sentences of advice or explanation on a check, or None if it needs none."""
    if check.verdict != "inconclusive":
        return _why_decided_despite_range(check)
    explanation = _why_undecided_despite_range(check)
    next_step = _next_step(check)
    return f"{explanation} {next_step}" if explanation else next_step


def _has_range(check: Check) -> bool:
    """Return whether views quote a range with two ends for this check."""
    # A check is `identical` if all its values were the same, and None is an open end.
    return not check.identical and None not in check.range


def _is_range_clear_of_margin(check: Check) -> bool:
    """Return whether the range lies wholly inside the claimed region, or wholly outside it."""
    low, high = as_interval(check.range)
    region_low, region_high = as_interval(check.region)
    is_inside = region_low < low and high < region_high
    is_outside = high < region_low or region_high < low
    return is_inside or is_outside


def _why_decided_despite_range(check: Check) -> str | None:
    """Explain why a check has a verdict although its range holds the margin, or return None.

    This happens with a large alpha, which makes the deciding interval narrower than the range.
    """
    if not _is_test_more_lenient_than_range(check):
        return None
    range_holds_margin = _has_range(check) and not _is_range_clear_of_margin(check)
    if not range_holds_margin:
        return None
    return (
        f"The {percent(check.level)} range includes the margin, but the test is one-sided: at "
        f"alpha {check.alpha:g} only the {percent(1 - 2 * check.alpha)} range has to clear it."
    )


def _is_test_more_lenient_than_range(check: Check) -> bool:
    """Return whether the check has a test whose interval may err more often than its range."""
    if not check.has_inference:  # `measure` and `reproduces` make no test
        return False
    chance_that_interval_errs = 2 * check.alpha  # alpha at each of its two ends
    chance_that_range_errs = 1 - check.level
    return chance_that_interval_errs > chance_that_range_errs


def _why_undecided_despite_range(check: Check) -> str | None:
    """Explain an inconclusive check whose range is clear of the margin, or return None."""
    if not _has_range(check) or not _is_range_clear_of_margin(check):
        return None
    is_sequential = check.rule is not None
    # With `allows_for_skew`, the deciding interval was widened because the values are skewed.
    if check.allows_for_skew and not is_sequential:
        return "The values are plainly skewed, so a verdict needs more room than this range has."
    looks = ", however often it looks" if is_sequential else ""
    return (
        f"The {percent(check.level)} range is clear of the margin, but a verdict needs more: it "
        f"may be wrong only {percent(check.alpha)} of the time{looks}."
    )


def _next_step(check: Check) -> str:
    """Say what it would take to decide an inconclusive check.

    Identical values and a check with one look each get advice of their own. A sequential check gets
    a forecast of the seeds that it needs, if there is one.
    """
    if check.identical:
        return _next_step_for_identical_values(check)
    if check.test:  # this is set if the check had one look
        return _next_step_after_one_look(check)
    if check.more_seeds is None:  # an estimate on the boundary has no forecast
        return (
            "The effect sits on the boundary of the claimed region, as far as these "
            f"{check.noun}s can tell, so more {check.noun}s may never decide it."
        )
    return _forecast(check, check.more_seeds)


def _next_step_after_one_look(check: Check) -> str:
    """Say what support would need of a fixed sample, and warn against just adding to it."""
    needed = regions.needed_for_support(check) or "more of them"
    return (
        f"With {sizes.sample_size_text(check)} and alpha {check.alpha:g}, this check needs "
        f"{needed}. Adding runs until it passes is no evidence: choose a new number first."
    )


def _next_step_for_identical_values(check: Check) -> str:
    """Say why values that never vary give no verdict, and what to write in their place."""
    if check.verb == "usually":
        return (
            "The numbers that it tests never varied, so this is one run: the experiment probably "
            "ignores its seed. If the runs do differ, let the experiment return the yes or no."
        )
    if check.rows or check.examples:  # recorded runs or examples, which have no seed to ignore
        return "All values are identical, which gives no verdict on a mean. Use claim.usually."
    return (
        "All values are identical, which gives no verdict: the experiment probably ignores its "
        "seed, or the argument that tells the two sides apart. For what really is constant, "
        "use assert or claim.reproduces. For a score on one test set, such as F1, use metric."
    )


def _forecast(check: Check, more_seeds: int) -> str:
    """Say which verdict about `more_seeds` further seeds would bring, and what they would cost."""
    low, high = as_interval(check.region)
    likely_verdict = "supported" if low < (check.mean or 0) < high else "refuted"
    rounded_count = _round_up_to_two_digits(more_seeds)
    seconds_so_far = sum(experiment.seconds for experiment in check.experiments)
    further_seconds = rounded_count * seconds_so_far / (check.size or 1)
    remedy = _how_to_allow_more(check, more_seeds)
    return (
        f"It is heading for {likely_verdict}: about {plural(rounded_count, f'more {check.noun}')}, "
        f"{rough_duration(further_seconds)} of trials, if the effect stays as measured. {remedy}"
    )


def _how_to_allow_more(check: Check, more_seeds: int) -> str:
    """Say which budget to set, or ask for more examples if their list would run out first."""
    if _would_run_out_of_examples(check, more_seeds):
        return "That takes a longer list."
    seeds_needed = len(check.seeds) + more_seeds
    budget = _BUDGET_FACTOR * seeds_needed
    return f"To leave room, set max_seeds={_round_up_to_two_digits(budget)}."


def _would_run_out_of_examples(check: Check, further_count: int) -> bool:
    """Return whether the check reads a list of examples that is too short for so many more."""
    return bool(check.examples) and check.size + further_count > check.observations_in_list


def _round_up_to_two_digits(count: int) -> int:
    """Round a count up to two significant digits: 1,234 gives 1,300."""
    dropped_digits = max(len(str(count)) - 2, 0)
    step = 10**dropped_digits
    return int(math.ceil(count / step) * step)
