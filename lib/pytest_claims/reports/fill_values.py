"""The text that a marker stands for: a part of a check, a table, a claim or the run."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

from pytest_claims.errors import ClaimError
from pytest_claims.record import Check, ClaimEntry, Record, TableEntry
from pytest_claims.reports import escape, results_tables, sizes, words
from pytest_claims.texts.document import Marker
from pytest_claims.texts.files import is_latex

Item = Check | TableEntry


class _Target(NamedTuple):
    """What a marker names."""

    key: str
    claim: ClaimEntry | None
    item: Item | ClaimEntry | Record


def _verdict(check: Check) -> str:
    return ", ".join(filter(None, [check.verdict, "unverified" * check.is_unverified]))


# None stands for a part that this check does not have.
_OF_A_CHECK: dict[str, Callable[[Check], str | None]] = {
    "": sizes.estimate,
    "number": lambda check: sizes.estimate(check, with_unit=False),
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


class MarkerValues:
    """All that a record offers to markers, by label and by key."""

    def __init__(self, record: Record) -> None:
        self._targets = defaultdict(list, {"*": [_Target("*", None, record)]})
        for claim in record.claims:
            items: list[Item] = [*claim.checks, *claim.tables]
            self._targets[" ".join(claim.key.split())].append(_Target(claim.key, claim, claim))
            for item in items:
                for name in {item.key, item.label or item.key}:
                    self._targets[" ".join(name.split())].append(_Target(item.key, claim, item))

    def of(self, marker: Marker) -> str:
        """In the format of its file. Raises ClaimError if the record has no value for it."""
        if marker.problem:
            raise ClaimError(marker.problem)
        latex = is_latex(marker.place.path)
        value, is_table = _value(*self._look_up(marker.name), latex)
        if is_table:
            return f"%\n{value}%\n" if latex else f"\n\n{value}\n\n"
        if not latex:
            return escape.markdown(value)
        has_words = marker.in_math and any(letter.isalpha() or letter == " " for letter in value)
        escaped = escape.latex(value, math=r"\ensuremath{%s}")
        return rf"\mbox{{{escaped}}}" if has_words else escaped

    def _look_up(self, asked: str) -> tuple[_Target, str]:
        """The target, and the part of it that is asked for."""
        targets, name, part = self._targets, " ".join(asked.replace("\\|", "|").split()), ""
        if name not in targets and "|" in name:
            name, _, part = (piece.strip() for piece in name.rpartition("|"))
        if name not in targets:
            guess = "".join(f" Did you mean {n!r}?" for n in get_close_matches(name, targets, 1))
            raise ClaimError(f"the record has no label or key {name!r}.{guess}")
        if len(found := targets[name]) > 1:
            keys = ", ".join(target.key for target in found[:5])
            raise ClaimError(f"the label {name!r} is ambiguous. Use one of the keys {keys}.")
        return found[0], part


def _value(target: _Target, part: str, latex: bool) -> tuple[str, bool]:
    """Plain text, or a table in the format; and whether it is a table."""
    key, claim, item = target
    if claim and claim.verdict in (None, "error"):
        why = words.breakdown(claim) or "It was not run."
        raise ClaimError(f"{claim.key} has no result. {why}")
    if isinstance(item, ClaimEntry):
        if part == "verdict":
            return words.status(item), False
        item = _only_item(item)
    if isinstance(item, TableEntry):
        if part in ("", "bare"):
            return (results_tables.latex if latex else results_tables.markdown)(
                item, not part
            ), True
        return _part(_OF_A_TABLE, part, item, key, also=("bare",)), False
    if isinstance(item, Record):
        if not item.is_full and part != "block":
            raise ClaimError("the run was partial, so its counts would be wrong. Run every claim.")
        return _part(_OF_THE_RUN, part, item, key), False
    has_failed = item.verdict in ("refuted", "inconclusive")
    is_expected = claim and claim.is_refuted_as_expected
    if has_failed and not is_expected and part not in ("verdict", "seeds"):
        raise ClaimError(
            f"{key} is {item.verdict}, so its size would stand in a statement that has failed. "
            "Mend the claim, or mark a known refutation with expect_refuted."
        )
    return _part(_OF_A_CHECK, part, item, key), False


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
    key: str,
    also: tuple[str, ...] = (),
) -> str:
    if part not in parts:
        known = ", ".join(filter(None, [*parts, *also]))
        raise ClaimError(f"{key} has no part {part!r}. Its parts are {known}.")
    if (value := parts[part](item)) is None:
        raise ClaimError(f"{key} has no {part or 'estimate'} in the record.")
    return value
