"""Asking questions of quantities: the verbs, and `decide`, which answers them."""
