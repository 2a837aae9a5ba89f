"""Comparing two records, and following each check through the nights of a history.

Everything here is computed from records alone, and runs no trial. The results are numbers and
lists, which `reports/` puts into words and plots. docs/nightly.md describes them for users.

Start with `compare.py`, and then read `trends.py`.

Two records:

- `compare.py` lists all that changed between them.
- `matching.py` finds which check of one record continues which check of the other.
- `shifts.py` tests whether a check's size has moved from one record to the other.

Many nights:

- `trends.py` follows each check from night to night, and pools its values.
- `drifts.py` tests whether a check's size has crept away over many nights.
- `streaks.py` finds the claims that are failing, and since when.
- `soundness.py` uses the pooled values to find outliers, and rules that don't suit their values.
- `budgets.py` uses them to forecast which checks may run out of seeds.
"""
