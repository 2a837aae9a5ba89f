"""Telling an author what to do about an inconclusive check, and explaining a puzzling verdict.

Views quote the ordinary 95% range, but another interval gives the verdict. So the two can seem to
disagree. Take the claim "above 80%":

- The range is 80.1 to 85.0, so it is *clear of the margin*. Yet the check may be inconclusive.
- The range is 79.9 to 85.0, so it *includes the margin*. Yet a large alpha may give support.

Here "the margin" is the edge of the claimed region, which is the 80% in this example.
"""

import math

from pytest_claims.record import Check, as_interval
from pytest_claims.reports import regions, sizes
from pytest_claims.reports.sides import is_difference
from pytest_claims.reports.words import percent, plural, rough_duration

# A budget is recommended at this many times the forecast need, since the forecast is rough.
_BUDGET_FACTOR = 2


def advice_on(check: Check) -> str | None:
    """Say what to do about an inconclusive check, or explain a puzzling verdict, or return None."""
    if check.verdict == "inconclusive":
        return _advice_on_inconclusive(check)
    is_decided_despite_range = _range_includes_margin(check) and _has_large_alpha(check)
    if is_decided_despite_range:
        return _why_decided_despite_range(check)
    return None


def _advice_on_inconclusive(check: Check) -> str:
    """Say what it would take to decide the check, after explaining a range that looks decisive."""
    if _range_is_clear_of_margin(check):
        return f"{_why_undecided_despite_range(check)} {_next_step(check)}"
    return _next_step(check)


def _has_range(check: Check) -> bool:
    """Return whether views quote a range with two ends for this check."""
    if check.all_values_are_equal:  # with no variation, there is no range to quote
        return False
    low, high = check.range
    return low is not None and high is not None


def _range_is_clear_of_margin(check: Check) -> bool:
    """Return whether the check's range lies wholly on one side of the claimed region's edge.

    For the claim "above 80%", the ranges 81 to 85 and 70 to 79 do, and 79 to 85 does not.
    """
    if not _has_range(check):
        return False
    low, high = as_interval(check.range)
    region_low, region_high = as_interval(check.region)
    is_inside = region_low < low and high < region_high
    is_outside = high < region_low or region_high < low
    return is_inside or is_outside


def _range_includes_margin(check: Check) -> bool:
    """Return whether the check has a range that is partly inside its region, and partly outside."""
    return _has_range(check) and not _range_is_clear_of_margin(check)


def _why_decided_despite_range(check: Check) -> str:
    """Explain how a large alpha has given a verdict, although the range includes the margin."""
    level_of_interval = 1 - 2 * check.alpha  # it may err by alpha at each end: 0.05 gives 90%
    return (
        f"The {percent(check.level)} range includes the margin, but the test is one-sided: at "
        f"alpha {check.alpha:g} only the {percent(level_of_interval)} range has to clear it."
    )


def _has_large_alpha(check: Check) -> bool:
    """Return whether alpha is so large that the deciding interval is narrower than the range.

    At alpha 0.05, a check is decided by a 90% interval, which is narrower than the 95% range.
    """
    if not check.has_inference:  # `measure` and `reproduces` make no test
        return False
    chance_that_interval_errs = 2 * check.alpha  # alpha at each of its two ends
    chance_that_range_errs = 1 - check.level
    return chance_that_interval_errs > chance_that_range_errs


def _why_undecided_despite_range(check: Check) -> str:
    """Explain why the check is inconclusive, although its range is clear of the margin."""
    if check.allows_for_skew and not check.is_sequential:
        # The deciding interval was widened for the skew, and the range was not.
        return "The values are plainly skewed, so a verdict needs more room than this range has."
    needs_more = (
        f"The {percent(check.level)} range is clear of the margin, but a verdict needs more: it "
        f"may be wrong only {percent(check.alpha)} of the time"
    )
    if check.is_sequential:  # a rule that may stop after any seed needs a wider interval
        return f"{needs_more}, however often it looks."
    return f"{needs_more}."


def _next_step(check: Check) -> str:
    """Say what it would take to decide an inconclusive check.

    Identical values and a check with one look each get advice of their own. A sequential check gets
    a forecast of the seeds that it needs, if there is one.
    """
    if check.all_values_are_equal:
        return _next_step_for_identical_values(check)
    if check.one_look_test:
        return _next_step_after_one_look(check)
    further_seeds_needed = check.more_seeds
    if further_seeds_needed is None:  # an estimate on the boundary has no forecast
        return (
            "The effect sits on the boundary of the claimed region, as far as these "
            f"{check.noun}s can tell, so more {check.noun}s may never decide it."
        )
    return _forecast(check, further_seeds_needed)


def _next_step_after_one_look(check: Check) -> str:
    """Say what a check on a fixed number of runs would have had to find in order to be supported.

    Also warn against adding runs until it passes, since a test for one look does not allow that.
    """
    # Such as "a value above 83%". If the record does not say, just ask for more runs.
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
    finding = _what_is_constant(check)
    if check.counted_rows or check.is_on_examples:  # these have no seed to ignore
        return f"{finding}, which gives no verdict on a mean. Use claim.usually."
    return (
        f"{finding}, which gives no verdict: {_likely_cause_of_constant(check)}. For what really "
        "is constant, use assert or claim.reproduces. For a score on one test set, such as F1, "
        "use metric."
    )


def _what_is_constant(check: Check) -> str:
    """Say what never varied. For two sides, such as 0.7 and 0.9, that is their difference."""
    if is_difference(check):
        return f"The difference between the two sides is the same for every {check.noun}"
    return f"The value is the same for every {check.noun}"


def _likely_cause_of_constant(check: Check) -> str:
    """Guess why a check's value is the same on every seed."""
    sides_tie = is_difference(check) and check.mean == 0
    if sides_tie:
        return (
            "the experiment probably ignores its seed, or the argument that tells the two sides "
            "apart"
        )
    return "the experiment probably ignores its seed"


def _forecast(check: Check, more_seeds: int) -> str:
    """Say which verdict the check is heading for, and the seeds and the time that it will take.

    `more_seeds` is the forecast number of further seeds. A last sentence says how to allow them.
    """
    rounded_count = _round_up_to_two_digits(more_seeds)
    seeds_text = plural(rounded_count, f"more {check.noun}")
    time_text = rough_duration(_seconds_for_further_seeds(check, rounded_count))
    return (
        f"It is heading for {_likely_verdict(check)}: about {seeds_text}, {time_text} of trials, "
        f"if the effect stays as measured. {_how_to_allow_more(check, more_seeds)}"
    )


def _likely_verdict(check: Check) -> str:
    """Return "supported" if the estimate lies in the claimed region, and otherwise "refuted"."""
    low, high = as_interval(check.region)
    estimate = check.mean or 0  # an inconclusive check has a mean, though its type allows None
    return "supported" if low < estimate < high else "refuted"


def _seconds_for_further_seeds(check: Check, count: int) -> float:
    """Estimate how long `count` further seeds would take, at the pace of those so far."""
    seconds_so_far = sum(experiment.seconds for experiment in check.experiments)
    return count * seconds_so_far / (check.sample_size or 1)


def _how_to_allow_more(check: Check, more_seeds: int) -> str:
    """Tell the author how to let the check read `more_seeds` further seeds or examples.

    Usually that is a higher `max_seeds`. But no budget helps if the list of examples is too short.
    """
    if _would_run_out_of_examples(check, more_seeds):
        return "That takes a longer list."
    seeds_needed = len(check.seeds) + more_seeds
    budget = _BUDGET_FACTOR * seeds_needed
    return f"To leave room, set max_seeds={_round_up_to_two_digits(budget)}."


def _would_run_out_of_examples(check: Check, more_examples: int) -> bool:
    """Return whether the check reads a list of examples, and fewer than `more_examples` remain."""
    if not check.is_on_examples:
        return False
    unread_examples = check.observations_in_list - check.sample_size
    return unread_examples < more_examples


def _round_up_to_two_digits(count: int) -> int:
    """Round a count up to two significant digits: 1,234 gives 1,300."""
    dropped_digits = max(len(str(count)) - 2, 0)
    step = 10**dropped_digits
    return int(math.ceil(count / step) * step)
