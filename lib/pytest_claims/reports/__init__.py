"""The views of a run. Each is a function of the record alone."""
