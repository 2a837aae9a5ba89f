"""`recorded`: runs that were done earlier, as quantities for the same five verbs."""

import os
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

from pytest_claims.errors import ClaimError
from pytest_claims.frames.column_names import names_a_fold
from pytest_claims.frames.formats.columns import join_files, refuse_too_many_cells
from pytest_claims.frames.formats.files import Dialect
from pytest_claims.frames.formats.objects import (
    clean_cells,
    columns_of_records,
    columns_of_table,
    fields_of,
    frame_of_table,
)
from pytest_claims.frames.query import ColumnQuery, FileSource, FrameQuery, RowTest
from pytest_claims.quantities.quantity import Evaluated, Quantity
from pytest_claims.quantities.values import is_whole
from pytest_claims.trials.experiments.experiment import name_of
from pytest_claims.trials.fingerprints.project import callers_folder


class RecordedRuns:
    """A table of recorded runs. `runs["accuracy"]` is a quantity."""

    def __init__(self, frame: FrameQuery) -> None:
        self._frame = frame

    def __repr__(self) -> str:
        return self._frame.text

    def __getitem__(self, name: str) -> Quantity:
        if not isinstance(name, str):
            raise ClaimError(f"Pick a column by its name, and rows with .where, not with {name!r}.")
        quantity = _quantity(ColumnQuery(self._frame, name.strip()), f"{self}[{name!r}]")
        chosen = [v if isinstance(v, str) else f"{n}={v}" for n, v in self._frame.where_values]
        quantity.name = " ".join([*chosen, name, *["of some rows"] * bool(self._frame.where_tests)])
        return quantity

    def where(self, test: RowTest | None = None, /, **values: Any) -> "RecordedRuns":
        """The rows that have these values, or one from a list, and that pass the function."""
        if not (callable(test) or (test is None and values)):
            raise ClaimError('where takes values, as in model="ours", or a function of the row.')
        given = [name_of(test)] * bool(test) + [f"{n}={reprlib.repr(v)}" for n, v in values.items()]
        frame = self._frame
        tests = (*frame.where_tests, test) if test else frame.where_tests
        step = f"where({', '.join(given)})"
        return self._with(
            step, where_values=(*frame.where_values, *values.items()), where_tests=tests
        )

    def dropna(self) -> "RecordedRuns":
        """Leave out the rows that are empty in a column that the check reads, and no others.

        Their partners go too, and the report counts them. A row that has a value and is marked as
        failed stays an error: choose with `where`, or give `recorded` its `keep`.

        Returns
        -------
        Runs
            The same table, in which an empty cell is no longer an error.

        Examples
        --------
        >>> runs = recorded({"seed": [0, 1, 2], "accuracy": [0.91, None, 0.93]})
        >>> runs.dropna()["accuracy"]
        recorded(table).dropna()['accuracy']
        """
        return self._with("dropna()", drops_empty=True)

    def last(self, *counters: str) -> "RecordedRuns":
        """Of a log with rows for each epoch or step: each run's latest value.

        Name the column that orders the log, or several with the slowest first. Without one, a
        column such as "epoch" or "step" is taken, if all such columns give one order.
        """
        if not all(isinstance(name, str) for name in counters):
            raise ClaimError(
                f'last takes the name of a column, as in .last("step"), not {counters}.'
            )
        return self._with(f"last({', '.join(map(repr, counters))})", last=counters)

    def __iter__(self) -> NoReturn:
        raise TypeError('Recorded runs can\'t be iterated. Pick a column, as in runs["accuracy"].')

    def _with(self, step: str, **changes: Any) -> "RecordedRuns":
        return RecordedRuns(replace(self._frame, text=f"{self}.{step}", **changes))


def _quantity(column: ColumnQuery, text: str) -> Quantity:
    return Quantity(text, (column,), lambda evaluator: Evaluated(evaluator.result_of(column)))


def _names(keyword: str, given: object) -> tuple[str, ...]:
    names = () if given is None else tuple(given) if isinstance(given, list | tuple) else (given,)
    if not all(isinstance(name, str) for name in names):
        raise ClaimError(
            f"{keyword} takes a column's name or a list of them, not {reprlib.repr(given)}."
        )
    return names


def recorded(
    source: Any,
    by: str | Sequence[str] | None = None,
    *,
    average: bool = False,
    paired: bool = True,
    keep: Iterable[str] = (),
    decimal: str = ".",
    skip: int | None = None,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    rows: str | None = None,
    sheet: str | None = None,
    independent: bool = False,
    group: str | Sequence[str] | None = None,
    folds: int | None = None,
    time: str | None = None,
) -> Any:
    """Read the results of runs that were done earlier, for the same verbs that judge trials.

    Parameters
    ----------
    source : path, DataFrame, dict of columns, list of rows, or list of numbers
        A path may be a glob. It is relative to the calling file, or else to pytest's root.
    by : str or list of str, optional
        The columns that pair the rows of two sides, such as "seed".
    average : bool, default False
        Whether rows with the same `by` are averaged, and then count once.
    paired : bool, default True
        False says that columns which stand side by side, or share ids, are unrelated samples.
    keep : list of str, optional
        Labels of rows that look like summaries or notes and are runs, or columns whose marks of
        failure are to be ignored.
    decimal, skip, encoding, delimiter, rows, sheet : optional
        What a file does not say about itself: its decimal sign, the number of lines above its
        header, its encoding, its delimiter, the list of a JSON object that holds the rows, and
        the sheet of a workbook.
    independent : bool, default False
        True says that the rows are independent, though they look like epochs, folds or clusters.
    group : str or list of str, optional
        The columns whose values make groups of rows that depend on each other.
    folds : int, optional
        The k of the k-fold cross-validation whose folds the rows are, however often it was
        repeated.
    time : str, optional
        The column of dates, times or numbers by which the rows follow each other. They are then
        counted in 8 periods of consecutive rows, whatever their order in the file.

    Returns
    -------
    Runs or Quantity
        A table, of which `runs["accuracy"]` is a quantity. Plain numbers give a quantity at once.

    Raises
    ------
    ClaimError
        If the options contradict each other. A file is read, and so refused, only by a check.

    Examples
    --------
    >>> runs = recorded("results.csv", by="seed")
    >>> runs.where(model="ours")["accuracy"]
    recorded('results.csv').where(model='ours')['accuracy']
    >>> recorded("forecasts.csv", time="date")["error"]
    recorded('forecasts.csv')['error']
    """
    keys, groups = _names("by", by), _names("group", group)
    if time is not None and not (isinstance(time, str) and time):
        raise ClaimError(f'time takes the name of one column, such as "date", not {time!r}.')
    if time and (groups or folds):
        raise ClaimError(
            "time= makes its own groups, of consecutive rows, so it goes with neither group nor "
            "folds. Give the one that the rows depend on most."
        )
    averages_folds_away = average and not any(map(names_a_fold, keys))
    if folds and (averages_folds_away or groups):
        raise ClaimError(
            "folds= needs a row for each fold, so it goes with neither average nor group."
        )
    if average and not keys:
        raise ClaimError('average=True needs to know what to average over, as in by="dataset".')
    if keys and not (paired or average):
        raise ClaimError("by= pairs the rows, so it does not go with paired=False.")
    if decimal not in (".", ","):
        raise ClaimError(f'decimal must be "." or ",", not {decimal!r}.')
    if delimiter is not None and not (isinstance(delimiter, str) and len(delimiter) == 1):
        raise ClaimError(f'delimiter must be one character, such as ";", not {delimiter!r}.')
    if skip is not None and not (isinstance(skip, int) and skip >= 0):
        raise ClaimError(f"skip must be the number of lines above the header, not {skip!r}.")
    if folds is not None and not (is_whole(folds) and folds >= 2):
        raise ClaimError(f"folds must be the k of the k-fold cross-validation, not {folds!r}.")
    kept = frozenset([keep] if isinstance(keep, str) else keep)
    frame = partial(
        FrameQuery,
        by=keys,
        average=average,
        keep=kept,
        paired=paired,
        independent=independent,
        group=groups,
        folds=folds,
        time=time,
    )
    if isinstance(source, str | os.PathLike):
        dialect = Dialect(decimal, skip, encoding, delimiter, rows, sheet)
        file = FileSource(os.fspath(source), callers_folder(), dialect)
        shown = os.path.basename(file.pattern) if os.path.isabs(file.pattern) else file.pattern
        return RecordedRuns(frame(file, f"recorded({shown!r})"))
    title = "the table"
    if isinstance(source, Mapping) or hasattr(source, "columns"):
        part = columns_of_table(source, title)
    elif not isinstance(source, Iterable):
        raise ClaimError(f"recorded takes a path, a table or a list, not {reprlib.repr(source)}.")
    elif not (items := source.tolist() if hasattr(source, "tolist") else list(source)):
        raise ClaimError("recorded was given no runs.")
    elif fields_of(items[0]) is not None:
        part = columns_of_records(items, title)
    elif keys or groups or time:
        raise ClaimError(
            "Plain numbers have no column for by=, group= or time=. Give a dict of lists."
        )
    else:
        refuse_too_many_cells(len(items), "the list")
        # The second column keeps a list of missing values from being taken for an empty table.
        part = [("value", clean_cells(items)), ("position", clean_cells(range(len(items))))]
        text = f"recorded({reprlib.repr(items)})"
        return _quantity(
            ColumnQuery(frame(join_files("the list", {"the list": part}), text), "value"), text
        )
    return RecordedRuns(frame(frame_of_table(part, title, decimal), "recorded(table)"))
