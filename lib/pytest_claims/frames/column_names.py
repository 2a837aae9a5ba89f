"""The columns whose names suggest that they count steps, or tell runs apart.

A name is only a guess. `logs` confirms it by the values, and `independence` only refuses by it.
"""

import re
from collections.abc import Collection

from pytest_claims.frames.keys import codes_of
from pytest_claims.frames.loaded import Array, ColumnCells, LoadedFrame

_WORDS = "epoch|step|iter|iteration|round|timestep|total_timesteps"
_LOGGERS_PREFIX = "(train|trainer|training|time(?=/total|/iter))/"
_COUNTER = re.compile(
    rf"({_LOGGERS_PREFIX})?_?((global|train|training|env|current)[_ ])?({_WORDS})", re.IGNORECASE
)
_LIKE_A_COUNTER = re.compile(rf"(?!(.*[/_. ])?(max|min|n|num|best)[_ ])(.*[/_. ])({_WORDS})", re.I)
_SURELY_A_RUN = re.compile(
    r"(.*[/_. ])?(seed|run|run[_ ]?(id|name)|trial|fold)|random_state|name", re.I
)
_SEED_OR_ID = re.compile(r"(.*[/_. ])?(seed|run|runid|trial|id)|random_state", re.IGNORECASE)
_PERHAPS_A_RUN = re.compile(r"(.*[/_. ])?(id|name|version|split)", re.IGNORECASE)

# docs/recorded.md gives this list.
FOLD_COLUMNS = frozenset(
    {"fold", "kfold", "k_fold", "cv_fold", "outer_fold", "test_fold", "val_fold"}
    | {"fold_id", "fold_idx", "fold_index", "fold_no", "fold_number"}
    | {"split", "cv_split", "split_id", "split_idx", "split_index"}
)


def plain_name(column: str) -> str:
    """Spell a column's name as the lists of names do: "Run Status" becomes "run_status"."""
    with_breaks = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column)
    return re.sub(r"[\W_]+", "_", with_breaks).strip("_").lower()


def names_a_fold(column: str) -> bool:
    return plain_name(column) in FOLD_COLUMNS


def each_row_is_a_run(frame: LoadedFrame, rows: Array) -> bool:
    """Tell whether a column such as `seed` or `run_id` gives each of these rows its own value."""
    return any(
        surely_names_a_run(name) and is_unique(cells, rows) for name, cells in frame.columns.items()
    )


def is_unique(cells: ColumnCells, rows: Array) -> bool:
    return len(set(cells.raw[rows])) == len(rows)


def counters(frame: LoadedFrame) -> list[str]:
    """The columns of numbers whose whole name is a counter's."""
    return [name for name in frame.columns if _COUNTER.fullmatch(name) and not frame[name].texts]


def possible_counters(frame: LoadedFrame) -> list[str]:
    """Also those of whole numbers with a name such as "optimizer_step"."""
    alike = [name for name in frame.columns if _LIKE_A_COUNTER.fullmatch(name)]
    whole = [n for n in alike if not frame[n].texts and not (frame[n].numbers % 1 > 0).any()]
    return list(dict.fromkeys([*counters(frame), *whole]))


def names_a_run(column: str) -> bool:
    return surely_names_a_run(column) or bool(_PERHAPS_A_RUN.fullmatch(column))


def surely_names_a_run(column: str) -> bool:
    return bool(_SURELY_A_RUN.fullmatch(column))


def is_seed_or_id(column: str) -> bool:
    """Unlike a name or a version, which all the runs of a method may share."""
    return bool(_SEED_OR_ID.fullmatch(column))


def run_columns(frame: LoadedFrame, by: Collection[str]) -> list[str]:
    """A numbered split is a run, but "train" and "val" are parts of one."""
    return [
        name
        for name, cells in frame.columns.items()
        if name in by or (names_a_run(name) and not ("split" in name.lower() and cells.texts))
    ]


def runs_of(frame: LoadedFrame, chosen: Array, columns: Collection[str]) -> Array:
    """A number for each row, the same for rows of one file that agree in these columns."""
    return codes_of([[(frame.columns[name], chosen)] for name in columns], frame.file_of[chosen])
