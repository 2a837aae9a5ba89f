"""BRIDGE: these names have moved."""

from pytest_claims.frames.refusals.overlap import refuse_partly_shared_examples, refuse_shared_rows

__all__ = ["refuse_partly_shared_examples", "refuse_shared_rows"]  # BRIDGE
