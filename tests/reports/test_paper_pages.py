"""The report and source.html of a paper with a wide table and a failed claim, in Chromium."""

import numpy as np
import pytest

from experiments import normal
from harness import QUICK
from pytest_claims import Session, recorded, trial
from pytest_claims.reports import sizes

PHONE = {"viewport": {"width": 360, "height": 700}}
PAPER = r"""\begin{document}
\section{Results}
Ours \emph{beats every} rival by \claim{gain}{99 points} on \claim{gain | seeds}{9} seeds. % PRIVATE
\begin{itemize}\item It is <script>quick</script>.\end{itemize}
\end{document}
"""


def score(mean, name="ours"):
    return trial(lambda seed: normal(seed=seed + round(1000 * mean), mean=mean, sd=0.01)).named(
        name, unit="%"
    )


@pytest.fixture
def out(folder):
    (folder / "paper.tex").write_text(PAPER)
    with Session(source="paper.tex", report="out", verify=False, **QUICK) as session:
        for number in range(12):
            session.claim(f"Filler {number}.").greater(score(0.9), 0.5)
        rivals = {f"rival {n}": score(0.99 if n == 5 else n / 10, f"r{n}") for n in range(1, 7)}
        session.claim("Best.", cites="beats every rival", headline=True).greater(score(0.9), rivals)
        claim = session.claim("Filler and sizes.", cites="It is")
        claim.measure(score(0.9), score(0.8), seeds=9, level=0.9, label="gain")
        claim.table({"ours": {f"task {n}": score(n / 20) for n in range(11)}}, seeds=3)
    return folder / "out"


def test_the_source_page_shows_the_paper_and_what_failed(out, visit):
    page = visit(out / "source.html", **PHONE)
    assert (page.inner_text(".text h2"), page.inner_text(".text em")) == ("Results", "beats every")
    assert page.inner_text(".text li") == "It is <script>quick</script>."
    assert "PRIVATE" not in page.content()
    assert page.locator(".filled.stale").all_inner_texts() == ["99 points"]
    assert page.locator(".filled.current").all_inner_texts() == ["9"]
    assert page.inner_text("header .badges") == visit(out / "report.html").inner_text(".badges")
    assert "refuted rival 5: ours" in page.inner_text(".notes i >> nth=0 >> ..")
    page.click("#red a")
    assert page.inner_text(":target + mark") == "beats every"
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_headline_checks_have_labels_and_the_key_has_the_level(out, visit):
    page = visit(out / "report.html")
    assert page.locator("#headlines i").all_inner_texts() == [f"rival {n}:" for n in range(1, 7)]
    assert "90% or 95% range" in page.inner_text(".key")


def test_a_wide_table_is_whole_in_print_and_says_that_it_scrolls_on_a_phone(out, visit):
    page = visit(out / "report.html", **PHONE)
    page.wait_for_selector(".scroll-hint:visible")
    page.set_viewport_size({"width": 700, "height": 900})  # A4, inside its margins
    page.emulate_media(media="print")
    cells = page.locator(".results tbody td:visible").all()
    assert len(cells) == 11
    assert max((box := cell.bounding_box())["x"] + box["width"] for cell in cells) < 700


def test_going_back_keeps_the_search_and_the_place(out, visit):
    page = visit(out / "report.html")
    page.click("#headlines a")
    page.fill("input[type=search]", "filler")
    link = page.locator(".cites a:visible")
    link.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    link.click()
    page.wait_for_url("**/source.html*")
    page.go_back()
    page.wait_for_function("document.querySelector('input').value === 'filler'")
    assert page.locator(".claim:visible").count() == 13
    assert page.evaluate("scrollY") == pytest.approx(place, abs=2)


def test_a_cell_near_all_has_enough_digits(claim):
    rows = {"best": [0.9995, 0.9996, 0.99958], "other": [0.7, 0.8, 0.9], "third": [0.5, 0.6, 0.7]}
    cells = {row: {"x": recorded(runs).named(row, unit="%")} for row, runs in rows.items()}
    assert "99.96 ± 0.01" in claim.table(cells).to_markdown()


def test_a_range_on_both_sides_of_zero_says_which_end_is_which(claim):
    runs = recorded(
        {"a": 0.5 - np.array([-1, 2, 3, 4]) / 1000, "b": np.full(4, 0.5) + 1e-9 * np.arange(4)}
    )
    check = claim.measure(runs["a"].named("a", unit="%"), runs["b"].named("b"))
    assert sizes.size(check) == "0.2 points less (95% range 0.5 less to 0.1 more)"


def test_a_parameter_beyond_ascii_is_shown_as_written(project):
    project.write(r"""
        @pytest.mark.parametrize("name", ["größe", "a\\xf6"])
        def test_it(claim, name):
            claim.greater(trial(normal, mean=9), 0)
    """)
    assert [claim["parameters"] for claim in project.run().claims.values()] == ["größe", r"a\xf6"]
