"""A frame of recorded runs as a claim names it: where it comes from, and which rows it means."""

import reprlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.choosing.summary_rows import labelled_rows
from pytest_claims.frames.loaded import Array, ColumnCells, LoadedFrame
from pytest_claims.frames.query import ColumnQuery, FrameQuery, RowTest


class ChosenRows(NamedTuple):
    """The rows that a frame means, and how many others were left out, by the reason."""

    rows: Array
    left_out: dict[str, int]
    under_summary: dict[int, int]  # rows that may be notes, each with the summary row above it


@dataclass
class RowChooser:
    """Chooses the rows of one check's tables, and gathers what a reader should know about them."""

    root: Path
    notes: list[str] = field(default_factory=list)
    _chosen: dict[tuple[FrameQuery, LoadedFrame], ChosenRows] = field(default_factory=dict)

    def rows(self, column: ColumnQuery) -> tuple[LoadedFrame, ChosenRows]:
        frame = column.frame
        rows = (
            frame.source if isinstance(frame.source, LoadedFrame) else frame.source.rows(self.root)
        )
        wanted = {column.name, *frame.by}
        if not all(map(rows.spelling, wanted)) and rows.by_fold:
            rows = rows.by_fold
        for name in (column.name, *frame.by, *frame.grouping_columns, *frame.task):
            rows[name]  # a misspelt name is a better message than any about its rows
        if (frame, rows) not in self._chosen:
            self._chosen[frame, rows] = self._choose(frame, rows)
        return rows, self._chosen[frame, rows]

    def _choose(self, frame: FrameQuery, rows: LoadedFrame) -> ChosenRows:
        chosen = np.arange(len(rows))
        for name, value in frame.where_values:
            chosen = self._having(rows, chosen, name, value)
        exempt = {rows.spelling(name) or name for name, _ in frame.where_values}
        by = {rows.spelling(name) or name for name in frame.by}
        labelled = labelled_rows(rows, chosen, exempt, frame.keep, by)
        summaries, doubtful, counted = labelled.confirmed, labelled.doubtful, labelled.counted
        if summaries:
            labels = ", ".join(map(repr, dict.fromkeys(summaries.values())))
            places = rows.places(np.array(list(summaries)))
            self.notes.append(f"Not counted, as summaries and not runs: {labels} ({places}).")
        chosen = np.setdiff1d(chosen, list(summaries), assume_unique=True)
        for test in frame.where_tests:
            chosen = np.array(
                [row for row in chosen.tolist() if _passes(test, rows, row)], dtype=int
            )
        if not len(chosen):
            raise ClaimError(f"{frame.text} has no rows.")
        for row in np.intersect1d(chosen, list(doubtful)).astype(int)[:1]:
            raise ClaimError(
                f"{doubtful[row]!r} in {rows.place(row)} may label a summary, but its numbers are "
                "not that statistic of the other rows. Leave the row out with .where, or count it "
                f"with keep=[{doubtful[row]!r}]."
            )
        for row in np.intersect1d(chosen, list(labelled.ambiguous)).astype(int)[:1]:
            label = labelled.ambiguous[row]
            raise ClaimError(
                f"{label!r} in {rows.place(row)} may label a summary of the other rows, or be the "
                "name of a run: its numbers fit both. Leave the row out with .where, or count it "
                f"with keep=[{label!r}]."
            )
        if len(runs := np.intersect1d(chosen, list(counted)).astype(int)):
            labels = ", ".join(dict.fromkeys(repr(counted[row]) for row in runs))
            self.notes.append(
                f"Counted as runs, since their numbers are no summary of the others: {labels} "
                f"({rows.places(runs)})."
            )
        filtered = len(rows) - len(chosen) - len(summaries)
        left_out = {
            "title line": rows.titles,
            "summary row": len(summaries),
            "filtered row": filtered,
        }
        return ChosenRows(chosen, left_out, labelled.under_summary)

    def _having(self, rows: LoadedFrame, chosen: Array, name: str, value: Any) -> Array:
        cells = rows[name]
        options = list(value) if isinstance(value, list | tuple | set | range) else [value]
        fits = np.any([_equals(cells, option) for option in options], axis=0)[chosen]
        others = set(cells.raw[chosen[~fits]])
        spellings = {_loosely(option) for option in options}
        if not fits.any():
            listed = reprlib.repr(sorted(others, key=str))
            raise ClaimError(f"No row of {rows.title} has {name}={value!r}. There are {listed}.")
        for cell in others & cells.texts:
            if _loosely(cell) in spellings:
                raise ClaimError(
                    f"{rows.title} has {name}={cell!r} as well as {value!r}. Spell them alike, or "
                    "give where a list of both, or a function that tells them apart."
                )
        if None in others:
            blank = chosen[cells.blank[chosen]]
            self.notes.append(f"Not counted, as they have no {name}: {rows.places(blank)}.")
        return np.asarray(chosen[fits])


def _loosely(value: object) -> str:
    return " ".join(normalize("NFKC", str(value)).casefold().split()).rstrip(".")


def _equals(cells: ColumnCells, value: Any) -> Array:
    if value is None:
        return np.asarray(cells.missing | cells.among({"None"}))
    if isinstance(value, str):
        return cells.among({value.strip()})
    number = ColumnCells(cells.raw).parse(value)
    return cells.among({str(value)}) if number is None else np.asarray(cells.numbers == number)


class _Row(Mapping[str, Any]):
    """What a function given to `where` gets."""

    def __init__(self, rows: LoadedFrame, row: int) -> None:
        self._rows, self._row = rows, row

    def __getitem__(self, name: str) -> Any:
        return self._rows[name].value(self._row)

    def __getattr__(self, name: str) -> Any:
        return self[name]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._rows.spelling(name) is not None

    def get(self, name: str, default: Any = None) -> Any:
        return default if self._rows.spelling(name) is None else self[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows.columns)

    def __len__(self) -> int:
        return len(self._rows.columns)


def _passes(test: RowTest, rows: LoadedFrame, row: int) -> bool:
    __tracebackhide__ = True
    try:
        return bool(test(_Row(rows, row)))
    except Exception as error:
        error.add_note(f"Raised by the function given to where, on {rows.place(row)}.")
        raise
