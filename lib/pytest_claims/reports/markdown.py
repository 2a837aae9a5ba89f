"""Drawing `report.md`, the report that a CI job shows as its summary.

It has the same parts as `report.html`, without plots or details. Any text that may come from a user
goes through `escaped`.

A claim's *status* is the word shown for it: its verdict, or one of the other keys of
`_SIGN_BY_STATUS`. Its *title* is its statement, with the parameters of a parametrised test.
"""

import re

from pytest_claims.record import Check, ClaimEntry, Record
from pytest_claims.reports import (
    choices,
    curve_words,
    regions,
    results_tables,
    sentences,
    sizes,
    words,
)
from pytest_claims.reports.escape import markdown as escaped

_SIGN_BY_STATUS = {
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
_MAX_MESSAGE_LENGTH = 2000  # a summary has to stay short, and the record has the whole message


def render(record: Record) -> str:
    """Return the whole of `report.md`."""
    claims = record.claims
    # Each helper gives a list of paragraphs, which is empty if it has nothing to say.
    paragraphs = [
        *_opening(record),
        *_headlines(claims),
        *_needing_attention(claims),
        *_findings(claims),
        *_notes(claims),
        *_tuning_choices(claims),
        *_claims_under_headings(claims),
        *_omitted_claims(record),
        "---",
        " ".join(words.run_facts(record)),
    ]
    return "\n\n".join(paragraphs) + "\n"


def _opening(record: Record) -> list[str]:
    """Return the paragraphs with the run's title, its outcome, and its problems and warnings."""
    return [
        f"# {escaped(words.run_title(record))}",
        f"**{words.run_result(record)}:** {words.tally(record)}.",
        *(f"**{escaped(problem)}**" for problem in record.run.problems),
        *(f"Warning: {escaped(warning)}" for warning in record.run.warnings),
    ]


def _headlines(claims: list[ClaimEntry]) -> list[str]:
    """Return the paragraphs on the claims that are marked `headline`."""
    headlines = [claim for claim in claims if claim.is_headline]
    if not headlines:
        return []
    return ["## Headline claims", verdict_table(headlines)]


def _needing_attention(claims: list[ClaimEntry]) -> list[str]:
    """Return the section "Needs attention", on verdicts that the claims' authors do not expect.

    A claim without a verdict, such as one that was not run, is not listed: it has no failure to
    show.
    """
    unexpected = [claim for claim in claims if claim.verdict and words.needs_attention(claim)]
    if not unexpected:
        return []
    paragraphs = ["## Needs attention"]
    for claim in unexpected:
        paragraphs += _what_went_wrong(claim)
    return paragraphs


def _what_went_wrong(claim: ClaimEntry) -> list[str]:
    """Return a line that names the claim, and a block with its message and how to repeat it."""
    if claim.verdict == "error":
        place = f" ({escaped(claim.location)})" if claim.location else ""
        heading = f"**Could not be run:** {_title(claim)}{place}"
    else:
        heading = f"**{claim.status.capitalize()}:** {_title(claim)}"
    message = (claim.message or "")[:_MAX_MESSAGE_LENGTH]
    if claim.command:
        message += f"\nRepeat it with: {claim.command}"
    return [heading, _code_block(message)]


def _code_block(text: str) -> str:
    """Put the text between fences, which are longer than any row of backticks inside it."""
    longest_row = max(map(len, re.findall(r"`+", text)), default=0)
    fence = "`" * max(3, longest_row + 1)
    return f"{fence}text\n{words.printable(text)}\n{fence}"


def _findings(claims: list[ClaimEntry]) -> list[str]:
    """Return the paragraphs on the findings."""
    findings = [claim for claim in claims if claim.is_finding]
    if not findings:
        return []
    lead = "These statements are refuted, as their authors expected."
    return ["## Findings", lead, findings_list(findings)]


def findings_list(findings: list[ClaimEntry]) -> str:
    """List each finding: its title, its author's reason, and what its checks measured."""
    items = []
    for claim in findings:
        reason = escaped(claim.expect_refuted or "")  # the text that was given to the mark
        results = " ".join(escaped(sentences.result_and_claim(check)) for check in claim.checks)
        items.append(f"- **{_title(claim)}** {reason} Measured: {results}")
    return "\n".join(items)


def _notes(claims: list[ClaimEntry]) -> list[str]:
    """Return the paragraphs with the notes of all checks, each note once for its claim."""
    items = []
    for claim in claims:
        for check in claim.checks:
            items += [f"- **{_title(claim)}** {escaped(note)}" for note in check.notes]
    if not items:
        return []
    without_repeats = dict.fromkeys(items)
    return ["## Notes", "\n".join(without_repeats)]


def _tuning_choices(claims: list[ClaimEntry]) -> list[str]:
    """Return the paragraphs on what each `best_of` has chosen, and on its candidates' scores."""
    items = []
    for claim in claims:
        for choice in claim.choices:
            items.append(f"- **{_title(claim)}** {escaped(choices.describe_with_scores(choice))}")
    if not items:
        return []
    return ["## Tuning", "\n".join(items)]


def _claims_under_headings(claims: list[ClaimEntry]) -> list[str]:
    """Return the report's main part: a heading for each `section` that claims name as theirs.

    Under each heading stand the verdicts of those claims, then their tables, and then their curves.
    """
    paragraphs = []
    for heading, members in words.by_section(claims).items():
        paragraphs += [f"## {escaped(heading)}", verdict_table(members)]
        paragraphs += titled_tables(members) + _curves(members)
    return paragraphs


def _omitted_claims(record: Record) -> list[str]:
    """Return the section that lists the omitted claims, under the reason for each omission.

    Its heading is "Left out", whether a mark or a selection has omitted them.
    """
    # A reason is a sentence such as "Left out 3 claims: too slow".
    claims_by_reason = words.omissions(record)
    if not claims_by_reason:
        return []
    paragraphs = ["## Left out"]
    for reason, claims in claims_by_reason.items():
        paragraphs.append(escaped(reason))
        if claims:  # the record does not always name them
            paragraphs.append("\n".join(f"- {escaped(claim.statement)}" for claim in claims))
    return paragraphs


def titled_tables(claims: list[ClaimEntry]) -> list[str]:
    """Write each table that these claims made, below a line with the claim's title.

    That line ends with the table's label, if it has one.
    """
    tables = []
    for claim in claims:
        for table in claim.tables:
            heading = f"**{_title(claim)}** {escaped(table.label or '')}".rstrip()
            tables.append(f"{heading}\n\n{results_tables.markdown(table)}")
    return tables


def _curves(claims: list[ClaimEntry]) -> list[str]:
    """Return each curve of these claims in words: the last point of each line, and its caption."""
    paragraphs = []
    for claim in claims:
        for curve in claim.curves:
            ends = [
                f"- {escaped(curve_words.describe_last_point(curve, line))}" for line in curve.lines
            ]
            paragraphs += [
                f"**{_title(claim)}** {escaped(curve.label or '')}".rstrip(),
                "\n".join(ends),
                escaped(curve_words.caption(curve)),
            ]
    return paragraphs


def verdict_table(claims: list[ClaimEntry]) -> str:
    """Lay the claims out in columns, with what each has found and what it has claimed."""
    rows = ["| Verdict | Statement | Result | Claimed |", "|---|---|---|---|"]
    for claim in claims:
        rows += _table_rows_of_claim(claim)
    return "\n".join(rows)


def _table_rows_of_claim(claim: ClaimEntry) -> list[str]:
    """Return a claim's rows in the `verdict_table`.

    A claim with one check takes one row. Any other claim has a row for its verdict and statement,
    and below that a row for each check.
    """
    verdict = f"{_SIGN_BY_STATUS[claim.status]} {words.status(claim)}"
    statement = _annotated_statement(claim)
    checks = claim.listed_checks  # all but those of its tables and curves
    if len(checks) == 1:
        return [_table_row_of_check(verdict, statement, checks[0])]
    rows = [f"| {verdict} | {statement} | | |"]
    for position, check in enumerate(checks, start=1):
        name = escaped(check.label or f"check {position}")
        rows.append(_table_row_of_check(_noteworthy_verdict(check), f"↳ {name}", check))
    return rows


def _table_row_of_check(verdict: str, statement: str, check: Check) -> str:
    """Return one row of the `verdict_table`, whose last two columns come from the check."""
    claimed = "" if check.is_measurement else escaped(regions.claimed(check))
    return f"| {verdict} | {statement} | {_result(check)} | {claimed} |"


def _noteworthy_verdict(check: Check) -> str:
    """Write a check's verdict for its own row, where a plain "supported" goes without saying.

    The result is, for example, "refuted", "refuted, unverified", "unverified" or "".
    """
    labels = []
    if check.verdict != "supported":
        labels.append(str(check.verdict))
    if check.is_unverified:
        labels.append(words.unverified_label([check]))  # this may add why it is unverified
    return ", ".join(labels)


def _annotated_statement(claim: ClaimEntry) -> str:
    """Write the column "Statement": the claim's title, and then what its marks and citations say.

    If the claim is undecided, as after a skip, the reason stands before the title.
    """
    why_undecided = words.why_undecided(claim)
    lead = f"*{escaped(why_undecided)}* " if why_undecided else ""
    return lead + " ".join([_title(claim), *_notes_from_marks_and_citations(claim)])


def _notes_from_marks_and_citations(claim: ClaimEntry) -> list[str]:
    """Return a short note for each mark that qualifies a claim, and one on what the claim cites."""
    notes = []
    if claim.beyond is not None:  # the mark `claim_beyond`: it tests more than the source text says
        aside = f"Beyond the source. {escaped(claim.beyond)}".rstrip()  # its text may be empty
        notes.append(f"*{aside}*")
    if claim.is_identity:  # it is marked as true by arithmetic or by construction
        notes.append("*An identity.*")
    if claim.setting:  # the mark `claim_setting`: what the result depends on
        notes.append(f"Rests on: {escaped(claim.setting)}")
    if claim.cites:
        phrases = ", ".join(f'"{escaped(citation.phrase)}"' for citation in claim.cites)
        notes.append(f"Cites {phrases}.")
    return notes


def _result(check: Check) -> str:
    """Return what a check has found, followed by any remarks on it."""
    result = _with_size_in_bold(sizes.size_phrase(check))
    remarks = _remarks_on(check)
    return f"{result}. {escaped(' '.join(remarks))}" if remarks else result


def _remarks_on(check: Check) -> list[str]:
    """Return the sentences that follow a check's result, on the data that it has read.

    If the two sides gave the same values throughout, a warning about that comes first.
    """
    what_was_read = sentences.what_was_read(check)
    caveat = sentences.agreement_caveat(check)
    return [caveat, *what_was_read] if caveat else what_was_read


def _with_size_in_bold(phrase: sizes.SizePhrase) -> str:
    """Write a check's result in Markdown, with the size in bold and the words around it plain.

    For example: "ours **92.8% (95% range 92.6 to 93.0)**, 30 seeds".
    """
    before, size, after = escaped(phrase.before), escaped(phrase.size), escaped(phrase.after)
    # Escaping strips outer spaces. So one is put back before a word, but not before a comma.
    starts_with_word = after[:1].isalpha()
    gap = " " if starts_with_word else ""
    return f"{before} **{size}**{gap}{after}".strip()


def _title(claim: ClaimEntry) -> str:
    """Return the claim's title, escaped for Markdown."""
    return escaped(words.title(claim))
