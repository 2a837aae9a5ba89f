"""Finding the entry of a record that a marker names.

A marker's name has the form "target" or "target | part", as in "gain | range". The *target* is the
label or the record key of an entry, or "*" for the whole run. The *part* says what to write of it.
"""

from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from typing import NamedTuple

from pytest_claims.errors import ClaimError
from pytest_claims.record import (
    Cell,
    Check,
    ChoiceEntry,
    ClaimEntry,
    CurveEntry,
    Record,
    TableEntry,
)
from pytest_claims.reports.missing_results import why_results_are_missing

_MAX_LISTED_KEYS = 5  # in a message


class MarkerTarget(NamedTuple):
    """An entry of the record, with the names by which a marker can reach it."""

    entry: Record | ClaimEntry | Check | TableEntry | Cell | CurveEntry | ChoiceEntry
    key: str
    label: str | None = None
    claim: ClaimEntry | None = None  # the claim that the entry is or belongs to. The run has none.


class MarkerTargets:
    """All targets of one record, by their keys and their labels."""

    def __init__(self, record: Record) -> None:
        self._record = record
        # Several entries may have the same label, so a name can have several targets.
        self._targets_by_name: dict[str, list[MarkerTarget]] = defaultdict(list)
        self._add(MarkerTarget(record, key="*"))
        for claim in record.claims:
            for target in _targets_in(claim):
                self._add(target)

    def _add(self, target: MarkerTarget) -> None:
        """Let markers reach the target by its key and by its label."""
        self._targets_by_name[_single_spaced(target.key)].append(target)
        if not target.label or target.label == target.key:
            return
        label = _single_spaced(target.label)
        if not self._is_choice_listed_already(target, label):
            self._targets_by_name[label].append(target)

    def _is_choice_listed_already(self, target: MarkerTarget, label: str) -> bool:
        """Tell whether the target is a choice, and an equal one is listed under this label.

        Each claim that uses one `best_of` holds a copy of its choice. Listing every copy would make
        the label seem ambiguous.
        """
        if not isinstance(target.entry, ChoiceEntry):
            return False
        return any(other.entry == target.entry for other in self._targets_by_name[label])

    def find(self, marker_name: str) -> tuple[MarkerTarget, str]:
        """Return the target that a marker names, and the part, which is "" if it names none.

        Raises ClaimError unless exactly one entry has that label or key.
        """
        name, part = self._split_at_bar(marker_name)
        targets = self._targets_by_name.get(name, [])
        if not targets:
            raise ClaimError(f"The record has no label or key {name!r}. {self._advice_on(name)}")
        if len(targets) > 1:
            raise ClaimError(f"The label {name!r} is ambiguous. {_offer_keys(targets)}")
        return targets[0], part

    def _split_at_bar(self, marker_name: str) -> tuple[str, str]:
        """Split a marker's name at its last bar, into the target's name and the part.

        "gain | range" gives "gain" and "range", and "gain" gives "gain" and "". A label that has a
        bar itself, such as "P(y|x)", is not split.
        """
        unescaped = marker_name.replace("\\|", "|")  # in a Markdown table, a bar needs a backslash
        whole = _single_spaced(unescaped)
        if "|" not in whole:
            return whole, ""
        if whole in self._targets_by_name:  # the bar belongs to the label itself
            return whole, ""
        name, _, part = whole.rpartition("|")
        return name.strip(), part.strip()

    def _advice_on(self, unknown_name: str) -> str:
        """Say why the record may lack this name, or offer a similar one, or say how to add it."""
        cause = why_results_are_missing(self._record)
        if cause:  # the name may well be right, and a similar one would quote the wrong result
            return f"{cause} If that is not the cause, correct the name."
        similar = get_close_matches(unknown_name, self._targets_by_name, n=1)
        if similar:
            return f"Did you mean {similar[0]!r}?"
        return "Give a check that label, and run its claim."


def only_check_table_or_curve(claim: ClaimEntry) -> MarkerTarget:
    """Return the one check, table or curve that a claim has made, or raise a ClaimError."""
    entries: list[Check | TableEntry | CurveEntry] = []
    entries += claim.listed_checks  # without those that are a table's cells or a curve's lines
    entries += claim.tables
    entries += claim.curves
    targets = [MarkerTarget(entry, entry.key, entry.label, claim) for entry in entries]
    if len(targets) != 1:
        raise ClaimError(
            f"The claim {claim.key} has not exactly one check, table or curve, so its key is "
            f"ambiguous. {_offer_keys(targets)}"
        )
    return targets[0]


def _targets_in(claim: ClaimEntry) -> Iterator[MarkerTarget]:
    """Yield the claim itself, and each of its entries that a marker can name."""
    yield MarkerTarget(claim, claim.key, claim=claim)
    for check in claim.checks:  # these include the measured cells of its tables
        yield MarkerTarget(check, check.key, check.label, claim)
    for table in claim.tables:
        yield MarkerTarget(table, table.key, table.label, claim)
        yield from _published_and_rank_cells(table, claim)
    for curve in claim.curves:
        yield MarkerTarget(curve, curve.key, curve.label, claim)
    for choice in claim.choices:
        if choice.label is not None:
            yield MarkerTarget(choice, f"{claim.key}#{choice.label}", choice.label, claim)


def _published_and_rank_cells(table: TableEntry, claim: ClaimEntry) -> Iterator[MarkerTarget]:
    """Yield the cells that have no measurement, with labels such as "main: ours, Mean rank"."""
    for cell in table.present_cells:
        if cell.kind in ("published", "rank"):
            # A cell's key is its table's key with a suffix, such as ": ours, Mean rank".
            suffix = cell.key.removeprefix(table.key)
            label = table.label + suffix if table.label else None
            yield MarkerTarget(cell, cell.key, label, claim)


def _offer_keys(targets: list[MarkerTarget]) -> str:
    """Write the sentence that lists the keys of the first few of these targets."""
    keys = ", ".join(target.key for target in targets[:_MAX_LISTED_KEYS])
    return f"Use one of the keys {keys}."


def _single_spaced(name: str) -> str:
    """Reduce the white space in a name, so that a marker may be wrapped over two lines."""
    return " ".join(name.split())
