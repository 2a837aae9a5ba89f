"""Signs that the rows which a check counts are not separate, finished runs."""

from collections.abc import Collection

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.tables import run_names
from pytest_claims.tables.keys import codes_of
from pytest_claims.tables.loaded import Array, LoadedTable

_BEYOND_CHANCE = 1e-4


def refuse_epochs(
    table: LoadedTable, chosen: Array, column: str, by: Collection[str], text: str
) -> None:
    """An "iteration" may number the repeats that `by` averages, if the values show no trend."""
    if steps := [name for name in run_names.possible_counters(table) if name not in (*by, column)]:
        runs = run_names.runs_of(table, chosen, run_names.run_columns(table, by))
        for name in steps:
            if codes_of([[(table[name], chosen)]], runs).max() == runs.max():
                continue
            may_be_repeats = by and name.lower() in ("iter", "iteration", "round")
            if may_be_repeats and not _follows(
                table[column].numbers[chosen], table[name].numbers[chosen], runs
            ):
                continue
            raise ClaimError(
                f"{text} has several rows of one run that differ in {name!r}: "
                f"{table.places(chosen[runs == np.bincount(runs).argmax()])}. They are not "
                f"separate runs. Take each run's end with .last({name!r}), or choose with "
                f".where({name}=...). If they are runs, say what tells them apart with by=, or "
                "give independent=True."
            )


def _follows(values: Array, steps: Array, runs: Array) -> bool:
    """Whether values plainly rise or fall with the counter, within runs."""
    x, y = (each - _means(each, runs)[runs] for each in (steps, values))
    with np.errstate(all="ignore"):
        correlation = (x @ y) / np.sqrt((x @ x) * (y @ y))
    return bool(abs(correlation) > min(0.5, 4 / np.sqrt(len(x))))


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


def refuse_same_run(table: LoadedTable, chosen: Array, text: str) -> None:
    """Of rows with no `by`. An id may start again in each file, but a seed is the same in all."""
    columns = [
        name for name in run_names.run_columns(table, ()) if not table[name].blank[chosen].all()
    ]
    if not any(map(run_names.is_seed_or_id, columns)):
        return
    chosen = chosen[~np.all([table[name].blank[chosen] for name in columns], axis=0)]
    is_seeded = any("seed" in name.lower() for name in columns)
    runs = codes_of(
        [[(table[c], chosen)] for c in columns], table.file_of[chosen] * (not is_seeded)
    )
    if runs.max() + 1 < len(chosen):
        twins = chosen[runs == np.bincount(runs).argmax()]
        by = repr(columns[0]) if len(columns) == 1 else columns
        raise ClaimError(
            f"{text} has {len(twins):,} rows with the same {' and '.join(columns)}: "
            f"{table.places(twins)}. They are not separate runs. Choose one with .where, or count "
            f"them once with by={by}, average=True. If they are runs all the same, give "
            "independent=True."
        )
