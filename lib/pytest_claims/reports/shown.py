"""What the verbs return: checks and tables that can show themselves."""

from collections.abc import Callable
from typing import Any

from pytest_claims.errors import ClaimError
from pytest_claims.record import Cell, Check, TableEntry
from pytest_claims.reports import results_tables, sentences

_PARTS: dict[str, Callable[[Cell], object]] = {
    "mean": lambda cell: cell.mean,
    "sd": lambda cell: cell.sd,
    "low": lambda cell: cell.interval[0],
    "high": lambda cell: cell.interval[1],
    "count": lambda cell: cell.count,
    "bold": lambda cell: cell.bold,
}


class ShownCheck(Check, frozen=True):
    """A check or a measurement, which prints as its sentence."""

    def __repr__(self) -> str:
        return sentences.statement(self)

    def _repr_html_(self) -> str:
        from pytest_claims.reports.pages import notebook_cell  # slow, and no use to a worker

        return notebook_cell(self)


class ShownTable(TableEntry, frozen=True):
    """What `claim.table` returns. `table["ours", "digits"]` is a cell, or None if it is missing."""

    def __getitem__(self, place: tuple[object, object]) -> Cell | None:
        row, column = (" ".join(str(name).split()) for name in place)
        if row not in self.rows or column not in self.columns:
            raise KeyError(place)
        return self.cells[self.rows.index(row)][self.columns.index(column)]

    def to_markdown(self, caption: bool = True) -> str:
        return results_tables.markdown(self, caption)

    def to_latex(self, caption: bool = True) -> str:
        """For the booktabs package. Without the caption it is a bare `tabular`."""
        return results_tables.latex(self, caption)

    def to_frame(self, part: str = "mean") -> Any:
        """A pandas DataFrame of each cell's "mean", "sd", "low", "high", "count" or "bold"."""
        if part not in _PARTS:
            raise ClaimError(f"to_frame takes one of {', '.join(_PARTS)}, not {part!r}.")
        try:
            import pandas
        except ImportError:
            raise ClaimError("to_frame needs pandas: pip install pandas") from None
        missing = False if part == "bold" else float("nan")
        data = [[_PARTS[part](cell) if cell else missing for cell in row] for row in self.cells]
        return pandas.DataFrame(data, index=self.rows, columns=self.columns)

    def __repr__(self) -> str:
        return f"{results_tables.plain(self)}\n{results_tables.caption(self)}"

    def _repr_html_(self) -> str:
        from pytest_claims.reports.pages import notebook_table

        return notebook_table(self)
