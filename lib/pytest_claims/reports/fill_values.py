"""The text that a marker stands for: a part of a check, a table, a claim or the run."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pytest_claims.errors import ClaimError
from pytest_claims.record import Check, ClaimEntry, Record, TableEntry
from pytest_claims.reports import escape, results_tables, sizes, words

Item = Check | TableEntry


class Target(NamedTuple):
    """What a marker names."""

    key: str
    claim: ClaimEntry | None
    item: Item | ClaimEntry | Record


def _verdict(check: Check) -> str:
    return ", ".join(filter(None, [check.verdict, "unverified" * check.is_unverified]))


# None stands for a part that this check does not have.
_OF_A_CHECK: dict[str, Callable[[Check], str | None]] = {
    "": sizes.estimate,
    "range": sizes.signed_range,
    "seeds": lambda check: (
        " and ".join(f"{n:,}" for n in check.rows.counts) if check.rows else f"{check.size:,}"
    ),
    "verdict": _verdict,
    "median": sizes.median,
    "sd": sizes.standard_deviation,
    "size": sizes.size,
    "result": lambda check: str(sizes.result(check)),
}
_OF_A_TABLE: dict[str, Callable[[TableEntry], str]] = {
    "seeds": lambda table: results_tables.extent(table).rpartition(" ")[0],
    "caption": results_tables.caption,
}
_OF_THE_RUN: dict[str, Callable[[Record], str]] = {
    "": words.tally,
    "claims": lambda record: f"{len(record.claims):,}",
    "findings": lambda record: f"{sum(claim.is_finding for claim in record.claims):,}",
    "block": lambda record: str(record.run.seed),
}


def value_of(target: Target, part: str, latex: bool) -> str:
    _, claim, item = target
    if claim and claim.verdict in (None, "error"):
        why = words.breakdown(claim) or "It was not run."
        raise ClaimError(f"{claim.key} has no result. {why}")
    write = escape.latex if latex else escape.markdown
    if isinstance(item, ClaimEntry):
        if part == "verdict":
            return write(words.status(item))
        item = _only_item(item)
    if isinstance(item, TableEntry):
        if part in ("", "bare"):
            table = (results_tables.latex if latex else results_tables.markdown)(item, not part)
            return f"%\n{table}%\n" if latex else f"\n\n{table}\n\n"
        return write(_part(_OF_A_TABLE, part, item, target, also=("bare",)))
    return write(
        _part(_OF_THE_RUN if isinstance(item, Record) else _OF_A_CHECK, part, item, target)
    )


def _only_item(claim: ClaimEntry) -> Item:
    items: list[Item] = [*claim.listed_checks, *claim.tables]
    if len(items) != 1:
        keys = ", ".join(item.key for item in items[:5])
        raise ClaimError(f"{claim.key} is ambiguous. Use one of the keys {keys}.")
    return items[0]


def _part(
    parts: Mapping[str, Callable[[Any], str | None]],
    part: str,
    item: object,
    target: Target,
    also: tuple[str, ...] = (),
) -> str:
    if part not in parts:
        known = ", ".join(filter(None, [*parts, *also]))
        raise ClaimError(f"{target.key} has no part {part!r}. Its parts are {known}.")
    if (value := parts[part](item)) is None:
        raise ClaimError(f"{target.key} has no {part or 'estimate'} in the record.")
    return value
