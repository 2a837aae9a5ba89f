"""Making the choices of `best_of`, before a check reads what was chosen.

The problem: the winner of a search has won partly by luck. A check on the same seeds sees that luck
again, and takes it for a gain.

The approach: candidates are scored on seeds or runs that no check reads. The winner then takes the
place of all the candidates in the quantity, and the check that follows is an ordinary one.

Start with `tuner.py`.

- `tuner.py` makes a claim's choices, and puts the winners into its quantities.
- `trial_scores.py` scores trials, on the tuning seeds.
- `recorded_scores.py` scores recorded runs, and sets aside those that it has read.
- `choice.py` finds the winner among the scores, and writes the choice's entry for the record.
"""
