"""The HTML pages. Each is one file that needs no network."""

import base64
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from pytest_claims.record import Check, Record, TableEntry
from pytest_claims.record.files import History
from pytest_claims.reports import plots, results_tables, sentences, sizes, words
from pytest_claims.reports.overview import Overview
from pytest_claims.reports.source_view import SourceView
from pytest_claims.texts.source import SourceText


def _image_address(svg: str) -> str:
    # As an image, and not inline, an SVG can't run a script or restyle the page.
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode(errors="replace")).decode()


TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(words=words, sentences=sentences, sizes=sizes, plots=plots)
TEMPLATES.globals.update(image_address=_image_address, results_tables=results_tables)


def report_page(record: Record, history: History | None = None, has_source: bool = False) -> str:
    page = TEMPLATES.get_template("report.html").render(
        record=record,
        has_source=has_source,
        attention=[c for c in record.claims if c.verdict and words.needs_attention(c)],
        findings=[claim for claim in record.claims if claim.is_finding],
        headlines=[claim for claim in record.claims if claim.is_headline],
        overview=history and Overview(history),
    )
    return words.printable(page)


def source_page(record: Record, source: SourceText) -> str:
    view = SourceView(record, source)
    return words.printable(TEMPLATES.get_template("source.html").render(record=record, view=view))


def history_page(overview: Overview) -> str:
    return words.printable(TEMPLATES.get_template("history.html").render(overview=overview))


def notebook_cell(check: Check) -> str:
    return words.printable(TEMPLATES.get_template("notebook.html").render(check=check))


def notebook_table(table: TableEntry) -> str:
    template = TEMPLATES.from_string(
        '{% from "table.html" import grid %}{{ grid(results_tables.grid(table)) }}'
        "<p>{{ results_tables.caption(table) }}</p>"
    )
    return words.printable(template.render(table=table))
