"""The history's page, in a real Chromium."""

import pytest
from msgspec.structs import replace

from pytest_claims.record.files import History
from pytest_claims.reports import pages
from pytest_claims.reports.overview import HistoryOverview
from records import make_record, night

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
RED_DAYS = (3, 9, 15, 21, 45, 46)
DAYS = [day for day in range(80) if not 30 <= day < 40]  # 70 nights


def night_of(day):
    """The second check turns red on the 15th of March, and the first ends in an error once."""
    first, second, known = night(day, a=-3 if day in RED_DAYS else 3, b=3, known=-3).claims
    if day >= 73:
        second = night(day, b=-3).claims[0]
        second.checks = [replace(second.checks[0], max_seeds=20)]
    if day == 60:
        first.verdict, first.outcome = "error", "failed"
        lost = {"estimate": None, "values": [], "seeds": []}
        first.checks = [replace(first.checks[0], verdict="error", error="KeyError: 'x'", **lost)]
    if second.outcome == "failed":
        first.verdict, first.outcome = second.verdict, "failed"
    first.checks.append(replace(second.checks[0], key="a#2"))
    known.outcome, known.expect_refuted = "xfailed", "It never held."
    return make_record([first, known], day, day)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    page = pages.history_page(HistoryOverview(History(list(map(night_of, DAYS)), [])))
    file = tmp_path_factory.mktemp("page") / "history.html"
    file.write_text(page, "utf-8")
    return file


def reading(page, trend=1):
    return page.inner_text(f"#trend-{trend} .reading")


def test_a_link_leads_to_the_night_on_which_its_own_check_went_red(path, visit):
    page = visit(path)
    assert page.inner_text("h2") == "Red now"
    assert page.locator("#red-now li").all_inner_texts()[0].startswith("a holds. (check 2)")
    page.click("#red-now a")
    assert reading(page, 2).startswith("2026-03-15 03:00 UTC: refuted")
    assert "the budget, max_seeds 64 -> 20" in reading(page, 2)
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowLeft")
    assert reading(page, 2).startswith("2026-03-14 03:00 UTC: supported")
    assert reading(page, 1).startswith("2026-03-21 03:00 UTC: supported")


def test_every_red_streak_is_under_its_plot(path, visit):
    page = visit(path)
    streaks = page.locator("#trend-1 .turn").all_inner_texts()
    days = [text.partition(" from 2026-")[2][:5] for text in streaks]
    assert days == ["01-04", "01-10", "01-16", "01-22", "02-15", "03-02"]


def test_time_is_the_axis_and_a_gap_shows(path, visit):
    page = visit(path)
    dots = page.get_attribute("#trend-3 .value", "d").split("M")[1:]
    pixels = [float(dot.split()[0]) for dot in dots]
    one_day = (pixels[-1] - pixels[0]) / 79
    assert [round((pixel - pixels[0]) / one_day) for pixel in pixels] == DAYS
    gap, plot = (page.locator(f"#trend-3 {name}").bounding_box() for name in (".gap", "svg"))
    assert gap["width"] * 380 / plot["width"] == pytest.approx(10 * one_day, abs=1)
    assert "no full run in the 10 days between 2026-01-30 and 2026-02-10" in page.inner_text("main")


def test_any_night_is_a_few_keys_away(path, visit):
    page = visit(path)
    page.focus("#trend-1 [role=slider]")
    read = []
    for key in ("Home", "PageDown", "PageDown", "ArrowRight", "End", "PageUp", "PageUp"):
        page.keyboard.press(key)
        read.append(reading(page)[5:10])
    assert read == ["01-01", "01-04", "01-05", "01-06", "03-21", "03-03", "03-02"]
    assert page.get_attribute(":focus", "aria-valuetext") == reading(page)
    assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
    page.keyboard.press("Tab")  # the buttons are not in the way to the next plot
    assert page.locator("#trend-1 button:focus").count() == 0


def test_a_finger_gets_near_a_night_and_the_buttons_reach_it(path, visit):
    page = visit(path, **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.locator("#trend-1 .no-value").tap(force=True)
    assert reading(page).startswith("2026-03-02 03:00 UTC: error, KeyError: 'x' (")
    read = []
    for name in ("Next night", "Previous event", "Previous event", "Previous night"):
        button = page.locator("#trend-1").get_by_role("button", name=name)
        assert min(button.bounding_box()[side] for side in ("width", "height")) >= 44
        button.tap()
        read.append(reading(page)[5:10])
    assert read == ["03-03", "03-02", "02-17", "02-16"]


def test_pointing_into_a_gap_picks_the_nearest_night(path, visit):
    page = visit(path)
    page.locator("#trend-1 .gap").hover(position={"x": 2, "y": 40}, force=True)
    assert reading(page).startswith("2026-01-30")


def test_a_drift_is_one_bar_and_its_link_picks_the_night_that_flagged_it(tmp_path, visit):
    nights = [night(day, a=9 - max(day - 20, 0) / 10) for day in DAYS]
    file = tmp_path / "history.html"
    file.write_text(pages.history_page(HistoryOverview(History(nights, []))), "utf-8")
    page = visit(file, **PHONE)
    assert page.locator("#effects-that-drifted p").count() == 1
    assert page.get_attribute("#trend-1 .drift.unsure", "d").count("M") == 1
    page.tap("#effects-that-drifted a")
    assert "a drift was flagged" in reading(page)
    assert f"was flagged on {reading(page)[:10]}" in page.inner_text("#effects-that-drifted")


def test_findings_ranges_and_failures_are_marked(path, visit):
    page = visit(path)
    assert page.inner_text("#trend-3 .badge") == "finding"
    assert page.get_attribute("#trend-1 .nightly", "d").count("M") == 69  # an error has no range
    assert page.get_attribute("#trend-1 .red", "d").count("M") == len(RED_DAYS)
    assert page.locator("#trend-3 .red").count() == 0
    page.click("#runs summary")
    assert "refuted a holds." in page.inner_text("#runs li")
