"""`report.md`, for a CI job's summary."""

import re

from pytest_claims.record import ClaimEntry, Record
from pytest_claims.reports import words

_MARKS = {
    "supported": "✓",
    "finding": "◆",
    "refuted": "✗",
    "inconclusive": "?",
    "error": "!",
    "skipped": "-",
    "not run": "-",
}
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8203;"}  # "@" would notify someone


def text(raw: str) -> str:
    """Users' text on one line, with nothing in it that Markdown would act on."""
    line = " ".join(words.printable(raw).split())
    return re.sub(r"[\\`*_\[\]|$~#&<>@]", lambda m: _ENTITIES.get(m[0], f"\\{m[0]}"), line)


def block(raw: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", raw))])
    return f"{fence}text\n{words.printable(raw)}\n{fence}"


def table(claims: list[ClaimEntry]) -> str:
    rows = [
        "| Verdict | Statement | [low estimate high] | Claimed | Seeds |",
        "|---|---|---|---|--:|",
    ]
    for claim in claims:
        status = claim.status
        start = f"| {_MARKS[status]} {status} | {text(words.title(claim))}"
        if len(claim.checks) != 1:
            rows.append(f"{start} | | | |")
        for position, check in enumerate(claim.checks, 1):
            if len(claim.checks) > 1:
                verdict = "" if check.verdict == "supported" else check.verdict
                start = f"| {verdict} | ↳ {text(check.label or f'check {position}')}"
            numbers = f"`{words.estimate(check)}` | {words.region(check)} | {len(check.seeds)}"
            rows.append(f"{start} | {numbers} |")
    return "\n".join(rows)


def findings(record: Record) -> str:
    found = [claim for claim in record.claims if claim.is_finding]
    return "\n".join(f"- **{text(words.title(c))}** {text(c.expect_refuted or '')}" for c in found)


def render(record: Record) -> str:
    run = record.run
    parts = [f"# {words.headline(record)}: {words.tally(record)}"]
    if run.partial:
        parts.append("**This was a partial run:** it does not cover every claim.")
    parts += [f"**{text(problem)}**" for problem in run.problems]
    parts += [
        f"Left out {words.plural(n, 'claim')}: {text(why)}"
        for why, n in run.selection.left_out.items()
    ]
    parts += [f"Warning: {text(warning)}" for warning in run.warnings]

    if troubled := [c for c in record.claims if c.verdict and words.needs_attention(c)]:
        parts.append("## Needs attention")
        for claim in troubled:
            parts.append(f"**{claim.status.capitalize()}:** {text(words.title(claim))}")
            repeat = f"\nRepeat it with: {claim.command}" if claim.command else ""
            parts.append(block((claim.message or "")[:2000] + repeat))
    noted = [(claim, note) for claim in record.claims for c in claim.checks for note in c.notes]
    if noted:
        parts += [
            "## Notes",
            "\n".join(f"- **{text(words.title(c))}** {text(n)}" for c, n in noted),
        ]
    if listed := findings(record):
        parts += ["## Findings", "These statements are refuted, as their authors expected.", listed]
    for section, claims in words.sections(record.claims).items():
        parts += [f"## {text(section)}", table(claims)]
    parts += ["---", " ".join(words.facts(record))]
    return "\n\n".join(parts) + "\n"
