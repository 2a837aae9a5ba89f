"""The table at the end of a run."""

import shutil
import textwrap

import pytest

from pytest_claims.record import ClaimEntry, Omitted, Record
from pytest_claims.reports import results_tables, sentences, words

_INDENT = 14
_MOST_ROWS = 50  # of a table; the reports have them all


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
    if claim.beyond is not None:
        lines.append(f"Beyond the source. {claim.beyond}")
    return lines


def _wrapped(text: str, indent: int = 0) -> str:
    width = max(shutil.get_terminal_size((100, 24)).columns, 60) - indent
    lines = textwrap.wrap(words.printable(text), width, break_on_hyphens=False)
    return f"\n{' ' * indent}".join(lines)


def write_summary(reporter: "pytest.TerminalReporter", record: Record) -> None:
    run = record.run
    reporter.write_sep("=", "claims")
    reporter.write_line(_wrapped(words.subject(record)) + "\n", bold=True)
    leading = [claim for claim in record.claims if claim.is_headline]
    others = words.sections([claim for claim in record.claims if not claim.is_headline])
    for section, claims in [("Headline claims", leading)] * bool(leading) + [*others.items()]:
        reporter.write_line(words.printable(section), bold=True)
        for claim in claims:
            reporter.write(claim.status.ljust(_INDENT), **_colour(claim))
            reporter.line(
                _wrapped("(unverified) " * claim.is_unverified + words.title(claim), _INDENT)
            )
            for table in claim.tables:
                for line in words.printable(results_tables.plain(table)).splitlines()[:_MOST_ROWS]:
                    reporter.line(" " * (_INDENT + 2) + line)
            captions = [results_tables.caption(table) for table in claim.tables]
            for line in [*captions, *_details(claim)]:
                reporter.line(" " * (_INDENT + 2) + _wrapped(line, _INDENT + 2))
        reporter.line("")
    colour = {"red" if not record.passed else "green" if record.has_verdicts else "yellow": True}
    reporter.line(f"{words.outcome(record)}: {words.tally(record)}.", bold=True, **colour)
    for problem in run.problems:
        reporter.line(words.printable(problem), red=True)
    for warning in run.warnings:
        reporter.line(words.printable(f"Warning: {warning}"), yellow=True)
    for fact in words.facts(record):
        reporter.line(_wrapped(fact))


def write_left_out(reporter: "pytest.TerminalReporter", omitted: list[Omitted]) -> None:
    """Not those that the user's own -k or -m has passed over."""
    for why, claims in words.left_out([c for c in omitted if c.reason is not None]).items():
        reporter.write_line(words.printable(why))
        reporter.write_line("  " + _wrapped(", ".join(c.id.rpartition("::")[2] for c in claims), 2))


def write_replay(
    reporter: "pytest.TerminalReporter", seed: int | None, replayed: dict[str, list[str]]
) -> None:
    reporter.write_sep("=", f"claims: replay of seed {seed}, no verdicts")
    for claim, lines in replayed.items():
        reporter.write_line(words.printable(claim), bold=True)
        for line in lines:
            reporter.line(f"  {words.printable(line)}")
