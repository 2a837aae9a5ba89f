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
    """Return the table's entry with its cells, and with its ranking if it has asked for one."""
    columns = [_Column(table, number, measured) for number in range(len(table.columns))]
    cells: _Cells = {}
    for column in columns:
        cells |= column.cells(table_key=key)

    ranking = None
    if table.overall == "rank":
        ranked = _rank(table, cells, measured)
        cells |= _cells_of_mean_ranks(table, key, ranked)
        ranking = _ranking_by_names(ranked, table.rows)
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
        """Make the column's cells. Published numbers take the unit of the measured cells."""
        bold = self._bold_positions()
        default_unit = self._default_unit()
        cells = {
            position: self._measured_cell(position, default_unit, is_bold=position in bold)
            for position in self._positions()
            if position in self.measured
        }
        measured_cells = list(cells.values())
        for position in self._positions():
            if position in self.table.published:
                cells[position] = self._published_cell(position, table_key, measured_cells)
        return cells

    def are_tests_paired(self) -> bool:
        """Tell whether all the column's tests for bold are paired, as on the same seeds."""
        pairings = {sample.pairing for sample in self._tested_samples().values()}
        return len(pairings) <= 1

    def _positions(self) -> list[CellPosition]:
        return [(row, self.number) for row in range(len(self.table.rows))]

    def _given_unit(self, position: CellPosition) -> str | None:
        """Return the unit that the author has given to a cell's quantity."""
        return self.table.questions[position].sides[0].unit

    def _default_unit(self) -> str | None:
        """Return the unit for cells that were given none: "%" if all are a yes or no, else None.

        A measurement takes values of only 0 and 1 for a yes or no. But an accuracy that is 1 on
        every run must not be shown as 100% beside one of 0.91.
        """
        found = set()
        for position in self._positions():
            decided = self.measured.get(position)
            if decided and not decided.check.diverged and not self._given_unit(position):
                found.add(decided.check.unit)
        return found.pop() if len(found) == 1 else None

    def _tested_samples(self) -> dict[CellPosition, CheckSample]:
        """Return the sample of each cell that takes part in the tests for bold."""
        if self.table.best[self.number] is None:
            return {}
        samples = {}
        for position in self._positions():
            decided = self.measured.get(position)
            if decided and decided.sample and kind_of_cell(decided.check) == "mean":
                samples[position] = decided.sample
        return samples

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
        # A summary is one number, which has no standard deviation. Its standard error stands in.
        spread = check.basis.error if check.basis and check.is_summary else check.sd
        return Cell(
            key=check.key,
            kind=kind_of_cell(check),
            mean=check.mean,
            sd=spread,
            interval=check.interval,
            count=count,
            noun=noun,
            unit=self._given_unit(position) or default_unit,
            bold=is_bold,
            unverified=check.is_unverified,
            is_summary=check.is_summary,
        )

    def _diverged_cell(self, position: CellPosition) -> Cell:
        """Make a cell whose measurement is not of its quantity, but of how many runs diverged."""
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


def _rank(table: TableRequest, cells: _Cells, measured: MeasuredCells) -> RankedRows:
    """Rank the rows over the author's columns, at the alpha that goes with the table's level."""
    shape = (len(table.rows), len(table.given_columns))
    scores = np.zeros(shape)
    roundings = np.zeros(shape)
    for position, cell in cells.items():
        _row, column = position
        sample = measured[position].sample if position in measured else None
        scores[position] = _score(cell, table.best[column])
        roundings[position] = _rounding(cell, sample)
    return rank_rows(scores, roundings, alpha=1 - table.level)


def _score(cell: Cell, best: BestDirection | None) -> float:
    """Return a number that is higher for a better cell. One with a diverged run is the worst."""
    if cell.mean is None:
        return -math.inf
    return -cell.mean if best == "lowest" else cell.mean


def _rounding(cell: Cell, sample: CheckSample | None) -> float:
    """Return how far floating-point arithmetic may have moved a cell's mean."""
    if cell.mean is None:
        return 0.0
    of_values = sample.rounding if sample else float(rounding_in(cell.mean))
    return of_values + _ROUNDING_OF_A_MEAN * abs(cell.mean)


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
