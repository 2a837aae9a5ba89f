"""Writes the generated parts of the lesson's appendix, and its figures, from a record.

    python docs/audit.py RECORD PAGE

Running every claim takes about an hour. So the page is made of named parts, and the record of a
smaller run renews just the figures and the sections that it covers. A part starts at a comment such
as `<!-- audit: test_metrics -->`, which a new file of claims needs too.
"""

import re
import sys
from pathlib import Path

from msgspec.structs import replace

from pytest_claims.record import ClaimEntry, Record
from pytest_claims.record.files import load
from pytest_claims.reports import curve_words, escape, markdown, words
from pytest_claims.reports.curve_picture import curve_picture

# The claims whose figures the handout shows, by the name of the figure's file.
HANDOUT = {
    "he": "test_he_needs_wide_layers",
    "xavier-shapes": "test_what_a_layer_keeps_in_other_shapes",
    "data-sets": "test_how_far_more_data_leads_on_each_data_set",
    "language-model": "test_what_each_remedy_does_for_a_language_model",
    "rare-classes": "test_what_each_classifier_scores_on_real_data",
    "grids": "test_how_far_random_search_leads",
}
# The claims whose figures show, in the appendix, where a headline stops holding.
LIMITS = {
    "xavier": "test_xavier_loses_more_in_narrow_layers",
    "more-data": "test_the_lead_of_more_data_shrinks",
    "faults": "test_accuracy_ranks_rightly_when_faults_are_plain",
    "search": "test_a_well_aimed_grid_keeps_up",
}


def test_name(claim: ClaimEntry) -> str:
    return claim.key.partition("::")[2].partition("[")[0]


def file_name(node_id: str) -> str:
    """Return "test_metrics" for "claims/test_metrics.py::test_accuracy_misleads"."""
    return Path(node_id.partition("::")[0]).stem


def picture_of(claim: ClaimEntry) -> tuple[str, str]:
    """Return the SVG and the caption of the claim's one curve, or else of its one figure."""
    if claim.curves:
        (curve,) = claim.curves
        return curve_picture(curve).svg(), curve_words.caption(curve)
    (figure,) = claim.figures
    return figure.svg, figure.caption


def save_figures(record: Record, folder: Path) -> dict[str, str]:
    """Save the figures that the record has, and return the appendix's parts that show them."""
    claims = {test_name(claim): claim for claim in record.claims}
    parts = {}
    for name, test in (HANDOUT | LIMITS).items():
        if test not in claims:
            continue
        svg, caption = picture_of(claims[test])
        path = f"figures/{name}.svg"
        (folder / path).write_text(svg, encoding="utf-8")
        if name in LIMITS:
            statement = escape.markdown(claims[test].statement)
            heading = f"**{statement}** ({claims[test].status})"
            parts[name] = f"{heading}\n\n![{statement}]({path})\n\n{escape.markdown(caption)}"
    return parts


def with_test_name(claim: ClaimEntry) -> ClaimEntry:
    slow = ", slow" if "slow" in claim.marks else ""
    statement = f"{words.title(claim)} ({test_name(claim)}{slow})"
    return replace(claim, statement=statement, parameters=None)


def files_run_in_part(record: Record) -> set[str]:
    """Name the files of which the run was given single tests, or left some out."""
    selection = record.run.selection
    single_tests = [argument for argument in selection.args if "::" in argument]
    omitted = [claim.id for claim in selection.omitted]
    return {file_name(node_id) for node_id in single_tests + omitted}


def sections(record: Record) -> dict[str, str]:
    """Return the section of each file whose claims have all run."""
    parts = {}
    for heading, claims in words.by_section(record.claims).items():
        name = file_name(claims[0].id)
        if name in files_run_in_part(record):
            continue
        paragraphs = [f"## {heading}"]
        if not record.is_full:
            paragraphs.append(f"These claims were run by themselves, {circumstances(record)}.")
        paragraphs.append(markdown.verdict_table([with_test_name(claim) for claim in claims]))
        paragraphs += markdown.titled_tables(claims)
        parts[name] = "\n\n".join(paragraphs)
    return parts


def circumstances(record: Record) -> str:
    environment = record.run.environment
    torch = environment.versions["torch"]
    return f"on seed block {record.run.seed}, with torch {torch} on {environment.cpu}"


def summary(record: Record) -> str:
    """Sum up a run of every claim, with its findings."""
    text = (
        f"The sections that name no run of their own are from one run {circumstances(record)}. "
        f"It had {words.tally(record)}. {words.run_facts(record)[1]}"
    )
    findings = [claim for claim in record.claims if claim.is_finding]
    if findings:
        text += f"\n\n## Findings\n\n{markdown.findings_list(findings)}"
    return text


def with_part(page: str, name: str, text: str) -> str:
    """Return the page with this text in place of the part of that name."""
    start = f"<!-- audit: {name} -->"
    if start not in page:
        sys.exit(f"The page has no part for {name}. Add {start} and <!-- /audit --> to it.")
    part = re.compile(f"{re.escape(start)}.*?<!-- /audit -->", re.DOTALL)
    return part.sub(lambda _: f"{start}\n\n{text}\n\n<!-- /audit -->", page)


def main(record_path: Path, page_path: Path) -> None:
    record = load(record_path)
    if not record.run.complete:
        sys.exit(f"{record_path} is from a run that did not finish.")
    parts = save_figures(record, page_path.parent) | sections(record)
    if record.is_full:
        parts["summary"] = summary(record)
    page = page_path.read_text(encoding="utf-8")
    for name, text in parts.items():
        page = with_part(page, name, text)
    page_path.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
