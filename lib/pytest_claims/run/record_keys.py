"""Keeping apart the claims of one run that have the same record key.

A history follows a claim by its record key, and would mix two such claims up. So each of them gets
its id, which is unique, as its record key.
"""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from pytest_claims.record import (
    Check,
    ClaimEntry,
    CurveEntry,
    TableEntry,
)


def repeated_record_keys(claims: Iterable[ClaimEntry]) -> set[str]:
    """Return the record keys that more than one of the claims has."""
    key_counts = Counter(claim.key for claim in claims)
    return {key for key, count in key_counts.items() if count > 1}


def keyed_by_id(claim: ClaimEntry) -> ClaimEntry:
    """Return a copy of a claim whose record key is its id, with the keys within it to match."""
    return replace(
        claim,
        key=claim.id,
        checks=[_rekeyed_check(check, claim) for check in claim.checks],
        tables=[_rekeyed_table(table, claim) for table in claim.tables],
        curves=[_rekeyed_curve(curve, claim) for curve in claim.curves],
    )


def _new_key(key: str, claim: ClaimEntry) -> str:
    """Turn a record key within the claim from "CLAIM_KEY#label" into "CLAIM_ID#label"."""
    return claim.id + key.removeprefix(claim.key)


def _rekeyed_check(check: Check, claim: ClaimEntry) -> Check:
    """Return a copy of a check with its new key. A table's cell also gets its table's new key."""
    table_key = _new_key(check.table, claim) if check.table else None
    return replace(check, key=_new_key(check.key, claim), table=table_key)


def _rekeyed_table(table: TableEntry, claim: ClaimEntry) -> TableEntry:
    """Return a table with new keys for itself and its cells. A missing cell stays None."""
    rows = []
    for row in table.cells:
        rows.append(
            [replace(cell, key=_new_key(cell.key, claim)) if cell else None for cell in row]
        )
    return replace(table, key=_new_key(table.key, claim), cells=rows)


def _rekeyed_curve(curve: CurveEntry, claim: ClaimEntry) -> CurveEntry:
    """Return a curve with new keys for itself and its lines."""
    lines = [replace(line, key=_new_key(line.key, claim)) for line in curve.lines]
    return replace(curve, key=_new_key(curve.key, claim), lines=lines)
