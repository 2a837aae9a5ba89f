"""The sentences on a curve: its caption, and its one line for the terminal."""

from pytest_claims.record import Check, CurveEntry, CurveLine, CurvePoint, X
from pytest_claims.reports import words
from pytest_claims.reports.scales import Scale

# A line of the terminal names the last values of at most this many lines.
_MAX_LINES_IN_BRIEF = 4


def one_line_summary(curve: CurveEntry) -> str:
    """Sum a curve up in one line for the terminal, by the last means of its first few lines.

    For example: "Curve 'training', over 10 seeds. At epoch = 30: 0.21 for ours, 0.35 for base."
    """
    name = f"Curve {curve.label!r}" if curve.label else "Curve"
    if not curve.lines:  # only after a replay, which measures nothing
        return f"{name}, not measured."
    shown_lines = curve.lines[:_MAX_LINES_IN_BRIEF]
    sentences = [f"{name}, over {sample_size(curve)}."]
    sentences += _sentences_on_last_means(curve, shown_lines)
    hidden_count = len(curve.lines) - len(shown_lines)
    if hidden_count:
        sentences.append(f"And {words.plural(hidden_count, 'more line')}.")
    return " ".join(sentences)


def _sentences_on_last_means(curve: CurveEntry, lines: list[CurveLine]) -> list[str]:
    """Give each line's last mean. Lines that end at the same x share one sentence."""
    phrases_by_x: dict[X, list[str]] = {}
    for line in lines:
        last_point = line.points[-1]
        phrase = f"{mean_text(curve, last_point)} for {line.name}"
        phrases_by_x.setdefault(last_point.x, []).append(phrase)
    return [f"At {_location(curve, x)}: {', '.join(texts)}." for x, texts in phrases_by_x.items()]


def caption(curve: CurveEntry) -> str:
    """Say what the lines and their bands are, and all that the picture leaves out."""
    if not curve.lines:  # after a replay, there is only "not measured" to say
        return one_line_summary(curve)
    shape = "bar" if curve.has_named_x else "band"
    sentences = [
        f"Each point is the mean over {sample_size(curve)}.",
        f"A {shape} is that mean's {words.percent(curve.level)} range.",
        "It holds point by point, and not for a whole line at once.",
    ]
    early_ends = _early_ends(curve)
    if early_ends:
        sentences.append(f"A line ends where its shortest run does: {'; '.join(early_ends)}.")
    for line in curve.lines:
        sentences += _caveats(curve, line)
    return " ".join(sentences)


def describe_last_point(curve: CurveEntry, line: CurveLine) -> str:
    """Write a line's last point: "ours at epoch = 30: 92.8% (95% range 92.6 to 93.0)"."""
    last_point = line.points[-1]
    text = f"{line.name} at {_location(curve, last_point.x)}: {mean_text(curve, last_point)}"
    written_range = range_text(curve, last_point)
    return f"{text} ({words.percent(curve.level)} range {written_range})" if written_range else text


def checks_of_lines(curve: CurveEntry, checks: list[Check]) -> list[Check]:
    """Pick the check of each of the curve's lines from all the checks of its claim."""
    check_by_key = {check.key: check for check in checks}
    return [check_by_key[line.key] for line in curve.lines]


def sample_size(curve: CurveEntry) -> str:
    """Write how many runs the points rest on: "10 seeds", or "3 to 5 runs" if they differ."""
    nouns = {line.noun for line in curve.lines}
    noun = nouns.pop() if len(nouns) == 1 else "run"
    fewest = min(min(line.runs) for line in curve.lines)
    most = max(max(line.runs) for line in curve.lines)
    if fewest == most:
        return words.plural(most, noun)
    return f"{fewest:,} to {words.plural(most, noun)}"


def run_count_text(curve: CurveEntry) -> str:
    """Write the `sample_size` without its last word: "3 to 5 runs" becomes "3 to 5"."""
    count, _, _noun = sample_size(curve).rpartition(" ")
    return count


def mean_text(curve: CurveEntry, point: CurvePoint) -> str:
    """Write a point's mean in the curve's unit, or else "3 of 10 diverged"."""
    if point.mean is None:
        return f"{point.diverged:,} of {point.runs:,} diverged"
    return _scale_of_point(curve, point).text(point.mean)


def range_text(curve: CurveEntry, point: CurvePoint) -> str | None:
    """Write a point's range, as in "92.6 to 93.0", or return None if it has none."""
    if point.low is None or point.high is None:
        return None
    scale = _scale_of_point(curve, point)
    return f"{scale.number(point.low)} to {scale.number(point.high)}"


def _scale_of_point(curve: CurveEntry, point: CurvePoint) -> Scale:
    """Return the scale that writes a point's mean and its range with the same decimals."""
    mean = point.mean or 0  # a diverged point has no mean, but then nothing is written of it
    return Scale(curve.unit).with_decimals_for(mean, (point.low, point.high), apart_from=[])


def _location(curve: CurveEntry, x: X) -> str:
    """Say where a point lies: "epoch = 30", or just "wine" for a point at a name."""
    if isinstance(x, str):
        return x
    return f"{curve.x_name or 'x'} = {_x_text(x)}"


def _x_text(x: float) -> str:
    return f"{x:,}" if isinstance(x, int) else f"{x:,.10g}"


def is_beyond_log_axes(curve: CurveEntry, point: CurvePoint) -> bool:
    """Tell whether a point can't be drawn, since it lies at or below 0 on a logarithmic axis."""
    is_x_too_low = not isinstance(point.x, str) and point.x <= 0
    if curve.log_x and is_x_too_low:
        return True
    if not curve.log_y or point.mean is None:
        return False
    return Scale(curve.unit).to_shown(point.mean) <= 0


def _early_ends(curve: CurveEntry) -> list[str]:
    """Write a phrase for each line that is cut short because some of its runs end before others.

    If the runs last from 20 to 30 epochs, the phrase is "“ours” at epoch = 20 of up to 30".
    """
    return [
        f"“{line.name}” at {_location(curve, line.x[-1])} of up to {_x_text(line.longest_run_end)}"
        for line in curve.lines
        if line.longest_run_end is not None  # only a line that is cut short has this field
    ]


def _caveats(curve: CurveEntry, line: CurveLine) -> list[str]:
    """Return a sentence for each way in which a line shows less than a reader would assume."""
    sentences = []
    points = line.points
    diverged_points = [point for point in points if point.diverged]
    if diverged_points:
        sentences.append(_sentence_on_divergence(curve, line, diverged_points))
    hidden_count = sum(is_beyond_log_axes(curve, point) for point in points)
    if hidden_count:
        sentences.append(
            f"The logarithmic axis leaves out {words.plural(hidden_count, 'point')} of "
            f"“{line.name}”, at or below 0."
        )
    if line.unverified:
        sentences.append(f"“{line.name}” is unverified.")
    return sentences


def _sentence_on_divergence(
    curve: CurveEntry, line: CurveLine, diverged_points: list[CurvePoint]
) -> str:
    """Say how many of a line's runs diverged, where first, and how many points that has cost."""
    worst = max(diverged_points, key=lambda point: point.diverged)
    do_counts_vary = any(point.diverged != worst.diverged for point in diverged_points)
    up_to = "up to " if do_counts_vary else ""
    how_many = f"{up_to}{worst.diverged:,} of {words.plural(worst.runs, line.noun)}"
    where = _location(curve, diverged_points[0].x)
    if len(diverged_points) == 1:
        return f"In “{line.name}”, {how_many} diverged at {where}, so that point has no mean."
    return (
        f"In “{line.name}”, {how_many} diverged, first at {where}. That leaves "
        f"{len(diverged_points):,} points without a mean."
    )
