"""Rows that stand among the runs and may not be runs: summaries, epochs, and repeats."""

import re
from collections.abc import Collection, Iterator

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.tables.keys import codes_of
from pytest_claims.tables.rows import Array, Rows

_SUMMARY = re.compile(
    r"\W*((grand|overall|sub)\W*)?(mean|average|avg|median|min(imum)?|max(imum)?|total|sum|count|"
    r"overall|summary|all|var(iance)?|sd|se|sem|st(an)?d(ard)?\W*(dev(iation)?|err(or)?)?|stdev)"
    r"(\W*|\s*[(±:/+].*|\s+(of|over|across)\s.*)",
    re.IGNORECASE,
)
_STEP = re.compile(r"(.*[/_. ])?(epoch|step|iter|iteration|round|timestep)", re.IGNORECASE)
_RUN = re.compile(
    r"(.*[/_. ])?(seed|run|id|name|version|trial|fold|split)|random_state", re.IGNORECASE
)
_FINISHED = {"finished", "completed", "complete", "done", "ok", "success", "succeeded"}


def summary_rows(
    rows: Rows, chosen: Array, exempt: Collection[str], keep: Collection[str]
) -> tuple[dict[int, str], dict[int, str]]:
    """The labels of the rows that are summaries, and of those that may be.

    A word such as "max" can also be a setting. It is a summary for sure among numbers, or where it
    stands once under the runs' own names.
    """
    sure: dict[int, str] = {}
    doubtful: dict[int, str] = {}
    for name, cells in rows.columns.items():
        words = {text for text in cells.texts if _SUMMARY.fullmatch(text)}.difference(keep)
        if name in exempt or not (labelled := cells.among(words)[chosen]).any():
            continue
        found, others = chosen[labelled], chosen[~labelled]
        labels = dict(zip(found.tolist(), cells.raw[found], strict=True))
        once_a_file = len({(rows.file_of[row], labels[row]) for row in labels}) == len(labels)
        ends = {rows.file_of[row]: row for row in others.tolist()}
        are_below = all(row > ends.get(rows.file_of[row], row) for row in labels)
        among_numbers = len(others) and not cells.is_text[others].any()
        if once_a_file and (are_below or among_numbers):
            sure |= labels
        elif once_a_file or _names_runs(name):
            (sure if among_numbers else doubtful).update(labels)
    return dict(sorted(sure.items())), doubtful


def _names_runs(column: str) -> bool:
    return bool(_RUN.fullmatch(column))


def step_columns(rows: Rows) -> list[str]:
    return [name for name in rows.columns if _STEP.fullmatch(name) and not rows[name].texts]


def runs_of(rows: Rows, chosen: Array, by: Collection[str]) -> Array:
    """A number for each row, the same for rows that nothing shows to be of different runs."""
    names = [name for name in rows.columns if name in by or _names_runs(name)]
    return codes_of([[(rows.columns[name], chosen)] for name in names], rows.file_of[chosen])


def refuse_epochs(rows: Rows, chosen: Array, by: Collection[str], text: str) -> None:
    if steps := [name for name in step_columns(rows) if name not in by]:
        runs = runs_of(rows, chosen, by)
        for name in steps:
            if codes_of([[(rows[name], chosen)]], runs).max() > runs.max():
                repeated = chosen[runs == np.bincount(runs).argmax()]
                raise ClaimError(
                    f"{text} has several rows of one run that differ in {name!r}: "
                    f"{rows.places(repeated)}. They are not separate runs. Take each run's end "
                    f"with .last(), or choose with .where({name}=...). If they are runs, name the "
                    "column that tells them apart in by=."
                )


def doubts(rows: Rows, chosen: Array, name: str, by: Collection[str]) -> Iterator[str]:
    """About rows that were counted."""
    identifying = [column for column in rows.columns if _names_runs(column)]
    if identifying and not by and (runs := runs_of(rows, chosen, ())).max() + 1 < len(chosen):
        repeated = chosen[runs == np.bincount(runs).argmax()]
        yield (
            f"Counted as separate runs, though they have the same {', '.join(identifying)}: "
            f"{rows.places(repeated)}."
        )
    for column in (column for column in rows.columns if column.lower() in ("state", "status")):
        states = {text.lower(): text for text in rows[column].texts}
        unfinished = rows[column].among({states[s] for s in states.keys() - _FINISHED})[chosen]
        if states.keys() & _FINISHED and unfinished.any():
            places = rows.places(chosen[unfinished])
            yield f"Counted, though their {column} is not finished: {places}."
    values = rows[name].numbers[chosen]
    if "file" not in rows.columns or not (np.abs(values) < 1e150).all():
        return  # only a spreadsheet has unlabelled sums
    for end in range(max(len(chosen) - 4, 3), len(chosen)):
        above, row = values[:end], chosen[end]
        lacks = any(c.blank[row] and not c.blank[chosen[:end]].any() for c in rows.columns.values())
        if abs(values[end] - above.mean()) < above.std() * (0.1 if lacks else 1e-6):
            yield f"Counted, though it is the mean of the rows above it: {rows.place(row)}."
