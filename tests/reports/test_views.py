"""The views: the page in a real Chromium, Markdown, and the command line."""

import re

import numpy as np
import pytest

from experiments import normal
from programs.views import HOSTILE
from pytest_claims import cli, trial
from pytest_claims.record.files import load
from pytest_claims.reports import pages, sizes
from records import make_record, simulated_claim


@pytest.fixture
def reports(project, runs):
    if not runs:
        project.copy("views")
        project.run("-n", "2")
        assert project.calls() == ["8"]
        runs["folder"] = project.path / "claims-report"
    return runs["folder"]


def test_the_top_says_what_matters(reports, visit):
    page = visit(reports / "report.html")
    assert page.inner_text("h1").startswith("The claims of test_")
    assert page.inner_text(".outcome") == "Failed:"
    counts = page.locator("header .badge").all_inner_texts()
    assert counts == ["2 supported", "1 finding", "1 inconclusive", "1 error"]
    headings = [heading.split()[0] for heading in page.locator("h2").all_inner_texts()]
    assert headings[:3] == ["Headline", "Needs", "Findings"]
    assert page.locator("#attention li").count() == 2
    marks = "all => all.map(badge => getComputedStyle(badge, '::before').content)"
    assert len(set(page.eval_on_selector_all("header .badge", marks))) == 4


def test_a_check_shows_its_numbers_plot_and_figure(reports, visit):
    page = visit(reports / "report.html")
    check = load(reports / "report.json").claims[0].checks[0]
    card = page.locator(".claim").first
    text = card.text_content()
    for expected in (sizes.size(check), f"{check.means[0]:.3g}", "normal(mean=2, sd=2)"):
        assert expected in text
    assert "of seeds could have been missed" in text
    assert "8 of 8 seeds met the margin. Verified by a repeat." in text
    assert "pytest test_it.py::test_with_figure --claims-seed=0" in text
    assert card.locator("path.value").get_attribute("d").count("M") == len(check.values)
    # Supported and "above": the interval's lower end is drawn above the boundary.
    interval, boundary = (
        card.locator(f"path.{n}").bounding_box() for n in ("interval", "boundary")
    )
    assert interval["y"] + interval["height"] / 2 < boundary["y"]
    assert card.locator("img").evaluate("image => image.naturalWidth") > 100
    assert "5 seeds Published: 0.26 within 0.1." in " ".join(page.inner_text("main").split())


def test_users_text_stays_text_in_the_page(reports, visit):
    page = visit(reports / "report.html")
    assert page.evaluate("window.hacked") is None
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 1)
    hostile = [f"[id*=test_hostile] {part}" for part in ("h3", "h4", ".check p >> nth=0")]
    for place in (*hostile, "[id*=test_error] > pre", "figcaption", "#findings"):
        assert HOSTILE in page.locator(place).text_content()


def test_users_text_stays_text_in_markdown(reports):
    from markdown_it import MarkdownIt

    html = MarkdownIt("commonmark").enable("table").render((reports / "report.md").read_text())
    escaped = HOSTILE.replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")
    assert not re.search("<script|<img|\x1b", html)
    assert html.count(escaped) >= 4
    assert re.search(rf"<td>{re.escape(escaped)} .*</td>\n<td>{re.escape(escaped)} <strong>", html)
    assert r"\$x\$" in (reports / "report.md").read_text()


def test_an_ascii_terminal(project, monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONIOENCODING": "ascii", "PYTHONUTF8": "0"}.items():
        monkeypatch.setenv(name, value)
    project.copy("views")
    run = project.run(fresh=True)
    assert run.output.isascii()
    assert run.record["claims"][1]["statement"] == HOSTILE


def test_an_error_shows_its_file_and_line(reports, visit):
    lines = (reports.parent / "test_it.py").read_text().splitlines()
    place = f"test_it.py:{next(n for n, line in enumerate(lines, 1) if 'raise Val' in line)}"
    page = visit(reports / "report.html")
    assert place in page.inner_text("#attention")
    assert f"could not be run ({place})" in page.inner_text("[id*=test_error]")
    assert place in (reports / "report.md").read_text().replace("\\", "")


def test_a_phone_in_light_and_dark(reports, visit):
    backgrounds = set()
    for scheme in ("light", "dark"):
        phone = {"width": 360, "height": 4000}
        page = visit(reports / "report.html", viewport=phone, color_scheme=scheme)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_500_claims(tmp_path, visit):
    rng = np.random.default_rng(0)
    claims = [simulated_claim(f"n{n}n", rng.normal(2, 1, 64)) for n in range(500)]
    path = tmp_path / "report.html"
    path.write_text(pages.report_page(make_record(claims, partial=True)))
    assert path.stat().st_size < 5 * 2**20
    page = visit(path)
    assert "partial" not in page.inner_text("header")
    page.fill("input", "n499n")
    assert page.locator(".claim:visible h3").all_text_contents() == ["supported n499n holds."]


@pytest.mark.parametrize(("unit", "offset"), [(1e-300, 0), (1e300, 0), (1e-3, 1e9), (0, 0), (0, 7)])
def test_extreme_values_are_plotted_and_told_apart(unit, offset):
    values = offset + unit * np.random.default_rng(0).normal(3, 1, 20)
    claim = simulated_claim("extreme", values, region=(float(offset), None))
    page = pages.report_page(make_record([claim]))
    assert not re.search(r' d="[^"]*(nan|inf)', page)
    assert len(set(re.findall(r'text-anchor="end">([^<]*)', page))) >= 2
    size = sizes.size(claim.checks[0]).replace("95% range", "")
    assert len(set(re.findall(r"\d[\d.e+-]*", size))) == (3 if unit else 1)


def test_the_command_redraws_the_same_views(reports, tmp_path):
    assert cli.main(["report", str(reports / "report.json"), "--out", str(tmp_path)]) == 0
    for view in ("report.html", "report.md"):
        assert (tmp_path / view).read_bytes() == (reports / view).read_bytes()


def test_a_check_shows_its_plot_in_a_notebook(claim, tmp_path, visit):
    check = claim.greater(trial(normal, mean=3), 0, label=HOSTILE)
    (tmp_path / "cell.html").write_text(f'<meta charset="utf-8">{check._repr_html_()}', "utf-8")
    page = visit(tmp_path / "cell.html")
    assert page.text_content("p") == str(check)
    assert page.locator("img").evaluate("image => image.naturalWidth") > 100
