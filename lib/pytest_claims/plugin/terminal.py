"""The table at the end of a run."""

import shutil
import textwrap
from collections.abc import Sequence

import pytest

from pytest_claims.record import ClaimEntry, Omitted, Record
from pytest_claims.reports import results_tables, sentences, words

_INDENT = 14
_MAX_ROWS = 50  # of a table; the reports have them all
# Without -v, every claim is listed only if they are few, or fit on a screen.
_FEW_CLAIMS, _SCREEN_LINES = 10, 30

Listing = dict[str, list[tuple[ClaimEntry, str]]]  # by heading: each claim, with its text


def _colour(claim: ClaimEntry) -> dict[str, bool]:
    if claim.outcome == "passed":
        return {"yellow" if claim.is_unverified else "green": True}
    return {
        "red" if claim.outcome == "failed" and claim.verdict != "inconclusive" else "yellow": True
    }


def _details(claim: ClaimEntry) -> list[str]:
    lines: list[str] = []
    for check in claim.listed_checks:
        if check.size:
            lines += filter(
                None, [sentences.brief(check), sentences.advice(check), sentences.agreement(check)]
            )
            lines += [*sentences.what_was_read(check), *check.notes]
    lines += dict.fromkeys(note for check in claim.checks if check.table for note in check.notes)
    lines += filter(None, [words.explanation(claim) or words.breakdown(claim)])
    if claim.setting:
        lines.append(f"Rests on: {claim.setting}")
    if claim.beyond is not None:
        lines.append(f"Beyond the source. {claim.beyond}")
    return lines


def _wrapped(text: str, indent: int = 0) -> str:
    width = max(shutil.get_terminal_size((100, 24)).columns, 60) - indent
    lines = textwrap.wrap(words.printable(text), width, break_on_hyphens=False)
    return f"\n{' ' * indent}".join(lines)


def _text(claim: ClaimEntry, details: list[str], rows: Sequence[str] = ()) -> str:
    """All that follows its status. A table's rows are not wrapped."""
    title = _wrapped("(unverified) " * claim.is_unverified + words.title(claim), _INDENT)
    lines = [title, *rows, *(_wrapped(line, _INDENT + 2) for line in details)]
    return f"\n{' ' * (_INDENT + 2)}".join(lines)


def _in_full(claim: ClaimEntry) -> str:
    tables = (words.printable(results_tables.plain(table)) for table in claim.tables)
    rows = [row for table in tables for row in table.splitlines()[:_MAX_ROWS]]
    return _text(claim, [*map(results_tables.caption, claim.tables), *_details(claim)], rows)


def _in_brief(claim: ClaimEntry) -> str:
    checks = [check for check in claim.listed_checks if check.size]
    more = f"; and {words.plural(len(checks) - 1, 'more check')}" * (len(checks) > 1)
    return _text(claim, [sentences.brief(check) + more for check in checks[:1]])


def _height(listing: Listing) -> int:
    return sum(2 + sum(text.count("\n") + 1 for _, text in own) for own in listing.values() if own)


def _everything(claims: list[ClaimEntry]) -> Listing:
    headlines = [claim for claim in claims if claim.is_headline]
    others = words.sections([claim for claim in claims if not claim.is_headline])
    sections = {"Headline claims": headlines + others.pop("Headline claims", []), **others}
    return {name: [(claim, _in_full(claim)) for claim in own] for name, own in sections.items()}


def _essentials(claims: list[ClaimEntry]) -> Listing:
    """As many headlines and findings as fit on a screen, and all that needs attention."""
    listing: Listing = {"Headline claims": [], "Findings": []}
    for heading, is_wanted in zip(listing, ("is_headline", "is_finding"), strict=True):
        for claim in claims:
            if getattr(claim, is_wanted) and claim.is_as_expected:
                listing[heading].append((claim, _in_brief(claim)))
                if _height(listing) > _SCREEN_LINES:
                    listing[heading].pop()
                    break
    troubled = [claim for claim in claims if claim.verdict and words.needs_attention(claim)]
    return listing | {"Needs attention": [(claim, _in_full(claim)) for claim in troubled]}


def _is_verbose(reporter: "pytest.TerminalReporter") -> bool:
    return reporter.config.get_verbosity() > 0


def write_summary(reporter: "pytest.TerminalReporter", record: Record) -> None:
    run, listing = record.run, _everything(record.claims)
    is_small = len(record.claims) <= _FEW_CLAIMS or _height(listing) <= _SCREEN_LINES
    if is_quiet := not (is_small or _is_verbose(reporter)):
        listing = _essentials(record.claims)
    reporter.write_sep("=", "claims")
    # The default title only names the root directory, which the reader of a terminal is in.
    if run.title != f"The claims of {reporter.config.rootpath.name}":
        reporter.write_line(_wrapped(words.subject(record)) + "\n", bold=True)
    for heading, claims in listing.items():
        if claims:
            reporter.write_line(words.printable(heading), bold=True)
            for claim, text in claims:
                reporter.write(claim.status.ljust(_INDENT), **_colour(claim))
                reporter.line(text)
            reporter.line("")
    colour = {"red" if not record.passed else "green" if record.has_verdicts else "yellow": True}
    reporter.line(f"{words.outcome(record)}: {words.tally(record)}.", bold=True, **colour)
    for problem in run.problems:
        reporter.line(words.printable(problem), red=True)
    for warning in run.warnings:
        reporter.line(words.printable(f"Warning: {warning}"), yellow=True)
    for fact in words.facts(record):
        reporter.line(_wrapped(fact))
    if is_quiet:
        reporter.line("-v lists every claim, and so do the reports.")


def write_left_out(reporter: "pytest.TerminalReporter", omitted: list[Omitted]) -> None:
    """Not those that the user's own -k or -m has passed over."""
    for why, claims in words.left_out([c for c in omitted if c.reason is not None]).items():
        reporter.write_line(words.printable(why))
        if len(claims) <= _FEW_CLAIMS or _is_verbose(reporter):
            names = ", ".join(claim.id.rpartition("::")[2] for claim in claims)
            reporter.write_line("  " + _wrapped(names, 2))


def write_replay(
    reporter: "pytest.TerminalReporter", seed: int | None, replayed: dict[str, list[str]]
) -> None:
    reporter.write_sep("=", f"claims: replay of seed {seed}, no verdicts")
    for claim, lines in replayed.items():
        reporter.write_line(words.printable(claim), bold=True)
        for line in lines:
            reporter.line(f"  {words.printable(line)}")
