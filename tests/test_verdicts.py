"""Verbs, verdicts and marks, through real runs."""

import re

import pytest

from harness import HOLDS

SUITE = '''
def test_greater(claim):
    """The mean is above 1.

    This paragraph is not part of the statement.
    """
    result = claim.greater(trial(normal, mean=4), 0.5, by=1)
    assert result.interval[0] > 1

def test_less(claim):
    claim.less(trial(normal), trial(normal, mean=3, sd=2), by=0.5)

def test_equal(claim):
    claim.equal(trial(normal), 0, within=1)

def test_usually(claim):
    claim.usually(trial(normal) < 10, share=0.75)

def test_bounded(claim):
    claim.greater(trial(normal, mean=0.8, sd=0.01), 0, by=0.4, bounds=(0, 1))

def test_reproduces(claim):
    claim.reproduces(trial(lambda seed: seed), 4.4, seeds=[1, 9, 2], within=0.4)

def test_not_reproduced(claim):
    claim.reproduces(trial(lambda seed: seed), 2.5, within=0.4)

def test_refuted(claim):
    """The mean is above 3."""
    claim.greater(trial(normal), 3)

def test_inconclusive(claim):
    claim.greater(trial(normal, mean=0.4), 0, max_seeds=30)

def test_on_the_boundary(claim):
    claim.greater(trial(lambda seed: (-1) ** seed), 0)

@pytest.mark.expect_refuted("It is 0.")
def test_finding(claim):
    claim.greater(trial(normal), 3)

@pytest.mark.expect_refuted("It is 0.")
def test_outdated(claim):
    claim.less(trial(normal), 3)

@pytest.mark.expect_refuted("It is 0.")
def test_undecided_finding(claim):
    claim.greater(trial(normal), 0, max_seeds=8)

@pytest.mark.skip(reason="no GPU")
def test_skipped(claim):
    pass

@pytest.mark.xfail
def test_xfailed(claim):
    claim.greater(trial(normal), 3)

def test_asks_late(request):
    request.getfixturevalue("claim").less(trial(normal), 3)

class TestGroup:
    @pytest.mark.claim_key("pinned")
    @pytest.mark.parametrize("mean", [2, 3])
    def test_two_checks(self, claim, mean):
        claim.greater(trial(normal, mean=mean), 0)
        claim.less(trial(normal, mean=mean), 9, label="upper")

@pytest.mark.parametrize("claim", ["insurance"])
def test_not_ours(claim):
    assert claim == "insurance"
'''

EXPECTED = {
    "greater": ("supported", "passed"),
    "less": ("supported", "passed"),
    "equal": ("supported", "passed"),
    "usually": ("supported", "passed"),
    "bounded": ("supported", "passed"),
    "reproduces": ("supported", "passed"),
    "not_reproduced": ("refuted", "failed"),
    "refuted": ("refuted", "failed"),
    "inconclusive": ("inconclusive", "failed"),
    "on_the_boundary": ("inconclusive", "failed"),
    "finding": ("refuted", "xfailed"),
    "outdated": ("supported", "failed"),
    "undecided_finding": ("inconclusive", "failed"),
    "skipped": (None, "skipped"),
    "xfailed": ("refuted", "xfailed"),
    "two_checks[2]": ("supported", "passed"),
    "two_checks[3]": ("supported", "passed"),
    "asks_late": ("supported", "passed"),
}


@pytest.fixture
def suite(project, runs, mode):
    if mode not in runs:
        project.write(SUITE)
        runs[mode] = project.run(*mode)
    return runs[mode]


def test_verdicts_and_outcomes_in_the_order_of_the_file(suite):
    found = [(name, (c["verdict"], c["outcome"])) for name, c in suite.claims.items()]
    assert found == list(EXPECTED.items())


def test_the_record_has_the_promised_fields(suite, mode):
    run, claim = suite.record["run"], suite.claims["greater"]
    assert (suite.record["format"], run["seed"], run["complete"]) == (1, 0, True)
    assert (run["workers"], run["partial"]) == (2 if mode else 1, False)
    assert run["environment"]["versions"]["pytest"] == pytest.__version__
    assert (claim["statement"], claim["key"]) == ("The mean is above 1.", "test_it::test_greater")
    (check,) = claim["checks"]
    assert (check["verb"], check["region"], check["alpha"]) == ("greater", [1, None], 0.001)
    assert check["seeds"] == list(range(len(check["values"])))
    assert check["estimate"] == pytest.approx(sum(check["values"]) / len(check["values"]))
    assert check["means"] == pytest.approx([check["estimate"] + 0.5, 0.5])
    assert suite.claims["less"]["checks"][0]["region"] == [None, -0.5]
    assert suite.values("usually") == [1] * 26
    assert suite.values("reproduces") == [1, 9, 2]
    keys = [check["key"] for check in suite.claims["two_checks[2]"]["checks"]]
    assert keys == ["pinned[2]#1", "pinned[2]#upper"]
    alphas = [check["alpha"] for claim in suite.claims.values() for check in claim["checks"]]
    assert run["error_bound"] == pytest.approx(sum(alphas))


def test_a_failure_is_a_sentence(suite):
    number = r"-?[\d.]+"
    interval = rf"\[{number} {number} {number}\]"
    assert re.search(rf"Refuted: Over \d+ seeds, the mean difference is {interval}; ", suite.text)
    assert "Repeat it with: pytest test_it.py::test_refuted --claims-seed=0" in suite.text
    assert re.search(
        rf"refuted The mean is above 3\. {interval}, claimed above 0, \d+ seeds", suite.text
    )
    assert "pytest_claims/" not in suite.output
    assert "mark is out of date" in suite.claims["outdated"]["message"]
    assert re.search(r"About \d+ more seeds", suite.claims["inconclusive"]["message"])
    assert "sits on the boundary" in suite.claims["on_the_boundary"]["message"]


def test_junit_carries_the_numbers(suite):
    case = suite.junit.find(".//testcase[@name='test_refuted']")
    found = {p.get("name"): p.get("value") for p in case.iter("property")}
    check = suite.claims["refuted"]["checks"][0]
    assert found["verdict"] == "refuted"
    assert [float(found[f"check1.{end}"]) for end in ("low", "high")] == check["interval"]
    assert int(found["check1.seeds"]) == len(check["seeds"])


def test_allowed_inconclusive_exits_0_but_hides_no_later_check(project, mode):
    project.write("""
        def test_open(claim):
            claim.greater(trial(normal), 0, max_seeds=8)

        def test_then_refuted(claim):
            claim.greater(trial(normal), 0, max_seeds=8)
            claim.greater(trial(normal), 5)
    """)
    run = project.run(*mode, "--claims-allow-inconclusive", "-k", "open")
    assert (run.code, run.verdicts) == (0, {"open": "inconclusive"})
    assert "1 inconclusive" in (project.path / "claims-report/report.md").read_text()
    run = project.run(*mode, "--claims-allow-inconclusive")
    assert (run.code, run.verdicts["then_refuted"]) == (1, "refuted")


def test_the_command_line_beats_the_check_which_beats_the_configuration(project):
    project.pytester.makeini(
        "[pytest]\nclaims_alpha = 0.02\nclaims_max_seeds = 30\nclaims_seed = 4"
    )
    project.write("""
        def test_it(claim):
            claim.less(trial(normal), 9)
            claim.less(trial(normal), 9, alpha=0.01, max_seeds=20)
    """)

    def limits(*args):
        run = project.run(*args)
        checks = run.claims["it"]["checks"]
        return run.record["run"]["seed"], [(c["alpha"], c["max_seeds"]) for c in checks]

    assert limits() == (4, [(0.02, 30), (0.01, 20)])
    forced = limits("--claims-alpha=0.03", "--claims-max-seeds=40", "--claims-seed=0")
    assert forced == (0, [(0.03, 40), (0.03, 40)])


def test_a_random_block_is_printed_and_the_same_on_all_workers(project):
    project.write(HOLDS + HOLDS.replace("test_holds", "test_again"))
    run = project.run("-n", "2", "--claims-seed=random")
    block = run.record["run"]["seed"]
    assert block != 0
    assert f"Seed block {block}." in run.text
    assert run.values("holds") == run.values("again")
    assert project.run(f"--claims-seed={block}").evidence == run.evidence


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--claims-seed=abc"], "--claims-seed takes a non-negative integer or the word random"),
        (["--claims-seed=-1"], "--claims-seed takes a non-negative integer"),
        (["--claims-alpha=nan"], "--claims-alpha takes a number above 0"),
        (["--claims-max-seeds=3", "-n", "2"], "--claims-max-seeds takes an integer from 8"),
        (["--claims-replay=x"], "--claims-replay takes one seed"),
        (["-o", "claims_alpha=0,05"], "claims_alpha takes a number above 0 and below 0.5, such as"),
        (["-o", "claims_reuse=perhaps"], "claims_reuse takes true or false"),
    ],
)
def test_a_bad_option_is_a_usage_error(project, args, message):
    run = project.run(*args, agree=False)
    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert message in run.text


@pytest.mark.parametrize("table", ["tool.pytest", "tool.pytest.ini_options"])
def test_toml_settings_may_be_numbers(project, table):
    (project.path / "tox.ini").unlink()
    project.pytester.makepyprojecttoml(f"[{table}]\nclaims_alpha = 0.02\nclaims_reuse = true")
    project.write(HOLDS)
    assert project.run().claims["holds"]["checks"][0]["alpha"] == 0.02


def test_a_project_without_claims_sees_nothing(project, mode):
    project.write(
        "import sys\ndef test_light():\n    assert not {'numpy', 'msgspec'} & set(sys.modules)",
        prelude="",
    )
    run = project.run(*mode, "-q", agree=False)
    assert run.code == 0
    assert "claim" not in run.output.replace(str(project.path), "")
    assert not list(project.path.glob("*claims*"))


def test_a_selection_is_partial(project):
    project.write(HOLDS + HOLDS.replace("test_holds", "test_again"))
    project.write(HOLDS, "test_other.py")
    for args in (["-k", "again"], ["test_it.py"], ["test_other.py::test_holds"]):
        assert project.run(*args).record["run"]["partial"]


def test_last_failed_reruns_only_the_red_claim(project):
    project.write(HOLDS + "def test_red(claim):\n    claim.less(trial(normal), -3)")
    project.run()
    assert project.run("--lf").verdicts == {"red": "refuted"}


def test_listing_tests_leaves_the_reports_alone(project):
    project.write(HOLDS)
    before = project.run().record
    assert project.run("--collect-only", agree=False).record == before


def test_claims_that_would_share_a_key_do_not(project):
    project.write(HOLDS, "a/test_it.py")
    project.write(HOLDS, "b/test_it.py")
    claims = project.run("--import-mode=importlib").record["claims"]
    assert len({claim["checks"][0]["key"] for claim in claims}) == 2
