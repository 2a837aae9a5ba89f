"""Results in their names and units."""

import math

import pytest

from harness import HOLDS, ROOT
from pytest_claims import ClaimError, trial
from pytest_claims.record.files import load
from pytest_claims.reports import markdown, pages, plots, sentences, words


def around(*, seed, mean, sd=0.0):
    """Seeds 0 to 7 have exactly this mean and spread, and later ones stay close to the mean."""
    steps = (-1) ** seed * (seed // 2 * 2 + 1) if seed < 8 else 1 / seed
    return mean + sd * steps / 21**0.5


def q(mean, sd, name=None, unit=None):
    quantity = trial(around, mean=mean, sd=sd)
    return quantity.named(name, unit) if name else quantity


OURS, BASE = q(0.928, 0.004, "ours", "%"), q(0.897, 0.001, "base")
CASES = {
    "ours 92.8%, base 89.7%: 3.1 points more (95% range 2.8 to 3.4), 8 seeds; "
    "claimed: over 1 point more": (lambda claim: claim.greater(OURS, BASE, by=0.01)),
    "base 89.7%, ours 92.8%: 3.1 points less (95% range 2.8 to 3.4), 8 seeds; "
    "claimed: at most 5 points less": (lambda claim: claim.greater(BASE, OURS, by=-0.05)),
    "ours - base 3.1 points (95% range 2.8 to 3.4), 8 seeds; claimed: above 1 point": (
        lambda claim: claim.greater(OURS - BASE, 0.01)
    ),
    "ours 92.8% (95% range 92.4 to 93.2), 8 seeds; claimed: above 90%": (
        lambda claim: claim.greater(OURS, 0.85, by=0.05)
    ),
    "ours 92.8% (95% range 92.5 to 93.1), 9 seeds; claimed: below 95%": lambda claim: claim.greater(
        0.95, OURS
    ),
    "kept x0.500 (95% range 0.496 to 0.504), 8 seeds; claimed: between x0.25 and x1": (
        lambda claim: claim.equal(q(0.5, 0.005, "kept").log(), math.log(0.5), within=math.log(2))
    ),
    "p95 120 ms, old 200 ms: 80.0 ms less (95% range 78.2 to 81.8), 8 seeds; claimed: less": (
        lambda claim: claim.less(q(120, 3, "p95", "ms"), q(200, 1, "old"))
    ),
    "around(mean=5, sd=1) = 5.00 (95% range 4.23 to 5.77), 9 seeds; claimed: above 0": (
        lambda claim: claim.greater(q(5, 1), 0)
    ),
    "ours above base on 11 of 11 seeds (95% range 72% to 100%); on average 92.8% against 89.7%: "
    "3.1 points more (95% range 2.9 to 3.3); claimed: on over 50% of seeds": lambda claim: (
        claim.usually(OURS > BASE, 0.5)
    ),
    "ours at least 90% on 11 of 11 seeds (95% range 72% to 100%); on average 92.8% "
    "(95% range 92.6 to 93.0); claimed: on over 50% of seeds": lambda claim: claim.usually(
        OURS >= 0.9, 0.5
    ),
    "ours 92.8% (95% range 91.7 to 93.9), 2 seeds; claimed: 93% within 0.5 points": (
        lambda claim: claim.reproduces(OURS, 0.93, seeds=[0, 1], within=0.005)
    ),
}


@pytest.mark.parametrize("expected", CASES)
def test_a_result_reads(claim, expected):
    assert sentences.brief(CASES[expected](claim)) == expected


def test_a_name_changes_no_key_and_no_number(session):
    plain, named = (
        session.claim("It holds.", key=key).greater(a, b, by=0.01)
        for key, (a, b) in {"plain": (q(0.928, 0.004), q(0.897, 0.001)), "n": (OURS, BASE)}.items()
    )
    assert (plain.sides, plain.values, plain.region) == (named.sides, named.values, named.region)
    assert (named.names, named.unit) == (["ours", "base"], "%")


def test_a_name_is_text():
    with pytest.raises(ClaimError, match="named takes a name and a unit as text, not 200"):
        OURS.named(200)


def test_a_plot_is_in_the_unit_and_shows_the_value_against_a_constant(claim):
    plot = plots.check_plot(claim.greater(0.95, OURS))
    (lowest_y, lowest), *_, (highest_y, highest) = plot.y_ticks
    assert (plot.y_label, lowest_y > highest_y) == ("ours, %", True)
    assert 90 <= float(lowest) < 92.8 < float(highest) <= 96


def test_what_goes_beyond_the_source_is_no_finding(session):
    session.claim("Said.", expect_refuted="No.").greater(BASE, OURS)
    session.claim("Unsaid.", expect_refuted="No.", beyond="Ours.").greater(BASE, OURS)
    session.claim("Main.", headline=True).greater(OURS, BASE)
    session.close()
    record = session.record
    assert words.tally(record) == "1 supported, 1 finding; beyond the source, 1 ruled out"
    text = markdown.render(record)
    assert text.index("## Headline") < text.index("Main.") < text.index("## Findings")
    findings = text.partition("## Findings")[2].partition("##")[0]
    assert ("**Said.** No. Measured: base 89.7%" in findings, "Unsaid" in findings) == (True, False)
    assert record.passed


def test_a_record_of_the_first_release_is_drawn():
    record = load(ROOT / "tests/data/format-1.json")
    page, text = pages.report_page(record), markdown.render(record)
    for claim in record.claims:
        assert f'id="{words.anchor(claim)}"' in page
        assert markdown.escaped(words.title(claim)) in text
    assert page.count('<svg class="plot"') == sum(
        bool(c.numbers) for e in record.claims for c in e.checks
    )


def test_the_title_the_order_and_what_is_left_out(project, mode):
    project.write('"""Our paper."""', "paper/__init__.py", prelude="")
    project.write(f"pytestmark = pytest.mark.claim_order(2){HOLDS}", "paper/test_a.py")
    costly = f"@pytest.mark.claim_left_out('too slow'){HOLDS.replace('holds', 'costly')}"
    project.write(f"pytestmark = pytest.mark.claim_order(1){HOLDS}{costly}", "paper/test_b.py")
    run = project.run(*mode)
    assert [claim["key"][:6] for claim in run.record["claims"]] == ["test_b", "test_a"]
    assert run.record["run"]["title"] == "Our paper"
    assert "Left out 1 claim: too slow test_costly" in run.text
    assert "partial" not in run.text
    page = (project.path / "claims-report/report.html").read_text()
    assert "<li>The mean is positive.</li>" in page.partition('id="left-out"')[2]
    assert project.run(*mode, "-o", "claims_title=Table 2").record["run"]["title"] == "Table 2"


def test_the_count_of_single_seeds_names_the_ties(claim):
    check = claim.greater(trial(lambda seed: 0 if seed < 5 else seed - 7.5), 0, seeds=30)
    assert sentences.sentence_on_single_results(check).endswith(
        "22 of 30 seeds met the margin, and 5 tied with it."
    )
