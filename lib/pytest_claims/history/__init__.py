"""Records over time: storing them, comparing two, and following many."""
