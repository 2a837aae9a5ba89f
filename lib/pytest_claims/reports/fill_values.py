"""Finding the text that a marker stands for in a record.

A marker's name has the form "target" or "target | part", as in "gain | range". The *target* is the
label or the record key of a check, a table, a curve or a claim, the label of a `best_of`, or "*"
for the run. The *part* says what to write of it. Without a part, that is a check's estimate, a
whole table, the chosen candidate, or the run's count of verdicts. docs/texts.md lists all parts.

A value that would mislead is refused, such as the size of a check that has failed.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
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
from pytest_claims.reports import (
    choices,
    curve_markers,
    escape,
    results_tables,
    sizes,
    table_captions,
    table_numbers,
    words,
)
from pytest_claims.texts.document import Marker
from pytest_claims.texts.files import is_latex

_MAX_LISTED_KEYS = 5  # in a message


class _MarkerTarget(NamedTuple):
    """The entry of the record that a marker names."""

    key: str
    claim: ClaimEntry | None  # the claim that the entry is or belongs to. The run has none.
    entry: Check | Cell | TableEntry | CurveEntry | ChoiceEntry | ClaimEntry | Record


def _check_verdict(check: Check) -> str:
    """Write a check's verdict, and whether it is unverified: "supported, unverified"."""
    if check.is_unverified:
        return f"{check.verdict}, unverified"
    return check.verdict or ""


def _check_count(check: Check) -> str:
    """Write a check's number of seeds or rows: "30", or "5 and 8" for independent samples."""
    counts = check.rows.counts if check.rows else [check.size]
    return " and ".join(f"{count:,}" for count in counts)


def _check_chosen(check: Check) -> str | None:
    """Write the name of the candidate that the check's `best_of` has chosen, if it has one."""
    if len(check.choices) > 1:
        raise ClaimError(
            f"The check {check.key} rests on {len(check.choices)} choices. Give the best_of that "
            "you mean a label=, and name that in the marker."
        )
    return check.choices[0].chosen if check.choices else None


def _table_count(table: TableEntry) -> str:
    """Write the number of seeds or runs behind a table's cells, with no noun: "10" or "3 to 5"."""
    count_with_noun = table_captions.sample_size(table)  # such as "3 to 5 runs"
    count, _, _noun = count_with_noun.rpartition(" ")
    return count


def _finding_count(record: Record) -> str:
    """Write how many of the run's claims are findings."""
    return f"{sum(claim.is_finding for claim in record.claims):,}"


# The function that writes each part, by the part's name. The name "" is for a marker with no part.
# A check's function returns None if the check lacks the part.
_CHECK_PARTS: dict[str, Callable[[Check], str | None]] = {
    "": sizes.estimate,
    "number": lambda check: sizes.estimate(check, with_unit=False),
    "range": sizes.signed_range,
    "seeds": _check_count,
    "verdict": _check_verdict,
    "chosen": _check_chosen,
    "median": sizes.median,
    "sd": sizes.standard_deviation,
    "size": sizes.size,
    "result": lambda check: str(sizes.size_phrase(check)),
}
_TABLE_PARTS: dict[str, Callable[[TableEntry], str]] = {
    "seeds": _table_count,
    "caption": table_captions.caption,
}
_RANKING_PARTS: dict[str, Callable[[TableEntry], str]] = {
    "diagram": table_captions.diagram_caption,
    "ranks": table_captions.ranking_in_words,
}
_CHOICE_PARTS: dict[str, Callable[[ChoiceEntry], str]] = {
    "": lambda choice: choice.chosen,
    "chosen": lambda choice: choice.chosen,
    "score": lambda choice: choices.score_text(choice, choices.chosen_candidate(choice)),
    "scores": choices.scores,
    "seeds": lambda choice: f"{len(choice.seeds):,}",
}
_RUN_PARTS: dict[str, Callable[[Record], str]] = {
    "": words.tally,
    "claims": lambda record: f"{len(record.claims):,}",
    "findings": _finding_count,
    "block": lambda record: str(record.run.seed),
}
# These two parts of a table are the table itself, with its caption and without.
_WHOLE_TABLE_PARTS = ("", "bare")


class MarkerValues:
    """The values that one record offers to markers."""

    def __init__(self, record: Record) -> None:
        """Index the run, and each claim, check and table, by the names that a marker may use."""
        # Several checks may have the same label, so a name can have several targets.
        self._targets_by_name: dict[str, list[_MarkerTarget]] = defaultdict(list)
        self._add("*", _MarkerTarget(key="*", claim=None, entry=record))
        for claim in record.claims:
            self._add(claim.key, _MarkerTarget(claim.key, claim, entry=claim))
            for check in claim.checks:
                self._add_entry(claim, check, check.label)
            for table in claim.tables:
                self._add_entry(claim, table, table.label)
                self._add_unmeasured_cells(claim, table)
            for curve in claim.curves:
                self._add_entry(claim, curve, curve.label)
            for choice in claim.choices:
                self._add_choice(claim, choice)

    def _add_choice(self, claim: ClaimEntry, choice: ChoiceEntry) -> None:
        """Let markers reach a labelled choice. One that several claims share is a single target."""
        if choice.label is None:
            return
        key = f"{claim.key}#{choice.label}"
        target = _MarkerTarget(key, claim, choice)
        self._add(key, target)
        namesakes = self._targets_by_name[choice.label]
        if not any(namesake.entry == choice for namesake in namesakes):
            self._add(choice.label, target)

    def _add_unmeasured_cells(self, claim: ClaimEntry, table: TableEntry) -> None:
        """Add the published numbers and the mean ranks, which are not among the claim's checks."""
        for cell in table.present_cells:
            if cell.kind in ("published", "rank"):
                row_and_column = cell.key.removeprefix(table.key)  # such as ": ours, Mean rank"
                label = table.label + row_and_column if table.label else None
                self._add_entry(claim, cell, label)

    def _add_entry(
        self, claim: ClaimEntry, entry: Check | Cell | TableEntry | CurveEntry, label: str | None
    ) -> None:
        """Let markers reach one of a claim's entries by its key, and by its label if it has one."""
        target = _MarkerTarget(entry.key, claim, entry)
        self._add(entry.key, target)
        if label and label != entry.key:
            self._add(label, target)

    def _add(self, name: str, target: _MarkerTarget) -> None:
        """Let markers reach the target by this name."""
        self._targets_by_name[_single_spaced(name)].append(target)

    def value_of(self, marker: Marker) -> str:
        """Return the text that belongs inside the marker, in the format of its file.

        Raise a ClaimError if the marker is malformed, or if the record has no value for it.
        """
        if marker.problem:
            raise ClaimError(marker.problem)
        name, part = self._split_name_and_part(marker.name)
        target = self._only_target_named(name)
        if target.claim:
            _refuse_claim_without_result(target.claim)
        return _value_of_target(marker, target, part)

    def _split_name_and_part(self, marker_name: str) -> tuple[str, str]:
        """Split "gain | range" into the target's name and the part, which may be ""."""
        unescaped = marker_name.replace("\\|", "|")  # in a Markdown table, a bar needs a backslash
        whole = _single_spaced(unescaped)
        if "|" not in whole:
            return whole, ""
        if whole in self._targets_by_name:  # the bar belongs to the label itself
            return whole, ""
        name, _, part = whole.rpartition("|")
        return name.strip(), part.strip()

    def _only_target_named(self, name: str) -> _MarkerTarget:
        """Return the target with this label or key. Raise a ClaimError unless there is just one."""
        targets = self._targets_by_name.get(name, [])
        if not targets:
            similar = get_close_matches(name, self._targets_by_name, n=1)
            if similar:
                hint = f"Did you mean {similar[0]!r}?"
            else:
                hint = "Give a check that label, and run its claim."
            raise ClaimError(f"The record has no label or key {name!r}. {hint}")
        if len(targets) > 1:
            keys = ", ".join(target.key for target in targets[:_MAX_LISTED_KEYS])
            raise ClaimError(f"The label {name!r} is ambiguous. Use one of the keys {keys}.")
        return targets[0]


def _value_of_target(marker: Marker, target: _MarkerTarget, part: str) -> str:
    """Write one part of the marker's target, in the format of its file."""
    if isinstance(target.entry, Record):
        return _value_of_run(marker, target.entry, target.key, part)
    if isinstance(target.entry, ClaimEntry):
        return _value_of_claim(marker, target.entry, part)
    if isinstance(target.entry, TableEntry):
        return _value_of_table(marker, target.entry, target.key, part)
    if isinstance(target.entry, CurveEntry):
        return _escaped_for(marker, curve_markers.text_of_part(target.entry, part))
    if isinstance(target.entry, ChoiceEntry):
        _refuse_unknown_part(part, _CHOICE_PARTS, target.key)
        return _escaped_for(marker, _CHOICE_PARTS[part](target.entry))
    if isinstance(target.entry, Cell):
        return _value_of_unmeasured_cell(marker, target.entry, part)
    return _value_of_check(marker, target.entry, target, part)


def _value_of_run(marker: Marker, record: Record, key: str, part: str) -> str:
    """Write one part of the run. Raise a ClaimError for a count of claims of a partial run."""
    _refuse_counts_of_partial_run(record, part)
    _refuse_unknown_part(part, _RUN_PARTS, key)
    return _escaped_for(marker, _RUN_PARTS[part](record))


def _value_of_claim(marker: Marker, claim: ClaimEntry, part: str) -> str:
    """Write a claim's verdict. For any other part, a claim stands for its only check or table."""
    if part == "verdict":
        return _escaped_for(marker, words.status(claim))
    only_entry = _MarkerTarget(claim.key, claim, _only_result(claim))
    return _value_of_target(marker, only_entry, part)


def _value_of_table(marker: Marker, table: TableEntry, key: str, part: str) -> str:
    """Write the whole table or one part of it."""
    writers = _TABLE_PARTS | _RANKING_PARTS if table.ranking else _TABLE_PARTS
    _refuse_unknown_part(part, [*writers, *_WHOLE_TABLE_PARTS], key)
    if part in _WHOLE_TABLE_PARTS:
        return _whole_table(marker, table, with_caption=part != "bare")
    return _escaped_for(marker, writers[part](table))


def _value_of_unmeasured_cell(marker: Marker, cell: Cell, part: str) -> str:
    """Write a mean rank or a published number. The part "number" leaves out its unit."""
    _refuse_unknown_part(part, ["", "number"], cell.key)
    return _escaped_for(marker, table_numbers.quoted(cell, with_unit=part != "number"))


def _value_of_check(marker: Marker, check: Check, target: _MarkerTarget, part: str) -> str:
    """Write one part of the check that the marker's target stands for.

    Raise a ClaimError if the check lacks the part, or if that is the size of an unexpected failure.
    """
    is_failure_expected = target.claim is not None and target.claim.is_refuted_as_expected
    if not is_failure_expected:
        _refuse_size_of_failed_check(check, target.key, part)
    _refuse_unknown_part(part, _CHECK_PARTS, target.key)
    text = _CHECK_PARTS[part](check)
    if text is None:
        raise ClaimError(
            f"The record has no {part or 'estimate'} for {target.key}. Ask for another part of it."
        )
    return _escaped_for(marker, text)


def _single_spaced(name: str) -> str:
    """Reduce the white space in a name, so that a marker may be wrapped over two lines."""
    return " ".join(name.split())


def _only_result(claim: ClaimEntry) -> Check | TableEntry | CurveEntry:
    """Return the one check, table or curve that a claim has made, or raise a ClaimError."""
    entries: list[Check | TableEntry | CurveEntry] = [*claim.listed_checks, *claim.tables]
    entries += claim.curves
    if len(entries) != 1:
        keys = ", ".join(entry.key for entry in entries[:_MAX_LISTED_KEYS])
        raise ClaimError(
            f"The claim {claim.key} has not exactly one check, table or curve, so its key is "
            f"ambiguous. Use one of the keys {keys}."
        )
    return entries[0]


def _refuse_claim_without_result(claim: ClaimEntry) -> None:
    """Raise a ClaimError if the claim was skipped, was not run or ended in an error."""
    if claim.verdict in (None, "error"):
        reason = words.why_undecided(claim) or "It was not run."
        raise ClaimError(f"The claim {claim.key} has no result. {reason}")


def _refuse_counts_of_partial_run(record: Record, part: str) -> None:
    """Raise a ClaimError if the part counts claims, and the run did not cover them all."""
    is_count = part != "block"  # the seed block is the run's only part that counts nothing
    if is_count and not record.is_full:
        raise ClaimError("The run was partial, so its counts would be wrong. Run every claim.")


def _refuse_size_of_failed_check(check: Check, key: str, part: str) -> None:
    """Raise a ClaimError if the part gives a size, and the check is refuted or inconclusive."""
    is_size = part not in ("verdict", "seeds", "chosen")
    if is_size and check.verdict in ("refuted", "inconclusive"):
        raise ClaimError(
            f"The check {key} is {check.verdict}, so its size would stand in a statement that has "
            "failed. Mend the claim, or mark a known refutation with expect_refuted."
        )


def _refuse_unknown_part(part: str, known_parts: Collection[str], key: str) -> None:
    """Raise a ClaimError unless the part is one of those known for the entry with this key."""
    if part not in known_parts:
        listed = ", ".join(name for name in known_parts if name)
        raise ClaimError(f"The record has no part {part!r} for {key}. Use one of {listed}.")


def _whole_table(marker: Marker, table: TableEntry, *, with_caption: bool) -> str:
    """Write a table in the format of the marker's file, on lines of its own."""
    if is_latex(marker.place.path):
        latex = results_tables.latex(table, with_caption=with_caption)
        return f"%\n{latex}%\n"  # each "%" keeps LaTeX from reading a line end as a space
    markdown = results_tables.markdown(table, with_caption=with_caption)
    return f"\n\n{markdown}\n\n"


def _escaped_for(marker: Marker, text: str) -> str:
    """Escape plain text for the place where the marker stands: Markdown, LaTeX or a formula."""
    if not is_latex(marker.place.path):
        return escape.markdown(text)
    # Unlike dollar signs, \ensuremath works both inside a formula and outside.
    latex = escape.latex(text, math_template=r"\ensuremath{%s}")
    has_words = any(character.isalpha() or character == " " for character in text)
    if marker.in_math and has_words:  # a formula would set them in italics, without their spaces
        return r"\mbox{" + latex + "}"
    return latex
