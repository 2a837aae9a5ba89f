"""Watching one trial: `reads` notes what it depends on, and `writes` which files it changes."""
