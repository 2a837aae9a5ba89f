"""Saying what a check has read of recorded runs, so that a reader can notice the wrong rows.

A `RowSource` is the record's note on one column that was read.
"""

from pytest_claims.record import CountedRows, RowSource
from pytest_claims.reports.words import plural


def describe_recorded_columns(rows: CountedRows) -> list[str]:
    """Return a sentence on each recorded column that was read, and one on any order in time."""
    sentences = [_describe_source(source) for source in rows.sources]
    sentences = list(dict.fromkeys(sentences))  # what both sides have read alike is said once
    time_column = rows.time
    if time_column:
        sentences.append(f"The rows follow each other by {time_column!r}.")
    return sentences


def _describe_source(source: RowSource) -> str:
    """Say what was read of one recorded column.

    For example: "Read 'acc' of 5 runs from 50 rows of 5 files, each at its last 'step' (10); left
    out 1 summary row, 2 empty values."
    """
    text = f"Read {source.column!r} of {plural(source.runs, 'run')}{_origin_of_runs(source)}"
    run_columns = source.runs_by  # such as ["seed"], in a log with many rows for each run
    if run_columns:
        text += f", told apart by {_quoted_names(run_columns)}"
    is_log = bool(source.ordered_by)  # a log has counters, such as "step", that order its rows
    is_read_at_best_step = bool(source.best)
    if is_read_at_best_step:
        text += f", {_at_best_step(source)}"
    elif is_log:
        text += f", {_at_last_step(source)}"
    left_out = ", ".join(plural(count, noun) for noun, count in source.left_out.items())
    return f"{text}; left out {left_out or 'nothing'}."


def _origin_of_runs(source: RowSource) -> str:
    """Say where the runs were read: " from 50 rows of 5 files", " from 5 files" or ""."""
    origins = []
    if source.rows != source.runs:  # with one row for each run, the count would say nothing new
        origins.append(plural(source.rows, "row"))
    if source.files:
        origins.append(plural(source.files, "file"))
    return f" from {' of '.join(origins)}" if origins else ""


def _at_best_step(source: RowSource) -> str:
    """Say which best step of a log was read: "each at its highest 'val_acc' ('epoch' 3 to 9)"."""
    highest_or_lowest, score_column = source.best, source.best_in
    text = f"each at its {highest_or_lowest} {score_column!r}"
    steps = _range_of_steps(source)
    if not steps:
        return text
    first_counter = source.ordered_by[0]
    return f"{text} ({first_counter!r} {steps})"


def _at_last_step(source: RowSource) -> str:
    """Say that each run of a log was read at its end: "each at its last 'step' (100)"."""
    counters = source.ordered_by
    text = f"each at its last {_quoted_names(counters)}"
    steps = _range_of_steps(source)
    return f"{text} ({steps})" if steps else text


def _quoted_names(columns: list[str]) -> str:
    """Write the names of columns for a sentence: "'epoch' and 'step'"."""
    return " and ".join(repr(column) for column in columns)


def _range_of_steps(source: RowSource) -> str:
    """Give the earliest and the latest step at which a run was read: "90 to 100", "100" or ""."""
    earliest_and_latest = source.ends
    if earliest_and_latest is None:
        return ""
    steps = [f"{step:,.10g}" for step in earliest_and_latest if step is not None]
    distinct_steps = dict.fromkeys(steps)  # so that "100 to 100" becomes "100"
    return " to ".join(distinct_steps)
