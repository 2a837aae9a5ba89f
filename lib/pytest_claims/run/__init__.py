"""The two halves of a run: a `ClaimRun` decides a claim, and a `RunRecorder` keeps the record."""
