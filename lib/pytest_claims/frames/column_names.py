"""Guesses from a column's name whether it counts steps, tells runs apart, or numbers folds.

A name is only a guess. `logs/` confirms it by the column's values, and `refusals/` uses it only
to stop a check and ask the user.
"""

import re
from collections.abc import Collection

from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.keys import codes_of, split_by_code
from pytest_claims.frames.loaded import LoadedFrame

# Any words before a name's last one, as in "params.seed", "train/epoch" or "Random Seed".
ANY_PREFIX = r"(.*[/_. ])?"

_COUNTER_WORD = "(epoch|step|iter|iteration|round|timestep|total_timesteps)"
# Such as "train/". The prefix "time/" counts only in "time/total..." and "time/iter...".
_LOGGERS_PREFIX = "(train|trainer|training|time(?=/total|/iter))/"
# Such as "epoch", "_step", "global_step", "trainer/global_step" or "time/total_timesteps".
_SURELY_A_COUNTER = re.compile(
    rf"({_LOGGERS_PREFIX})?_?((global|train|training|env|current)[_ ])?{_COUNTER_WORD}",
    re.IGNORECASE,
)
# Such as "optimizer_step", but not a setting or a result such as "max_iter" or "best_epoch".
_PERHAPS_A_COUNTER = re.compile(
    rf"(?!{ANY_PREFIX}(max|min|n|num|best)[_ ]).*[/_. ]{_COUNTER_WORD}", re.IGNORECASE
)

# Such as "seed", "params.seed", "run_id", "Run Name" or a bare "name".
_SURELY_A_RUN = re.compile(
    rf"{ANY_PREFIX}(seed|run|run[_ ]?(id|name)|trial|fold)|random_state|name", re.IGNORECASE
)
# Such as "id", "model_name" or "version".
_PERHAPS_A_RUN = re.compile(rf"{ANY_PREFIX}(id|name|version|split)", re.IGNORECASE)
# Such as "seed", "trial" or "job_id".
_SEED_OR_ID = re.compile(rf"{ANY_PREFIX}(seed|run|runid|trial|id)|random_state", re.IGNORECASE)

# docs/reference/recorded-files.md gives this list.
FOLD_COLUMNS = frozenset(
    {"fold", "kfold", "k_fold", "cv_fold", "outer_fold", "test_fold", "val_fold"}
    | {"fold_id", "fold_idx", "fold_index", "fold_no", "fold_number"}
    | {"split", "cv_split", "split_id", "split_idx", "split_index"}
)

_BEFORE_AN_INNER_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SEPARATORS = re.compile(r"[\W_]+")


def plain_name(column: str) -> str:
    """Spell a column's name in snake case: "Run Status" and "runStatus" become "run_status"."""
    with_breaks = _BEFORE_AN_INNER_CAPITAL.sub("_", column)
    return _SEPARATORS.sub("_", with_breaks).strip("_").lower()


def names_a_fold(column: str) -> bool:
    """Tell whether a column has one of the usual names for the fold of a cross-validation."""
    return plain_name(column) in FOLD_COLUMNS


def surely_names_a_run(column: str) -> bool:
    """Tell whether a column's name, such as `seed` or `run_id`, says that it tells runs apart."""
    return bool(_SURELY_A_RUN.fullmatch(column))


def may_name_a_run(column: str) -> bool:
    """Tell whether a column may tell runs apart. Vaguer names, such as `version`, count too."""
    return surely_names_a_run(column) or bool(_PERHAPS_A_RUN.fullmatch(column))


def is_seed_or_id(column: str) -> bool:
    """Tell whether a column is named as a seed or an id, whose value no two runs should share.

    `seed`, `trial` and `job_id` are. `name` and `version` are not: they may help to tell runs
    apart, but all the runs of one method may have the same.
    """
    return bool(_SEED_OR_ID.fullmatch(column))


def each_row_is_a_run(frame: LoadedFrame, rows: Array) -> bool:
    """Tell whether a column such as `seed` or `run_id` gives each of these rows its own value."""
    return any(
        surely_names_a_run(name) and cells.are_all_different(rows)
        for name, cells in frame.columns.items()
    )


def run_columns(frame: LoadedFrame, named: Collection[str]) -> list[str]:
    """List the names of the columns that tell runs apart, in the frame's order.

    Those are the columns in `named`, which the user has given, and any that seem to do so by their
    own names, such as "seed" or "run_id".
    """
    return [
        name
        for name, cells in frame.columns.items()
        if name in named or _seems_to_name_runs(name, cells)
    ]


def _seems_to_name_runs(name: str, cells: ColumnCells) -> bool:
    """Tell whether a column seems to tell runs apart, by its name and its cells."""
    # A numbered split is a run, but the splits "train" and "val" are parts of one.
    names_parts_of_a_run = "split" in name.lower() and cells.has_text
    return may_name_a_run(name) and not names_parts_of_a_run


def number_runs(frame: LoadedFrame, rows: Array, columns: Collection[str]) -> Array:
    """Return an array with an entry for each of the rows: the number of the row's run, from 0.

    Rows belong to one run if they come from the same file and agree in `columns`. Three rows of one
    file with the seeds 7, 7 and 9 give [0, 0, 1].
    """
    key_columns = [frame.columns[name] for name in columns]
    file_numbers = frame.file_of_row[rows]
    return codes_of(key_columns, rows, within=file_numbers)


def split_into_runs(frame: LoadedFrame, rows: Array, columns: Collection[str]) -> list[Array]:
    """Give the rows of each run. A run's rows are in one file, and agree in these columns."""
    return split_by_code(rows, number_runs(frame, rows, columns))


def sure_counters(frame: LoadedFrame) -> list[str]:
    """List the columns without text whose names, such as `epoch`, surely mean a counter."""
    return [
        name
        for name in frame.columns
        if _SURELY_A_COUNTER.fullmatch(name) and not frame[name].has_text
    ]


def possible_counters(frame: LoadedFrame) -> list[str]:
    """List the sure counters, and then columns of whole numbers such as `optimizer_step`."""
    sure = sure_counters(frame)
    perhaps = [name for name in frame.columns if _PERHAPS_A_COUNTER.fullmatch(name)]
    return sure + [name for name in perhaps if name not in sure and frame[name].are_whole_numbers]
