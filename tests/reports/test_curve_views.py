"""A curve in the reports, in its files, in a text and in a history."""

import json
import math
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

from harness import ROOT
from pytest_claims import Session, recorded, trial
from pytest_claims.drawing import SMALLEST_TEXT_POINTS
from pytest_claims.record.files import RecordError, dumps, load, loads
from pytest_claims.reports import curve_words
from pytest_claims.reports.curve_picture import curve_picture
from pytest_claims.reports.plot_text import for_matplotlib

LOG = recorded(
    {
        "seed": [0, 0, 0, 1, 1, 1, 1],
        "step": [0, 1000, 2000, 0, 1000, 2000, 3000],
        "acc": [0.10, 0.70, math.nan, 0.12, 0.72, 0.80, 0.90],
    }
)
ACCURACY = LOG["acc"].named("accuracy", unit="%")

CLAIM = """
def losses(*, seed):
    return [normal(seed=seed, mean=10 / epoch) for epoch in range(1, 6)]

def test_training(claim):
    "The loss falls."
    claim.curve({"ours": trial(losses)}, seeds=4, x="epoch", label="training")
"""


def run(**settings):
    with Session(report="out", **settings) as session:
        claim = session.claim("It learns.")
        claim.curve({"<ours>": ACCURACY}, x="step", log_x=True, label="training")
    return session.record


def texts_in(svg):
    return list(ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text"))


def test_the_caption_says_all_that_the_picture_leaves_out(folder):
    (curve,) = run().claims[0].curves
    assert curve_words.caption(curve) == (
        "Each point is the mean over 2 runs. A band is that mean's 95% range. It holds point by "
        "point, and not for a whole line at once. A line ends where its shortest run does: "
        "“<ours>” at step = 2,000 of up to 3,000. In “<ours>”, 1 of 2 runs diverged at step = "
        "2,000, so that point has no mean. The logarithmic axis leaves out 1 point of "
        "“<ours>”, at or below 0."
    )
    markdown = (folder / "out/report.md").read_text()
    assert "- &lt;ours&gt; at step = 2,000: 1 of 2 diverged" in markdown
    assert "point by point" in markdown
    shown = [text.text for text in texts_in((folder / "out/training.svg").read_text())]
    assert {"step", "accuracy (%)", "<ours> (1 diverged)"} <= set(shown)


def test_the_page_shows_it_and_links_to_its_files(folder, visit):
    run()
    page = visit(folder / "out/report.html")
    assert page.locator("figure.curve img").evaluate("image => image.naturalWidth") > 0
    assert "“<ours>”" in page.locator("figure.curve figcaption").inner_text()
    assert page.locator(".paper-files a").all_inner_texts() == ["training.pdf", "training.svg"]


def test_a_notebook_shows_the_picture_and_the_caption(claim):
    html = claim.curve({"<ours>": ACCURACY}, x="step")._repr_html_()
    assert 'src="data:image/svg+xml' in html
    assert "point by point" in html
    assert "<ours>" not in html


def test_the_files_come_from_the_record_alone(folder, command):
    run()
    command("report", "out/report.json", "--out", "again")
    for name in ("training.pdf", "training.svg"):
        assert (folder / "again" / name).read_bytes() == (folder / "out" / name).read_bytes()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("is_log", [False, True])
@pytest.mark.parametrize(
    "points",
    [
        [math.nan, math.inf],
        [-1.0, 0.0],
        [0.5],
        [1e-300, 1e307],
        {1e-5: 0.9, 1e-4: 0.8, 0.001: 0.7, 0.01: 0.6, 0.1: 0.5, 1: 0.01, 1e7: 1e-6},
        {0: 1.0},
        {"名前": 1.0, "a rather long name, which goes on " * 3: 2.0, "": 1.0},
    ],
)
def test_any_points_can_be_drawn_in_legible_text(claim, points, is_log):
    def experiment(seed):
        if isinstance(points, dict):
            return {x: value * (1 + seed / 10) for x, value in points.items()}
        return np.multiply(points, 1 + seed / 10)

    has_names = "" in points
    lines = {"$5 or $6": trial(experiment), "floor": 0}
    curve = claim.curve(lines, seeds=2, log_x=is_log and not has_names, log_y=is_log)
    svg = curve_picture(curve).svg()
    assert min(map(float, re.findall(r"font[^;]* ([\d.]+)px", svg))) >= SMALLEST_TEXT_POINTS
    assert any((text.text or "").startswith("$5 or $6") for text in texts_in(svg))


@pytest.mark.parametrize(
    ("name", "prepared"),
    [
        ("$k$-NN", "$k$-NN"),
        (r"$\eta \le 1$", r"$\eta \leq 1$"),
        ("from $5 to $6", r"from \$5 to \$6"),
        (r"$\input{notes}$", r"\$\input{notes}\$"),
        ("two\nlines\x1b[31m", "two lines"),
    ],
)
def test_a_name_is_text_except_for_its_formulas(name, prepared):
    assert for_matplotlib(name) == prepared


def test_markers_quote_its_points_but_no_diverged_one(folder, command):
    run()
    parts = ["<ours> at 1,000", "<ours> at 1e3 range", "seeds"]
    paper = folder / "paper.md"
    paper.write_text(
        "".join(f"<!-- claim: training | {part} -->?<!-- /claim -->\n" for part in parts)
    )
    command("fill", "out/report.json", "paper.md")
    assert re.findall(r"-->(.+)<!--", paper.read_text()) == ["71.0%", "58.3 to 83.7", "2"]
    for part, message in ("<ours> at 2000", "1 of its 2 runs diverged"), ("ours", "a point such"):
        paper.write_text(f"<!-- claim: training | {part} -->?<!-- /claim -->\n")
        assert message in str(command("fill", "out/report.json", "paper.md"))


def test_a_history_that_begins_with_a_released_record_follows_each_line(folder, command):
    (folder / "nights").mkdir()
    shutil.copy(ROOT / "tests/data/second-release.json", folder / "nights")
    for final in (0.5, 0.9):
        log = recorded(
            {"seed": [0, 1, 2], "step": [1, 1, 1], "acc": np.add(final, [0, 0.001, 0.002])}
        )
        with Session(report=f"out-{final}", history="nights") as session:
            session.claim("It learns.").curve({"ours": log["acc"]}, x="step", label="training")
    assert "training: ours" in str(command("compare", "out-0.5/report.json", "out-0.9/report.json"))
    _, summary = command("history", "nights")
    assert "3 full nights" in summary
    assert "training: ours" in (folder / "nights/history.html").read_text()


def test_a_damaged_curve_is_refused(folder):
    content = json.loads(dumps(run()))
    assert loads(json.dumps(content)).claims == load(folder / "out/report.json").claims
    content["claims"][0]["curves"][0]["lines"][0]["means"].pop()
    with pytest.raises(RecordError, match="lacks some numbers of its line"):
        loads(json.dumps(content))


def test_under_xdist_it_has_one_line_and_its_files(project):
    project.write(CLAIM)
    run = project.run("-n", "2", "-v")
    assert run.code == 0
    assert len(re.findall(r"Curve 'training', over 4 seeds. At epoch = 5: \S+ for", run.text)) == 1
    assert (project.path / "claims-report/training.pdf").read_bytes().startswith(b"%PDF")


def test_a_replay_shows_one_seed_and_measures_nothing(project):
    project.write(CLAIM)
    run = project.run("--claims-replay=3", agree=False)
    assert "losses() = [" in run.text
    assert "count_diverged_points(losses()) = 0" in run.text
