"""`Curve`, which `claim.curve` returns.

Its subclass in `reports/shown.py` lets it print and draw itself, since `checks/` lies below
`reports/`.
"""

from typing import TYPE_CHECKING, Literal

from pytest_claims.errors import ClaimError
from pytest_claims.record import CurveEntry

if TYPE_CHECKING:
    import pandas

CurvePart = Literal["mean", "sd", "low", "high", "count", "diverged"]

# The list of a `CurveLine` that holds each part.
_FIELD_OF_PART: dict[CurvePart, str] = {
    "mean": "means",
    "sd": "sds",
    "low": "lows",
    "high": "highs",
    "count": "runs",
    "diverged": "diverged",
}


class Curve(CurveEntry, frozen=True):
    """A curve, as `claim.curve` returns it.

    Each point of a line is the mean of one quantity, with its range. The curve prints as one line
    of text, and a notebook shows it as a picture. `to_frame` gives all its numbers.

    Attributes
    ----------
    key : str
        The name that follows the curve from run to run: its claim's key, "#", and its label or
        "curve 1".
    label : str or None
        The `label` that `claim.curve` was given.
    x_name, y_name : str
        What the two axes show.
    unit : str or None
        The unit that `named` has given the quantities.
    log_x, log_y : bool
        Whether each axis is logarithmic.
    level : float
        The confidence level of each point's range.
    lines : list of CurveLine
        Each line with its `name` and its `points`. A point has `x`, `mean`, `sd`, the ends `low`
        and `high` of its range, its number of `runs`, and how many of those have `diverged`.
    references : dict of str to float
        The height of each horizontal line, by its name.

    See Also
    --------
    pytest_claims.Claim.curve : Measures the points, and returns this curve.

    Examples
    --------
    >>> from pytest_claims import Session, recorded
    >>> log = recorded({"seed": [0, 0, 1, 1], "step": [1, 2, 1, 2], "loss": [0.9, 0.5, 0.7, 0.3]})
    >>> with Session() as session:
    ...     curve = session.claim("The loss falls.").curve({"ours": log["loss"]}, x="step")
    >>> curve
    Curve, over 2 runs. At step = 2: 0.40 for ours.
    >>> [(point.x, round(point.mean, 3)) for point in curve.lines[0].points]
    [(1, 0.8), (2, 0.4)]
    """

    def to_frame(self, part: CurvePart = "mean") -> "pandas.DataFrame":
        """Return one part of every point as a pandas DataFrame.

        Parameters
        ----------
        part : {"mean", "sd", "low", "high", "count", "diverged"}, default="mean"
            What to take from each point. "low" and "high" are the ends of its range, "count" is
            its number of seeds or runs, and "diverged" is how many of those were not finite.

        Returns
        -------
        frame : pandas.DataFrame
            A frame with a row for each x and a column for each line. The numbers are neither
            rounded nor converted to their unit. An x that a line lacks gives NaN, and so do the
            mean, the deviation and the range of a point at which a run has diverged.

        Raises
        ------
        ClaimError
            If `part` is none of those, or if pandas is not installed.

        Examples
        --------
        >>> from pytest_claims import Session, trial
        >>> def losses(seed):
        ...     return [9 + seed, 5 + seed, 3 + seed]
        >>> with Session(seed=0) as session:
        ...     claim = session.claim("The loss falls.")
        ...     curve = claim.curve({"ours": trial(losses)}, seeds=3, x="epoch")
        >>> curve.to_frame()  # doctest: +NORMALIZE_WHITESPACE
               ours
        epoch
        1      10.0
        2       6.0
        3       4.0
        """
        if part not in _FIELD_OF_PART:
            known = ", ".join(map(repr, _FIELD_OF_PART))
            raise ClaimError(f"A point has no part {part!r}. Give to_frame one of {known}.")
        try:
            import pandas
        except ImportError:
            raise ClaimError(
                "The method to_frame needs pandas, which is not installed. Run: pip install pandas"
            ) from None
        columns = {}
        for line in self.lines:
            numbers = getattr(line, _FIELD_OF_PART[part])
            columns[line.name] = pandas.Series(numbers, index=line.x, dtype=float)
        frame = pandas.DataFrame(columns, index=self.all_x)
        return frame.rename_axis(self.x_name or None)
