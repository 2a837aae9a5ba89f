"""Deciding a check on rows that are all there already, and so are judged in one look.

There are two ways in. Start with `recorded_check.py`.

A check on the mean or the share of recorded values goes to `recorded_check.py`.

- `sides.py` reads the columns of a side, and computes its value in each row.
- `paired.py` decides a single side or two paired ones, and `independent.py` two independent ones.
  Both begin by counting each row as an observation.
- `dependent_rows.py` then decides again if the rows are folds, or in groups, or in time.
- `grouped_yes_or_no.py` adds an exact test for a yes or no in groups. In time, that test reads a
  smaller sample, which `streaks.py` makes.

A check on a metric or on a statistic across tasks goes to `summary_check.py`.

- `metrics.py` reads the columns of metrics and estimates them, and `smoothness.py` refuses those
  that too few rows decide.
- `tasks.py` reads the runs of each task and estimates their mean or interquartile mean.
  `task_runs.py` says which of those runs are one observation.
- `summary_arithmetic.py` computes the sides of the check from the estimates of its summaries.

Both ways use these modules:

- `estimates.py` turns an `Estimate` into a `Check`.
- `unnamed_groups.py` refuses a verdict that ignores groups which the author has not named.
- `for_reports.py` chooses what the record keeps of a large sample, and what a row is called.

The user's side of all this is in docs/recipes/recorded-runs.md. The reasons and the formulas are in
docs/explanations/observations.md.
"""
