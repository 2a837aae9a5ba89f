"""The pages say no more than the record shows, and all of them can be reached, in Chromium."""

import numpy as np
import pytest
from scipy import stats

from experiments import normal
from pytest_claims import Session, across, recorded, trial
from pytest_claims.reports import pages
from records import make_record, simulated_claim

GAINS = {
    "pong": [1.0, 2.0, 4.0, 3.0, 2.5],
    "breakout": [9.0, 3.0, 6.0, 7.0, 4.0],
    "flat": [2.0] * 5,
}


@pytest.mark.parametrize(
    ("alphas", "words"), [([0.05], "at most 5% of"), ([0.05, 0.001], "at most 0.1% or 5% of")]
)
def test_the_report_gives_the_alphas_of_its_verdicts(folder, visit, alphas, words):
    with Session(report="out") as session:
        for alpha in alphas:
            session.claim(f"At {alpha}.").greater(recorded([8, 9, 9.5, 8.7]), 0, alpha=alpha)
    explanation = visit(folder / "out/report.html").inner_text("#verdicts-explained")
    assert words in explanation
    assert "stricter" not in explanation


def test_each_task_has_its_own_range_and_is_found_by_a_search(folder, visit):
    with Session(report="out") as session:
        tasks = across({name: recorded(runs) for name, runs in GAINS.items()})
        check = session.claim("It gains.").greater(tasks, 0)
        session.claim("Another.").greater(recorded([8, 9, 9.5, 8.7]), 0)
    ranges = {task.name: task.range for task in check.tasks}
    assert ranges["pong"] == pytest.approx(
        stats.ttest_1samp(GAINS["pong"], 0).confidence_interval()
    )
    assert ranges["flat"] == (None, None)

    page = visit(folder / "out/report.html")
    pong = page.locator(".tasks li", has_text="pong")
    assert "(1.11 to 3.89)" in pong.text_content()
    bar, line = (pong.locator(shape).bounding_box() for shape in (".bar", ".range-line"))
    assert line["x"] < bar["x"] + bar["width"] < line["x"] + line["width"]
    assert page.locator(".range-line").count() == 2
    page.fill("input", "breakout")
    assert page.locator(".claim:visible h3 a").all_inner_texts() == ["It gains."]


def test_the_range_of_a_task_of_trials_is_paired_by_seed(claim):
    ours = across({"a": trial(normal, mean=5), "b": trial(normal, mean=6)})
    base = across({"a": trial(normal, mean=1, sd=0.5), "b": trial(normal, mean=1, sd=0.5)})
    check = claim.measure(ours, base, seeds=12)
    gains = [normal(seed=seed, mean=5) - normal(seed=seed, mean=1, sd=0.5) for seed in check.seeds]
    assert check.tasks[0].range == pytest.approx(stats.ttest_1samp(gains, 0).confidence_interval())


@pytest.mark.parametrize("width", [280, 1100])
def test_the_keyboards_focus_is_never_under_the_search_bar(tmp_path, visit, width):
    rng = np.random.default_rng(0)
    claims = [simulated_claim(f"claim{n}", rng.normal(3, 1, 64)) for n in range(12)]
    (path := tmp_path / "report.html").write_text(pages.report_page(make_record(claims)), "utf-8")
    page = visit(path, viewport={"width": width, "height": 700})
    stops = page.locator(".claim :is(a, summary):visible")
    for index in range(stops.count() - 1, 0, -1):
        # The previous stop is put inside the window but behind the bar, and is then tabbed to.
        stops.nth(index).focus()
        stops.nth(index - 1).evaluate("stop => scrollBy(0, stop.getBoundingClientRect().top - 5)")
        page.keyboard.press("Shift+Tab")
        bar = page.locator(".filters").bounding_box()
        assert page.locator(":focus").bounding_box()["y"] >= bar["y"] + bar["height"]


def test_the_source_page_does_not_overstate(folder, visit):
    text = "It gains. It weighs <!-- claim: size | number -->?<!-- /claim -->. It is quick."
    (folder / "paper.md").write_text(text)
    with Session(source="paper.md", report="out", min_seeds=4, seed=0, verify=False) as session:
        check = session.claim("Gains.", cites="It gains").greater(trial(normal, mean=0.6), 0)
        session.claim("Weighs.", cites="It weighs").measure(recorded([1, 2, 4]), label="size")
        session.claim("Quick.", cites="It is quick").greater(recorded([8, 9, 9.5, 8.7]), 0)
    assert check.stopped_early
    page = visit(folder / "out/source.html")
    cautioned = page.locator(".notes li", has_text="may be exaggerated").locator("a")
    assert cautioned.all_inner_texts() == ["Gains."]

    look = (
        "mark => [getComputedStyle(mark).backgroundColor, getComputedStyle(mark).borderBottomStyle]"
    )
    assert page.locator("mark.measured").evaluate(look) == ["rgba(0, 0, 0, 0)", "dotted"]
    assert page.locator("mark.supported").last.evaluate(look)[1] == "solid"
    assert "does not check the words" in page.locator(".notes li", has_text="Weighs").inner_text()
    assert page.locator(".sample.measured").evaluate(look) == ["rgba(0, 0, 0, 0)", "dotted"]
    key = page.inner_text(".list-of-marks")
    assert "the verdict is unverified" in key
    assert "A dotted number is the record's value" in key
