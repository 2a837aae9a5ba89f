"""The sentences on one check, which are the same in every view.

`brief` is one line for a list, and `verdict_in_full` is all that there is to say. The others are
single sentences, from which a view chooses. Those return None where they have nothing to say.

The numbers come from `sizes.py`, and what was claimed from `regions.py`. `check.mean` is the
estimate, or None if there is none. `sources.py` says what was read of recorded runs.
"""

import math

from pytest_claims.record import Check, as_interval
from pytest_claims.reports import choices, regions, sizes
from pytest_claims.reports.advice import advice_on
from pytest_claims.reports.sides import is_difference
from pytest_claims.reports.sources import describe_recorded_columns
from pytest_claims.reports.words import percent, plural

STOPPED_EARLY = (
    "It stopped early, so this size may be exaggerated. claim.measure gives one to publish."
)


def brief(check: Check) -> str:
    """Say in one line, with no verdict, what the check has found and what it has claimed.

    For example: "ours 92.8% (95% range 92.6 to 93.0), 30 seeds; claimed: above 90%".
    """
    found = _with_label_in_front(str(sizes.size_phrase(check)), check.label)
    if check.mean is None or check.is_measurement:
        return found
    return f"{found}; claimed: {regions.claimed(check)}"


def _with_label_in_front(text: str, label: str | None) -> str:
    """Return "label: text", unless there is no label or the text already starts with it."""
    if not label or text.startswith(f"{label} "):
        return text
    return f"{label}: {text}"


def verdict_in_full(check: Check) -> str:
    """Give the verdict, what it rests on and what to do about it, on several lines."""
    lines = [f"{_verdict_as_heading(check)}: {result_and_claim(check)}"]
    advice_text = advice_on(check)
    if advice_text:
        lines.append(advice_text)
    if check.stopped_early:
        lines.append(STOPPED_EARLY)
    lines += [choices.in_full(choice) for choice in check.choices]
    lines += what_was_read(check)
    lines += check.notes
    return "\n".join(lines)


def _verdict_as_heading(check: Check) -> str:
    """Write the verdict with the check's label: "Refuted", or "Supported, unverified (gain)"."""
    heading = str(check.verdict).capitalize()
    if check.is_unverified:
        heading += ", unverified"
    if check.label:
        heading += f" ({check.label})"
    return heading


def failure_message(check: Check) -> str:
    """Return the message for a check that has failed: its verdict in full, and its code."""
    return f"{verdict_in_full(check)}\nMeasured: {measured_code(check)}"


def measured_code(check: Check) -> str:
    """Write the code whose mean the check has estimated: "a - b", or only "a" if b is 0."""
    is_against_zero = len(check.sides) == 2 and check.sides[1] == "0"
    return check.sides[0] if is_against_zero else " - ".join(check.sides)


def result_and_claim(check: Check) -> str:
    """Say what the check has found and what it has claimed, or give its error."""
    if check.mean is None:
        return check.error or "There is no estimate."
    return f"{sizes.size_phrase(check)}. {what_was_claimed(check)}".rstrip()


def what_was_claimed(check: Check) -> str:
    """Return "Claimed: above 80%." or the like, with any caveat. A measurement gives ""."""
    if check.is_measurement:
        return ""
    heading = "Claimed" if check.published_figure is None else "Published"
    text = f"{heading}: {regions.claimed(check)}."
    caveat = agreement_caveat(check)
    return f"{text} {caveat}" if caveat else text


def agreement_caveat(check: Check) -> str | None:
    """Return a caveat for a check that is supported because its sides never differed, or None.

    For example: "The two sides agree on all 30 seeds. Up to 14.3% of seeds could still differ."
    """
    if not _is_supported_by_agreement(check):
        return None
    rate = sizes.rate_that_could_be_missed(check.sample_size, check.alpha)
    rate_rounded_up = math.ceil(1000 * rate) / 1000  # to a tenth of a per cent
    return (
        f"The two sides agree on all {sizes.sample_size_text(check)}. "
        f"Up to {percent(rate_rounded_up)} of seeds could still differ."
    )


def _is_supported_by_agreement(check: Check) -> bool:
    """Return whether the check is supported because its two sides were equal on every seed."""
    # Values that never vary can give support in no other way.
    return check.verdict == "supported" and check.all_values_are_equal and check.sample_size > 0


def count_of_single_results(check: Check) -> str | None:
    """Say how the single seeds, rows or tasks of `greater` or `less` fell, or return None.

    Unlike the verdict, such a count assumes nothing of the values. `equal` gets none, since single
    seeds often lie outside a margin that their mean is well within.
    """
    if check.verb not in ("greater", "less") or check.mean is None:
        return None
    if check.tasks:
        return _how_many_tasks_met_the_margin(check)
    if check.is_summary or check.has_independent_samples:  # these have no value for each row
        return None
    if check.sides_are_yes_or_no and is_difference(check) and check.has_all_values:
        return _how_often_only_one_side_had_a_yes(check)
    return _how_many_values_met_the_margin(check)


def _how_many_values_met_the_margin(check: Check) -> str:
    """Say how many single seeds or rows have a value in the claimed region."""
    return (
        f"The claim is about the mean. Taken singly, {check.count_in_region:,} of "
        f"{sizes.sample_size_text(check)} met the margin."
    )


def _how_many_tasks_met_the_margin(check: Check) -> str:
    """Say how many of the check's tasks have their own mean in the claimed region."""
    low, high = as_interval(check.region)
    met = sum(low < task.mean < high for task in check.tasks)
    return f"Taken singly, {met:,} of the {len(check.tasks):,} in the plot met the margin."


def _how_often_only_one_side_had_a_yes(check: Check) -> str:
    """Count the disagreements of two sides that are yes or no, in each direction."""
    # Each value is the first side minus the second, where a yes is 1 and a no is 0.
    only_first = check.numbers.count(1)
    only_second = check.numbers.count(-1)
    return (
        f"Only the first side had a yes on {only_first:,}, and only the second on {only_second:,}."
    )


def spread(check: Check) -> str | None:
    """Give the standard deviation of a measurement, or return None.

    There is none to give if the values never vary, or if they only say whether a condition held.
    """
    if not check.is_measurement or not check.sd or check.is_share:
        return None
    return f"Standard deviation {sizes.standard_deviation(check)}."


def verification(check: Check) -> str | None:
    """Say that a repeat has verified the check, or that repeats were turned off, or return None."""
    # `verified` is None where there was nothing to repeat, as for recorded runs.
    if check.verified is None or check.mean is None:
        return None
    if check.verified:
        return "Verified by a repeat."
    if check.unverified_cause == "off":
        return "Unverified: verification was turned off."
    return None  # any other reason that a check is unverified is among its notes


def what_was_read(check: Check) -> list[str]:
    """Return sentences on what the check read of its recorded runs or its examples.

    For example: ["Read 40 of 500 examples."]. A check on plain seeds gets an empty list.
    """
    if check.counted_rows:
        return describe_recorded_columns(check.counted_rows) + _what_the_verdict_covers(check)
    if check.is_on_examples:
        listed = plural(check.observations_in_list, check.noun)
        return [f"Read {check.sample_size:,} of {listed}."]
    return _what_the_verdict_covers(check)


def _what_the_verdict_covers(check: Check) -> list[str]:
    """Return a sentence on how far a verdict across tasks or on averages carries, or else none."""
    if check.is_across_tasks:  # a verdict on five games says nothing of a sixth
        return ["It speaks of these tasks, and of no others."]
    if check.counted_rows and check.counted_rows.averaged:
        # The averages of 20 patients are a sample, so the verdict is about other patients too.
        return [f"It speaks of {check.noun}s like these."]
    return []
