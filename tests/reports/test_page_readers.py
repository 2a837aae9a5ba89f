"""What a new reader needs of the page, in a real Chromium."""

import re

import numpy as np
import pytest
from msgspec.structs import replace

from experiments import normal
from pytest_claims import metric, recorded, trial
from pytest_claims.record.files import History
from pytest_claims.reports import markdown, pages, plots
from pytest_claims.reports.overview import HistoryOverview
from records import make_record, night, simulated_claim

OURS = trial(normal, mean=0.8, sd=0.02).named("ours", unit="%")
BASE = trial(normal, mean=0.9, sd=0.01).named("base")


@pytest.fixture
def page_of(tmp_path, visit):
    def open_record(record, **options):
        (file := tmp_path / "report.html").write_text(pages.report_page(record), "utf-8")
        return visit(file, **options)

    return open_record


def test_a_summary_without_an_estimate_is_plotted_without_a_mean(claim):
    runs = recorded({"score": np.linspace(0, 1, 200)})
    check = claim.measure(metric(np.std, runs["score"]))
    assert check.is_summary
    assert "mean" in plots.check_plot(check).paths
    assert "mean" not in plots.check_plot(replace(check, estimate=None)).paths


def test_a_size_is_quoted_with_its_level_and_its_plot_has_its_sign(session, claim, page_of):
    check = claim.less(OURS, BASE, alpha=0.05)
    session.close()
    page = page_of(session.record)
    low, high = (f"{-100 * end:.1f}" for end in check.range[::-1])
    assert page.inner_text(".claim .estimate").endswith(f"less (95% range {low} to {high})")
    assert page.text_content(".plot text") == "base minus ours, points"
    assert all(float(tick) >= 0 for _, tick in plots.check_plot(check).y_ticks)
    assert "Each end is wrong at most 5% of the time" in page.text_content(".claim dl")
    assert "very probably" not in page.content()


def test_independent_samples_are_named_and_equal_counts_no_seeds(session, claim, page_of):
    claim.greater(recorded([5, 6, 7]).named("new"), recorded([1, 2, 3]).named("old"), alpha=0.05)
    claim.equal(trial(normal), 0, within=0.6, max_seeds=500)
    session.close()
    page = page_of(session.record)
    assert {"new", "old"} < set(page.locator(".plot >> nth=0 >> text").all_text_contents())
    assert "met the margin" not in page.inner_text(".claim")


def test_a_table_is_shown_and_copied(session, claim, page_of):
    table = claim.table({"<b>_&": {"x": OURS}, "base": {"x": BASE}}, seeds=5)
    session.close()
    page = page_of(session.record, viewport={"width": 360, "height": 800})
    assert page.locator("tbody th").all_inner_texts() == ["<b>_&", "base"]
    assert (page.locator("td b").count(), page.locator(".plot").count()) == (1, 0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.evaluate("document.body.append(document.createElement('textarea'))")
    for name, text in {"Markdown": table.to_markdown(), "LaTeX": table.to_latex()}.items():
        page.click(f"text=Copy as {name}")
        page.fill("textarea", "")
        page.keyboard.press("Control+V")
        assert page.input_value("textarea") == text


def test_errors_skips_and_noise_come_first(page_of):
    broken, skipped, noisy = (simulated_claim(n, np.arange(20.0) + 50) for n in ("a", "b", "c"))
    broken = replace(broken, verdict="error", outcome="failed", message="KeyError: 'loss'\nmore")
    skipped = replace(skipped, verdict=None, outcome="skipped", message="no GPU", checks=[])
    noisy.checks = [replace(noisy.checks[0], verified=False, unverified_cause="noise")]
    record = make_record([broken, skipped, noisy])
    page = page_of(record)
    assert page.inner_text("#claim-a").startswith("This claim could not be run: KeyError: 'loss'")
    assert "not repeatable" in page.inner_text("#claim-c h3")
    assert "Skipped: no GPU" in markdown.render(record)


def test_search_finds_other_spellings_and_errors_and_shows_them(page_of):
    claims = [simulated_claim(f"claim{n}", np.arange(20.0) + 50) for n in range(30)]
    claims[5].statement = "Normalisation of colours helps imbalanced classes."
    claims[25] = replace(claims[25], verdict="error", outcome="failed", message="CUDA is missing")
    page = page_of(make_record(claims))
    for words, found in {"normalization color unbalanced": "claim5", "cuda": "claim25"}.items():
        page.goto(page.url.partition("#")[0] + "#claim-claim29")
        page.wait_for_selector("#claim-claim29")  # the second time, the address is the same
        page.wait_for_timeout(100)
        page.fill("input", words)
        assert page.locator(".claim:visible").get_attribute("id") == f"claim-{found}"
        assert 0 < page.locator(".claim:visible").bounding_box()["y"] < 300
    assert page.is_hidden("#filtered")
    page.emulate_media(media="print")
    assert '"cuda": 29 of 30 claims are hidden' in page.locator("#filtered:visible").inner_text()


def test_the_night_on_which_a_claim_went_red(tmp_path, visit):
    nights = [night(n, a=-3 if n > 17 else 3) for n in range(20)]
    for record in nights[18:]:
        record.claims[0].checks = [replace(record.claims[0].checks[0], sides=["other()", "0"])]
    file = tmp_path / "history.html"
    file.write_text(pages.history_page(HistoryOverview(History(nights, []))), "utf-8")
    page = visit(file)
    page.focus(".nights [role=slider]")
    page.keyboard.press("ArrowLeft")
    assert re.search(
        r"refuted, .*95% range.*experiment: a\(\) -> other", page.inner_text(".reading")
    )
    assert (
        page.evaluate("getComputedStyle(document.querySelector('h2')).color") == "rgb(179, 38, 30)"
    )
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert "a: experiment: a() -> other()" in page.locator("#runs li:visible").nth(1).inner_text()


def test_a_docstrings_parameters_are_filled_in(project):
    project.write('''
        @pytest.mark.parametrize(("mean", "fn"), [(3.14159, normal)])
        def test_it(claim, mean, fn):
            """{fn} is near {mean:.2f}, in {x} and {0, 1}."""
            claim.greater(trial(fn, mean=mean), 0)
    ''')
    assert "normal is near 3.14, in {x} and {0, 1}. normal(" in project.run().text
