"""The part of the record's schema that holds a curve.

A curve may have thousands of points. So a line stores one list for each kind of number, and not an
object for each point. The rules of `schema.py` for changing a field hold here too.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from pytest_claims.rules.ranges import USUAL_LEVEL

# Where a point lies along the x axis: at a number such as an epoch, or at a name such as "wine".
X = int | float | str


class CurvePoint(NamedTuple):
    """One point of a line. If any run has diverged there, it has no mean, deviation or range."""

    x: X
    mean: float | None
    sd: float | None  # the standard deviation of the runs
    low: float | None  # the two ends of the mean's range
    high: float | None
    runs: int  # how many seeds or recorded runs it rests on
    diverged: int  # how many of those were NaN or infinite


class CurveLine(Struct, kw_only=True, frozen=True):
    """One line of a curve. Each list has an item for each point, as `CurvePoint` describes."""

    name: str
    key: str  # the record key of the check that measures the line's last point
    noun: str = "seed"  # the word for one of the runs
    unverified: bool = False  # whether it rests on trials that no repeat has confirmed
    # A line from a log ends where the shortest run does. If that is at epoch 90 and the longest run
    # goes on to 100, this field is 100. It is None if the line was not cut short.
    longest_run_end: int | float | None = None
    x: list[X]
    means: list[float | None]
    sds: list[float | None]
    lows: list[float | None]
    highs: list[float | None]
    runs: list[int]
    diverged: list[int]

    @property
    def lists(self) -> list[Sequence[Any]]:
        """The seven lists that have an item for each point, in the order of `CurvePoint`."""
        return [self.x, self.means, self.sds, self.lows, self.highs, self.runs, self.diverged]

    @property
    def points(self) -> list[CurvePoint]:
        """The line's points, from left to right."""
        return [CurvePoint(*fields) for fields in zip(*self.lists, strict=True)]


class CurveEntry(Struct, kw_only=True, frozen=True):
    """A curve, as the record stores it. `claim.curve` returns its subclass `Curve`."""

    key: str
    label: str | None = None
    x_name: str = ""  # what the x axis shows, such as "epoch"
    y_name: str = ""  # what the y axis shows, without its unit
    unit: str | None = None
    log_x: bool = False
    log_y: bool = False
    level: float = USUAL_LEVEL  # of each point's range
    lines: list[CurveLine]
    references: dict[str, float] = {}  # the height of each horizontal line, by its name

    @property
    def has_named_x(self) -> bool:
        """Whether the points lie at names, such as those of data sets, and not at numbers."""
        return any(isinstance(line.x[0], str) for line in self.lines)

    @property
    def all_x(self) -> list[X]:
        """Each x of any line: numbers in ascending order, and names as they first appear."""
        distinct = list(dict.fromkeys(x for line in self.lines for x in line.x))
        return distinct if self.has_named_x else sorted(distinct)
