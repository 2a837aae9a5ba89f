"""Recorded runs: reading a table, choosing its rows, and pairing them."""
