"""Deciding a check on trials: read seeds until the rule is satisfied, repeat some, and conclude.

Start with `trial_checks.py`, whose `TrialChecks.decide` takes these steps in order.

1. Read.
   - `sample.py` holds the trials that a check has read.
   - `observation.py` computes what the check sees on one seed.
   - `stopping.py` says when there are enough seeds, and `tally.py` holds the arrays for that.
   - `identical.py` interprets values that are the same on every seed.
2. Repeat, to show that the seeds are independent.
   - `repeat.py` leads this: `repeat_plan.py` chooses trials, and `repeat_runs.py` runs them again.
   - `agreement.py` says whether two results count as the same.
   - `mismatch.py` tells state from noise if they don't, on the evidence of `runs_alone.py`.
   - `canned_results.py` finds a few runs that are served again and again, which no repeat shows.
3. Conclude.
   - `concluding.py` gives the verdict and the notes.

The other modules serve those steps, or use their results:

- `announcer.py` says which seed is running, and keeps the command that replays it.
- `usage.py` counts the trials that a claim has used.
- `all_properties.py` has trials run again if their results lack a property that is read.
- `results_read.py` remembers the results of a claim's checks, and `figure_trials.py` runs the
  further trials that its figures need.
- `replay.py` runs one seed for `--claims-replay`, in place of all the above.
"""
