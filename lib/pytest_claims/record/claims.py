"""The part of the record's schema that holds one claim, with its citations and figures.

The rules of `schema.py` for changing a field hold here too.
"""

from typing import Literal

from msgspec import Struct

from pytest_claims.record.checks import Check, Verdict
from pytest_claims.record.choices import ChoiceEntry
from pytest_claims.record.curves import CurveEntry
from pytest_claims.record.tables import TableEntry

Outcome = Literal["passed", "failed", "xfailed", "skipped", "not run"]


class Citation(Struct, frozen=True):
    """A phrase of the source text that a claim says it tests."""

    phrase: str
    paragraph: str | None = None  # a digest of the paragraph that holds it, if the run had the text
    # The version of our code that extracts a paragraph's words from a file. Another version may get
    # other words, and so another digest, from a file that nobody has edited.
    wording_edition: int = 1

    def paragraph_differs_from(self, other: "Citation") -> bool:
        """Return whether the paragraph is known to have been edited between the two citations."""
        if self.paragraph is None or other.paragraph is None:  # one run did not have the text
            return False
        are_digests_comparable = self.wording_edition == other.wording_edition
        return are_digests_comparable and self.paragraph != other.paragraph


class Figure(Struct):
    """A picture that a claim has attached with `claim.figure`."""

    caption: str
    svg: str
    label: str | None = None
    pdf: bytes | None = None  # only a labelled figure has one. The JSON holds it in Base64.


class ClaimEntry(Struct, kw_only=True):
    """One claim, as the record stores it: a test, or a call of `Session.claim`.

    Attributes
    ----------
    id : str
        pytest's node id. In a `Session`, it is the key.
    key : str
        The name that follows the claim from run to run.
    statement : str
        The sentence that the claim tests.
    parameters : str or None
        The id of a parametrised test's parameters.
    states_parameters : bool
        Whether all of those have been filled into the statement.
    section : str
        The heading under which reports list the claim.
    marks : list of str
        The names of the test's marks.
    cites : list of Citation
        The phrases of the source text that the claim tests.
    expect_refuted : str or None
        Why the claim is known to be refuted, if it has the mark `expect_refuted`.
    beyond : str or None
        How the claim goes beyond what the source text says, if it has the mark `claim_beyond`.
    setting : str or None
        What the claim's verdict rests on, if it has the mark `claim_setting`.
    location : str or None
        The file and line of an error, or else of the test.
    verdict : {"supported", "refuted", "inconclusive", "measured", "error"} or None
        The answer of all its checks together, or None if the claim was skipped or not run.
    outcome : {"passed", "failed", "xfailed", "skipped", "not run"}
        What pytest reported.
    message : str or None
        Why the claim did not pass.
    command : str
        The command that runs the claim again.
    seconds : float
        The time that the claim took.
    checks : list of Check
        Its checks and measurements, including the cells of its tables and the last point of each
        line of its curves.
    tables : list of TableEntry
        Its tables of results.
    curves : list of CurveEntry
        Its curves.
    choices : list of ChoiceEntry
        What each `best_of` that it read has chosen, whether for a check or only for a picture.
    figures : list of Figure
        Its pictures.
    """

    id: str
    key: str = ""
    statement: str = ""
    parameters: str | None = None
    states_parameters: bool = False
    section: str = ""
    marks: list[str] = []
    cites: list[Citation] = []
    expect_refuted: str | None = None
    beyond: str | None = None
    setting: str | None = None
    location: str | None = None
    verdict: Verdict | None
    outcome: Outcome
    message: str | None = None
    command: str = ""
    seconds: float = 0.0
    checks: list[Check] = []
    tables: list[TableEntry] = []
    curves: list[CurveEntry] = []
    choices: list[ChoiceEntry] = []
    figures: list[Figure] = []

    @property
    def listed_checks(self) -> list[Check]:
        """The checks that views list one by one.

        `checks` also holds a measurement for each cell of a table, and for the last point of each
        line of a curve. Those are left out here, since views show them in their table or curve.
        """
        table_keys = {table.key for table in self.tables}
        line_keys = {line.key for curve in self.curves for line in curve.lines}
        listed = []
        for check in self.checks:
            is_in_table = check.table in table_keys
            is_in_curve = check.key in line_keys
            if not is_in_table and not is_in_curve:
                listed.append(check)
        return listed

    @property
    def is_headline(self) -> bool:
        """Whether the claim is marked to lead every view."""
        return "headline" in self.marks

    @property
    def is_identity(self) -> bool:
        """Whether the claim is marked as true by arithmetic or by construction."""
        return "claim_identity" in self.marks

    @property
    def is_unverified(self) -> bool:
        """Whether the claim has a verdict that rests on an unverified check."""
        if self.verdict in (None, "error"):
            return False
        return any(check.is_unverified for check in self.checks)

    @property
    def is_refuted_as_expected(self) -> bool:
        """Whether the claim is refuted, and is excused by its `expect_refuted` mark."""
        is_marked = self.expect_refuted is not None
        was_excused = self.outcome == "xfailed"  # a test may fail despite the mark
        return is_marked and self.verdict == "refuted" and was_excused

    @property
    def is_finding(self) -> bool:
        """Whether the claim is refuted as expected, and so shows the source text to be wrong.

        A claim with the mark `claim_beyond` is no finding. It says more than the text does, so its
        refutation tells nothing about the text.
        """
        return self.is_refuted_as_expected and self.beyond is None

    @property
    def is_as_expected(self) -> bool:
        """Whether the claim has passed with a verdict, or is refuted as its author expects."""
        has_passed = self.verdict in ("supported", "measured") and self.outcome == "passed"
        return has_passed or self.is_refuted_as_expected

    @property
    def is_outdated(self) -> bool:
        """Whether the claim is supported although it is marked `expect_refuted`."""
        return self.verdict == "supported" and self.expect_refuted is not None

    @property
    def status(self) -> str:
        """The word that views show for the claim. It is the verdict, except in these cases.

        - "finding": it is refuted as expected, and tests what the source text says.
        - "ruled out": it is refuted as expected, but goes beyond what the source text says.
        - "outdated": it is supported, although it is marked `expect_refuted`.
        - "skipped" or "not run": it has no verdict.
        """
        if self.is_finding:
            return "finding"
        if self.is_refuted_as_expected:
            return "ruled out"
        if self.is_outdated:
            return "outdated"
        if self.verdict:
            return self.verdict
        return "not run" if self.outcome == "not run" else "skipped"
