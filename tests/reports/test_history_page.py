"""The history's page, in a real Chromium."""

import pytest
from msgspec.structs import replace

from pytest_claims.record.files import History
from pytest_claims.reports import pages
from pytest_claims.reports.overview import HistoryOverview
from records import night


@pytest.fixture
def path(tmp_path):
    nights = [night(n, a=-3 if n == 1 or n >= 7 else 3, known=-3) for n in range(10)]
    for record in nights:
        record.claims[1].outcome, record.claims[1].expect_refuted = "xfailed", "It never held."
    nights[4].claims[0] = replace(nights[4].claims[0], verdict="error", outcome="failed", checks=[])
    page = pages.history_page(HistoryOverview(History(nights, [])))
    (file := tmp_path / "history.html").write_text(page, "utf-8")
    return file


def test_the_start_of_a_later_streak_from_the_text_and_by_keyboard(path, visit):
    page = visit(path)
    assert page.inner_text("h2") == "Red now"
    assert "Red since 2026-01-08" in page.inner_text("#red-now")
    page.click("#red-now a")
    page.keyboard.press("Tab")
    read = []
    for _ in range(3):
        page.keyboard.press("ArrowLeft")
        read.append(page.inner_text(":target .reading").split(",")[0])
    assert read[1:] == ["2026-01-08 03:00 UTC: refuted", "2026-01-07 03:00 UTC: supported"]


@pytest.mark.parametrize("how", ["hover", "tap"])
def test_an_error_is_a_column_and_no_value(path, visit, how):
    page = visit(path, has_touch=True)
    getattr(page.locator("#trend-1 .no-value"), how)(force=True)
    assert page.inner_text("#trend-1 .reading").startswith("2026-01-05 03:00 UTC: error (")
    assert page.get_attribute("#trend-1 .value", "d").count("M") == 9


def test_findings_ranges_and_failures_are_marked(path, visit):
    page = visit(path)
    assert page.inner_text("#trend-2 .badge") == "finding"
    assert page.get_attribute("#trend-1 .nightly", "d").count("M") == 9
    assert "refuted a holds." in page.inner_text("#runs li")
