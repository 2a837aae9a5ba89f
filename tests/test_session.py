"""A run without pytest."""

import json
import subprocess
import sys

import numpy as np
import pytest

from experiments import normal
from harness import HOLDS, write
from pytest_claims import ClaimError, Session, metric, recorded, trial
from pytest_claims.record.files import load, read_history

positive = trial(normal, mean=3)


def test_a_verdict_returns_and_misuse_raises(session, claim):
    assert claim.less(positive, 0).verdict == "refuted"
    assert claim.greater(positive, 3, max_seeds=8).verdict == "inconclusive"
    with pytest.raises(ClaimError, match="within must be above 0"):
        session.claim("Misused.").equal(positive, 3, within=0)
    session.close()
    assert [entry.verdict for entry in session.record.claims] == ["refuted", "error"]
    assert not session.record.passed


def test_a_check_prints_as_its_sentence(claim):
    assert str(claim.greater(positive, 0)).startswith(
        "Supported: normal(mean=3) = 3.08 (95% range 2.50 to 3.66), 15 seeds."
    )


def test_values_and_reports_are_those_of_pytest(project):
    project.write(HOLDS)
    theirs = project.run("--claims-seed=5").claims["holds"]["checks"][0]
    with Session(report="out", seed=5, min_seeds=8, history="nights") as session:
        session.claim("The mean is positive.").greater(positive, 0)
    ours = json.loads((project.path / "out/report.json").read_text())["claims"][0]["checks"][0]
    assert all(ours[name] == theirs[name] for name in ("seeds", "values", "interval", "sides"))
    assert "The mean is positive." in (project.path / "out/report.html").read_text()
    assert read_history(project.path / "nights").records[0].passed


def test_without_a_folder_no_report_is_written(session, claim, folder):
    claim.greater(positive, 0)
    session.close()
    assert [path.name for path in folder.iterdir()] == [".claims_cache"]


def test_a_report_is_incomplete_until_the_session_ends_well(folder):
    session = Session(report="out")
    session.claim("It holds.").greater(positive, 0)
    assert not load(folder / "out/report.json").run.complete
    with pytest.raises(KeyError), session:
        raise KeyError("lost")
    assert "KeyError: 'lost'" in load(folder / "out/report.json").run.problems[0]


def test_findings_figures_and_a_statement_made_twice(session):
    for _ in range(2):
        claim = session.claim("It is negative.", expect_refuted="It is 3.", section="Signs")
        claim.less(positive, 0)
    claim.figure(lambda axes, values: axes.plot(values), positive, caption="By seed.")
    session.close()
    first, second = session.record.claims
    assert (first.is_finding, second.is_finding, session.record.passed) == (True, True, True)
    assert (first.key != second.key, len(second.figures)) == (True, 1)


def test_a_closed_session_takes_no_more(session, claim):
    session.close()
    for late in (lambda: session.claim("Late."), lambda: claim.greater(positive, 0)):
        with pytest.raises(ClaimError, match="closed"):
            late()


def test_a_closed_session_takes_no_check_on_recorded_runs(session, claim):
    accuracy = recorded([0.91, 0.93, 0.92, 0.94, 0.90, 0.92])
    claim.greater(accuracy, 0.5)
    session.close()
    for late in (
        lambda: claim.less(accuracy, 0.5),
        lambda: claim.measure(metric(np.mean, np.arange(30.0))),
        lambda: claim.table({"ours": {"accuracy": accuracy}}),
    ):
        with pytest.raises(ClaimError, match="Session is closed"):
            late()
    assert len(session.record.claims[0].checks) == 1


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("settings", "words"),
    [({"alpha": 5}, "alpha takes a number above 0"), ({"seeds": 1}, "no setting seeds")],
)
def test_a_bad_setting_is_named(settings, words):
    with pytest.raises(ClaimError, match=words):
        Session(**settings)


@pytest.mark.processes
def test_a_script_needs_no_pytest_and_may_redefine_its_experiment(folder):
    script = """
        import sys
        sys.modules.update(pytest=None, _pytest=None)  # as if it were not installed
        import numpy as np
        from pytest_claims import Session, trial

        with Session(report="out") as session:
            for shift in (9, -9):
                exec(f"def score(seed): return {shift} + np.random.normal()")
                print(session.claim("Positive.").greater(trial(score), 0).verdict)
    """
    command = [sys.executable, write(folder / "script.py", script)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["supported", "refuted"]


def test_a_notebooks_cell_that_is_run_again_replaces_its_claims(session):
    cell = "for _ in range(count): session.claim('It is high.').greater(positive, level)"
    for count, level in ((2, 9), (1, 0)):
        exec(cell, {"session": session, "positive": positive, "count": count, "level": level})
    session.close()
    assert [(c.key, c.verdict) for c in session.record.claims] == [("It is high.", "supported")]


def test_an_exception_that_counts_as_false_still_cuts_a_session_short(session):
    class Problems(Exception):
        def __len__(self):
            return 0

    with pytest.raises(Problems), session:
        raise Problems("its own words")
    assert not session.record.passed
    assert "its own words" in session.record.run.problems[0]
