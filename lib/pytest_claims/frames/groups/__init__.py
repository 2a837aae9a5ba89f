"""Says which rows of a check depend on each other, so that each such group can count once.

- `grouping` is where to start. It gives the groups that the user has named with `group=` or
  `time=`, and lists other groupings that a check should ask about.
- `periods` cuts rows that follow each other in time into a few long groups.
- `times` reads dates and times, to put such rows in order.
- `dependence` tests whether values depend on a label beyond chance.
"""
