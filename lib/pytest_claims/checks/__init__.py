"""The way of a check: from a verb, through a `Question`, to the `Check` in the record.

Start with `claim.py`, and go on to `on_trials/trial_checks.py`.

1. Asking. A verb of `Claim` (`claim.py`) makes a frozen `Question` of its arguments
   (`question.py`). `limits.py` adds its alpha and its numbers of seeds. A table is one question
   for each cell: see `results_table.py`, `table_measuring.py` and `table_entry.py`, in this order.
   A curve has a package of its own, `curves/`.
2. Deciding. `tuning/` puts a winner in the place of each `best_of`. `ClaimRun`, in `run/`, then
   hands the question to one of two packages:
   - `on_trials/` runs experiments seed by seed until the rule is satisfied, and repeats some.
   - `on_rows/` reads recorded runs, groups, metrics and tasks, and asks its rule once. If a side or
     a task is made of trials, it has `on_trials/` measure that.
3. Answering. Both return a `DecidedCheck` or raise `Aborted` (`decision.py`). Last of all,
   `percentages.py` looks for a unit that does not fit the values.

Both packages use these modules in step 2, in this order. None of them imports either package.

- `choose_rule.py` picks the rule, and refuses a sample that is too small for it.
- `yes_or_no.py` recognises values that get an exact rule.
- `build_check.py` makes the `Check` of the rule's conclusion, with names from `short_texts.py`.
- `conditions.py` describes the two parts of `usually(a > b)`.
- `remarks.py` writes the notes on skew and on a doubtful margin.

Figures are no checks, but draw the same values. `figure_values.py` collects those from either
package, and `figures.py` draws them.
"""
