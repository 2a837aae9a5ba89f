"""`report.md`, for a CI job's summary."""

import re

from pytest_claims.record import Check, ClaimEntry, Record
from pytest_claims.reports import results_tables, sentences, sizes, words
from pytest_claims.reports.escape import markdown as text

_MARKS = {
    "supported": "✓",
    "measured": "≈",
    "finding": "◆",
    "ruled out": "◇",
    "refuted": "✗",
    "outdated": "✗",
    "inconclusive": "?",
    "error": "!",
    "skipped": "-",
    "not run": "-",
}


def block(raw: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", raw))])
    return f"{fence}text\n{words.printable(raw)}\n{fence}"


def table(claims: list[ClaimEntry]) -> str:
    rows = ["| Verdict | Statement | Result | Claimed |", "|---|---|---|---|"]
    for claim in claims:
        beyond = "" if claim.beyond is None else f" *Beyond the source. {text(claim.beyond)}"
        aside = beyond and f"{beyond.rstrip()}*"
        why = words.breakdown(claim)
        statement = f"*{text(why)}* " if why else ""
        statement += text(words.title(claim)) + aside + " *An identity.*" * claim.is_identity
        if claim.setting:
            statement += f" Rests on: {text(claim.setting)}"
        if claim.cites:
            statement += " Cites " + ", ".join(f'"{text(c.phrase)}"' for c in claim.cites) + "."
        start, checks = (
            f"| {_MARKS[claim.status]} {words.status(claim)} | {statement}",
            claim.listed_checks,
        )
        if len(checks) != 1:
            rows.append(f"{start} | | |")
        for position, check in enumerate(checks, 1):
            if len(checks) > 1:
                verdict = "" if check.verdict == "supported" else str(check.verdict)
                verdict = ", ".join(filter(None, [verdict, words.doubt([check])]))
                start = f"| {verdict} | ↳ {text(check.label or f'check {position}')}"
            claimed = "" if check.is_measurement else text(sizes.claimed(check))
            rows.append(f"{start} | {_result(check)} | {claimed} |")
    return "\n".join(rows)


def tables_of(claims: list[ClaimEntry]) -> list[str]:
    return [
        f"**{text(words.title(claim))}** {text(found.label or '')}".rstrip()
        + f"\n\n{results_tables.markdown(found)}"
        for claim in claims
        for found in claim.tables
    ]


def _result(check: Check) -> str:
    before, size, after = map(text, sizes.result(check))
    result = f"{before} **{size}**{' ' * after[:1].isalpha()}{after}".strip()
    more = " ".join(filter(None, [sentences.agreement(check), *sentences.what_was_read(check)]))
    return f"{result}. {text(more)}" if more else result


def corrections(claims: list[ClaimEntry]) -> str:
    """Of claims that are refuted as expected. The figures are the record's, and no author's."""
    return "\n".join(
        f"- **{text(words.title(claim))}** {text(claim.expect_refuted or '')} Measured: "
        f"{' '.join(text(sentences.sentence(check)) for check in claim.checks)}"
        for claim in claims
    )


def _attention(claim: ClaimEntry) -> list[str]:
    place = f" ({text(claim.location)})" if claim.verdict == "error" and claim.location else ""
    repeat = f"\nRepeat it with: {claim.command}" if claim.command else ""
    lead = "Could not be run" if claim.verdict == "error" else claim.status.capitalize()
    return [
        f"**{lead}:** {text(words.title(claim))}{place}",
        block((claim.message or "")[:2000] + repeat),
    ]


def render(record: Record) -> str:
    run, claims = record.run, record.claims
    parts = [
        f"# {text(words.subject(record))}",
        f"**{words.outcome(record)}:** {words.tally(record)}.",
    ]
    parts += [f"**{text(problem)}**" for problem in run.problems]
    parts += [f"Warning: {text(warning)}" for warning in run.warnings]
    if leading := [claim for claim in claims if claim.is_headline]:
        parts += ["## Headline claims", table(leading)]
    if troubled := [c for c in claims if c.verdict and words.needs_attention(c)]:
        parts += ["## Needs attention", *(part for c in troubled for part in _attention(c))]
    if findings := [claim for claim in claims if claim.is_finding]:
        lead = "These statements are refuted, as their authors expected."
        parts += ["## Findings", lead, corrections(findings)]
    if noted := [(claim, note) for claim in claims for c in claim.checks for note in c.notes]:
        lines = (f"- **{text(words.title(claim))}** {text(note)}" for claim, note in noted)
        parts += ["## Notes", "\n".join(dict.fromkeys(lines))]
    for section, members in words.sections(claims).items():
        parts += [f"## {text(section)}", table(members), *tables_of(members)]
    if omissions := words.omissions(record):
        parts.append("## Left out")
        for why, omitted in omissions.items():
            parts += [text(why), "\n".join(f"- {text(claim.statement)}" for claim in omitted)]
    parts += ["---", " ".join(words.facts(record))]
    return "\n\n".join(filter(None, parts)) + "\n"
