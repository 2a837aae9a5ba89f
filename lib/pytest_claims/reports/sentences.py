"""The sentences on one check, which are the same in every view.

`brief` is one line for a list, and `verdict_in_full` is all that there is to say. The others are
single sentences, from which a view chooses. Those return None where they have nothing to say.

The numbers come from `sizes.py`, and what was claimed from `regions.py`. `check.mean` is the
estimate, or None if there is none. `check.rows` is set if the check read recorded runs.
"""

import math

from pytest_claims.record import Check, CountedRows, RowSource, as_interval
from pytest_claims.reports import choices, regions, sizes
from pytest_claims.reports.advice import advice_on
from pytest_claims.reports.sides import is_difference
from pytest_claims.reports.words import percent, plural

STOPPED_EARLY = (
    "It stopped early, so this size may be exaggerated. claim.measure gives one to publish."
)


def brief(check: Check) -> str:
    """Say in one line, with no verdict, what the check has found and what it has claimed."""
    text = str(sizes.size_phrase(check))
    # The text starts with a side's name. If that is also the label, it is not written twice.
    if check.label and not text.startswith(f"{check.label} "):
        text = f"{check.label}: {text}"
    if check.mean is not None and not check.is_measurement:
        text += f"; claimed: {regions.claimed(check)}"
    return text


def verdict_in_full(check: Check) -> str:
    """Give the verdict, what it rests on and what to do about it, on several lines."""
    heading = str(check.verdict).capitalize()
    if check.is_unverified:
        heading += ", unverified"
    if check.label:
        heading += f" ({check.label})"
    lines = [f"{heading}: {result_and_claim(check)}"]
    advice_text = advice_on(check)
    if advice_text:
        lines.append(advice_text)
    if check.stopped_early:
        lines.append(STOPPED_EARLY)
    lines += [choices.in_full(choice) for choice in check.choices]
    lines += what_was_read(check)
    lines += check.notes
    return "\n".join(lines)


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
    """Say what the check has claimed, and add any caveat. A measurement gives ""."""
    if check.is_measurement:
        return ""
    # `printed` is the published figure of a `reproduces` check.
    heading = "Claimed" if check.printed is None else "Published"
    text = f"{heading}: {regions.claimed(check)}."
    caveat = agreement_caveat(check)
    return f"{text} {caveat}" if caveat else text


def agreement_caveat(check: Check) -> str | None:
    """Return a caveat for a check that is supported because its sides never differed, or None.

    The caveat says on how large a share of seeds the sides could still differ, unnoticed.
    """
    # `identical` says that the first side minus the second was the same on every seed. No rule
    # supports that. Only `is_evidence_of_sameness` does, and only if the two sides agreed.
    if not (check.identical and check.verdict == "supported" and check.size):
        return None
    # All seeds miss a difference with the chance (1 - rate) ** size. This rate makes that alpha.
    rate = 1 - check.alpha ** (1 / check.size)
    rate_rounded_up = math.ceil(1000 * rate) / 1000  # to a tenth of a per cent
    return (
        f"The two sides agree on all {sizes.sample_size_text(check)}. "
        f"Up to {percent(rate_rounded_up)} of seeds could still differ."
    )


def count_of_single_results(check: Check) -> str | None:
    """Give a count of single seeds or tasks to go with the verdict, or None if there is none.

    It is the number that met the margin. For two sides that are yes or no, it is how often only one
    of them had a yes.

    Unlike the verdict, such a count assumes nothing of the values. Only `greater` and `less` get
    one. For `equal`, single seeds often lie outside a margin that their mean is well within.
    """
    if check.verb not in ("greater", "less") or check.mean is None:
        return None
    if check.tasks:
        return _how_many_tasks_met_the_margin(check)
    # A summary has no value for each row, and independent samples have no difference for each.
    has_independent_samples = bool(check.rows and check.rows.samples)
    if check.is_summary or has_independent_samples:
        return None
    has_all_values = check.size == len(check.values)  # of many rows, the record keeps only some
    if check.yes_or_no and is_difference(check) and has_all_values:
        return _how_often_only_one_side_had_a_yes(check)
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
    """Return sentences on how much the check read of its examples or its recorded runs.

    A check on examples gets one such as "Read 40 of 500 examples." A check on recorded runs gets
    one on each column. A check across tasks or on averaged rows also gets one on what its verdict
    covers. Plain seeds get none.
    """
    rows = check.rows
    if check.examples and not rows:
        # `examples` is the length of the list. If they are in groups, the sentence counts groups.
        return [f"Read {check.size:,} of {plural(check.observations_in_list, check.noun)}."]
    lines = _describe_rows(rows) if rows else []
    scope = _what_the_verdict_covers(check)
    return [*lines, scope] if scope else lines


def _what_the_verdict_covers(check: Check) -> str | None:
    """Say what a verdict across tasks or on averaged rows generalises to, or else return None.

    The tasks of `across` are fixed, so a verdict on five games says nothing of a sixth. Averages
    are a sample, so a verdict on the averages of 20 patients is about other such patients too.
    """
    if check.basis and check.basis.kind == "tasks":
        return "It speaks of these tasks, and of no others."
    if check.rows and check.rows.averaged:  # each observation is the average of several rows
        return f"It speaks of {check.noun}s like these."
    return None


def _describe_rows(rows: CountedRows) -> list[str]:
    """Return a sentence on each recorded column that was read, and one on any order in time."""
    sentences = [_describe_source(source) for source in rows.sources]
    lines = list(dict.fromkeys(sentences))  # what both sides have read alike is said once
    if rows.time:  # the column by which the rows were cut into periods
        lines.append(f"The rows follow each other by {rows.time!r}.")
    return lines


def _describe_source(source: RowSource) -> str:
    """Say what was read of one recorded column, so that a reader can notice a wrong choice of rows.

    For example: "Read 'acc' of 5 runs from 50 rows of 5 files, each at its last 'step' (10); left
    out 1 summary row, 2 empty values."
    """
    text = f"Read {source.column!r} of {plural(source.runs, 'run')}{_origin_of_runs(source)}"
    run_columns = source.runs_by
    if run_columns:
        text += f", told apart by {' and '.join(map(repr, run_columns))}"
    text += _steps_that_were_read(source)
    left_out = ", ".join(plural(count, noun) for noun, count in source.left_out.items())
    return f"{text}; left out {left_out or 'nothing'}."


def _origin_of_runs(source: RowSource) -> str:
    """Say where the runs were read: " from 50 rows of 5 files", " from 5 files" or ""."""
    origins = []
    if source.rows != source.runs:
        origins.append(plural(source.rows, "row"))
    if source.files:
        origins.append(plural(source.files, "file"))
    return f" from {' of '.join(origins)}" if origins else ""


def _steps_that_were_read(source: RowSource) -> str:
    """Say at which step each run of a log was read, or return "" if the rows are no log.

    For example: ", each at its last 'step' (100)", or ", each at its highest 'val_acc' ('epoch' 3
    to 9)".
    """
    steps = _range_of_steps(source)
    if source.best:
        text = f", each at its {source.best} {source.best_in!r}"
        return f"{text} ({source.ordered_by[0]!r} {steps})" if steps else text
    if source.ordered_by:
        text = f", each at its last {' and '.join(map(repr, source.ordered_by))}"
        return f"{text} ({steps})" if steps else text
    return ""


def _range_of_steps(source: RowSource) -> str:
    """Give the earliest and the latest step at which a run was read: "90 to 100", "100" or ""."""
    steps = [f"{step:,.10g}" for step in source.ends or () if step is not None]
    distinct_steps = dict.fromkeys(steps)
    return " to ".join(distinct_steps)
