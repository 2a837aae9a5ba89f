"""The summary of the claims that pytest prints at the end of a run.

A small run lists every claim in full, and so does any run with `-v`. A large run would bury the
few claims that matter, so it lists only headlines, findings, and those that need attention.
The sentences come from `reports`. This module chooses among them, and wraps and colours them.

A claim's *status* is the word shown for it: its verdict, or a word such as "finding" or "skipped".
A claim *needs attention* if it did not end as its author expects, and was not simply skipped.
"""

import shutil
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import pytest

from pytest_claims.record import Check, ClaimEntry, OmittedClaim, Record, TableEntry
from pytest_claims.reports import choices, curve_words, results_tables, sentences, words
from pytest_claims.reports.advice import advice_on

# A claim's status, such as "supported", stands in a column of this width. Its statement follows,
# and its details are indented a little further.
_STATUS_WIDTH = 14
_DETAIL_INDENT = _STATUS_WIDTH + 2

_DEFAULT_TERMINAL_SIZE = (100, 24)  # columns and lines, for output that goes to a file
_MIN_COLUMNS = 60

# These are judgements of what a reader takes in at a glance. The reports have everything.
_MAX_TABLE_LINES = 50
_FEW_CLAIMS = 10
_LINES_ON_A_SCREEN = 30

_HEADLINES_HEADING = "Headline claims"
_LINES_PER_HEADING = 2  # the heading itself, and the blank line after its claims


class _ListedClaim(NamedTuple):
    """A claim, with the wrapped text that the summary prints after its status."""

    claim: ClaimEntry
    text: str

    @property
    def line_count(self) -> int:
        return self.text.count("\n") + 1


# The claims that the summary lists, by the heading that they stand under.
_Listing = dict[str, list[_ListedClaim]]


def write_summary(reporter: "pytest.TerminalReporter", record: Record) -> None:
    """Print the section "claims": the claims with their verdicts, and how the run ended.

    A large run lists only the claims that matter most, unless pytest was given `-v`.
    """
    full_listing = _list_all(record.claims)
    has_few_claims = len(record.claims) <= _FEW_CLAIMS
    fits_on_a_screen = _count_lines(full_listing) <= _LINES_ON_A_SCREEN
    lists_all = has_few_claims or fits_on_a_screen or _is_verbose(reporter)
    listing = full_listing if lists_all else _list_essentials(record.claims)

    reporter.write_sep("=", "claims")
    _write_title_unless_default(reporter, record)
    _write_listing(reporter, listing)
    _write_outcome_of_run(reporter, record)
    if not lists_all:
        reporter.line("-v lists every claim, and so do the reports.")


def write_left_out(reporter: "pytest.TerminalReporter", omitted: list[OmittedClaim]) -> None:
    """Print why claims were left out by `claim_left_out`, with their names if they are few.

    The other omitted claims get no line, since the user has deselected them with `-k` or `-m`.
    """
    left_out = [claim for claim in omitted if claim.reason is not None]  # only the mark gives one
    # Each sentence gives one reason, as in "Left out 3 claims: too slow".
    claims_by_sentence = words.by_reason_left_out(left_out)
    for sentence, claims in claims_by_sentence.items():
        reporter.write_line(words.printable(sentence))
        if len(claims) <= _FEW_CLAIMS or _is_verbose(reporter):
            test_names = [claim.id.rpartition("::")[2] for claim in claims]
            reporter.write_line("  " + _wrap(", ".join(test_names), indent=2))


def write_replay(
    reporter: "pytest.TerminalReporter", seed: int | None, lines_by_claim: dict[str, list[str]]
) -> None:
    """Print the values that `--claims-replay` has computed, under the id of each claim."""
    reporter.write_sep("=", f"claims: replay of seed {seed}, no verdicts")
    for claim_id, lines in lines_by_claim.items():
        reporter.write_line(words.printable(claim_id), bold=True)
        for line in lines:
            reporter.line(f"  {words.printable(line)}")


def _is_verbose(reporter: "pytest.TerminalReporter") -> bool:
    return reporter.config.get_verbosity() > 0


def _write_title_unless_default(reporter: "pytest.TerminalReporter", record: Record) -> None:
    """Print the run's title, unless it is the default, which only names the reader's own folder."""
    default_title = f"The claims of {reporter.config.rootpath.name}"
    if record.run.title != default_title:
        reporter.write_line(_wrap(words.run_title(record)) + "\n", bold=True)


def _write_listing(reporter: "pytest.TerminalReporter", listing: _Listing) -> None:
    """Print each heading that has claims, and below it each claim's status and text."""
    for heading, listed_claims in listing.items():
        if not listed_claims:
            continue
        reporter.write_line(words.printable(heading), bold=True)
        for claim, text in listed_claims:
            markup = {_colour_of_claim(claim): True}
            reporter.write(claim.status.ljust(_STATUS_WIDTH), **markup)
            reporter.line(text)
        reporter.line("")


def _write_outcome_of_run(reporter: "pytest.TerminalReporter", record: Record) -> None:
    """Print whether the run has passed, its problems and warnings, and facts such as its seeds."""
    markup = {"bold": True, _colour_of_run(record): True}
    reporter.line(f"{words.run_result(record)}: {words.tally(record)}.", **markup)
    for problem in record.run.problems:
        reporter.line(words.printable(problem), red=True)
    for warning in record.run.warnings:
        reporter.line(words.printable(f"Warning: {warning}"), yellow=True)
    for fact in words.run_facts(record):
        reporter.line(_wrap(fact))


def _colour_of_claim(claim: ClaimEntry) -> str:
    """Return green for a verified pass, red for a definite failure, and otherwise yellow."""
    if claim.outcome == "passed" and not claim.is_unverified:
        return "green"
    if claim.outcome == "failed" and claim.verdict != "inconclusive":
        return "red"
    return "yellow"


def _colour_of_run(record: Record) -> str:
    """Return red for a failed run, yellow for one that has decided nothing, and otherwise green."""
    if not record.passed:
        return "red"
    return "green" if record.has_verdicts else "yellow"


def _list_all(claims: list[ClaimEntry]) -> _Listing:
    """List every claim in full: the headlines first, and then the others by section."""
    headlines = [claim for claim in claims if claim.is_headline]
    others = [claim for claim in claims if not claim.is_headline]
    listing = {_HEADLINES_HEADING: [_lay_out_in_full(claim) for claim in headlines]}
    for heading, section in words.by_section(others).items():
        # An author's section may have the same heading as the headlines.
        listing.setdefault(heading, []).extend(_lay_out_in_full(claim) for claim in section)
    return listing


def _list_essentials(claims: list[ClaimEntry]) -> _Listing:
    """List only the claims that matter most, for a large run.

    Headlines and findings are listed in brief, as far as they fit on one screen. Each claim that
    needs attention is listed in full, if it has a verdict.
    """
    as_expected = [claim for claim in claims if claim.is_as_expected]
    headlines = [claim for claim in as_expected if claim.is_headline]
    findings = [claim for claim in as_expected if claim.is_finding]
    # A claim that has not run has nothing to list. The run's problems, further down, count it.
    needing_attention = [
        claim for claim in claims if claim.verdict and words.needs_attention(claim)
    ]

    listing: _Listing = {}
    listing[_HEADLINES_HEADING] = _as_many_as_fit(headlines, lines_used=0)
    listing["Findings"] = _as_many_as_fit(findings, lines_used=_count_lines(listing))
    listing["Needs attention"] = [_lay_out_in_full(claim) for claim in needing_attention]
    return listing


def _as_many_as_fit(claims: list[ClaimEntry], lines_used: int) -> list[_ListedClaim]:
    """Lay out in brief the first claims that fit, with a heading, on the rest of one screen.

    `lines_used` is how much of the screen the headings and claims above them have taken.
    """
    lines_left = _LINES_ON_A_SCREEN - lines_used - _LINES_PER_HEADING
    fitting = []
    for claim in claims:
        listed = _lay_out_in_brief(claim)
        lines_left -= listed.line_count
        if lines_left < 0:
            break
        fitting.append(listed)
    return fitting


def _count_lines(listing: _Listing) -> int:
    """Count the lines that `_write_listing` would print."""
    count = 0
    for listed_claims in listing.values():
        if listed_claims:
            count += _LINES_PER_HEADING
            count += sum(listed.line_count for listed in listed_claims)
    return count


def _lay_out_in_full(claim: ClaimEntry) -> _ListedClaim:
    """Lay a claim out with its tables, its checks and all notes. A very long table is cut off."""
    table_lines = []
    for table in claim.tables:
        table_lines += _lines_of_table(table)
    captions = [results_tables.caption_with_ranking_in_words(table) for table in claim.tables]
    return _lay_out(claim, [*captions, *_details_of_claim(claim)], table_lines)


def _lines_of_table(table: TableEntry) -> list[str]:
    """Write a table to fit the terminal's width, and cut it off if it is very long."""
    text = results_tables.plain(table, width=_terminal_width() - _DETAIL_INDENT)
    lines = words.printable(text).splitlines()
    if len(lines) > _MAX_TABLE_LINES:
        return [*lines[:_MAX_TABLE_LINES], "... The report has the whole table."]
    return lines


def _lay_out_in_brief(claim: ClaimEntry) -> _ListedClaim:
    """Lay a claim out with one sentence, on its first check or else on its first curve."""
    checks = _checks_that_get_sentences(claim)
    if not checks:
        details = [curve_words.one_line_summary(claim.curves[0])] if claim.curves else []
        return _lay_out(claim, details)
    sentence = sentences.brief(checks[0])
    if len(checks) > 1:
        sentence += f"; and {words.plural(len(checks) - 1, 'more check')}"
    return _lay_out(claim, details=[sentence])


def _checks_that_get_sentences(claim: ClaimEntry) -> list[Check]:
    """Return the checks that belong to no table or curve, and have at least one observation."""
    standalone_checks = claim.listed_checks
    return [check for check in standalone_checks if check.size]  # `size` counts the observations


def _details_of_claim(claim: ClaimEntry) -> list[str]:
    """Return the sentences that stand below a claim's statement.

    They are on its checks, its curves, the notes of its tables and curves, what each `best_of` has
    chosen, how the claim ended, and its marks.
    """
    details = []
    for check in _checks_that_get_sentences(claim):
        details += _details_of_check(check)
    details += [curve_words.one_line_summary(curve) for curve in claim.curves]
    details += _notes_of_tables_and_curves(claim)
    details += [choices.describe_with_scores(choice) for choice in claim.choices]
    # A remark on the mark `expect_refuted` if there is one, or else why the claim is undecided.
    note_on_ending = words.expect_refuted_note(claim) or words.why_undecided(claim)
    if note_on_ending:
        details.append(note_on_ending)
    return details + _notes_of_marks(claim)


def _notes_of_tables_and_curves(claim: ClaimEntry) -> list[str]:
    """Return the notes of the cells of a claim's tables and the lines of its curves, each once."""
    standalone_keys = {check.key for check in claim.listed_checks}
    notes = []
    for check in claim.checks:
        is_in_table_or_curve = check.key not in standalone_keys
        if is_in_table_or_curve:
            notes += check.notes
    return list(dict.fromkeys(notes))


def _notes_of_marks(claim: ClaimEntry) -> list[str]:
    """Return a sentence for each of the marks `claim_setting` and `claim_beyond` on a claim."""
    notes = []
    if claim.setting:
        notes.append(f"Rests on: {claim.setting}")
    if claim.beyond is not None:  # the mark's text may be empty
        notes.append(f"Beyond the source. {claim.beyond}")
    return notes


def _details_of_check(check: Check) -> list[str]:
    """Return the sentences on one check: its size, any advice, what it has read, its notes."""
    size = sentences.brief(check)
    advice = advice_on(check)
    caveat = sentences.agreement_caveat(check)  # if it is supported by sides that never differed
    opening = [sentence for sentence in (size, advice, caveat) if sentence]
    return [*opening, *sentences.what_was_read(check), *check.notes]


def _lay_out(
    claim: ClaimEntry, details: list[str], table_lines: Sequence[str] = ()
) -> _ListedClaim:
    """Put a claim's statement, tables and details below each other. Tables are not wrapped."""
    statement = words.title(claim)
    if claim.is_unverified:
        statement = f"(unverified) {statement}"
    # `_wrap` indents the later lines of each piece, and `_join_indented` then its first line. The
    # statement's first line needs no indent, since it is printed after the status.
    pieces = [_wrap(statement, _STATUS_WIDTH), *table_lines]
    pieces += [_wrap(detail, _DETAIL_INDENT) for detail in details]
    return _ListedClaim(claim, _join_indented(pieces, _DETAIL_INDENT))


def _terminal_width() -> int:
    return max(shutil.get_terminal_size(_DEFAULT_TERMINAL_SIZE).columns, _MIN_COLUMNS)


def _wrap(text: str, indent: int = 0) -> str:
    """Wrap a text to the terminal's width, given that it starts in the column `indent`."""
    columns = _terminal_width()
    lines = textwrap.wrap(words.printable(text), columns - indent, break_on_hyphens=False)
    return _join_indented(lines, indent)


def _join_indented(lines: list[str], indent: int) -> str:
    """Join lines, and indent all but the first, which continues what is printed before it."""
    return ("\n" + " " * indent).join(lines)
