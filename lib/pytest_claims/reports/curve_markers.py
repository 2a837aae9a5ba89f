"""The text that a marker gets for a part of a curve, as in "training | ours at 30 range"."""

from pytest_claims.errors import ClaimError
from pytest_claims.record import CurveEntry, CurveLine, CurvePoint, X
from pytest_claims.reports import curve_words

_RANGE_SUFFIX = " range"


def text_of_part(curve: CurveEntry, part: str) -> str:
    """Write the curve's "caption" or "seeds", a mean "LINE at X", or a range "LINE at X range".

    Raises ClaimError for any other part, and for a point that has no mean.
    """
    if part == "caption":
        return curve_words.caption(curve)
    if part == "seeds":
        count, _, _noun = curve_words.sample_size(curve).rpartition(" ")  # of "3 to 5 runs"
        return count
    point = _point_named(curve, part.removesuffix(_RANGE_SUFFIX))
    range_text = curve_words.range_text(curve, point)
    if range_text is None:
        raise ClaimError(
            f"The curve {curve.key} has no mean for {part!r}: {point.diverged:,} of its "
            f"{point.runs:,} runs diverged. Quote its caption, which says so, or another point."
        )
    return range_text if part.endswith(_RANGE_SUFFIX) else curve_words.mean_text(curve, point)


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
