"""The table at the end of a run."""

import shutil
import textwrap

import pytest

from pytest_claims.record import ClaimEntry, Record
from pytest_claims.reports import words

_INDENT = 14


def _colour(claim: ClaimEntry) -> dict[str, bool]:
    if claim.outcome == "passed":
        return {"green": True}
    return {
        "red" if claim.outcome == "failed" and claim.verdict != "inconclusive" else "yellow": True
    }


def _details(claim: ClaimEntry) -> list[str]:
    lines = [line for check in claim.checks for line in (words.brief(check), *check.notes)]
    if claim.is_finding:
        lines.append(f"Refuted, as expected: {claim.expect_refuted}")
    elif claim.is_outdated:
        lines.append("Fails: the expect_refuted mark is out of date.")
    elif claim.verdict in ("error", None) and claim.message:
        lines.append(claim.message.splitlines()[0][:300])
    return lines


def write_summary(reporter: pytest.TerminalReporter, record: Record) -> None:
    width = max(shutil.get_terminal_size((100, 24)).columns, 60)

    def wrapped(text: str, indent: int) -> str:
        lines = textwrap.wrap(words.printable(text), width - indent, break_on_hyphens=False)
        return f"\n{' ' * indent}".join(lines)

    reporter.write_sep("=", "claims")
    for section, claims in words.sections(record.claims).items():
        reporter.write_line(words.printable(section), bold=True)
        for claim in claims:
            reporter.write(claim.status.ljust(_INDENT), **_colour(claim))
            reporter.line(wrapped(words.title(claim), _INDENT))
            for line in _details(claim):
                reporter.line(" " * (_INDENT + 2) + wrapped(line, _INDENT + 2))
        reporter.line("")
    run = record.run
    partial = " (a partial run)" if run.partial and run.complete else ""
    colour = {"red" if not record.passed else "green" if record.has_verdicts else "yellow": True}
    reporter.line(f"{words.headline(record)}{partial}: {words.tally(record)}.", bold=True, **colour)
    for problem in run.problems:
        reporter.line(words.printable(problem), red=True)
    for warning in run.warnings:
        reporter.line(words.printable(f"Warning: {warning}"), yellow=True)
    for fact in words.facts(record):
        reporter.line(wrapped(fact, 0))


def write_replay(
    reporter: pytest.TerminalReporter, seed: int | None, replayed: dict[str, list[str]]
) -> None:
    reporter.write_sep("=", f"claims: replay of seed {seed}, no verdicts")
    for claim, lines in replayed.items():
        reporter.write_line(words.printable(claim), bold=True)
        for line in lines:
            reporter.line(f"  {words.printable(line)}")
