"""The HTML pages. Each is one file that needs no network."""

import base64
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from pytest_claims.history.nights import History
from pytest_claims.history.trends import Overview, analyse
from pytest_claims.record import Record
from pytest_claims.reporting import plots, words


def _image_address(svg: str) -> str:
    # As an image, and not inline, an SVG can't run a script or restyle the page.
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode(errors="replace")).decode()


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(words=words, plots=plots, image_address=_image_address)


def report_page(record: Record, history: History | None = None) -> str:
    page = _TEMPLATES.get_template("report.html").render(
        record=record,
        attention=[c for c in record.claims if c.verdict and words.needs_attention(c)],
        findings=[claim for claim in record.claims if claim.is_finding],
        anchors={claim.id: f"claim-{number}" for number, claim in enumerate(record.claims, 1)},
        overview=history and analyse(history),
    )
    return words.printable(page)


def history_page(overview: Overview) -> str:
    return words.printable(_TEMPLATES.get_template("history.html").render(overview=overview))
