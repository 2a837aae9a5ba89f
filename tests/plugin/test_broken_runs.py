"""Crashes, interruptions and retries: no run that lacks a verdict may look green."""

import json
import os
import signal

import pytest

from experiments import normal
from harness import HOLDS, INI, wait_for
from pytest_claims import Session, trial
from pytest_claims.record.files import read_history
from pytest_claims.seeds import block_seeds
from records import moved_checks

pytestmark = pytest.mark.usefixtures("slow_clock")

STOPS = """
def stops(*, seed):
    log_call(seed)
    if seed == 2 and not os.path.exists("mended"):
        {how}
    return normal(seed=seed, mean=20)

def test_stops(claim):
    claim.greater(trial(stops), 0)
"""
# Only a trial in the claim's own process can take that process with it.
CRASHES = STOPS.format(how="os._exit(1)").replace("(stops)", "(stops).local()")
OTHERS = "".join(HOLDS.replace("test_holds", f"test_holds_{n}") for n in range(4))


@pytest.fixture
def green(project):
    """A passing report from an earlier run, which must not be left standing."""
    project.write(HOLDS)
    with Session(report="claims-report") as session:
        session.claim("It holds.").greater(trial(normal, mean=3), 0)
    assert session.record.passed


def assert_incomplete(project, run):
    assert run.code != 0
    assert run.record["run"]["complete"] is False
    for view in ("report.md", "report.html"):
        assert "Incomplete:" in (project.path / "claims-report" / view).read_text()


@pytest.mark.usefixtures("green")
def test_a_crash_without_xdist_leaves_an_incomplete_report(project):
    project.write(CRASHES)
    assert_incomplete(project, project.run(agree=False))


def test_a_crash_under_xdist_is_that_claims_error(project):
    project.write(CRASHES + OTHERS)
    run = project.run("-n", "2")
    assert list(run.verdicts.values()) == ["error"] + ["supported"] * 4
    assert run.record["run"]["complete"]
    assert "crashed" in run.claims["stops"]["message"]
    assert "Replay it with: pytest test_it.py::test_stops --claims-replay=2" in run.text


def test_a_crash_in_a_group_is_that_claims_error_and_loses_no_other(project):
    grouped = "pytestmark = pytest.mark.xdist_group('gpu')\n"
    project.write(grouped + CRASHES + OTHERS)
    run = project.run("-n", "2", "--dist=loadgroup")
    crashed, *others = run.record["claims"]
    assert (crashed["verdict"], "--claims-replay=2" in crashed["message"]) == ("error", True)
    assert [claim["verdict"] for claim in others] == ["supported"] * 4


@pytest.mark.forks
def test_a_trial_whose_holder_is_killed_passes_to_the_claim_that_waits(project):
    once = "open('mended', 'w').close(); time.sleep(0.2); os.kill(os.getppid(), 9); time.sleep(9)"
    second = "def test_waits(claim):\n    claim.greater(trial(stops), 1)"
    project.write(STOPS.format(how=once) + second)
    assert sorted(project.run("-n", "2").verdicts.values()) == ["error", "supported"]


def test_a_worker_that_dies_just_before_it_is_sent_tests(project):
    hook = """
        def pytest_xdist_node_collection_finished(node):
            if not os.path.exists("seen"):
                return open("seen", "w").close()
            if not os.path.exists("killed"):
                open("killed", "w").close()
                os.kill(node.gateway._rinfo().pid, 9)
                time.sleep(0.5)
    """
    project.write(hook, "conftest.py")
    project.write(OTHERS)
    run = project.run("-n", "2")
    assert sorted(run.verdicts.values()) == ["error"] + ["supported"] * 3


def test_claims_lost_with_the_last_worker_make_the_run_incomplete(project):
    project.write(CRASHES + OTHERS)
    assert_incomplete(project, project.run("-n", "1", "--max-worker-restart=0"))


@pytest.mark.parametrize(
    ("method", "mode"), [("signal", ()), ("thread", ()), ("thread", ("-n", "2"))]
)
@pytest.mark.forks
def test_a_hang_ends_under_pytest_timeout(project, mode, method):
    hangs = STOPS.format(how="time.sleep(600)").replace(
        "def test_", "@pytest.mark.timeout(1)\ndef test_"
    )
    project.write(hangs + OTHERS)
    dies = method == "thread" and not mode
    args = ("-p", "pytest_timeout", f"--timeout-method={method}")
    run = project.run(*mode, *args, agree=not dies)
    if dies:
        assert_incomplete(project, run)
    else:
        assert list(run.verdicts.values()) == ["error"] + ["supported"] * 4
    if method == "signal":
        assert "> time.sleep(600)" in run.text


@pytest.mark.usefixtures("green")
@pytest.mark.forks
def test_ctrl_c_keeps_the_finished_trials(project, mode):
    project.write(STOPS.format(how="time.sleep(600)"))
    process = project.start(*mode)
    wait_for(lambda: "2" in project.calls())
    os.killpg(process.pid, signal.SIGINT)
    run = project.finish(process)
    assert_incomplete(project, run)
    run.assert_views_agree()
    project.write("", "mended", "")
    resumed = project.run(*mode, "--claims-reuse")
    assert resumed.code == 0
    assert resumed.trials["reused"] >= 2


def test_stopping_at_the_first_failure(project, mode):
    slow = "@pytest.mark.parametrize('n', range(20))\ndef test_slow(claim, n):\n"
    body = "    time.sleep(0.2); claim.less(trial(normal), 9)"
    project.write(STOPS.format(how="raise ValueError") + slow + body)
    run = project.run(*mode, "-x")
    assert_incomplete(project, run)
    assert len(run.claims) == 21
    assert run.claims["slow[19]"]["outcome"] == "not run"
    assert "got no result: test_it.py::test_slow[" in run.text


@pytest.mark.usefixtures("green")
@pytest.mark.parametrize("broken", ["test_it.py", "test_more.py", "conftest.py"])
def test_a_collection_error(project, mode, broken):
    project.write("import missing_module\n" + HOLDS, broken)
    assert_incomplete(project, project.run(*mode, agree=broken != "conftest.py"))


@pytest.mark.usefixtures("green")
@pytest.mark.parametrize("hook", ["runtest_makereport", "collection_modifyitems", "sessionstart"])
def test_an_internal_error(project, mode, hook):
    project.write(f"def pytest_{hook}():\n    raise RuntimeError", "conftest.py", "")
    assert_incomplete(project, project.run(*mode, agree=False))


def test_a_test_that_exits_pytest_with_0(project, mode):
    project.write("def test_leaves():\n    pytest.exit('bye', returncode=0)\n" + OTHERS)
    assert_incomplete(project, project.run(*mode))


def test_a_report_that_xdist_cannot_send(project):
    project.write("def test_odd(record_property):\n    record_property('x', object())\n" + OTHERS)
    run = project.run("-n", "2", agree=False)
    assert run.code != 0
    assert run.record["run"]["exit_code"] != 0


@pytest.mark.parametrize("option", ["--claims-report", "--claims-history"])
def test_a_folder_that_cannot_be_written_is_refused_before_the_trials(project, option):
    project.write(STOPS.format(how="pass"))
    run = project.run(f"{option}=test_it.py/reports", agree=False)
    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert "can't be written" in run.text
    assert project.calls() == []


def test_a_report_folder_that_goes_away_fails_the_run(project):
    project.write(HOLDS + "    import shutil; shutil.rmtree('out'); open('out', 'w').close()")
    run = project.run("--claims-report=out", agree=False)
    assert run.code != 0
    assert "can't be written" in run.text


def test_two_runs_at_once(project):
    project.pytester.makeini(f"{INI}claims_data = calls.log")
    project.write(
        """
        def meets(*, seed):
            log_call(seed)
            while not {"0", "SEED"} <= set(open("calls.log").read().split()):
                time.sleep(0.01)
            return normal(seed=seed, mean=20)

        def test_it(claim):
            claim.greater(trial(meets), 0)
    """.replace("SEED", str(next(block_seeds(1, 1))))
    )
    processes = [project.start(f"--claims-seed={n}", f"--junitxml={n}.xml") for n in (0, 1)]
    for block, process in enumerate(processes):
        run = project.finish(process)
        assert run.code == 0
        assert f"Seed block {block}. Trials: 8 computed" in run.text
    folder = project.path / "claims-report"
    block = json.loads((folder / "report.json").read_text())["run"]["seed"]
    for view in ("report.md", "report.html"):
        assert f"Seed block {block}." in (folder / view).read_text()


def test_a_retry_never_turns_a_claim_green(project, mode):
    project.write("""
        def test_refuted(claim):
            claim.less(trial(normal), -5)

        def test_lucky_next_time(claim):
            tried = os.path.exists("tried")
            open("tried", "w").close()
            claim.greater(trial(normal, mean=5 if tried else -5), 0)
    """)
    run = project.run(*mode, "-p", "pytest_rerunfailures", "--reruns=2")
    assert [claim["verdict"] for claim in run.record["claims"]] == ["refuted", "refuted"]
    assert run.claims["refuted"]["checks"][0]["seeds"][:2] == [0, 1]
    assert "2 failed" in run.text


def test_another_failing_test_fails_the_report(project):
    project.write(HOLDS + "def test_plain():\n    assert False")
    run = project.run()
    assert run.record["run"]["problems"] == ["1 test other than claims failed."]


def test_real_runs_fill_a_history(project, mode, command):
    history = project.path / "nights"
    printed = (
        "def test_printed(claim):\n    claim.reproduces(trial(normal, mean={}), 0, within=9)\n"
    )
    crash = "def test_crash(claim):\n    os._exit(1)"
    for more in (printed.format(0), printed.format(1), printed.format(1) + crash):
        project.write(HOLDS + more)
        run = project.run(*mode, "--claims-seed=random", "--claims-history=nights", agree=False)
    first, second, third = read_history(history).records
    assert (first.passed, second.passed, third.passed) == (True, True, False)
    assert third.run.complete == bool(mode)
    assert third.run.id == run.record["run"]["id"]
    assert first.claims[1].checks[0].seeds == second.claims[1].checks[0].seeds == [0, 1, 2, 3, 4]
    assert "test_it::test_printed#1" in moved_checks(first, second)
    assert command("history", history)[0] == 0
    if mode:
        assert "Red since" in (project.path / "claims-report/report.html").read_text()
