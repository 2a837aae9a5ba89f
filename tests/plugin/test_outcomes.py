"""From a claim's verdict and marks to pytest's outcome, the record and JUnit."""

import re

import pytest

# name: (verdict, outcome, words of the message...), in the order of programs/outcomes.py
EXPECTED = {
    "greater": ("supported", "passed"),
    "refuted": ("refuted", "failed"),
    "inconclusive": ("inconclusive", "failed", "more seeds"),
    "finding": ("refuted", "xfailed"),
    "outdated": ("supported", "failed", "mark is out of date"),
    "undecided_finding": ("inconclusive", "failed"),
    "skipped": (None, "skipped"),
    "xfailed": ("refuted", "xfailed"),
    "two_checks[2]": ("supported", "passed"),
    "two_checks[3]": ("supported", "passed"),
    "nan": ("error", "failed", "seed 3", "--claims-replay=3"),
    "raises": ("error", "failed", "own words", "seed 5", "--claims-replay=5"),
    "raises_when_marked": ("error", "failed", "own words"),
    "raises_under_xfail": ("error", "failed", "own words"),
    "exits": ("error", "failed", "SystemExit"),
    "experiment_lacks_a_package": (None, "skipped"),
    "map_raises": ("error", "failed", "TypeError", "--claims-replay=0"),
    "asserted": ("error", "failed", "neither true nor false"),
    "no_check": ("error", "failed", "makes no check"),
    "caught": ("refuted", "failed"),
    "caught_error": ("error", "failed", "test caught"),
    "caught_then_skipped": ("refuted", "failed"),
    "in_a_subtest": ("refuted", "failed"),
    "assert_afterwards": ("error", "failed"),
    "fixture_fails": ("error", "failed", "in a fixture"),
    "setup_fails": ("error", "failed", "in a fixture"),
    "teardown_fails": ("error", "failed", "in a teardown"),
    "marked_two_checks": ("error", "failed", "exactly one"),
    "marked_two_refuted": ("error", "failed", "exactly one"),
    "marked_no_reason": ("error", "failed", "needs a reason"),
    "marked_in_a_loop_of_one": ("refuted", "xfailed"),
    "marked_second_in_a_helper": ("error", "failed", "exactly one"),
    "marked_then_asserts": ("refuted", "xfailed"),
    "failed_subtest": ("error", "failed", "subtest of this claim failed"),
    "case_holds": ("supported", "passed"),
    "case_refuted": ("refuted", "failed"),
    "case_asserts": ("error", "failed", "1 != 2"),
    "case_skips": (None, "skipped"),
    "case_finding": ("refuted", "xfailed"),
    "case_failed_subtest": ("error", "failed", "subtest of this claim failed"),
    "asks_late": ("supported", "passed"),
}
if pytest.version_tuple < (9,):  # it has no subtests
    EXPECTED |= dict.fromkeys([n for n in EXPECTED if "subtest" in n], ("error", "failed"))


@pytest.fixture
def suite(project, runs, mode):
    if mode not in runs:
        project.copy("outcomes")
        runs[mode] = project.run(*mode)
    return runs[mode]


def test_verdicts_and_outcomes_in_the_order_of_the_file(suite):
    found = [(name, (c["verdict"], c["outcome"])) for name, c in suite.claims.items()]
    assert found == [(name, expected[:2]) for name, expected in EXPECTED.items()]
    for name, (_, _, *words) in EXPECTED.items():
        for word in words:
            assert word in suite.claims[name]["message"]
            assert word in suite.output


def test_the_record_has_the_promised_fields(suite, mode):
    run, claim = suite.record["run"], suite.claims["greater"]
    assert (suite.record["format"], run["seed"], run["complete"]) == (1, 0, True)
    assert (run["workers"], run["partial"]) == (2 if mode else 1, False)
    assert run["environment"]["versions"]["pytest"] == pytest.__version__
    assert (claim["statement"], claim["key"]) == ("The mean is above 1.", "test_it::test_greater")
    assert claim["checks"][0]["region"] == [1, None]
    keys = [check["key"] for check in suite.claims["two_checks[2]"]["checks"]]
    assert keys == ["pinned[2]#1", "pinned[2]#upper"]
    alphas = [check["alpha"] for claim in suite.claims.values() for check in claim["checks"]]
    assert run["error_bound"] == pytest.approx(sum(alphas))


def test_a_failure_is_a_sentence(suite):
    number = r"-?[\d.]+"
    size = rf"{number} \(95% range {number} to {number}\), \d+ seeds"
    assert re.search(rf"Refuted: \S+ = {size}\. Claimed: above 3\.", suite.text)
    assert "Repeat it with: pytest test_it.py::test_refuted --claims-seed=0" in suite.text
    assert re.search(rf"refuted The mean is above 3\. \S+ = {size}; claimed: above 3", suite.text)
    assert "pytest_claims/" not in suite.output


def test_an_experiment_shows_its_own_traceback(suite):
    assert """raise error("the experiment's own words")""" in suite.output


def test_junit_carries_the_numbers(suite):
    case = suite.junit.find(".//testcase[@name='test_refuted']")
    found = {p.get("name"): p.get("value") for p in case.iter("property")}
    check = suite.claims["refuted"]["checks"][0]
    assert found["verdict"] == "refuted"
    assert [float(found[f"check1.{end}"]) for end in ("low", "high")] == check["interval"]
    assert int(found["check1.seeds"]) == len(check["seeds"])


def test_allowed_inconclusive_exits_0_but_hides_no_later_check(project):
    project.write("""
        def test_open(claim):
            claim.greater(trial(normal), 0, max_seeds=8)

        def test_then_refuted(claim):
            claim.greater(trial(normal), 0, max_seeds=8)
            claim.greater(trial(normal), 5)
    """)
    run = project.run("--claims-allow-inconclusive", "-k", "open")
    assert (run.code, run.verdicts) == (0, {"open": "inconclusive"})
    assert "1 inconclusive" in (project.path / "claims-report/report.md").read_text()
    run = project.run("-n", "2", "--claims-allow-inconclusive")
    assert (run.code, run.verdicts["then_refuted"]) == (1, "refuted")


def test_only_an_assertion_on_a_findings_check_is_excused(project):
    project.write("""
        pytestmark = pytest.mark.expect_refuted("It is positive.")
        positive = trial(normal, mean=9)

        def test_on_the_check(claim):
            assert claim.less(positive, 0).verdict == "supported"

        def test_on_its_estimate(claim):
            check = claim.less(positive, 0)
            size = check.estimate
            np.testing.assert_array_less(size, 0)

        def test_another_assertion(claim):
            check = claim.less(positive, 0)
            assert os.path.exists("missing")

        def test_a_typo(claim):
            assert claim.less(positive, 0).estimat < 0
    """)
    assert list(project.run().verdicts.values()) == ["refuted", "refuted", "error", "error"]


def test_an_exception_that_counts_as_false_still_fails_its_test(project):
    project.write("""
        class Problems(Exception):
            def __len__(self):
                return 0

        def test_claim(claim):
            claim.greater(trial(normal, mean=9), 0)
            raise Problems("its own words")

        def test_ordinary():
            raise Problems("its own words")
    """)
    run = project.run(agree=False)
    assert (run.code, run.verdicts["claim"]) == (1, "error")
    assert "its own words" in run.claims["claim"]["message"]
    assert "2 failed" in run.output
