"""The part of the record's schema that holds a table of results.

The rules of `schema.py` for changing a field hold here too.
"""

from typing import Literal

from msgspec import Struct

from pytest_claims.record.stored_numbers import StoredInterval
from pytest_claims.rules.ranges import USUAL_LEVEL

BestDirection = Literal["highest", "lowest"]  # which values of a table's column are the best
Overall = Literal["mean", "iqm", "rank"]  # what a table's last column says of the others
CellKind = Literal["mean", "single", "diverged", "published", "rank"]  # see `Cell.kind`


class Cell(Struct, kw_only=True, frozen=True):
    """One cell of a table of results, as `table["ours", "digits"]` returns it.

    Its numbers are neither rounded nor converted to their unit.

    Attributes
    ----------
    key : str
        The key of the cell's measurement, which is among its claim's checks and has its values. A
        published number and a mean rank have a key of the same form, but no measurement.
    kind : {"mean", "single", "diverged", "published", "rank"}
        What the cell holds. A "mean" is an estimate with its spread, and "single" is the value of
        one run. "diverged" is a count of runs that diverged, "published" is a plain number that the
        author gave, and "rank" is the row's mean rank.
    mean : float or None
        The mean of the cell's quantity, or the value of a metric or of a statistic across tasks.
        It is also the number of a "single", "published" or "rank" cell. A "diverged" cell has None.
    sd : float or None
        The standard deviation of the values. If `is_summary`, it is the standard error. Only the
        kind "mean" has one.
    interval : tuple of (float or None, float or None)
        The two-sided confidence interval of the mean, at the table's level. None is an open end.
    count : int
        How many independent observations the cell rests on. It is 0 for a published number.
    noun : str
        The word for one of those observations, such as "seed" or "run".
    diverged : int
        How many of those observations were infinite or NaN.
    unit : str or None
        The unit that `named` has given the quantity. A published number has that of its column.
    bold : bool
        Whether the cell was tested, and no other row of the column is significantly better.
    unverified : bool
        Whether the cell rests on trials that no repeat has confirmed.
    is_summary : bool
        Whether the cell is a metric or a statistic across tasks, and not a mean of single values.

    Examples
    --------
    >>> from pytest_claims import Session, recorded
    >>> runs = recorded({"ours": [0.92, 0.93, 0.94], "base": [0.80, 0.82, 0.84]})
    >>> cells = {"ours": {"digits": runs["ours"]}, "base": {"digits": runs["base"]}}
    >>> with Session() as session:
    ...     table = session.claim("The accuracy of each method.").table(cells)
    >>> cell = table["ours", "digits"]
    >>> round(cell.mean, 3), round(cell.sd, 3), cell.count, cell.bold
    (0.93, 0.01, 3, True)
    """

    key: str
    kind: CellKind = "mean"
    mean: float | None
    sd: float | None = None
    interval: StoredInterval = (None, None)
    count: int
    noun: str = "seed"
    diverged: int = 0
    unit: str | None = None
    bold: bool = False
    unverified: bool = False
    is_summary: bool = False


class Ranking(Struct, kw_only=True, frozen=True):
    """How the rows of a table rank over its columns, as `overall="rank"` finds it.

    Attributes
    ----------
    mean_ranks : dict of str to float
        Each row's mean rank by its name, from the best row to the worst. Rank 1 is the best.
    joined : list of list of str
        For each bar of the diagram, the names of the rows that it joins, from best to worst. With
        [["a", "b"], ["b", "c"]], the tests tell a from c, but tell b from neither.
    p_values : list of list of float
        The p-value of each pair of rows after Holm's correction, in the order of the table's rows.
        At the table's usual level of 0.95, two rows are told apart if it is at most 0.05.
    """

    mean_ranks: dict[str, float]
    joined: list[list[str]]
    p_values: list[list[float]]


class TableEntry(Struct, kw_only=True, frozen=True):
    """A table of results, as the record stores it. `claim.table` returns its subclass `Table`."""

    key: str
    label: str | None = None
    caption: str | None = None  # the author's own words, with which the whole caption begins
    rows: list[str]  # the name of each row
    columns: list[str]  # the name of each column
    # For each column, whether its highest or its lowest cells are bold. With None, no cell is.
    best: list[BestDirection | None]
    level: float = USUAL_LEVEL  # the confidence level of the intervals and of all tests
    paired: bool = True  # whether every test that chose the bold cells had paired values
    cells: list[list[Cell | None]]  # a list for each row, with None for a missing cell
    overall: Overall | None = None  # the kind of the overall column, which is the last, if any
    ranking: Ranking | None = None  # set only if `overall` is "rank"

    @property
    def present_cells(self) -> list[Cell]:
        """All cells that are not missing, row by row."""
        return [cell for row in self.cells for cell in row if cell]
