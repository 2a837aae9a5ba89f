"""Which claims a run holds, and a project that has none."""

from harness import HOLDS


def test_a_project_without_claims_sees_nothing(project, mode):
    project.write(
        "import sys\ndef test_light():\n    assert not {'numpy', 'msgspec'} & set(sys.modules)",
        prelude="",
    )
    run = project.run(*mode, "-q", agree=False, fresh=True)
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


def test_running_a_claim_loads_neither_torch_nor_scikit_learn(project):
    project.write("""
        import sys

        def test_it(claim):
            claim.less(trial(normal), 9)
            assert not {"torch", "sklearn", "trainlab", "distributed"} & set(sys.modules)
    """)
    assert project.run(fresh=True).code == 0


def test_a_file_that_skips_itself_is_listed_in_a_new_report(project, mode):
    project.write(HOLDS)
    assert project.run().code == 0
    project.write("pytest.importorskip('absent_package')" + HOLDS)
    run = project.run(*mode, agree=False)
    claim = run.claims["holds"]
    assert (claim["outcome"], claim["statement"]) == ("skipped", "The mean is positive.")
    assert (claim["key"], run.record["run"]["exit_code"]) == ("test_it::test_holds", run.code)
    for view in (run.text, (project.path / "claims-report/report.html").read_text()):
        assert "Nothing was decided" in view
        assert "absent_package" in view


def test_a_run_whose_claims_are_all_skipped_does_not_say_passed(project):
    project.write("@pytest.mark.skip" + HOLDS)
    run = project.run(agree=False)
    assert (run.code, "Passed" in run.text) == (0, False)
    assert "Nothing was decided: 1 skipped" in run.text
