"""`claim.curve`: lines whose points are measurements.

- `request.py` checks the author's arguments, and makes the questions of each line.
- `on_trials.py` and `on_log.py` get the values of each run at each point.
- `points.py` turns those values into means and ranges.
- `lines.py` chooses among those for one line, and makes what the record keeps of it.
- `returned.py` has `Curve`, which the author gets back.

A line adds just one check to its claim: the measurement of its last point. That check carries what
holds for the whole line, such as its notes and whether it is verified, and a history follows it.
"""
