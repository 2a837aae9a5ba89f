"""BRIDGE: these names have moved."""

from pytest_claims.frames.groups.grouping import (
    GroupBy,
    SourceRows,
    coarser_groups,
    groups_by,
    named_groups,
    noun_of_groups,
    renumbered,
    source_rows,
    time_column,
)

__all__ = [
    "GroupBy",
    "SourceRows",
    "coarser_groups",
    "groups_by",
    "named_groups",
    "noun_of_groups",
    "renumbered",
    "source_rows",
    "time_column",
]  # BRIDGE
