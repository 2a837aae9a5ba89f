"""Refuses the epochs or steps of a log, if a check would count them as so many runs."""

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames import column_names
from pytest_claims.frames.cells import Array
from pytest_claims.frames.column_reading import ColumnReading
from pytest_claims.frames.groups.dependence import depends_on, group_means
from pytest_claims.frames.keys import commonest_code_mask, ranks_of, varies_within

# Values follow a counter if their correlation with it is strong, or else is this many standard
# errors from 0. Both are judgements: lower ones would refuse more true repeats by chance.
_STRONG_CORRELATION = 0.5
_STANDARD_ERRORS_BEYOND_CHANCE = 4


def refuse_epochs(reading: ColumnReading) -> None:
    """Refuse if one run has several counted rows that differ in a counter, such as `epoch`."""
    query = reading.query
    if query.by and not query.average:
        # The epochs of one run agree in `by`, so they are refused anyway when rows are paired.
        return
    counters = _counters_not_named_by_user(reading)
    if not counters:
        return
    frame = reading.frame
    rows = reading.counted_rows
    run_columns = column_names.run_columns(frame, [*reading.by_columns, *reading.task_columns])
    run_of_row = column_names.number_runs(frame, rows, run_columns)  # such as [0, 0, 1, 1]
    for counter in counters:
        if _counts_steps_of_runs(reading, counter, run_of_row):
            longest_run = rows[commonest_code_mask(run_of_row)]
            raise ClaimError(
                f"{query.text} has several rows of one run that differ in {counter!r}: "
                f"{frame.places(longest_run)}. They are not separate runs. Take each run's end "
                f"with .last({counter!r}), its best step with .highest(...) or .lowest(...), or "
                f"choose with .where({counter}=...). If they are runs, say what tells them apart "
                "with by=, or give independent=True."
            )


def _counters_not_named_by_user(reading: ColumnReading) -> list[str]:
    """List the columns that may be counters, except those of the value, `by` and the tasks."""
    named = [reading.value_column, *reading.by_columns, *reading.task_columns]
    return [name for name in column_names.possible_counters(reading.frame) if name not in named]


def _counts_steps_of_runs(reading: ColumnReading, counter: str, run_of_row: Array) -> bool:
    """Tell whether the column `counter` numbers steps within the runs of the counted rows.

    It must vary within some run. If its name may also mean independent repeats, as `round` may,
    the values must change with it too.
    """
    rows = reading.counted_rows
    steps = reading.frame[counter]
    if not varies_within(steps, rows, run_of_row):
        return False
    if not _may_be_an_index_of_repeats(reading, counter):
        return True
    # Values change with the steps of training, and not with the number of a repeat.
    return _values_change_with_steps(reading.cells.numbers[rows], steps.numbers[rows], run_of_row)


def _may_be_an_index_of_repeats(reading: ColumnReading, counter: str) -> bool:
    """Tell whether a column such as `round` may count independent repeats, and not training steps.

    That is plausible only if the user has said what is repeated, with `by=` or with `.across`.
    """
    if counter.lower() in ("iter", "iteration", "round"):
        return bool(reading.by_columns or reading.task_columns)
    # Some harnesses call each of several answers to a question an epoch.
    return counter.lower() == "epoch" and bool(reading.by_columns)


def _values_change_with_steps(values: Array, steps: Array, run_of_row: Array) -> bool:
    """Tell whether the values plainly depend on the step, among the rows of each run.

    The three arrays each have an item for every row.
    """
    if _has_a_linear_trend(values, steps, run_of_row):
        return True
    # Values that fall and then rise have no trend, but differ from step to step beyond chance.
    return depends_on(values, ranks_of(steps), within=run_of_row)


def _has_a_linear_trend(values: Array, steps: Array, run_of_row: Array) -> bool:
    """Tell whether values and steps are plainly correlated, once each run's mean is taken out."""
    centred_steps = steps - group_means(steps, run_of_row)  # each minus the mean of its run
    centred_values = values - group_means(values, run_of_row)
    with np.errstate(all="ignore"):  # constant values give NaN, which counts as no trend
        scale = np.sqrt((centred_steps @ centred_steps) * (centred_values @ centred_values))
        correlation = (centred_steps @ centred_values) / scale
    # The standard error of a correlation between n unrelated pairs is about 1 / sqrt(n).
    beyond_chance = _STANDARD_ERRORS_BEYOND_CHANCE / np.sqrt(len(values))
    return bool(abs(correlation) > min(_STRONG_CORRELATION, beyond_chance))
