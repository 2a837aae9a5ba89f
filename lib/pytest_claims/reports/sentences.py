"""What there is to say about one check, the same in every view."""

import math

from pytest_claims.record import Check, RowSource, as_interval
from pytest_claims.reports import sizes
from pytest_claims.reports.words import percent, plural, rough_duration

STOPPED_EARLY = (
    "It stopped early, so this size may be exaggerated. claim.measure gives one to publish."
)

_TESTS = {
    "t": "One-sided t-test",
    "welch": "Welch's one-sided test",
    "exact": "Exact test for a yes or no",
    "binomial": "Exact binomial test",
    "betting": "Betting interval, which holds for any distribution",
}


def brief(check: Check) -> str:
    result = str(sizes.result(check))
    label = f"{check.label}: " if check.label and not result.startswith(f"{check.label} ") else ""
    claims_something = check.mean is not None and not check.is_measurement
    claimed = f"; claimed: {sizes.claimed(check)}" if claims_something else ""
    return f"{label}{result}{claimed}"


def sentence(check: Check) -> str:
    """What was measured, against what was claimed."""
    if check.mean is None:
        return check.error or "There is no estimate."
    return f"{sizes.result(check)}. {expectation(check)}".rstrip()


def expectation(check: Check) -> str:
    if check.is_measurement:
        return ""
    text = f"{'Claimed' if check.printed is None else 'Published'}: {sizes.claimed(check)}."
    if check.identical and check.verdict == "supported":
        text += f" {agreement(check)}"
    return text


def agreement(check: Check) -> str | None:
    """Of two sides that gave the same on every seed: how much that leaves open."""
    if not (check.identical and check.verdict == "supported" and check.size):
        return None
    unseen = math.ceil(1000 * (1 - check.alpha ** (1 / check.size))) / 1000
    return (
        f"The two sides agree on all {sizes.count(check)}. Up to {percent(unseen)} of seeds could "
        "still differ."
    )


def side_count(check: Check) -> str | None:
    """What holds of a mean's seeds without any assumption.

    Not for `equal`: single seeds often lie outside a margin that their mean is well within.
    """
    if check.verb not in ("greater", "less") or check.mean is None:
        return None
    if check.tasks:
        low, high = as_interval(check.region)
        met = sum(low < task.mean < high for task in check.tasks)
        return f"Taken singly, {met:,} of the {len(check.tasks):,} in the plot met the margin."
    if check.is_summary or (check.rows and check.rows.samples):
        return None
    if check.yes_or_no and sizes.is_difference(check) and check.size == len(check.values):
        won, lost = check.numbers.count(1), check.numbers.count(-1)
        return f"Only the first side had a yes on {won:,}, and only the second on {lost:,}."
    return (
        f"The claim is about the mean. Taken singly, {check.on_claimed_side:,} of "
        f"{sizes.count(check)} met the margin."
    )


def spread(check: Check) -> str | None:
    if not check.is_measurement or not check.sd or check.is_share:
        return None
    return f"Standard deviation {sizes.standard_deviation(check)}."


def what_was_read(check: Check) -> list[str]:
    """Of a list of examples, or of each column of recorded runs."""
    if check.examples and not check.rows:
        return [f"Read {check.size:,} of {plural(_length_of_list(check), check.noun)}."]
    lines = list(dict.fromkeys(map(_read, check.rows.sources))) if check.rows else []
    if check.rows and check.rows.time:
        lines.append(f"The rows follow each other by {check.rows.time!r}.")
    if check.basis and check.basis.kind == "tasks":
        lines.append("It speaks of these tasks, and of no others.")
    elif check.rows and check.rows.averaged:
        lines.append(f"It speaks of {check.noun}s like these.")
    return lines


def _length_of_list(check: Check) -> int:
    return check.basis.count if check.basis else check.examples or 0


def _read(source: RowSource) -> str:
    text = f"Read {source.column!r} of {plural(source.runs, 'run')}"
    places = [plural(source.rows, "row")] * (source.rows != source.runs)
    places += [plural(source.files, "file")] * bool(source.files)
    text += f" from {' of '.join(places)}" if places else ""
    if source.runs_by:
        text += f", told apart by {' and '.join(map(repr, source.runs_by))}"
    if source.ordered_by:
        text += f", each at its last {' and '.join(map(repr, source.ordered_by))}"
        ends = dict.fromkeys(f"{end:,.10g}" for end in source.ends or () if end is not None)
        text += f" ({' to '.join(ends)})" if ends else ""
    left_out = ", ".join(plural(count, why) for why, count in source.left_out.items())
    return f"{text}; left out {left_out or 'nothing'}."


def verification(check: Check) -> str | None:
    if check.verified is None or check.mean is None:
        return None
    if not check.verified:
        return (
            "Unverified: verification was turned off." if check.unverified_cause == "off" else None
        )
    return "Verified by a repeat."


def advice(check: Check) -> str | None:
    """What to do about an inconclusive check, or why a verdict seems to go against its range."""
    if check.verdict != "inconclusive":
        return _why_the_range_does_not_matter(check)
    return " ".join(filter(None, [_why_the_range_is_not_enough(check), _next_step(check)]))


def _is_range_clear(check: Check) -> bool:
    (low, high), (least, most) = as_interval(check.range), as_interval(check.region)
    return (least < low and high < most) or high < least or most < low


def _why_the_range_does_not_matter(check: Check) -> str | None:
    is_lenient = check.has_inference and 2 * check.alpha > 1 - check.level
    if not is_lenient or check.identical or None in check.range or _is_range_clear(check):
        return None
    return (
        f"The {percent(check.level)} range includes the margin, but the test is one-sided: at "
        f"alpha {check.alpha:g} only the {percent(1 - 2 * check.alpha)} range has to clear it."
    )


def _why_the_range_is_not_enough(check: Check) -> str | None:
    if check.identical or None in check.range or not _is_range_clear(check):
        return None
    if check.allows_for_skew and not check.rule:
        return "The values are plainly skewed, so a verdict needs more room than this range has."
    looks = ", however often it looks" if check.rule else ""
    return (
        f"The {percent(check.level)} range is clear of the margin, but a verdict needs more: it "
        f"may be wrong only {percent(check.alpha)} of the time{looks}."
    )


def _next_step(check: Check) -> str:
    if check.identical and check.verb == "usually":
        return (
            "The numbers that it tests never varied, so this is one run: the experiment probably "
            "ignores its seed. If the runs do differ, let the experiment return the yes or no."
        )
    if check.identical and (check.rows or check.examples):
        return "All values are identical, which gives no verdict on a mean. Use claim.usually."
    if check.identical:
        return (
            "All values are identical, which gives no verdict: the experiment probably ignores its "
            "seed, or the argument that tells the two sides apart. For what really is constant, "
            "use assert or claim.reproduces. For a score on one test set, such as F1, use metric."
        )
    if check.test:
        needed = sizes.detectable(check)
        return (
            f"With {sizes.count(check)} and alpha {check.alpha:g}, this check needs "
            f"{needed or 'more of them'}. Adding runs until it passes is no evidence: choose a new "
            "number first."
        )
    if check.more_seeds is None:
        return (
            "The effect sits on the boundary of the claimed region, as far as these "
            f"{check.noun}s can tell, so more {check.noun}s may never decide it."
        )
    budget = 2 * (len(check.seeds) + check.more_seeds)
    low, high = as_interval(check.region)
    heading = "supported" if low < (check.mean or 0) < high else "refuted"
    more = _rounded(check.more_seeds)
    seconds = more * sum(experiment.seconds for experiment in check.experiments) / (check.size or 1)
    cure = f"To leave room, set max_seeds={_rounded(budget)}."
    if check.examples and check.size + check.more_seeds > _length_of_list(check):
        cure = "That takes a longer list."
    return (
        f"It is heading for {heading}: about {plural(more, f'more {check.noun}')}, "
        f"{rough_duration(seconds)} of trials, if the effect stays as measured. {cure}"
    )


def _rounded(count: int) -> int:
    step = 10 ** max(len(str(count)) - 2, 0)
    return int(math.ceil(count / step) * step)


def statement(check: Check) -> str:
    """The verdict, what it rests on, and what to do about it."""
    label = f" ({check.label})" if check.label else ""
    verdict = ", ".join(
        filter(None, [str(check.verdict).capitalize(), "unverified" * check.is_unverified])
    )
    lines = [
        f"{verdict}{label}: {sentence(check)}",
        advice(check),
        STOPPED_EARLY * check.stopped_early,
    ]
    return "\n".join([*filter(None, lines), *what_was_read(check), *check.notes])


def failure(check: Check) -> str:
    return f"{statement(check)}\nMeasured: {measured(check)}"


def measured(check: Check) -> str:
    return check.sides[0] if check.sides[1:] == ["0"] else " - ".join(check.sides)


def rule(check: Check) -> str:
    """The rule and its limits, and what the sample can have missed."""
    if check.is_measurement:
        return f"No verdict. {range_method(check)}"
    if not check.has_inference:
        return f"No inference: the mean on fixed {check.noun}s is compared with the figure."
    skew = ", widened for skew" * check.allows_for_skew
    if check.test:
        p_value = "" if check.p_value is None else f", p = {check.p_value:.2g}"
        is_unequal = check.rules > 1 and check.rows and len(set(check.rows.counts)) > 1
        unequal = ", in Banerjee's form for unequal sizes" * bool(
            check.test == "welch" and is_unequal
        )
        name = _TESTS["t" if _has_own_error(check) else check.test]
        test = f"{name}{unequal}{_error_from(check)}{skew}"
        return f"{test}, one look, alpha {check.alpha:g}{p_value}.{_what_was_missed(check)}"
    fewest = max(check.min_seeds or 0, check.least_seeds or 0)
    least = f"at least {fewest}{' for support' * (not check.min_seeds)} and " if fewest else ""
    limits = f"alpha {check.alpha:g}, {least}at most {check.max_seeds} {check.noun}s"
    if check.rule == "betting":
        return f"Betting confidence sequence, {limits}. It holds for any distribution."
    return f"t confidence sequence{skew}, {limits}.{_what_was_missed(check)}"


def _has_own_error(check: Check) -> bool:
    return bool(check.basis and check.basis.error is not None) and check.test != "exact"


def _error_from(check: Check) -> str:
    if check.basis and _has_own_error(check):
        unit = f"{check.noun} of each task" if check.basis.kind == "tasks" else check.basis.noun
        unit = "seed" if check.basis.kind == "tasks" and check.noun == "seed" else unit
        unit = "period" if check.rows and check.rows.time else unit
        smooth = " (which suits a smooth metric)" * (check.basis.kind == "metric")
        return f", with the error from leaving out each {unit}{smooth}"
    return f", with Nadeau and Bengio's correction for {check.folds} folds" if check.folds else ""


def _what_was_missed(check: Check) -> str:
    """Of a supported mean with no bounds. For sides that agree, `agreement` says it."""
    is_t = check.rule == "t" or check.test in ("t", "welch")
    if not is_t or check.verdict != "supported" or check.identical or not check.size:
        return ""
    count, noun = check.observations
    rare = 100 * (1 - check.alpha ** (1 / count))
    return f" A failure that strikes under {rare:.2g}% of {noun}s could have been missed."


def range_method(check: Check) -> str:
    kind = "Welch's" if check.test == "welch" else "Student's t"
    if _has_own_error(check):
        kind = "Student's t"
    elif check.is_share:
        kind = "Clopper and Pearson's exact"
    elif check.yes_or_no and check.rules > 1:
        kind = "an exact"
    return f"The {percent(check.level)} range is {kind} interval{_error_from(check)}, two-sided."


def deciding_interval(check: Check) -> str | None:
    if (ends := sizes.deciding_interval(check)) is None:
        return None
    when = f", at whichever {check.noun} the check stops" if check.rule else ""
    return (
        f"{ends}. Each end is wrong at most {percent(check.alpha)} of the time{when}. It gives "
        "the verdict, and is not for quoting."
    )
