"""Noticing that what an experiment reads has changed since `trial` was called."""
