"""Putting a table's measurements and published numbers together, as its entry in the record.

Only a cell with a mean and a spread can be tested, so only such a cell can be bold, or can keep
another from being bold. A ranking needs no spread, and so takes every cell.
"""

import math
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from pytest_claims import units
from pytest_claims.checks.percentages import refuse_published_per_cent
from pytest_claims.checks.results_table import CellPosition, TableRequest
from pytest_claims.checks.table_measuring import MeasuredCells, kind_of_cell
from pytest_claims.quantities.values import rounding_in
from pytest_claims.record import BestDirection, Cell, Ranking, TableEntry
from pytest_claims.rules.best import CheckSample, unbeaten
from pytest_claims.rules.estimate import Estimate
from pytest_claims.rules.ranks import RankedRows, rank_rows

__tracebackhide__ = True

_Cells = dict[CellPosition, Cell]  # a missing cell is absent

# A mean is a sum, whose rounding adds to that of its values. This share of the mean is far more
# than any sum loses, and far less than a difference that anyone has measured.
_ROUNDING_OF_A_MEAN = 1e-13


def empty_entry(table: TableRequest, key: str) -> TableEntry:
    """Return the table's entry under this record key, with all its cells missing."""
    return TableEntry(
        key=key,
        label=table.label,
        caption=table.caption,
        rows=table.rows,
        columns=table.columns,
        best=table.best,
        level=table.level,
        cells=_as_rows(table, cells={}),
        overall=table.overall,
    )


def filled_entry(table: TableRequest, key: str, measured: MeasuredCells) -> TableEntry:
    """Make the table's entry in the record, from the measurement of each cell in `measured`.

    A table with `overall="rank"` also gets its last column of mean ranks, and its ranking.
    """
    columns = [_Column(table, number, measured) for number in range(len(table.columns))]
    cells: _Cells = {}
    for column in columns:
        cells |= column.cells(table_key=key)

    ranking = None
    if table.overall == "rank":
        ranked_rows = _rank_by_means(table, cells, measured)
        cells |= _cells_of_mean_ranks(table, key, ranked_rows)
        ranking = _ranking_by_names(ranked_rows, table.rows)
    return replace(
        empty_entry(table, key),
        paired=all(column.are_tests_paired() for column in columns),
        cells=_as_rows(table, cells),
        ranking=ranking,
    )


def _as_rows(table: TableRequest, cells: _Cells) -> list[list[Cell | None]]:
    """Arrange cells as the record holds them: a list for each row, with None for a missing one."""
    columns = range(len(table.columns))
    return [[cells.get((row, column)) for column in columns] for row in range(len(table.rows))]


@dataclass(frozen=True)
class _Column:
    """One column of a table, with the measurements of the whole table."""

    table: TableRequest
    number: int
    measured: MeasuredCells

    def cells(self, table_key: str) -> _Cells:
        """Make the column's cells: first the measured ones, and then the published ones.

        The published cells come last because they take their unit from the measured cells.
        """
        bold = self._bold_positions()
        default_unit = self._default_unit()
        cells = {
            position: self._measured_cell(position, default_unit, is_bold=position in bold)
            for position in self._measurements()
        }
        unit_sources = list(cells.values())
        for position in self._positions():
            if position in self.table.published:
                cells[position] = self._published_cell(position, table_key, unit_sources)
        return cells

    def are_tests_paired(self) -> bool:
        """Tell whether all the column's tests for bold are paired, as on the same seeds."""
        # Two samples have an equal `pairing` if their values pair up one by one.
        pairings = {sample.pairing for sample in self._tested_samples().values()}
        return len(pairings) <= 1

    def _positions(self) -> list[CellPosition]:
        return [(row, self.number) for row in range(len(self.table.rows))]

    def _measurements(self) -> MeasuredCells:
        """Return the measurements of this column alone. A published or missing cell has none."""
        positions = [position for position in self._positions() if position in self.measured]
        return {position: self.measured[position] for position in positions}

    def _given_unit(self, position: CellPosition) -> str | None:
        """Return the unit that the author has given to a cell's quantity."""
        return self.table.questions[position].sides[0].unit

    def _default_unit(self) -> str | None:
        """Return the unit for the cells that the author gave none, or None if they get none.

        A measurement whose values are all 0 or 1 picks the unit "%" by itself. The column uses that
        only if all its cells without a given unit have picked it. Otherwise an accuracy that is 1
        on every run would be shown as 100% beside one of 0.91.
        """
        automatic_units = {
            check.unit
            for position, (check, _sample) in self._measurements().items()
            if not check.diverged and not self._given_unit(position)
        }
        do_all_agree = len(automatic_units) == 1
        return automatic_units.pop() if do_all_agree else None

    def _tested_samples(self) -> dict[CellPosition, CheckSample]:
        """Return the sample of each cell that takes part in the tests for bold."""
        wants_bold = self.table.best[self.number] is not None
        if not wants_bold:
            return {}
        return {
            position: sample
            for position, (check, sample) in self._measurements().items()
            if sample and kind_of_cell(check) == "mean"  # a single or diverged run has no spread
        }

    def _bold_positions(self) -> set[CellPosition]:
        """Find the tested cells that no other beats."""
        tested = self._tested_samples()
        samples = list(tested.values())
        if self.table.best[self.number] == "lowest":
            samples = [_negated(sample) for sample in samples]
        are_unbeaten = unbeaten(samples, self.table.level)
        return {position for position, is_bold in zip(tested, are_unbeaten, strict=True) if is_bold}

    def _measured_cell(
        self, position: CellPosition, default_unit: str | None, is_bold: bool
    ) -> Cell:
        """Reduce a cell's measurement to what the table shows of it."""
        check = self.measured[position].check
        if check.diverged:
            return self._diverged_cell(position)
        count, noun = check.observations  # such as (30, "seed")
        sd = check.sd
        if check.basis and check.is_summary:
            # A summary such as F1 is one number, and has no standard deviation. The cell holds the
            # standard error instead, which the check has stored in its basis.
            sd = check.basis.error
        return Cell(
            key=check.key,
            kind=kind_of_cell(check),
            mean=check.mean,
            sd=sd,
            interval=check.interval,
            count=count,
            noun=noun,
            unit=self._given_unit(position) or default_unit,
            bold=is_bold,
            unverified=check.is_unverified,
            is_summary=check.is_summary,
        )

    def _diverged_cell(self, position: CellPosition) -> Cell:
        """Make a cell that shows how many of its runs have diverged, and no mean."""
        check = self.measured[position].check
        return Cell(
            key=check.key,
            kind="diverged",
            mean=None,
            count=check.size,
            noun=check.noun,
            diverged=check.diverged,
            unit=self._given_unit(position),
            unverified=check.is_unverified,
        )

    def _published_cell(self, position: CellPosition, table_key: str, measured: list[Cell]) -> Cell:
        """Make the cell of a published number, in the unit of the column's `measured` cells."""
        number = self.table.published[position]
        name = self.table.name_of_cell(position)
        unit = units.common_unit([cell.unit for cell in measured])
        means = [cell.mean for cell in measured if cell.mean is not None]
        refuse_published_per_cent(name, number, unit, measured_means=means)
        return Cell(key=f"{table_key}: {name}", kind="published", mean=number, count=0, unit=unit)


def _negated(sample: CheckSample) -> CheckSample:
    """Flip the sign of a sample, so that the lowest becomes the highest."""
    estimate = sample.estimate  # a metric's sample has one, and that of a plain mean has None
    if estimate is not None:
        estimate = Estimate(0.0) - estimate  # `Estimate` has subtraction, but no unary minus
    return sample._replace(values=-sample.values, estimate=estimate)


# The ranking


def _rank_by_means(table: TableRequest, cells: _Cells, measured: MeasuredCells) -> RankedRows:
    """Rank the table's rows by their means in each column but the overall one.

    No cell is missing, since a table with `overall="rank"` has been refused if it lacks one.
    """
    shape = (len(table.rows), len(table.given_columns))
    merits = np.zeros(shape)
    roundings = np.zeros(shape)
    for position, cell in cells.items():
        _row, column = position
        sample = measured[position].sample if position in measured else None
        merits[position] = _merit(cell, table.best[column])
        roundings[position] = _rounding_of_mean(cell, sample)
    return rank_rows(merits, roundings, alpha=1 - table.level)


def _merit(cell: Cell, best: BestDirection | None) -> float:
    """Return a number that is higher for a better cell. One with a diverged run is the worst."""
    if cell.mean is None:
        return -math.inf
    return -cell.mean if best == "lowest" else cell.mean


def _rounding_of_mean(cell: Cell, sample: CheckSample | None) -> float:
    """Return how far floating-point arithmetic may have moved a cell's mean.

    `sample` is None for a published cell, whose only value is the number that the author typed.
    """
    if cell.mean is None:  # a run has diverged
        return 0.0
    rounding_of_values = sample.rounding if sample else float(rounding_in(cell.mean))
    return rounding_of_values + _ROUNDING_OF_A_MEAN * abs(cell.mean)


def _cells_of_mean_ranks(table: TableRequest, table_key: str, ranked: RankedRows) -> _Cells:
    """Make the column of mean ranks. A row is bold unless a better one is told apart from it."""
    cells = {}
    for row, mean_rank in enumerate(ranked.mean_ranks):
        position = (row, len(table.columns) - 1)
        is_better = ranked.mean_ranks < mean_rank
        is_beaten = (is_better & ranked.told_apart[row]).any()
        cells[position] = Cell(
            key=f"{table_key}: {table.name_of_cell(position)}",
            kind="rank",
            mean=float(mean_rank),
            count=len(table.given_columns),
            noun="column",
            bold=not is_beaten,
        )
    return cells


def _ranking_by_names(ranked: RankedRows, names: list[str]) -> Ranking:
    """Return a ranking as the record holds it, with the rows' names in place of their numbers."""
    return Ranking(
        mean_ranks={names[row]: float(ranked.mean_ranks[row]) for row in ranked.best_first},
        joined=[[names[row] for row in rows] for rows in ranked.joined],
        p_values=ranked.p_values.tolist(),
    )
