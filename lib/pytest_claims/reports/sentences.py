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
from pytest_claims.reports.sides import is_difference, sides_of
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
    lines += [choices.describe_with_scores(choice) for choice in check.choices]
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
    """Write the expression that the check has measured, in the author's own code.

    `greater(ours, base)` gives "ours - base", and `greater(gain, 0)` gives just "gain".
    """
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
    # The sides might still differ on a few seeds, which a sample of this size could have missed.
    rate = sizes.rate_that_could_be_missed(check.sample_size, check.alpha)
    return (
        f"The two sides agree on all {sizes.sample_size_text(check)}. "
        f"Up to {percent(_rounded_up_to_thousandths(rate))} of seeds could still differ."
    )


def _rounded_up_to_thousandths(share: float) -> float:
    """Round a share up to a tenth of a per cent: 0.1423 gives 0.143."""
    return math.ceil(1000 * share) / 1000


def _is_supported_by_agreement(check: Check) -> bool:
    """Return whether the check is supported because its two sides were equal on every seed."""
    # The values are the differences of the sides. If they never vary, the check can be supported
    # only because all of them are 0, so there is no need to test for that here.
    return check.verdict == "supported" and check.all_values_are_equal and check.sample_size > 0


def sentence_on_single_results(check: Check) -> str | None:
    """Return a sentence on how many single seeds, rows or tasks bear out `greater` or `less`.

    For example: "The claim is about the mean. Taken singly, 27 of 30 seeds met the margin." Unlike
    the verdict, such a count assumes nothing of the values.

    Other verbs get None. For `equal` a count would mislead, since single seeds often lie outside a
    margin that their mean is well within.
    """
    if check.verb not in ("greater", "less") or check.mean is None:
        return None
    if check.tasks:
        return _how_many_tasks_met_the_margin(check)
    if check.is_summary or check.has_independent_samples:  # these have no value for each row
        return None
    compares_two_yes_or_no_sides = check.sides_are_yes_or_no and is_difference(check)
    if compares_two_yes_or_no_sides and check.has_all_values:  # a count needs every value
        return _how_often_only_one_side_had_a_yes(check)
    return _how_many_values_met_the_margin(check)


def _how_many_values_met_the_margin(check: Check) -> str:
    """Say how many single seeds or rows have a value in the claimed region, and how many tie.

    Without the ties, 28 wins, 17 ties and 6 losses would read as "28 of 51", like a coin's tosses.
    """
    sentence = (
        f"The claim is about the mean. Taken singly, {check.count_in_region:,} of "
        f"{sizes.sample_size_text(check)} met the margin"
    )
    ties = sum(value in check.region for value in check.numbers)  # the region is a pair of ends
    if ties and check.has_all_values:
        return f"{sentence}, and {ties:,} tied with it."
    return f"{sentence}."


def _how_many_tasks_met_the_margin(check: Check) -> str:
    """Say how many of the check's tasks have their own mean in the claimed region.

    The sentence speaks of the tasks "in the plot", because the record keeps only some of very many
    tasks, and the page plots those.
    """
    low, high = as_interval(check.region)
    met = sum(low < task.mean < high for task in check.tasks)
    return f"Taken singly, {met:,} of the {len(check.tasks):,} in the plot met the margin."


def _how_often_only_one_side_had_a_yes(check: Check) -> str:
    """Count the disagreements of two sides that are yes or no, in each direction."""
    # Each value is the first side minus the second, where a yes is 1 and a no is 0.
    only_first = check.numbers.count(1)
    only_second = check.numbers.count(-1)
    first, second = sides_of(check)
    return (
        f"The sides disagree on {plural(only_first + only_second, check.noun)}. The yes came from "
        f"{first.name} on {only_first:,}, and from {second.name} on {only_second:,}."
    )


def sentence_on_spread(check: Check) -> str | None:
    """Return a sentence such as "Standard deviation 0.4 points." for a measurement.

    Any other check gets None. So does a measurement whose values never vary, or whose values only
    say whether a condition held.
    """
    if not check.is_measurement or not check.sd or check.is_share:
        return None
    return f"Standard deviation {sizes.standard_deviation(check)}."


def sentence_on_verification(check: Check) -> str | None:
    """Return a sentence on whether a repeated trial has confirmed the check's results.

    There is one if a repeat agreed, and one if the user had turned repeats off. Any other case
    gives None.
    """
    had_nothing_to_repeat = check.verified is None  # as for recorded runs
    if had_nothing_to_repeat or check.mean is None:
        return None
    if check.verified:
        return "Verified by a repeat."
    if check.unverified_cause == "off":
        return "Unverified: verification was turned off."
    return None  # any other reason that a check is unverified is among its notes


def what_was_read(check: Check) -> list[str]:
    """Return sentences on which recorded runs or examples were read, and what the verdict covers.

    For example: ["Read 40 of 500 examples."]. A check across tasks or on averaged rows also says
    what its verdict speaks of. A check on plain seeds gets an empty list.
    """
    if check.counted_rows:
        return describe_recorded_columns(check.counted_rows) + _what_the_verdict_covers(check)
    if check.is_on_examples:
        listed = plural(check.observations_in_list, check.noun)
        return [f"Read {check.sample_size:,} of {listed}.", *_disagreements_that_cancel(check)]
    return _what_the_verdict_covers(check)


def _disagreements_that_cancel(check: Check) -> list[str]:
    """Return a sentence if "no difference" hides as many wins as losses, or else an empty list.

    An example is a change that mends one answer and breaks another.
    """
    if not (check.sides_are_yes_or_no and is_difference(check) and check.has_all_values):
        return []
    wins = check.numbers.count(1)
    losses = check.numbers.count(-1)
    if wins == 0 or wins != losses or check.mean != 0:
        return []
    return [f"The sides disagree on {wins + losses:,} of them, which cancel out."]


def _what_the_verdict_covers(check: Check) -> list[str]:
    """Say to what the verdict applies, in the two cases in which a reader could mistake that.

    They are a check across tasks, and one in which each value is the average of several recorded
    rows. The list has one sentence for these, and is empty for any other check.
    """
    if check.is_across_tasks:  # a verdict on five games says nothing of a sixth
        return ["It speaks of these tasks, and of no others."]
    if check.counted_rows and check.counted_rows.averaged:
        # The averages of 20 patients are a sample, so the verdict is about other patients too.
        return [f"It speaks of {check.noun}s like these."]
    return []
