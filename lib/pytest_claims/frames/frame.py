"""BRIDGE: these names have moved."""

from pytest_claims.frames.choosing.chooser import RowChooser
from pytest_claims.frames.query import ColumnQuery, FrameQuery

Chooser = RowChooser  # BRIDGE
Column = ColumnQuery  # BRIDGE
Frame = FrameQuery  # BRIDGE
