"""Which trials are the same, and so may stand in for each other."""
