"""Giving a marker its value: the text that belongs inside it, in the format of its file.

A marker such as "gain | range" names a *target* in the record, which `marker_targets.py` finds, and
a *part* of that, which `marker_parts.py` writes. This module refuses a value that would mislead,
such as the size of a check that has failed, and escapes the others for Markdown or LaTeX.
"""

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
    curve_markers,
    escape,
    marker_parts,
    references,
    results_tables,
    words,
)
from pytest_claims.reports.marker_targets import (
    MarkerTarget,
    MarkerTargets,
    only_check_table_or_curve,
)
from pytest_claims.texts.document import Marker
from pytest_claims.texts.files import is_latex

# These parts of a check state no size, so they may be quoted whatever its verdict.
_PARTS_WITHOUT_SIZE = ("verdict", "seeds", "chosen")


class MarkerValues:
    """The values that one record offers to markers."""

    def __init__(self, record: Record) -> None:
        self._targets = MarkerTargets(record)

    def value_of(self, marker: Marker) -> str:
        """Return the text that belongs inside the marker, in the format of its file.

        Raises ClaimError if the marker is malformed, or if the record has no value for it.
        """
        if marker.problem:
            raise ClaimError(marker.problem)
        target, part = self._quotable_target_and_part(marker)
        if isinstance(target.entry, TableEntry) and part in marker_parts.WHOLE_TABLE_PARTS:
            with_caption = part != "bare"  # "main | bare" asks for the table without its caption
            return _whole_table(marker, target.entry, with_caption=with_caption)
        return _escaped_for(marker, _plain_text(target, part))

    def _quotable_target_and_part(self, marker: Marker) -> tuple[MarkerTarget, str]:
        """Find what a marker asks for. Raise a ClaimError if quoting that would mislead."""
        target, part = self._targets.find(marker.name)
        if target.claim:
            _refuse_claim_without_result(target.claim)
        # A claim itself has only a verdict. So "test_gain | range" means the range of the one
        # check that the claim makes, and likewise for a claim with one table or one curve.
        if isinstance(target.entry, ClaimEntry) and part != "verdict":
            target = only_check_table_or_curve(target.entry)
        _refuse_size_of_failed_check(target, part)
        return target, part


def _plain_text(target: MarkerTarget, part: str) -> str:
    """Write one part of a target, by the function for its kind of entry."""
    match target.entry:
        case Record() as record:
            return marker_parts.text_of_run(record, part)
        case ClaimEntry() as claim:  # its only part is "verdict"
            return words.status(claim)
        case Check() as check:
            return marker_parts.text_of_check(check, part)
        case TableEntry() as table:
            return marker_parts.text_of_table(table, part)
        case Cell() as cell:
            return marker_parts.text_of_cell(cell, part)
        case CurveEntry() as curve:
            return curve_markers.text_of_part(curve, part)
        case ChoiceEntry() as choice:
            return marker_parts.text_of_choice(choice, part, target.key)


def _refuse_claim_without_result(claim: ClaimEntry) -> None:
    """Raise a ClaimError if the claim was skipped, was not run or ended in an error."""
    if claim.verdict in (None, "error"):
        reason = words.why_undecided(claim) or "It was not run."
        raise ClaimError(f"The claim {claim.key} has no result. {reason}")


def _refuse_size_of_failed_check(target: MarkerTarget, part: str) -> None:
    """Raise a ClaimError if the marker would quote the size of a refuted or inconclusive check.

    A claim that is refuted as its author expects has not failed, so its sizes may be quoted.
    """
    check = target.entry
    if not isinstance(check, Check):
        return
    quotes_size = part not in _PARTS_WITHOUT_SIZE
    has_failed = check.verdict in ("refuted", "inconclusive")
    is_expected = target.claim is not None and target.claim.is_refuted_as_expected
    if quotes_size and has_failed and not is_expected:
        raise ClaimError(
            f"The check {check.key} is {check.verdict}, so its size would stand in a statement "
            "that has failed. Mend the claim, or mark a known refutation with expect_refuted."
        )


def _whole_table(marker: Marker, table: TableEntry, *, with_caption: bool) -> str:
    """Write a table in the format of the marker's file, on lines of its own."""
    if is_latex(marker.place.path):
        latex = results_tables.latex(table, with_caption=with_caption)
        # LaTeX reads a line end as a space, unless the line ends in a comment: a "%" will do.
        return f"%\n{latex}%\n"
    markdown = results_tables.markdown(table, with_caption=with_caption)
    return f"\n\n{markdown}\n\n"


def _escaped_for(marker: Marker, text: str) -> str:
    """Escape plain text for the place where the marker stands: Markdown, LaTeX or a formula."""
    if not is_latex(marker.place.path):
        return escape.markdown(references.readable(text))
    # Unlike dollar signs, \ensuremath works both inside a formula and outside.
    latex = escape.latex(text, math_template=r"\ensuremath{%s}")
    has_words = any(character.isalpha() or character == " " for character in text)
    if marker.in_math and has_words:  # a formula would set them in italics, without their spaces
        return r"\mbox{" + latex + "}"
    return latex
