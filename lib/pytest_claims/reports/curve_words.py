"""The sentences on a curve: its caption, and its one line for the terminal."""

from pytest_claims.record import Check, CurveEntry, CurveLine, CurvePoint, X
from pytest_claims.reports import words
from pytest_claims.reports.scales import Scale

# A line of the terminal names the last values of at most this many lines.
_MAX_LINES_IN_BRIEF = 4


def brief(curve: CurveEntry) -> str:
    """Sum a curve up: "Curve 'training', over 10 seeds. At epoch = 30: 0.21 for ours."."""
    name = f"Curve {curve.label!r}" if curve.label else "Curve"
    if not curve.lines:  # only after a replay, which measures nothing
        return f"{name}, not measured."
    shown_lines = curve.lines[:_MAX_LINES_IN_BRIEF]
    ends_by_x: dict[X, list[str]] = {}
    for line in shown_lines:
        end = line.points[-1]
        ends_by_x.setdefault(end.x, []).append(f"{mean_text(curve, end)} for {line.name}")
    sentences = [f"{name}, over {sample_size(curve)}."]
    sentences += [f"At {place(curve, x)}: {', '.join(ends)}." for x, ends in ends_by_x.items()]
    hidden_count = len(curve.lines) - len(shown_lines)
    if hidden_count:
        sentences.append(f"And {words.plural(hidden_count, 'more line')}.")
    return " ".join(sentences)


def caption(curve: CurveEntry) -> str:
    """Say what the lines and their bands are, and all that the picture leaves out."""
    if not curve.lines:
        return brief(curve)
    shape = "bar" if curve.has_named_x else "band"
    sentences = [
        f"Each point is the mean over {sample_size(curve)}.",
        f"A {shape} is that mean's {words.percent(curve.level)} range.",
        "It holds point by point, and not for a whole line at once.",
    ]
    sentences += _sentence_on_early_ends(curve)
    for line in curve.lines:
        sentences += _caveats(curve, line)
    return " ".join(sentences)


def end_of_line(curve: CurveEntry, line: CurveLine) -> str:
    """Write a line's last point: "ours at epoch = 30: 92.8% (95% range 92.6 to 93.0)"."""
    end = line.points[-1]
    text = f"{line.name} at {place(curve, end.x)}: {mean_text(curve, end)}"
    ends = range_text(curve, end)
    return f"{text} ({words.percent(curve.level)} range {ends})" if ends else text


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
    return Scale(curve.unit).with_decimals_for(point.mean or 0, (point.low, point.high), [])


def place(curve: CurveEntry, x: X) -> str:
    """Say where a point lies: "epoch = 30", or just "wine" for a point at a name."""
    if isinstance(x, str):
        return x
    return f"{curve.x_name or 'x'} = {_x_text(x)}"


def _x_text(x: float) -> str:
    return f"{x:,}" if isinstance(x, int) else f"{x:,.10g}"


def is_beyond_log_axes(curve: CurveEntry, point: CurvePoint) -> bool:
    """Tell whether a logarithmic axis has no place for the point, since it is not above 0."""
    if curve.log_x and not isinstance(point.x, str) and point.x <= 0:
        return True
    return curve.log_y and point.mean is not None and Scale(curve.unit).to_shown(point.mean) <= 0


def _sentence_on_early_ends(curve: CurveEntry) -> list[str]:
    """Return a list with one sentence on the lines whose runs differ in length, if any do."""
    ends = [
        f"“{line.name}” at {place(curve, line.x[-1])} of up to {_x_text(line.longest_run_end)}"
        for line in curve.lines
        if line.longest_run_end is not None
    ]
    return [f"A line ends where its shortest run does: {'; '.join(ends)}."] if ends else []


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


def _sentence_on_divergence(curve: CurveEntry, line: CurveLine, points: list[CurvePoint]) -> str:
    """Say how many of a line's runs have diverged, and where. `points` are those with such runs."""
    worst = max(points, key=lambda point: point.diverged)
    count = f"{worst.diverged:,} of {words.plural(worst.runs, line.noun)}"
    first_place = place(curve, points[0].x)
    if len(points) == 1:
        return f"In “{line.name}”, {count} diverged at {first_place}, so that point has no mean."
    if any(point.diverged != worst.diverged for point in points):
        count = f"up to {count}"
    return (
        f"In “{line.name}”, {count} diverged, first at {first_place}. That leaves "
        f"{len(points):,} points without a mean."
    )
