"""`claim.table`: what it was given, as one measurement for each cell, and which cells are bold."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.quantities.summaries import across, statistic_name
from pytest_claims.quantities.values import describe, distinct_names
from pytest_claims.record import Best, Cell, Check, TableEntry
from pytest_claims.rules.best import CheckSample, unbeaten
from pytest_claims.rules.estimate import Estimate

MAX_CELLS = 10_000

CellPosition = tuple[int, int]  # a row and a column, each counted from 0


class DecidedCheck(NamedTuple):
    """A check, with the whole sample behind it unless that is two independent ones."""

    check: Check
    sample: CheckSample | None


@dataclass(frozen=True)
class TableRequest:
    """A table's layout, and the measurement of each cell that is not missing."""

    rows: list[str]
    columns: list[str]
    best: list[Best | None]
    level: float
    questions: dict[CellPosition, Question]

    @classmethod
    def checked(
        cls, cells: object, best: object, level: float, build: Callable[[Quantity], Question]
    ) -> "TableRequest":
        """`build` makes the question for a cell's quantity."""
        if not isinstance(cells, Mapping) or not all(
            isinstance(r, Mapping) for r in cells.values()
        ):
            raise ClaimError(
                'claim.table takes a dict of rows, each a dict of cells, as in {"ours": {"digits": '
                f"quantity}}}}, not {describe(cells)}."
            )
        columns = list(dict.fromkeys(column for row in cells.values() for column in row))
        if (count := len(cells) * len(columns)) > MAX_CELLS:
            raise ClaimError(
                f"A table may have at most {MAX_CELLS:,} cells, and {len(cells):,} rows by "
                f"{len(columns):,} columns are {count:,}."
            )
        questions = {}
        for r, (name, row) in enumerate(cells.items()):
            for c, column in enumerate(columns):
                if (quantity := row.get(column)) is not None:
                    try:
                        questions[r, c] = build(quantity)
                    except ClaimError as error:
                        raise ClaimError(f"In row {name!r}, column {column!r}: {error}") from None
        if not questions:
            raise ClaimError("This table has no cells to measure.")
        names = distinct_names(list(cells), "rows"), distinct_names(columns, "columns")
        return cls(*names, _best_by_column(best, columns), level, questions)

    def with_column(
        self, name: str, cells: Mapping[int, Quantity], build: Callable[[Quantity], Question]
    ) -> "TableRequest":
        """`cells` are by row. The same way is better as in the last column."""
        columns = distinct_names([*self.columns, name], "columns")
        added = {(r, len(self.columns)): build(quantity) for r, quantity in cells.items()}
        best = [*self.best, self.best[-1]]
        return TableRequest(self.rows, columns, best, self.level, self.questions | added)

    def entry(
        self, key: str, label: str | None, decided: Mapping[CellPosition, DecidedCheck]
    ) -> TableEntry:
        cells: list[list[Cell | None]] = [[None] * len(self.columns) for _ in self.rows]
        is_paired = True
        for c, best in enumerate(self.best):
            present = {r: decided[r, c] for r in range(len(self.rows)) if (r, c) in decided}
            samples = [found.sample for found in present.values() if found.sample]
            if best == "lowest":
                samples = list(map(_negated, samples))
            bold = unbeaten(samples, self.level) if best else [False] * len(samples)
            is_paired &= not best or len({sample.pairing for sample in samples}) < 2
            for (r, found), is_bold in zip(present.items(), bold, strict=True):
                cells[r][c] = _cell(found.check, is_bold)
        return TableEntry(
            key=key,
            label=label,
            rows=self.rows,
            columns=self.columns,
            best=self.best,
            level=self.level,
            paired=is_paired,
            cells=cells,
        )


def _negated(sample: CheckSample) -> CheckSample:
    estimate = sample.estimate and Estimate(0.0) - sample.estimate
    return sample._replace(values=-sample.values, estimate=estimate)


def _cell(check: Check, bold: bool) -> Cell:
    count, noun = check.observations
    return Cell(
        key=check.key,
        mean=check.mean or 0.0,
        sd=(check.basis.error if check.basis and check.is_summary else check.sd) or 0.0,
        interval=check.interval,
        count=count,
        noun=noun,
        is_summary=check.is_summary,
        unit=check.unit,
        bold=bold,
        unverified=check.is_unverified,
    )


def _best_by_column(best: Any, columns: list[object]) -> list[Best | None]:
    found = [best] * len(columns)
    if isinstance(best, Mapping):
        if odd := [name for name in [*best, *columns] if name not in best or name not in columns]:
            raise ClaimError(f"best= must name each column and no other, which {odd[0]!r} breaks.")
        found = [best[column] for column in columns]
    elif isinstance(best, list | tuple):
        found = list(best)
    if len(found) != len(columns) or any(way not in ("highest", "lowest", None) for way in found):
        raise ClaimError(
            f'best must be "highest", "lowest" or None, or one of these for each of the '
            f"{len(columns)} columns, not {best!r}."
        )
    return found


def overall_column(table: TableRequest, statistic: str) -> tuple[str, dict[int, Quantity]]:
    """Its name, and the quantity of each row that has all its cells."""
    if len(set(table.best)) > 1:
        raise ClaimError("overall= needs columns in which the same way is better.")
    name, columns = statistic_name(statistic), dict(enumerate(table.columns))
    return name[0].upper() + name[1:], {
        r: across({task: table.questions[r, c].sides[0] for c, task in columns.items()}, statistic)
        for r in range(len(table.rows))
        if all((r, c) in table.questions for c in columns)
    }
