"""Drawing the HTML pages, and the HTML that a notebook shows, from the files in `templates/`.

Each page is one file that needs no network: its styles, scripts and pictures are all inside it.
The templates only lay things out. They call the other modules of this package for words and plots.
"""

import base64
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from pytest_claims.record import Check, CurveEntry, Record, TableEntry
from pytest_claims.record.files import History
from pytest_claims.reports import (
    advice,
    canvas,
    choices,
    curve_words,
    methods,
    paper_files,
    plots,
    rank_diagram,
    references,
    results_tables,
    sentences,
    sides,
    sizes,
    table_captions,
    words,
)
from pytest_claims.reports.curve_picture import curve_svg
from pytest_claims.reports.overview import HistoryOverview
from pytest_claims.reports.source_view import SourceView
from pytest_claims.texts.source import SourceText


def _image_address(svg: str) -> str:
    """Return a `data:` address that holds the SVG picture, for the `src` of an `<img>`.

    As an image, and not inline, a user's SVG can't run a script or restyle the page.
    """
    encoded = base64.b64encode(svg.encode(errors="replace")).decode()
    return f"data:image/svg+xml;base64,{encoded}"


TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
# Every template can use these names.
TEMPLATES.globals.update(
    advice=advice,
    canvas=canvas,
    choices=choices,
    curve_svg=curve_svg,
    curve_words=curve_words,
    image_address=_image_address,
    methods=methods,
    plots=plots,
    rank_diagram=rank_diagram,
    references=references,
    results_tables=results_tables,
    sentences=sentences,
    sides=sides,
    sizes=sizes,
    table_captions=table_captions,
    words=words,
)


def report_page(record: Record, history: History | None = None, *, has_source: bool = False) -> str:
    """Draw `report.html`, with a part on the history if there is one.

    With `has_source`, citations link to the `source.html` that will lie beside the page.
    """
    claims = record.claims
    # These go under "Needs attention". A claim without a verdict has no failure to show there.
    unexpected = [claim for claim in claims if claim.verdict and words.needs_attention(claim)]
    return _render(
        "report.html",
        record=record,
        has_source=has_source,
        file_names_by_claim=paper_files.names_by_claim(record),
        attention=unexpected,
        findings=[claim for claim in claims if claim.is_finding],
        headlines=[claim for claim in claims if claim.is_headline],
        overview=HistoryOverview(history) if history else None,
    )


def source_page(record: Record, source: SourceText) -> str:
    """Draw `source.html`: the source text, with each cited phrase marked by its claim's verdict."""
    return _render("source.html", record=record, view=SourceView(record, source))


def history_page(overview: HistoryOverview) -> str:
    """Draw `history.html`, which follows each check from night to night."""
    return _render("history.html", overview=overview)


def notebook_check(check: Check) -> str:
    """Draw the HTML that a notebook shows for a check: its verdict in words, and its plot."""
    return _render("notebook_check.html", check=check)


def notebook_table(table: TableEntry) -> str:
    """Draw a table of results for a notebook, with its caption."""
    return _render("notebook_table.html", table=table)


def notebook_curve(curve: CurveEntry) -> str:
    """Draw a curve for a notebook, with its caption."""
    return _render("notebook_curve.html", curve=curve)


def _render(template_name: str, **variables: object) -> str:
    """Fill in a template, and remove any control characters that users' texts have brought in."""
    html = TEMPLATES.get_template(template_name).render(**variables)
    return words.printable(html)
