"""Following each check through the nights of a history, and comparing a new record with them.

Everything here is computed from records alone, and runs no trial. The results are numbers and
lists, which `reports/` puts into words and plots.
docs/explanations/history.md describes them for users.

Start with `trends.py`, and then read `differences.py`.

Following a check:

- `trends.py` sorts the checks of all nights into trends, with the help of `matching.py`.
- `states.py` says whether a check was red on a night, and `streaks.py` finds its red streaks.
- `tables.py` lets mean ranks, diverged cells and published numbers be followed too.

What has changed:

- `differences.py` finds all that differs for a check between two nights.
- `fields.py` does the walk through the record's fields for it.
- `compare.py` lists what a new record shows, for `pytest-claims compare`.

Whether a size has moved:

- `shifts.py` tests for a sudden change between two nights.
- `edited_sizes.py` finds sizes that may have moved with an edit, or returned when it was undone.
- `drifts.py` finds slow changes, in the series of sizes that `series.py` makes. `departures.py` has
  its test, and `ramps.py` estimates when a drift began.

Advice from the pooled values of many nights:

- `soundness.py` finds outliers, and rules that don't suit their values.
- `budgets.py` forecasts which checks may run out of seeds.
"""
