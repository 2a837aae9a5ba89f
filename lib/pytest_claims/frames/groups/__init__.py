"""A step on the way from a file to aligned columns."""
