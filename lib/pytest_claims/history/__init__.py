"""Comparing records, in numbers. `reports` has the words and plots."""
