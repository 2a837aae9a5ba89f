"""How much a run prints."""

import re

from pytest_claims.plugin import progress

MANY = '''
@pytest.mark.parametrize("n", range(40))
def test_many(claim, n):
    """Claim number {n} holds."""
    claim.greater(trial(normal, mean=9), 0)

@pytest.mark.headline
@pytest.mark.claim_setting("Synthetic numbers.")
@pytest.mark.parametrize("n", range(30))
def test_main(claim, n):
    """Headline number {n} holds."""
    for margin in range(3):
        claim.greater(trial(normal, mean=9), margin)

@pytest.mark.claim_left_out("too slow")
@pytest.mark.parametrize("n", range(300))
def test_later(claim, n):
    pass

def test_false(claim):
    """It is negative."""
    claim.less(trial(normal, mean=9), 0)
'''


def test_a_large_run_shows_the_headlines_and_what_failed(project):
    project.write(MANY)
    green = project.run("-k", "not false")
    assert len(green.output.splitlines()) <= 60
    for text in ("Headline number 0", "and 2 more checks", "Passed: 70 supported", "report.html"):
        assert text in green.text
    assert "Claim number" not in green.text
    assert "Left out 300 claims: too slow" in green.text
    assert "Needs attention refuted It is negative." in project.run("-k", "not main").text


def test_verbose_and_small_runs_show_every_claim(project):
    project.write(MANY)
    verbose = project.run("-v").text
    assert len(re.findall(r"supported \w+ number \d+ holds", verbose)) == 70
    assert ("Rests on: Synthetic numbers." in verbose, "test_later[299]" in verbose) == (True, True)
    assert project.run("-k", "many and 3 and not 2 and not 1").text.count("Claim number") == 9
    assert "Rests on: Synthetic numbers." in project.run("-k", "main and 29").text
    for name in ("report.md", "report.html"):
        assert "Synthetic numbers." in (project.path / "claims-report" / name).read_text()


def test_a_log_of_ten_minutes_has_few_lines_of_progress():
    waits = progress.log_waits(is_verbose=False)
    first = [next(waits) for _ in range(20)]
    assert sum(first[:5]) > 600 > max(first)
