"""The two halves of a run: an `Attempt` decides a claim, and the `Logbook` keeps the record."""
