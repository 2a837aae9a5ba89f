"""`recorded` and `RecordedRuns`: runs that were done earlier, as quantities.

These only check their arguments and note them in a query. `frames/` reads the file and chooses the
rows when a check asks for a column, and `checks/on_rows/` decides the check.
"""

import os
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence, ValuesView
from dataclasses import replace
from typing import (
    TYPE_CHECKING,
    Any,
    Literal,
    NamedTuple,
    NoReturn,
    Protocol,
    TypedDict,
    Unpack,
    overload,
)

from pytest_claims.errors import ClaimError
from pytest_claims.frames.column_names import names_a_fold
from pytest_claims.frames.formats import in_memory
from pytest_claims.frames.formats.dialect import Dialect, refuse_bad_dialect
from pytest_claims.frames.formats.objects import fields_of
from pytest_claims.frames.loaded import LoadedFrame
from pytest_claims.frames.query import (
    BestStep,
    ColumnQuery,
    FileSource,
    FrameQuery,
    LastStep,
    RowTest,
)
from pytest_claims.quantities.quantity import Quantity, quantity_of_input
from pytest_claims.quantities.values import is_whole
from pytest_claims.trials.experiments.call_text import name_of
from pytest_claims.trials.fingerprints.project import callers_folder

__tracebackhide__ = True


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
        column_query = ColumnQuery(self._query, name.strip())
        code = f"{self}[{name!r}]"
        quantity = quantity_of_input(column_query, code)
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
        has_no_arguments = test is None and not values
        has_bad_test = test is not None and not callable(test)
        if has_no_arguments or has_bad_test:
            raise ClaimError(
                'The method where takes values, as in model="ours", or a function of the row.'
            )
        # The conditions of any earlier `where` still hold, and the new ones are added to them.
        new_tests = (test,) if test else ()
        return self._changed_by(
            _text_of_where(test, values),
            where_values=(*self._query.where_values, *values.items()),
            where_tests=(*self._query.where_tests, *new_tests),
        )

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
        return self._at_step(f"last({', '.join(map(repr, counters))})", LastStep(counters))

    def highest(self, column: str, *, step: str | Sequence[str] | None = None) -> "RecordedRuns":
        """Take each run of a log at the step at which `column` is highest, as early stopping does.

        Choose the step by a validation score, and read a test score. The highest of many scores is
        partly luck, so reading that same column flatters a run, and the report says so.

        Runs are told apart as they are for `last`. Of equal scores the earliest wins, and NaN never
        does. A column that is logged on other rows than `column` is read from the same step.

        Parameters
        ----------
        column : str
            The score that chooses the step, such as "val_acc".
        step : str or list of str, optional
            The column that numbers the steps, or several with the slowest first. By default, the
            columns with names such as "epoch" or "step" are taken, or else the order of the rows.

        Returns
        -------
        RecordedRuns
            One row for each run.

        Raises
        ------
        ClaimError
            If a name is not text, or if a step has been chosen already. The check raises it if a
            run has no score, or no value at its best step, unless there is a `dropna`.

        Examples
        --------
        >>> from pytest_claims import Session, recorded
        >>> log = recorded({
        ...     "seed": [0, 0, 1, 1],
        ...     "epoch": [1, 2, 1, 2],
        ...     "val_acc": [0.90, 0.85, 0.80, 0.95],
        ...     "test_acc": [0.88, 0.89, 0.81, 0.92],
        ... })
        >>> at_best_epoch = log.highest("val_acc")
        >>> with Session() as session:
        ...     session.claim("The test accuracy.").measure(at_best_epoch["test_acc"]).values
        [0.88, 0.92]
        """
        return self._at_best_step("highest", column, step)

    def lowest(self, column: str, *, step: str | Sequence[str] | None = None) -> "RecordedRuns":
        """Take each run of a log at the step at which `column` is lowest, as early stopping does.

        This is `highest` for a loss or an error, and all that is said there holds here too.

        Parameters
        ----------
        column : str
            The loss that chooses the step, such as "val_loss".
        step : str or list of str, optional
            The columns that number the steps, as for `highest`.

        Returns
        -------
        RecordedRuns
            One row for each run.

        Raises
        ------
        ClaimError
            If a name is not text, or if a step has been chosen already. The check raises it if a
            run has no loss, or no value at its best step, unless there is a `dropna`.

        Examples
        --------
        >>> from pytest_claims import Session, recorded
        >>> log = recorded({
        ...     "seed": [0, 0, 1, 1],
        ...     "epoch": [1, 2, 1, 2],
        ...     "val_loss": [0.3, 0.4, 0.5, 0.2],
        ...     "test_acc": [0.88, 0.89, 0.81, 0.92],
        ... })
        >>> at_best_epoch = log.lowest("val_loss")
        >>> with Session() as session:
        ...     session.claim("The test accuracy.").measure(at_best_epoch["test_acc"]).values
        [0.88, 0.92]
        """
        return self._at_best_step("lowest", column, step)

    if not TYPE_CHECKING:  # a type checker that saw this method would accept the mistake

        def __iter__(self) -> NoReturn:
            """Raise TypeError, or else Python would ask for runs[0], runs[1] and so on."""
            raise TypeError(
                'Recorded runs can\'t be iterated. Pick a column, as in runs["accuracy"].'
            )

    def _at_best_step(
        self, best: Literal["highest", "lowest"], column: object, step: object
    ) -> "RecordedRuns":
        """Do the work of `highest` or `lowest`: take each run at the step with the best `column`.

        `best` is the name of the method that the user has called. `column` and `step` are the
        user's arguments to it, and are refused unless they name columns.
        """
        if not isinstance(column, str):
            raise ClaimError(
                f'The method {best} takes the name of a column, as in .{best}("val_score"), not '
                f"{reprlib.repr(column)}."
            )
        arguments_text = repr(column) if step is None else f"{column!r}, step={step!r}"
        step_columns = _as_column_names("step", step)
        best_step = BestStep(best, column.strip(), counters=step_columns)
        return self._at_step(f"{best}({arguments_text})", best_step)

    def _at_step(self, call_text: str, which_step: LastStep | BestStep) -> "RecordedRuns":
        """Return a copy that reads each run of a log at only one step, its last or its best.

        Refuse a second such call, as in `log.last().highest("score")`.
        """
        if self._query.step_choice is not None:
            raise ClaimError(
                f"{self} has one row for each run already, so .{call_text} has nothing to choose "
                "from. Call only one of last, highest and lowest."
            )
        return self._changed_by(call_text, step_choice=which_step)

    def _changed_by(self, call_text: str, **changes: Any) -> "RecordedRuns":
        """Return a copy with `changes` made to its query, and `call_text` added to its repr."""
        return RecordedRuns(replace(self._query, text=f"{self}.{call_text}", **changes))

    def _name_in_reports(self, column: str) -> str:
        """Return a column's name for reports, with words that say which rows are read.

        The column "accuracy" gets these names:

            after .where(model="ours", depth=4)    "ours depth=4 accuracy"
            after .highest("val_acc")              "accuracy at highest val_acc"
            after .where(some_function)            "accuracy of some rows"
        """
        words = []
        for filtered_column, value in self._query.where_values:
            # Text such as "ours" speaks for itself. A number such as 4 needs its column's name.
            words.append(value if isinstance(value, str) else f"{filtered_column}={value}")
        words.append(column)
        which_step = self._query.step_choice
        if isinstance(which_step, BestStep):
            words.append(f"at {which_step.best} {which_step.score_column}")
        if self._query.where_tests:  # a function can't be put into words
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
    """The types of the keywords of `recorded`, written once for all its overloads below."""

    average: bool
    paired: bool
    keep: Iterable[str]
    decimal: Literal[".", ","]
    skip: int | None
    encoding: str
    delimiter: str | None
    rows: str | None
    columns: Sequence[str] | None
    sheet: str | None
    independent: bool
    group: str | Sequence[str] | None
    folds: int | None
    time: str | None


# These overloads tell a type checker that numbers give a `Quantity`, and that anything with columns
# gives `RecordedRuns`. Some sources fit several of them, and then the first that fits counts.
#
# A list or an array of numbers:
@overload
def recorded(  # type: ignore[overload-overlap]
    source: Sequence[float | None] | ArrayOfNumbers,
    by: None = None,
    **options: Unpack[RecordedOptions],
) -> Quantity: ...


# A path, a dict of columns or a DataFrame. A DataFrame can be iterated, so it must be matched here,
# before the overload for iterables.
@overload
def recorded(
    source: str | os.PathLike[str] | Mapping[Any, object] | DataFrameLike,
    by: str | Sequence[str] | None = None,
    **options: Unpack[RecordedOptions],
) -> RecordedRuns: ...


# Any other iterable of numbers, such as a generator:
@overload
def recorded(  # type: ignore[overload-overlap]
    source: Iterable[float | None], by: None = None, **options: Unpack[RecordedOptions]
) -> Quantity: ...


# Rows, such as a list of dicts. The type is not simply `Iterable[object]`, because an array would
# fit that too, and mypy would then give up and say Any.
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
    columns: Sequence[str] | None = None,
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
        The key under which a JSON object holds its rows, such as "log_history", or a dotted path
        through objects and lists, such as "results.times". Each row also gets the fields above it.
    columns : list of str, optional
        The names of all the columns, for a file that has no header.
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
    given_header = None if columns is None else _as_column_names("columns", columns)
    file_options = Dialect(
        decimal=decimal,
        skip=skip,
        encoding=encoding,
        delimiter=delimiter,
        rows=rows,
        sheet=sheet,
        columns=given_header,
    )
    refuse_bad_dialect(file_options)

    data = _data_source(source, file_options)
    names_to_keep = [keep] if isinstance(keep, str) else keep  # one name needs no list around it
    query = FrameQuery(
        data.files_or_frame,
        data.text,
        by=by_columns,
        average=average,
        keep=frozenset(names_to_keep),
        paired=paired,
        independent=independent,
        group=group_columns,
        folds=folds,
        time=time,
    )
    if data.is_plain_numbers:
        return _quantity_of_numbers(query)
    return RecordedRuns(query)


class _DataSource(NamedTuple):
    """Where the data of one call of `recorded` are, and how messages show that call."""

    files_or_frame: FileSource | LoadedFrame  # a path to read later, or data given in Python
    text: str = "recorded(table)"  # or, for a file, such as "recorded('results.csv')"
    is_plain_numbers: bool = False  # whether the data are a list such as [0.91, 0.93]


def _data_source(source: object, file_options: Dialect) -> _DataSource:
    """Sort out the first argument of `recorded`: a path, nested data, a table or a list.

    A path is only noted. Data that were given in Python are put into a frame at once.
    """
    if isinstance(source, str | os.PathLike):
        return _source_from_path(os.fspath(source), file_options)
    was_given_header = file_options.columns is not None
    if was_given_header:
        raise ClaimError(
            "The keyword columns= is for a file with no header. In Python, name the columns in a "
            'dict of lists, as in recorded({"seed": seeds, "accuracy": scores}).'
        )
    decimal = file_options.decimal
    path_to_rows = file_options.rows  # such as "results.times", in nested dicts and lists
    if path_to_rows is not None:
        return _DataSource(in_memory.frame_of_nested_rows(source, path_to_rows, decimal))
    is_dict_or_dataframe = isinstance(source, Mapping) or hasattr(source, "columns")
    if is_dict_or_dataframe:
        return _DataSource(in_memory.frame_of_table(source, decimal))
    return _source_from_list(_as_list(source), decimal)


def _source_from_path(pattern: str, file_options: Dialect) -> _DataSource:
    """Note a path or a glob, without reading its files yet."""
    files = FileSource(pattern, callers_folder(), file_options)
    # An absolute path would make the same check look different on each machine.
    shown_path = os.path.basename(pattern) if os.path.isabs(pattern) else pattern
    return _DataSource(files, f"recorded({shown_path!r})")


def _source_from_list(items: list[Any], decimal: str) -> _DataSource:
    """Make a frame of a list of rows, such as dicts, or else of a list of plain numbers."""
    are_rows = fields_of(items[0]) is not None
    if are_rows:
        return _DataSource(in_memory.frame_of_rows(items, decimal))
    text = f"recorded({reprlib.repr(items)})"
    return _DataSource(in_memory.frame_of_numbers(items), text, is_plain_numbers=True)


def _quantity_of_numbers(query: FrameQuery) -> Quantity:
    """Make the quantity for a call such as `recorded([0.91, 0.93])`.

    The numbers are in a frame with a single column, `VALUE_COLUMN`. So refuse `by=`, `group=` and
    `time=`, which would name other columns.
    """
    if query.by or query.grouping_columns:
        raise ClaimError(
            "Plain numbers have no column for by=, group= or time=. Give a dict of lists."
        )
    return quantity_of_input(ColumnQuery(query, in_memory.VALUE_COLUMN), query.text)


def _text_of_where(test: RowTest | None, values: Mapping[str, object]) -> str:
    """Write a call of `where` as messages show it, such as "where(is_done, model='ours')"."""
    arguments = [name_of(test)] if test else []
    for column, value in values.items():
        arguments.append(f"{column}={reprlib.repr(value)}")
    return f"where({', '.join(arguments)})"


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
    """Read the argument of a keyword such as `by=`, which is None, one name or a list of names."""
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
    """Refuse a `folds=` that is no integer above 1, or whose folds would not stay separate rows.

    Folds are merged by `group=`, and by `average=True` unless `by=` has a column such as "fold".
    """
    if folds is None:
        return
    if not is_whole(folds) or folds < 2:
        raise ClaimError(
            f"The keyword folds must be the k of the k-fold cross-validation, not {folds!r}."
        )
    is_by_fold = any(names_a_fold(name) for name in by_columns)
    are_folds_averaged_together = average and not is_by_fold
    if are_folds_averaged_together or group_columns:
        raise ClaimError(
            "The keyword folds= needs a row for each fold, so it goes with neither average nor "
            "group."
        )


def _refuse_bad_pairing(by_columns: Sequence[str], *, average: bool, paired: bool) -> None:
    """Refuse a `by=` that is missing for `average=True`, or that contradicts `paired=False`."""
    if average and not by_columns:
        raise ClaimError(
            'The keyword average=True needs to know what to average over, as in by="dataset".'
        )
    if average:  # `by` then says which rows to average, and so has a use even without pairing
        return
    if by_columns and not paired:
        raise ClaimError("The keyword by= pairs the rows, so it does not go with paired=False.")
