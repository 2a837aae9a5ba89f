"""The text that a marker gets for a part of a curve, as in "training | ours at 30 range".

The *part* is what follows the bar. It says what to write of the curve that is named before the bar.
"""

from pytest_claims.errors import ClaimError
from pytest_claims.record import CurveEntry, CurveLine, CurvePoint, X
from pytest_claims.reports import curve_words

_RANGE_SUFFIX = " range"


def text_of_part(curve: CurveEntry, part: str) -> str:
    """Write the text that a marker's part asks of a curve, or raise a ClaimError.

    - The part "caption" gives the curve's caption.
    - The part "seeds" gives the number of runs behind each point, such as "10" or "3 to 5".
    - A part such as "ours at 30" gives the mean of the line "ours" at x = 30: "92.8%".
    - A part such as "ours at 30 range" gives that mean's range: "92.6 to 93.0".
    """
    if part == "caption":
        return curve_words.caption(curve)
    if part == "seeds":
        return curve_words.run_count_text(curve)
    return _text_of_point(curve, part)


def _text_of_point(curve: CurveEntry, part: str) -> str:
    """Write the mean for a part such as "ours at 30", or the range for "ours at 30 range"."""
    point = _point_named(curve, part.removesuffix(_RANGE_SUFFIX))
    range_text = curve_words.range_text(curve, point)
    if range_text is None:  # runs have diverged at this point, which leaves neither range nor mean
        raise ClaimError(
            f"The curve {curve.key} has no mean for {part!r}: {point.diverged:,} of its "
            f"{point.runs:,} runs diverged. Quote its caption, which says so, or another point."
        )
    asks_for_range = part.endswith(_RANGE_SUFFIX)
    return range_text if asks_for_range else curve_words.mean_text(curve, point)


def _point_named(curve: CurveEntry, name: str) -> CurvePoint:
    """Find the point that a name such as "ours at 30" means, or raise a ClaimError."""
    for line in curve.lines:
        prefix = f"{line.name} at "
        if name.startswith(prefix):
            point = _point_at(line, name.removeprefix(prefix))
            if point is not None:
                return point
    example = f"{curve.lines[0].name} at {curve.lines[0].x[-1]}"
    raise ClaimError(
        f"The record has no part {name!r} for {curve.key}. Use caption, seeds, a point such as "
        f"{example!r}, or its range, as in {example + _RANGE_SUFFIX!r}."
    )


def _point_at(line: CurveLine, written_x: str) -> CurvePoint | None:
    """Find the line's point whose x is written so, if it has one."""
    return next((point for point in line.points if _is_written_as(point.x, written_x)), None)


def _is_written_as(x: X, text: str) -> bool:
    """Tell whether a text means this x. The number 1000 may be "1000", "1,000" or "1e3"."""
    if isinstance(x, str):
        return x == text
    try:
        return x == float(text.replace(",", ""))
    except ValueError:
        return False
