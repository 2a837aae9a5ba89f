"""What the user has asked of recorded runs: which frame, which of its rows, and which column.

`recorded` and its methods only build these queries. No file is opened until a check reads one.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pytest_claims.frames.formats.dialect import Dialect
from pytest_claims.frames.formats.files import read_files
from pytest_claims.frames.formats.finding import find_files
from pytest_claims.frames.loaded import LoadedFrame

# A function that is given to `.where`. It gets a row, and says whether to keep it.
RowTest = Callable[[Mapping[str, Any]], object]


class _FileVersion(NamedTuple):
    """What shows whether a file has changed since it was read."""

    path: Path
    modified_ns: int
    size: int


def _version_of(path: Path) -> _FileVersion:
    status = path.stat()
    return _FileVersion(path, status.st_mtime_ns, status.st_size)


@dataclass
class FileSource:
    """A path or a glob that was given to `recorded`, with the frame that was last read from it."""

    pattern: str
    home: Path  # the folder of the Python file that called `recorded`, which is searched first
    dialect: Dialect  # how to parse the files: the delimiter, the encoding and so on
    _frame: LoadedFrame | None = None
    _versions: list[_FileVersion] | None = None  # of the files that `_frame` was read from

    def load(self, root: Path) -> LoadedFrame:
        """Give the frame, and read its files again only if they have changed.

        They are looked for in `home`, and then in `root`, which is pytest's root folder.
        """
        files = find_files(self.pattern, [self.home, root])
        versions = [_version_of(path) for path in files.values()]
        if self._frame is None or versions != self._versions:
            self._frame = read_files(self.pattern, files, self.dialect)
            self._versions = versions
        return self._frame


@dataclass(frozen=True)
class LastStep:
    """A call of `.last()`, which takes each run of a log at its end."""

    counters: tuple[str, ...]  # the columns that order the log, or () if they are to be guessed


@dataclass(frozen=True)
class BestStep:
    """A call of `.highest()` or `.lowest()`, which takes each run of a log at its best step.

    For `.lowest("val_loss")`, `best` is "lowest" and `score_column` is "val_loss".
    """

    best: Literal["highest", "lowest"]
    score_column: str
    counters: tuple[str, ...]  # the columns that order the log, or () if they are to be guessed


@dataclass(frozen=True, eq=False)
class FrameQuery:
    """All that `recorded` and its methods were told about a frame and its rows.

    Attributes
    ----------
    source
        The files to read, or the frame of a table that was given in Python.
    text
        The query as messages show it, such as "recorded('runs.csv').where(model='ours')".
    by
        The columns that pair the rows, such as ("seed",).
    average
        Whether rows that agree in the columns `by` are averaged into one value.
    keep
        The user's `keep=`, which names cells or columns that must not make a row look unfit. With
        `keep=["pruned"]`, a row of that status is not refused as failed. With `keep=["Mean"]`, a
        row of that name is not left out as a summary.
    paired
        False if the user has said that these rows are not paired with those of the other side.
    where_values
        Each column and value that was given to `.where` as a keyword.
    where_tests
        Each function that was given to `.where`.
    drops_empty
        Whether `.dropna()` was called.
    step_choice
        The call that takes one row from each run of a log, or None if every row is to count.
    independent
        Whether the user has vouched that the rows are separate runs, and not folds or epochs, say.
        It is about the rows of this frame, whereas `paired` is about two sides.
    folds
        The k of the k-fold cross-validation whose folds the rows are, if the user has given it.
    group
        The columns that sort the rows into groups.
    time
        The column that sorts the rows into periods, if the user has named one.
    task
        The column that was given to `.across`, as in ("game",), or () if there is none. It is a
        tuple so that it can be joined to `by`.
    """

    source: FileSource | LoadedFrame
    text: str
    by: tuple[str, ...] = ()
    average: bool = False
    keep: frozenset[str] = frozenset()
    paired: bool = True
    where_values: tuple[tuple[str, Any], ...] = ()
    where_tests: tuple[RowTest, ...] = ()
    drops_empty: bool = False
    step_choice: LastStep | BestStep | None = None
    independent: bool = False
    folds: int | None = None
    group: tuple[str, ...] = ()
    time: str | None = None
    task: tuple[str, ...] = ()

    @property
    def grouping_columns(self) -> tuple[str, ...]:
        """Give the columns that the user has named to say which rows depend on each other."""
        return (self.time,) if self.time else self.group

    def where_columns(self, frame: LoadedFrame) -> set[str]:
        """Give the columns that `.where` filters by keyword, as this frame spells them."""
        return {frame.respell(name) for name, _ in self.where_values}


@dataclass(frozen=True, eq=False)
class ColumnQuery:
    """A request for one column, as in `runs["accuracy"]`. It is an input of a quantity.

    Attributes
    ----------
    frame_query
        The query behind `runs`, which says what to load and which rows to choose.
    name
        The column's name, as the user has spelt it.
    drops_empty
        Whether `.dropna()` was called on the quantity.
    empty_value
        The number that was given to `.fillna()`, which may be NaN. None if that was not called.
    """

    frame_query: FrameQuery
    name: str
    drops_empty: bool = False
    empty_value: float | None = None

    @property
    def allows_empty_cells(self) -> bool:
        """Tell whether the user has called `.dropna()` or `.fillna()`, on the runs or a column."""
        return self.drops_empty or self.frame_query.drops_empty or self.empty_value is not None
