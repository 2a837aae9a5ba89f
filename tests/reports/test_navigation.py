"""Finding one's way in the page, in a real Chromium: links, the filter, copying and printing."""

import numpy as np
import pytest
from msgspec.structs import replace

from pytest_claims.reports import pages
from records import make_record, simulated_claim

ODD_KEY = "test_x::test_it[50, 100% é/#?]"


def claims(count=40):
    rng = np.random.default_rng(0)
    found = [simulated_claim(f"claim{n}", rng.normal(3, 1, 64)) for n in range(count)]
    for number, claim in enumerate(found):
        claim.section, claim.command = f"Part {number // 10}", f"pytest -k '{claim.key}'"
    found[3].marks, found[30].key, found[30].marks = ["headline"], ODD_KEY, ["headline"]
    finding = simulated_claim("Shifts", rng.normal(-3, 1, 64))
    finding.outcome, finding.expect_refuted = "xfailed", "The digits are centred."
    return [*found, finding]


@pytest.fixture
def path(tmp_path):
    (file := tmp_path / "report.html").write_text(pages.report_page(make_record(claims())), "utf-8")
    return file


def wait_until_at_the_top(page, statement):
    page.wait_for_function(
        """statement => {
            const target = document.querySelector(":target"), box = target?.getBoundingClientRect();
            const bar = document.querySelector(".filters").getBoundingClientRect().bottom;
            const isInView = box?.height && box.top >= bar && box.top < 150;
            return isInView && target.innerText.includes(statement);
        }""",
        arg=statement,
        timeout=5000,
    )


def shown(page):
    return page.locator(".claim:visible h3 a").all_text_contents()


def test_a_link_survives_a_reload_and_a_new_claim(path, visit):
    page = visit(path)
    page.click("#headlines >> text=claim30")
    wait_until_at_the_top(page, "claim30")
    page.reload()
    wait_until_at_the_top(page, "claim30")
    newcomer, link = simulated_claim("new", np.arange(20.0) + 50), page.url
    path.write_text(pages.report_page(make_record([newcomer, *claims()])), "utf-8")
    page.goto("about:blank")
    page.goto(link)
    wait_until_at_the_top(page, "claim30")


def test_a_link_leads_past_the_filter_and_so_does_back(path, visit):
    page = visit(path)
    for _ in range(2):  # the second time, the address does not change
        page.fill("input", "claim12")
        page.click("#headlines >> text=claim30")
        wait_until_at_the_top(page, "claim30")
    page.fill("input", "claim12")
    page.click(".claim:visible h3 a")
    wait_until_at_the_top(page, "claim12")
    page.go_back()
    wait_until_at_the_top(page, "claim30")


def test_the_contents_lead_to_a_filtered_section(path, visit):
    page = visit(path)
    page.select_option("select", "finding")
    page.click("nav >> text=Part 2")
    wait_until_at_the_top(page, "claim20")


def test_search_and_filter(path, visit):
    page = visit(path)
    page.fill("input", "CENTR dig")
    assert (shown(page), page.inner_text("output")) == (["Shifts holds."], "1 of 41")
    assert page.is_hidden("#no-match")
    page.fill("input", "entred")
    assert (shown(page), page.is_visible("#no-match")) == ([], True)
    page.fill("input", "holds")
    page.select_option("select", "supported")
    assert len(shown(page)) == 40


def test_a_command_is_copied(path, visit):
    page = visit(path)
    page.click(".claim >> text=Repeat this claim")
    page.click(".claim button")
    page.focus("input")
    page.keyboard.press("Control+V")
    assert page.input_value("input").strip() == "pytest -k 'claim0'"


def test_an_outdated_mark_is_not_green(tmp_path, visit):
    sound, outdated = claims()[:2]
    outdated.expect_refuted, outdated.outcome = "It was false once.", "failed"
    (file := tmp_path / "r.html").write_text(
        pages.report_page(make_record([sound, outdated])), "utf-8"
    )
    page = visit(file)
    assert page.locator("header .badge").all_inner_texts() == ["1 supported", "1 outdated"]
    assert page.locator("#attention .supported, #claim-claim1 .supported").count() == 0


def test_in_print_a_claim_fits_a_page_and_badges_need_no_background(tmp_path, visit):
    long, red = claims()[0], simulated_claim("red", np.arange(20.0) - 50)
    long = replace(long, checks=long.checks * 8)
    (file := tmp_path / "r.html").write_text(pages.report_page(make_record([long, red])), "utf-8")
    page = visit(file, viewport={"width": 720, "height": 1000}, color_scheme="dark")
    page.emulate_media(media="print")
    for card in page.locator(".claim").all():
        assert card.evaluate("card => getComputedStyle(card).breakInside") == "avoid"
        assert card.bounding_box()["height"] < 950
    ink = page.locator(".claim .refuted").first.evaluate("badge => getComputedStyle(badge).color")
    assert ink == "rgb(179, 38, 30)"
