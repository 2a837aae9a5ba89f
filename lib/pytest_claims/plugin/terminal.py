"""The table at the end of a run."""

import shutil
import textwrap

import pytest

from pytest_claims.record import ClaimEntry, Omitted, Record
from pytest_claims.reports import sentences, words

_INDENT = 14


def _colour(claim: ClaimEntry) -> dict[str, bool]:
    if claim.outcome == "passed":
        return {"yellow" if claim.is_unverified else "green": True}
    return {
        "red" if claim.outcome == "failed" and claim.verdict != "inconclusive" else "yellow": True
    }


def _details(claim: ClaimEntry) -> list[str]:
    begun = [check for check in claim.checks if check.size]
    lines = [line for check in begun for line in (sentences.brief(check), *check.notes)]
    if explanation := words.explanation(claim):
        lines.append(explanation)
    elif claim.verdict in ("error", None) and claim.message:
        place = f"{claim.location}: " if claim.verdict and claim.location else ""
        lines.append(place + claim.message.splitlines()[0][:700])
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
            for line in _details(claim):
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
