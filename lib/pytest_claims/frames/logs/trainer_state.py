"""Keeps `.last()` from reading a discarded model's score in Transformers' `trainer_state.json`.

With `load_best_model_at_end`, the Trainer throws the final model away and loads its best
checkpoint. The log's last evaluation is then of a model that the user does not have. The file
names the best checkpoint, but does not say whether it was loaded, so the user is asked. Only an
evaluation after the end of training is surely of the model that was kept.
"""

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array
from pytest_claims.frames.column_names import split_into_runs
from pytest_claims.frames.loaded import LoadedFrame

# A field above the log, which `rows=` copies into each row. It is a path: "out/checkpoint-500".
_BEST_CHECKPOINT = "best_model_checkpoint"
_END_OF_TRAINING = "train_runtime"  # a column that is filled only in the row that ends training


def rows_of_kept_model(frame: LoadedFrame, rows: Array, column: str) -> Array:
    """Pick the rows in which `.last()` should look for `column`, and refuse a discarded model's.

    Each file of a Trainer's log is judged by itself. The rows of any other kind of log are given
    back as they are.
    """
    is_trainers_log = "step" in frame.columns and _END_OF_TRAINING in frame.columns
    if not is_trainers_log:
        return rows
    usable_rows = []
    for rows_of_file in split_into_runs(frame, rows, columns=[]):  # each file is a run
        usable_rows += _usable_rows_of_file(frame, rows_of_file, column).tolist()
    return np.array(usable_rows, dtype=int)


def _usable_rows_of_file(frame: LoadedFrame, rows: Array, column: str) -> Array:
    """Pick the rows of one file in which `.last()` should look for `column`.

    - With no value, or several trainings, all rows stay, to be judged like any other log.
    - With a value after the end of training, only the rows from that end on stay.
    - Otherwise, the last value is from during a training, which may not have ended. All rows stay,
      but the file is refused if that value may be of a discarded model.
    """
    training_ends = rows[~frame[_END_OF_TRAINING].is_blank[rows]]
    logged_rows = rows[~frame[column].is_blank[rows]]
    if not len(logged_rows) or len(training_ends) > 1:
        return rows
    is_logged_after_training = len(training_ends) == 1 and logged_rows[-1] > training_ends[0]
    if is_logged_after_training:
        # Such a value is surely of the model that was kept, so the earlier rows are not needed.
        return np.asarray(rows[rows >= training_ends[0]])
    _refuse_discarded_model(frame, logged_rows, column)
    return rows


def _refuse_discarded_model(frame: LoadedFrame, logged_rows: Array, column: str) -> None:
    """Refuse if the last value of `column` is of another model than the best checkpoint.

    With "out/checkpoint-500" as the best, and an "eval_loss" at the steps 500 and 1000, the last
    loss is of a model that may have been discarded. If the best checkpoint's step is not among the
    steps of `logged_rows`, nothing is refused.
    """
    is_an_evaluation = column.startswith("eval_")  # as the Trainer names the scores of a model
    if _BEST_CHECKPOINT not in frame.columns or not is_an_evaluation:
        return
    last_row = logged_rows[-1]
    best_path = str(frame[_BEST_CHECKPOINT].raw[last_row])
    best_step = best_path.rpartition("checkpoint-")[2]  # the "500" of "out/checkpoint-500"
    steps = frame["step"].numbers[logged_rows]
    last_step = steps[-1]
    best_was_evaluated = best_step.isdecimal() and int(best_step) in steps
    if best_was_evaluated and int(best_step) != last_step:
        raise ClaimError(
            f"The file {frame.file_name(last_row)} has its best checkpoint at step {best_step}, "
            f"and its last {column!r} at step {last_step:.0f}. With load_best_model_at_end, that "
            'is of a model that was discarded: read ["best_metric"], without rows= and .last(), '
            "or call evaluate() before save_state(). If the last model is the one that you kept, "
            f"choose it with .where(step={last_step:.0f})."
        )
