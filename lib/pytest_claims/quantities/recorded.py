"""`recorded` and `RecordedRuns`: runs that were done earlier, as quantities.

These only check their arguments and note them in a query. `frames/` reads the file and chooses the
rows when a check asks for a column, and `checks/on_rows/` decides the check.
"""

import os
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, ValuesView
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Protocol, TypedDict, Unpack, overload

from pytest_claims.errors import ClaimError
from pytest_claims.frames.column_names import names_a_fold
from pytest_claims.frames.formats.columns import FileColumns, join_files, refuse_too_many_cells
from pytest_claims.frames.formats.files import Dialect
from pytest_claims.frames.formats.objects import (
    clean_cells,
    columns_of_records,
    columns_of_table,
    fields_of,
    frame_of_table,
)
from pytest_claims.frames.loaded import LoadedFrame
from pytest_claims.frames.query import ColumnQuery, FileSource, FrameQuery, RowTest
from pytest_claims.quantities.quantity import Quantity, quantity_of_input
from pytest_claims.quantities.values import is_whole
from pytest_claims.trials.experiments.call_text import name_of
from pytest_claims.trials.fingerprints.project import callers_folder

__tracebackhide__ = True

# Makes a query from its source and the text that messages show for it. The other arguments of
# `recorded` are bound to it already.
QueryMaker = Callable[[FileSource | LoadedFrame, str], FrameQuery]

_TABLE_TITLE = "the table"  # what messages call rows that were given in Python, and not in a file


class RecordedRuns:
    """The rows of runs that were done earlier. One column, ``runs["accuracy"]``, is a quantity.

    `recorded` makes these; the class is not called directly. Each method returns a new object and
    leaves this one as it is. A file is not read until a check needs it.

    Examples
    --------
    >>> from pytest_claims import Session, recorded
    >>> runs = recorded({"model": ["ours"] * 3 + ["base"] * 3, "errors": [3, 4, 5, 21, 22, 23]})
    >>> ours = runs.where(model="ours")["errors"]
    >>> base = runs.where(model="base")["errors"]
    >>> with Session() as session:
    ...     session.claim("Ours makes fewer errors.").less(ours, base).verdict
    'supported'
    """

    def __init__(self, query: FrameQuery) -> None:
        self._query = query

    def __repr__(self) -> str:
        return self._query.text

    def __getitem__(self, name: str) -> Quantity:
        """Pick one column, as in ``runs["accuracy"]``.

        Parameters
        ----------
        name : str
            The column's name.

        Returns
        -------
        Quantity
            Its value in each row. Reports name it after the column and the chosen rows.

        Raises
        ------
        ClaimError
            If `name` is not text. The check raises it if there is no such column.

        Examples
        --------
        >>> from pytest_claims import Session, recorded
        >>> runs = recorded({"seed": [0, 1, 2], "accuracy": [0.91, 0.92, 0.93]})
        >>> with Session() as session:
        ...     session.claim("The accuracy.").measure(runs["accuracy"]).values
        [0.91, 0.92, 0.93]
        """
        if not isinstance(name, str):
            raise ClaimError(f"Pick a column by its name, and rows with .where, not with {name!r}.")
        quantity = quantity_of_input(ColumnQuery(self._query, name.strip()), f"{self}[{name!r}]")
        quantity.name = self._name_in_reports(name)
        return quantity

    def where(self, test: RowTest | None = None, /, **values: object) -> "RecordedRuns":
        """Keep only the rows that have these values and pass this test.

        Parameters
        ----------
        test : callable, optional
            Takes a row as a mapping from column to value, and returns whether to keep it.
        **values
            The value that each named column must have. A list means any of its items. Write a name
            that is no identifier as ``**{"params.lr": 0.1}``.

        Returns
        -------
        RecordedRuns
            The chosen rows.

        Raises
        ------
        ClaimError
            If given neither values nor a function. The check raises it if no row is left.

        Examples
        --------
        >>> from pytest_claims import Session, recorded
        >>> runs = recorded({"model": ["ours", "base"] * 3, "errors": [3, 21, 4, 22, 50, 23]})
        >>> chosen = runs.where(lambda row: row["errors"] < 30, model="ours")
        >>> with Session() as session:
        ...     session.claim("Our errors.").measure(chosen["errors"]).values
        [3.0, 4.0]
        """
        has_valid_arguments = bool(values) if test is None else callable(test)
        if not has_valid_arguments:
            raise ClaimError(
                'The method where takes values, as in model="ours", or a function of the row.'
            )
        where_values = (*self._query.where_values, *values.items())
        where_tests = self._query.where_tests
        if test:
            where_tests += (test,)
        call_text = _text_of_where(test, values)
        return self._changed_by(call_text, where_values=where_values, where_tests=where_tests)

    def dropna(self) -> "RecordedRuns":
        """Leave out the rows that are empty in a column that the check reads, and no others.

        The rows that are paired with them on the other side go too, and the report counts them.
        A row that has a value, and that a column such as "status" marks as failed, is still an
        error. Leave it out with `where`, or name that column in `keep=` of `recorded`.

        Returns
        -------
        RecordedRuns
            The same runs, among which an empty cell is not an error.

        Examples
        --------
        >>> from pytest_claims import Session, recorded
        >>> runs = recorded({"seed": [0, 1, 2], "accuracy": [0.91, None, 0.93]})
        >>> with Session() as session:
        ...     session.claim("The accuracy.").measure(runs.dropna()["accuracy"]).values
        [0.91, 0.93]
        """
        return self._changed_by("dropna()", drops_empty=True)

    def last(self, *counters: str) -> "RecordedRuns":
        """Take each run's latest value from a log, which has a row for each epoch or step.

        Each file is a run. Within a file, runs are told apart by the `by` of `recorded`, and by
        columns such as "seed" or "run_id".

        Parameters
        ----------
        *counters : str
            The column that orders the log, or several with the slowest first, as in
            ``last("epoch", "step")``. Without any, the columns with names such as "epoch" or "step"
            are taken, if they all give one order.

        Returns
        -------
        RecordedRuns
            One row for each run.

        Raises
        ------
        ClaimError
            If a counter is not text. The check raises it if a run has no single last row.

        Examples
        --------
        >>> from pytest_claims import Session, recorded
        >>> log = recorded({"seed": [0, 0, 1, 1], "step": [1, 2, 1, 2], "loss": [9, 0.2, 8, 0.3]})
        >>> with Session() as session:
        ...     session.claim("The final loss.").measure(log.last("step")["loss"]).values
        [0.2, 0.3]
        """
        if not all(isinstance(counter, str) for counter in counters):
            raise ClaimError(
                f'The method last takes the name of a column, as in .last("step"), not {counters}.'
            )
        return self._changed_by(f"last({', '.join(map(repr, counters))})", last=counters)

    if not TYPE_CHECKING:  # a type checker that saw this method would accept the mistake

        def __iter__(self) -> NoReturn:
            """Raise TypeError, or else Python would ask for runs[0], runs[1] and so on."""
            raise TypeError(
                'Recorded runs can\'t be iterated. Pick a column, as in runs["accuracy"].'
            )

    def _changed_by(self, call_text: str, **changes: Any) -> "RecordedRuns":
        """Return a copy with `changes` made to its query, and `call_text` added to its repr."""
        return RecordedRuns(replace(self._query, text=f"{self}.{call_text}", **changes))

    def _name_in_reports(self, column: str) -> str:
        """Return a column's name for reports, which also says which rows were chosen.

        After `.where(model="ours", depth=4)`, "accuracy" is named "ours depth=4 accuracy": a value
        that is text stands alone, and any other follows its column. A function that was given to
        `where` can't be put into words, and adds "of some rows".
        """
        words = []
        for chosen_column, value in self._query.where_values:
            words.append(value if isinstance(value, str) else f"{chosen_column}={value}")
        words.append(column)
        if self._query.where_tests:
            words.append("of some rows")
        return " ".join(words)


class ArrayOfNumbers(Protocol):
    """Stands for a numpy array, a tensor or a pandas Series in a signature."""

    def tolist(self) -> Any:
        """Return the numbers as a list."""


class DataFrameLike(Protocol):
    """Stands for a DataFrame of pandas or Polars in a signature."""

    @property
    def columns(self) -> object:
        """The names of the columns."""


class RecordedOptions(TypedDict, total=False):
    """The keywords of `recorded`, as its overloads tell them to type checkers."""

    average: bool
    paired: bool
    keep: Iterable[str]
    decimal: Literal[".", ","]
    skip: int | None
    encoding: str
    delimiter: str | None
    rows: str | None
    sheet: str | None
    independent: bool
    group: str | Sequence[str] | None
    folds: int | None
    time: str | None


# The overloads are for arrays and lists of numbers, for files and frames, for any other iterable of
# numbers, and for rows. A DataFrame can be iterated too, so it comes before the third. An array
# must not also fit the last, or else mypy would give up and say Any.
@overload
def recorded(  # type: ignore[overload-overlap]
    source: Sequence[float | None] | ArrayOfNumbers,
    by: None = None,
    **options: Unpack[RecordedOptions],
) -> Quantity: ...


@overload
def recorded(
    source: str | os.PathLike[str] | Mapping[Any, object] | DataFrameLike,
    by: str | Sequence[str] | None = None,
    **options: Unpack[RecordedOptions],
) -> RecordedRuns: ...


@overload
def recorded(  # type: ignore[overload-overlap]
    source: Iterable[float | None], by: None = None, **options: Unpack[RecordedOptions]
) -> Quantity: ...


@overload
def recorded(
    source: Sequence[object] | Iterator[object] | ValuesView[object],
    by: str | Sequence[str] | None = None,
    **options: Unpack[RecordedOptions],
) -> RecordedRuns: ...


def recorded(
    source: object,
    by: str | Sequence[str] | None = None,
    *,
    average: bool = False,
    paired: bool = True,
    keep: Iterable[str] = (),
    decimal: Literal[".", ","] = ".",
    skip: int | None = None,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    rows: str | None = None,
    sheet: str | None = None,
    independent: bool = False,
    group: str | Sequence[str] | None = None,
    folds: int | None = None,
    time: str | None = None,
) -> RecordedRuns | Quantity:
    """Read the results of runs that were done earlier, for the same verbs that judge trials.

    Every run counts once, so a check on recorded runs takes no `seeds`.

    Parameters
    ----------
    source : path, DataFrame, dict of columns, list of rows, or list of numbers
        A path may be a glob. It is relative to the calling file, or else to pytest's root. A row is
        a dict, a dataclass or a named tuple.
    by : str or list of str, optional
        The columns that pair the rows of two sides, such as "seed".
    average : bool, default=False
        Whether rows with the same `by` are averaged, and then count once.
    paired : bool, default=True
        False says that columns which stand side by side, or share ids, are unrelated samples.
    keep : list of str, optional
        Labels of rows that look like summaries or notes and are runs, or columns whose marks of
        failure are to be ignored.
    decimal : {".", ","}, default="."
        The decimal sign of numbers that are written as text.
    skip : int, optional
        The number of lines above the file's header.
    encoding : str, default="utf-8"
        The encoding of a text file.
    delimiter : str, optional
        The character between the cells of a line. By default it is found from the file.
    rows : str, optional
        The key under which a JSON object holds its list of rows, such as "log_history".
    sheet : str, optional
        The name of the sheet to read from a workbook.
    independent : bool, default=False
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
    RecordedRuns or Quantity
        The runs, of which ``runs["accuracy"]`` is a quantity. Plain numbers give a quantity at
        once.

    Raises
    ------
    ClaimError
        If the options contradict each other. A file is read, and so refused, only by a check.

    Examples
    --------
    >>> from pytest_claims import Session, recorded
    >>> results = {  # or a path, such as "results.csv"
    ...     "model": ["ours", "ours", "ours", "base", "base", "base"],
    ...     "seed": [0, 1, 2, 0, 1, 2],
    ...     "accuracy": [0.910, 0.935, 0.920, 0.850, 0.880, 0.862],
    ... }
    >>> runs = recorded(results, by="seed")
    >>> ours = runs.where(model="ours")["accuracy"]
    >>> base = runs.where(model="base")["accuracy"]
    >>> with Session() as session:
    ...     session.claim("Ours gains a point.").greater(ours, base, by=0.01, alpha=0.05).verdict
    'supported'

    Plain numbers are a quantity already:

    >>> recorded([0.91, 0.93]) - 0.9
    (recorded([0.91, 0.93]) - 0.9)
    """
    by_columns = _as_column_names("by", by)
    group_columns = _as_column_names("group", group)
    _refuse_bad_time(time, is_grouped_otherwise=bool(group_columns or folds))
    _refuse_bad_folds(folds, by_columns, group_columns, average=average)
    _refuse_bad_pairing(by_columns, average=average, paired=paired)
    dialect = Dialect(decimal, skip, encoding, delimiter, rows, sheet)  # how to read a file
    _refuse_bad_dialect(dialect)
    make_query = partial(
        FrameQuery,
        by=by_columns,
        average=average,
        keep=frozenset([keep] if isinstance(keep, str) else keep),
        paired=paired,
        independent=independent,
        group=group_columns,
        folds=folds,
        time=time,
    )

    if isinstance(source, str | os.PathLike):
        return _runs_in_file(os.fspath(source), dialect, make_query)
    if isinstance(source, Mapping) or hasattr(source, "columns"):  # a dict of lists or a DataFrame
        return _runs_in_memory(columns_of_table(source, _TABLE_TITLE), decimal, make_query)
    items = _as_list(source)
    are_rows = fields_of(items[0]) is not None  # dicts, dataclasses or named tuples
    if are_rows:
        return _runs_in_memory(columns_of_records(items, _TABLE_TITLE), decimal, make_query)
    if by_columns or group_columns or time:
        raise ClaimError(
            "Plain numbers have no column for by=, group= or time=. Give a dict of lists."
        )
    return _quantity_of_numbers(items, make_query)


def _text_of_where(test: RowTest | None, values: Mapping[str, object]) -> str:
    """Write a call of `where` as messages show it, such as "where(is_done, model='ours')"."""
    arguments = [name_of(test)] if test else []
    for column, value in values.items():
        arguments.append(f"{column}={reprlib.repr(value)}")
    return f"where({', '.join(arguments)})"


def _runs_in_memory(columns: FileColumns, decimal: str, make_query: QueryMaker) -> RecordedRuns:
    """Make the runs from the named columns of a DataFrame, a dict of lists or a list of rows."""
    frame = frame_of_table(columns, _TABLE_TITLE, decimal)
    return RecordedRuns(make_query(frame, "recorded(table)"))


def _runs_in_file(pattern: str, dialect: Dialect, make_query: QueryMaker) -> RecordedRuns:
    """Make the runs in the files that a path or a glob names, without reading them yet."""
    files = FileSource(pattern, callers_folder(), dialect)
    # An absolute path would make the same check look different on each machine.
    shown_path = os.path.basename(pattern) if os.path.isabs(pattern) else pattern
    return RecordedRuns(make_query(files, f"recorded({shown_path!r})"))


def _quantity_of_numbers(numbers: Sequence[object], make_query: QueryMaker) -> Quantity:
    """Make a quantity of plain numbers, by way of a frame with one row for each."""
    title = "the list"  # what messages call the frame
    refuse_too_many_cells(len(numbers), title)
    # A frame that is all blank is refused as having no rows. The column "position" is never blank,
    # so that a list such as [None, None] is not taken for an empty one.
    columns = [("value", clean_cells(numbers)), ("position", clean_cells(range(len(numbers))))]
    text = f"recorded({reprlib.repr(numbers)})"
    # Frames are built from files, so the columns are passed as those of one file.
    frame = join_files(title, files={title: columns})
    query = make_query(frame, text)
    return quantity_of_input(ColumnQuery(query, "value"), text)


def _as_list(source: object) -> list[Any]:
    """Return the rows or numbers of a source as a list, and refuse a source that has none."""
    if not isinstance(source, Iterable):
        raise ClaimError(
            f"The function recorded takes a path, a table or a list, not {reprlib.repr(source)}."
        )
    items: list[Any] = source.tolist() if hasattr(source, "tolist") else list(source)
    if not items:
        raise ClaimError("The function recorded was given no runs: the list is empty.")
    return items


def _as_column_names(keyword: str, argument: object) -> tuple[str, ...]:
    """Read the argument of `by=` or `group=`, which is None, one name or a list of names."""
    if argument is None:
        return ()
    names = tuple(argument) if isinstance(argument, list | tuple) else (argument,)
    if not all(isinstance(name, str) for name in names):
        raise ClaimError(
            f"The keyword {keyword} takes a column's name or a list of them, not "
            f"{reprlib.repr(argument)}."
        )
    return names


def _refuse_bad_time(time: object, *, is_grouped_otherwise: bool) -> None:
    """Refuse a `time=` that is no column's name, or that comes with `group=` or `folds=`."""
    if time is None:
        return
    if not isinstance(time, str) or not time:
        raise ClaimError(
            f'The keyword time takes the name of one column, such as "date", not {time!r}.'
        )
    if is_grouped_otherwise:
        raise ClaimError(
            "The keyword time= makes its own groups, of consecutive rows, so it goes with neither "
            "group nor folds. Give the one that the rows depend on most."
        )


def _refuse_bad_folds(
    folds: int | None, by_columns: Sequence[str], group_columns: Sequence[str], *, average: bool
) -> None:
    """Refuse a `folds=` whose rows would be averaged or grouped, or that is no integer above 1."""
    if folds is None:
        return
    # `average` merges the rows that agree in `by`. So the folds stay apart only if `by` has a
    # column with a name such as "fold".
    averages_folds_away = average and not any(names_a_fold(name) for name in by_columns)
    merges_rows = averages_folds_away or bool(group_columns)
    asks_for_folds = bool(folds)  # folds=0 does not, and is refused below as a wrong number
    if asks_for_folds and merges_rows:
        raise ClaimError(
            "The keyword folds= needs a row for each fold, so it goes with neither average nor "
            "group."
        )
    if not is_whole(folds) or folds < 2:
        raise ClaimError(
            f"The keyword folds must be the k of the k-fold cross-validation, not {folds!r}."
        )


def _refuse_bad_pairing(by_columns: Sequence[str], *, average: bool, paired: bool) -> None:
    """Refuse a `by=` that is missing for `average=True`, or that contradicts `paired=False`."""
    if average and not by_columns:
        raise ClaimError(
            'The keyword average=True needs to know what to average over, as in by="dataset".'
        )
    # With `average`, `by` also says which rows to merge, and so has a use without pairing.
    if by_columns and not paired and not average:
        raise ClaimError("The keyword by= pairs the rows, so it does not go with paired=False.")


def _refuse_bad_dialect(dialect: Dialect) -> None:
    """Refuse a decimal sign, a delimiter or a number of lines to skip that no file could have."""
    if dialect.decimal not in (".", ","):
        raise ClaimError(f'The keyword decimal must be "." or ",", not {dialect.decimal!r}.')
    delimiter = dialect.delimiter
    if delimiter is not None and not (isinstance(delimiter, str) and len(delimiter) == 1):
        raise ClaimError(
            f'The keyword delimiter must be one character, such as ";", not {delimiter!r}.'
        )
    skip = dialect.skip
    if skip is not None and not (isinstance(skip, int) and skip >= 0):
        raise ClaimError(
            f"The keyword skip must be the number of lines above the header, not {skip!r}."
        )
