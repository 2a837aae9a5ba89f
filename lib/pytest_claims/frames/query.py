"""A frame of recorded runs as a claim names it: where it comes from, and which rows it means."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_claims.frames.formats import files
from pytest_claims.frames.loaded import LoadedFrame

RowTest = Callable[[Mapping[str, Any]], object]


@dataclass
class FileSource:
    """Read when a check first needs it, and again if a file has changed."""

    pattern: str
    home: Path
    dialect: files.Dialect
    _latest: tuple[object, LoadedFrame] | None = None

    def rows(self, root: Path) -> LoadedFrame:
        found = files.find(self.pattern, [self.home, root])
        state = [(file, file.stat().st_mtime_ns, file.stat().st_size) for file in found.values()]
        if self._latest is None or self._latest[0] != state:
            self._latest = state, files.read(self.pattern, found, self.dialect)
        return self._latest[1]


@dataclass(frozen=True, eq=False)
class FrameQuery:
    """All that `recorded` and its methods were told."""

    source: FileSource | LoadedFrame
    text: str
    by: tuple[str, ...] = ()
    average: bool = False
    keep: frozenset[str] = frozenset()
    paired: bool = True
    where_values: tuple[tuple[str, Any], ...] = ()
    where_tests: tuple[RowTest, ...] = ()
    drops_empty: bool = False
    last: tuple[str, ...] | None = None  # the counters that were given to `.last()`
    independent: bool = False
    folds: int | None = None
    group: tuple[str, ...] = ()
    time: str | None = None
    task: tuple[str, ...] = ()  # the column that `across` was given

    @property
    def grouping_columns(self) -> tuple[str, ...]:
        """The columns that the author has named to say which rows depend on each other."""
        return (self.time,) if self.time else self.group


@dataclass(frozen=True, eq=False)
class ColumnQuery:
    """What a quantity reads of a frame."""

    frame: FrameQuery
    name: str
    drops_empty: bool = False
