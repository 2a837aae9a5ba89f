"""Signs that the rows which a check counts are not separate, finished runs."""

from collections.abc import Collection, Iterator

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.tables import run_names
from pytest_claims.tables.keys import codes_of
from pytest_claims.tables.loaded import Array, LoadedTable

_FINISHED = {"finished", "completed", "complete", "done", "ok", "success", "succeeded"}
_UNFINISHED = {"failed", "fail", "crashed", "killed", "running", "error", "scheduled", "pruned"}
_BEYOND_CHANCE = 1e-4


def refuse_epochs(
    table: LoadedTable, chosen: Array, column: str, by: Collection[str], text: str
) -> Iterator[str]:
    """Gives a note where a counter may number the repeats that `by` averages."""
    if steps := [name for name in run_names.possible_counters(table) if name not in (*by, column)]:
        runs = run_names.runs_of(table, chosen, run_names.run_columns(table, by))
        for name in steps:
            if codes_of([[(table[name], chosen)]], runs).max() == runs.max():
                continue
            may_be_repeats = by and name.lower() in ("iter", "iteration", "round")
            if may_be_repeats and not _follows(
                table[column].numbers[chosen], table[name].numbers[chosen], runs
            ):
                yield f"Rows that differ in {name!r} are averaged as repeats. A log needs .last()."
                continue
            raise ClaimError(
                f"{text} has several rows of one run that differ in {name!r}: "
                f"{table.places(chosen[runs == np.bincount(runs).argmax()])}. They are not "
                f"separate runs. Take each run's end with .last({name!r}), or choose with "
                f".where({name}=...). If they are runs, say what tells them apart with by=."
            )


def _follows(values: Array, steps: Array, runs: Array) -> bool:
    """Whether values plainly rise or fall with the counter, within runs."""
    x, y = (each - _means(each, runs)[runs] for each in (steps, values))
    with np.errstate(all="ignore"):
        correlation = (x @ y) / np.sqrt((x @ x) * (y @ y))
    return bool(abs(correlation) > 0.5)


def _means(values: Array, groups: Array) -> Array:
    return np.asarray(np.bincount(groups, values) / np.bincount(groups))


def refuse_clusters(table: LoadedTable, rows: Array, values: Array, text: str) -> None:
    """By a one-way analysis of variance: rows of one file must be no more alike than any others."""
    files = np.unique(table.file_of[rows], return_inverse=True)[1]
    count = int(files.max()) + 1
    if not 1 < count < len(rows) or not (largest := np.abs(values).max()):
        return
    from scipy.special import fdtrc

    x = values / largest
    means = _means(x, files)[files]
    between, within = ((means - x.mean()) ** 2).sum(), ((x - means) ** 2).sum()
    ratio = between / (count - 1) / max(within / (len(x) - count), 1e-24)
    if fdtrc(count - 1, len(x) - count, ratio) < _BEYOND_CHANCE:
        raise ClaimError(
            f"The {len(rows):,} rows of {text} cluster by their {count:,} files far beyond chance, "
            "so they are not independent runs. To count each file once, give recorded "
            'by="file", average=True, paired=False. If the files are different settings, choose '
            "one with .where(file=...). If the rows are runs all the same, give independent=True."
        )


def doubts(table: LoadedTable, chosen: Array, name: str, by: Collection[str]) -> Iterator[str]:
    """Notes on rows that were counted, though something suggests that they should not be."""
    if not by and (identifying := list(filter(run_names.names_a_run, table.columns))):
        runs = run_names.runs_of(table, chosen, identifying)
        if runs.max() + 1 < len(chosen):
            yield (
                f"Counted as separate runs, though they have the same {', '.join(identifying)}: "
                f"{table.places(chosen[runs == np.bincount(runs).argmax()])}."
            )
    for column in (column for column in table.columns if column.lower() in ("state", "status")):
        states = {text.lower(): text for text in table[column].texts}
        unfinished = table[column].among({states[s] for s in states.keys() - _FINISHED})[chosen]
        if states.keys() & (_FINISHED | _UNFINISHED) and unfinished.any():
            places = table.places(chosen[unfinished])
            yield f"Counted, though their {column} is not finished: {places}."
    values = table[name].numbers[chosen]
    if "file" not in table.columns or not (np.abs(values) < 1e150).all():
        return  # only a spreadsheet has unlabelled sums
    for end in range(max(len(chosen) - 4, 3), len(chosen)):
        above, row = values[:end], chosen[end]
        lacks = any(
            c.blank[row] and not c.blank[chosen[:end]].any() for c in table.columns.values()
        )
        if abs(values[end] - above.mean()) < above.std() * (0.1 if lacks else 1e-6):
            yield f"Counted, though it is the mean of the rows above it: {table.place(row)}."
