"""The types of what the verbs return, as a user and a type checker see them.

The record's `Check` and `Cell` must also hold what has ended in an error, so most of their numbers
may be None or "nan". A verb raises such an error and does not return it. `ReturnedCheck` and
`ReturnedCell` tell that to a type checker, so that `size.mean * 100` needs no cast. At run time
they are simply the record's classes.

`Table` declares the methods of a returned table. `to_markdown` and `to_latex` are abstract here,
because they need the code in `reports/`, which `checks/` may not import. What `claim.table` really
returns is a subclass from `reports/shown.py`, which implements them.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, cast

from pytest_claims.errors import ClaimError
from pytest_claims.quantities.values import on_one_line
from pytest_claims.record import Cell, Check, TableEntry

if TYPE_CHECKING:
    import pandas

    class ReturnedCheck(Check, frozen=True):
        """A check or a measurement, as a verb returns it. Its base class describes each field.

        This class exists only for type checkers. It declares the numbers as plain floats, so that
        `check.estimate * 100` needs no test for None. At run time a field is still None if the verb
        has no such number: `reproduces`, for one, has no `interval`.
        """

        estimate: float
        sd: float
        interval: tuple[float, float]
        range: tuple[float, float]
        values: list[float]  # type: ignore[assignment]

        @property
        def mean(self) -> float:
            """The mean of the values, which is the same as `estimate`."""

    class ReturnedCell(Cell, frozen=True):
        """A cell, as `table[row, column]` returns it. Its base class describes each field.

        The numbers are typed as plain floats, although a cell with diverged runs has none of them,
        and a single run, a published number and a mean rank have only a `mean`.
        """

        mean: float
        sd: float
        interval: tuple[float, float]

else:
    ReturnedCheck = Check
    ReturnedCell = Cell

CellPart = Literal["mean", "sd", "low", "high", "count", "diverged", "bold", "published"]

# How `Table.to_frame` reads each part from a cell.
_PART_READERS: dict[CellPart, Callable[[Cell], float | None]] = {
    "mean": lambda cell: cell.mean,
    "sd": lambda cell: cell.sd,
    "low": lambda cell: cell.interval[0],
    "high": lambda cell: cell.interval[1],
    "count": lambda cell: cell.count,
    "diverged": lambda cell: cell.diverged,
    "bold": lambda cell: cell.bold,
    "published": lambda cell: cell.kind == "published",
}


class Table(TableEntry, frozen=True):
    """A table of results, as `claim.table` returns it.

    Each cell is the mean of one quantity, with its standard deviation. A cell is bold if no other
    row of its column is significantly better. The table prints in aligned columns, where stars
    stand for bold, and a notebook shows it as HTML.

    Attributes
    ----------
    key : str
        The name that follows the table from run to run: its claim's key, "#", and its label or
        "table 1".
    label : str or None
        The `label` that `claim.table` was given.
    caption : str or None
        The `caption` that it was given.
    rows : list of str
        The names of the rows.
    columns : list of str
        The names of the columns.
    best : list of {"highest", "lowest", None}
        Which way is better, for each column. A column with None has no bold cells.
    level : float
        The confidence level of each cell's `interval`, and of the test for bold.
    paired : bool
        Whether all comparisons for bold were paired, as they are for rows on the same seeds.
    cells : list of list of Cell or None
        A list for each row, with None for a missing cell.
    overall : {"mean", "iqm", "rank"} or None
        What the last column says of the others, if `overall=` has added one.
    ranking : Ranking or None
        With `overall="rank"`: the `mean_ranks` by row, the rows that are `joined` since they are
        not told apart, and the `p_values` of all pairs.

    See Also
    --------
    pytest_claims.Claim.table : Measures the cells, and returns this table.
    pytest_claims.record.Cell : One cell.

    Examples
    --------
    >>> from pytest_claims import Session, recorded
    >>> runs = recorded({"ours": [0.92, 0.93, 0.94], "base": [0.80, 0.82, 0.84]})
    >>> cells = {"ours": {"digits": runs["ours"]}, "base": {"digits": runs["base"]}}
    >>> with Session() as session:
    ...     table = session.claim("The accuracy of each method.").table(cells)
    >>> table  # doctest: +ELLIPSIS
                 digits ↑
    ours  *0.930 ± 0.010*
    base    0.820 ± 0.020
    Mean ± standard deviation over 3 rows. Bold: no other row is better in a one-sided ...
    >>> table.rows, table.columns
    (['ours', 'base'], ['digits'])
    """

    def __getitem__(self, place: tuple[object, object]) -> ReturnedCell:
        """Return one cell, as in `table["ours", "digits"]`.

        Parameters
        ----------
        place : tuple of (row, column)
            The names of the row and the column, as they were given to `claim.table`.

        Returns
        -------
        cell : Cell or None
            The cell, or None if the table shows it as missing. A type checker is told that it is
            always a cell, since the author knows which ones the table was given.

        Raises
        ------
        KeyError
            If the table has no such row or no such column.

        Examples
        --------
        >>> from pytest_claims import Session, recorded
        >>> runs = recorded({"ours": [0.92, 0.93, 0.94]})
        >>> cells = {"ours": {"digits": runs["ours"], "wine": None}}
        >>> with Session() as session:
        ...     table = session.claim("The accuracy on each data set.").table(cells)
        >>> round(table["ours", "digits"].mean, 3)
        0.93
        >>> table["ours", "wine"] is None
        True
        """
        # The table stores each name as one line of text, so the given names are converted likewise.
        row, column = map(on_one_line, place)
        if row not in self.rows or column not in self.columns:
            raise KeyError(place)
        cell = self.cells[self.rows.index(row)][self.columns.index(column)]
        return cast(ReturnedCell, cell)

    @abstractmethod
    def to_markdown(self, caption: bool = True) -> str:
        """Write the table in Markdown.

        Parameters
        ----------
        caption : bool, default=True
            Whether to add a paragraph that says what the numbers and the bold cells mean.

        Returns
        -------
        markdown : str
            A table in GitHub's flavour of Markdown, with the names escaped.

        Examples
        --------
        >>> from pytest_claims import Session, recorded
        >>> runs = recorded({"ours": [0.92, 0.93, 0.94], "base": [0.80, 0.82, 0.84]})
        >>> cells = {"ours": {"digits": runs["ours"]}, "base": {"digits": runs["base"]}}
        >>> with Session() as session:
        ...     table = session.claim("The accuracy of each method.").table(cells)
        >>> print(table.to_markdown(caption=False))
        |  | digits ↑ |
        |---|--:|
        | ours | **0.930 ± 0.010** |
        | base | 0.820 ± 0.020 |
        """

    @abstractmethod
    def to_latex(self, caption: bool = True) -> str:
        r"""Write the table in LaTeX, for a document that loads the booktabs package.

        Parameters
        ----------
        caption : bool, default=True
            If True, give a `table` environment whose caption says what the numbers and the bold
            cells mean, and in which the label "main" is `\label{tab:main}`. If False, give a bare
            `tabular`, to go into a `table` of your own.

        Returns
        -------
        latex : str
            The LaTeX code. Names are escaped, except for formulas such as "$k$".

        Examples
        --------
        >>> from pytest_claims import Session, recorded
        >>> runs = recorded({"ours": [0.92, 0.93, 0.94], "base": [0.80, 0.82, 0.84]})
        >>> cells = {"ours": {"digits": runs["ours"]}, "base": {"digits": runs["base"]}}
        >>> with Session() as session:
        ...     table = session.claim("The accuracy of each method.").table(cells)
        >>> print(table.to_latex(caption=False))
        \begin{tabular}{lr}
        \toprule
         & digits $\uparrow$ \\
        \midrule
        ours & \textbf{0.930 $\pm$ 0.010} \\
        base & 0.820 $\pm$ 0.020 \\
        \bottomrule
        \end{tabular}
        """

    def to_frame(self, part: CellPart = "mean") -> "pandas.DataFrame":
        """Return one part of every cell as a pandas DataFrame.

        Parameters
        ----------
        part : {"mean", "sd", "low", "high", "count", "diverged", "bold", "published"}
            What to take from each cell, by default its mean.
            "low" and "high" are the ends of its `interval`, and
            "published" is whether it is a plain number. The others are attributes of `Cell`.

        Returns
        -------
        frame : pandas.DataFrame
            A frame with the table's rows and columns. The numbers are neither rounded nor converted
            to their unit. What is missing gives NaN, or False for "bold" and "published".

        Raises
        ------
        ClaimError
            If `part` is none of those, or if pandas is not installed.

        Examples
        --------
        >>> from pytest_claims import Session, recorded
        >>> runs = recorded({"ours": [0.92, 0.93, 0.94], "base": [0.80, 0.82, 0.84]})
        >>> cells = {"ours": {"digits": runs["ours"]}, "base": {"digits": runs["base"]}}
        >>> with Session() as session:
        ...     table = session.claim("The accuracy of each method.").table(cells)
        >>> table.to_frame()
              digits
        ours    0.93
        base    0.82
        >>> table.to_frame("bold")
              digits
        ours    True
        base   False
        """
        if part not in _PART_READERS:
            known = ", ".join(map(repr, _PART_READERS))
            raise ClaimError(f"A cell has no part {part!r}. Give to_frame one of {known}.")
        try:
            import pandas
        except ImportError:
            raise ClaimError(
                "The method to_frame needs pandas, which is not installed. Run: pip install pandas"
            ) from None
        values_by_row = [[_entry_for_data_frame(cell, part) for cell in row] for row in self.cells]
        return pandas.DataFrame(values_by_row, index=self.rows, columns=self.columns)


def _entry_for_data_frame(cell: Cell | None, part: CellPart) -> float:
    """Return what `to_frame` shows of one cell, such as its "mean" or its "sd".

    If the cell is missing or has no such value, return NaN, or False where a bool is expected.
    """
    value = _PART_READERS[part](cell) if cell else None
    if value is not None:
        return value
    return False if part in ("bold", "published") else float("nan")
