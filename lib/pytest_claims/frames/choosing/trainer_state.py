"""Transformers' `trainer_state.json`, whose latest evaluation may be of a discarded model."""

from typing import Any

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.loaded import Array, LoadedFrame

_BEST, _END_OF_TRAINING = "best_model_checkpoint", "train_runtime"


def with_best_checkpoint(state: dict[str, Any], rows: list[Any]) -> list[Any]:
    best = state.get(_BEST)
    return [row | {_BEST: best} if best and isinstance(row, dict) else row for row in rows]


def rows_of_kept_model(frame: LoadedFrame, chosen: Array, column: str) -> Array:
    """An evaluation after training is of the kept model, and replaces the earlier ones."""
    if not {"step", _END_OF_TRAINING} <= frame.columns.keys():
        return chosen
    kept = []
    for rows in np.split(chosen, np.flatnonzero(np.diff(frame.file_of[chosen])) + 1):
        ends, logged = (rows[~frame[name].blank[rows]] for name in (_END_OF_TRAINING, column))
        if not len(logged) or len(ends) > 1:
            kept.append(rows)
        elif len(ends) and logged[-1] > ends[0]:
            kept.append(rows[rows >= ends[0]])
        else:
            _refuse_discarded(frame, logged, column)
            kept.append(rows)
    return np.concatenate(kept)


def _refuse_discarded(frame: LoadedFrame, logged: Array, column: str) -> None:
    """The file names the best checkpoint, but does not say whether it was loaded at the end."""
    if _BEST not in frame.columns or not column.startswith("eval_"):
        return
    best, steps = str(frame[_BEST].raw[logged[-1]]), frame["step"].numbers[logged]
    step = best.rpartition("checkpoint-")[2]
    if step.isdecimal() and int(step) in steps and int(step) != steps[-1]:
        raise ClaimError(
            f"{frame.files[frame.file_of[logged[-1]]]} has its best checkpoint at step {step}, and "
            f"its last {column!r} at step {steps[-1]:.0f}. With load_best_model_at_end, that is of "
            'a model that was discarded: read ["best_metric"], without rows= and .last(), or call '
            "evaluate() before save_state(). If the last model is the one that you kept, choose "
            f"it with .where(step={steps[-1]:.0f})."
        )
