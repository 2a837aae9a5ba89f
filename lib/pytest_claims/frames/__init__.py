"""Frames: the rows and columns of recorded runs. In the code, a "table" is a table of results."""
