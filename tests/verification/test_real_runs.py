"""Leaks and sound programs under real pytest, in a script and in a notebook."""

import subprocess
import sys

import pytest

from harness import assert_named_outcomes, write

pytestmark = pytest.mark.usefixtures("slow_clock")

STRICT = ("-o", "claims_verify=strict")


def test_each_leak_comes_out_as_its_name_says(project, mode):
    project.copy("leaks")
    run = project.run(*mode, *["--dist=loadgroup"] * bool(mode))
    assert_named_outcomes(run)
    messages = {name: claim["message"] for name, claim in run.claims.items()}
    assert "One side leaks into the other" in messages["error_cached_data"]
    assert "random generator or data loader" in messages["error_cached_generator"]
    assert "7 unverified" in run.text


def test_a_new_interpreter_can_take_the_place_of_the_fork(project):
    project.copy("leaks")
    assert_named_outcomes(
        project.run("-o", "claims_fork=false", "-k", "dict or variable and not two")
    )


def test_sound_programs_pass_a_strict_run(project, mode):
    project.copy("sound")
    run = project.run(*mode, *STRICT)
    assert run.code == 0, run.output
    assert all(claim["checks"][0]["verified"] for claim in run.claims.values())


UNSEEN = """
    def score(*, seed):
        return normal(seed=seed, mean=np.get_printoptions()["precision"] * 10)

    def test_patched(claim):
        with np.printoptions(precision=20):
            claim.greater(trial(score), 100)

    def test_noisy(claim):
        noisy = trial(lambda seed: np.random.default_rng().normal(50) * 1e3 + seed)
        claim.greater(noisy, 0, seeds=40)
"""


def test_every_view_shows_an_unverified_verdict(project):
    project.write(UNSEEN)
    run = project.run("-k", "patched")
    (check,) = run.claims["patched"]["checks"]
    assert (run.code, check["verified"], check["unverified_cause"]) == (0, False, "outside")
    assert "supported (unverified) test_patched" in run.text
    assert "Passed: 1 supported (1 unverified)." in run.text
    assert run.junit.find(".//property[@name='check1.verified']").get("value") == "false"
    assert "| ✓ supported, unverified |" in (project.path / "claims-report/report.md").read_text()
    assert "badge unverified" in (project.path / "claims-report/report.html").read_text()
    alone = check["notes"][0].partition("run the claim alone: ")[2]
    assert project.paste(alone).evidence == run.evidence


def test_a_strict_run_refuses_every_cause_but_noise(project):
    project.write(UNSEEN)
    run = project.run(*STRICT)
    assert run.verdicts == {"patched": "error", "noisy": "supported"}
    assert 'With claims_verify = "strict"' in run.claims["patched"]["message"]


SHARED = """
    def score(*, seed):
        level = np.get_printoptions()["precision"]
        return {"score": normal(seed=seed, mean=10 * level), "finished": time.time()}

    @pytest.fixture
    def coarse():
        with np.printoptions(precision=1):
            yield

    @pytest.mark.parametrize("bar", range(6))
    def test_plain(claim, bar):
        for more in range(3):
            claim.greater(trial(score)["score"], bar + more, label=f"{more} more")

    def test_by_a_fixture(claim, coarse):
        claim.greater(trial(score)["score"], 50)

    def test_by_its_own_code(claim):
        claim.greater(trial(score)["score"], 50)
        with np.printoptions(precision=1):
            claim.greater(trial(score)["score"], 50)

    @pytest.mark.coarse
    def test_by_a_hook(claim):
        claim.greater(trial(score)["score"], 50)
"""
HOOK = """
    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(item):
        with np.printoptions(precision=1 if item.get_closest_marker("coarse") else 8):
            return (yield)
"""


def test_an_experiment_is_verified_once_for_all_its_checks(project):
    project.write(SHARED)
    run = project.run("-k", "plain")
    assert "18 of 18 checks verified, by 1 repeated trial." in run.text


@pytest.mark.parametrize("way", ["a_fixture", "its_own_code", "a_hook"])
def test_a_claim_that_may_have_patched_repeats_what_it_borrows(project, way):
    project.write(SHARED)
    project.write(HOOK if way == "a_hook" else "", "conftest.py")
    assert project.run("-k", f"plain or {way}").verdicts[f"by_{way}"] == "refuted"


def test_a_test_file_that_only_pytest_can_import_is_sent_along(project):
    project.write("def pytest_configure():\n    os.ONLY_UNDER_PYTEST = 9", "conftest.py")
    project.write("""
        LEVEL = os.ONLY_UNDER_PYTEST

        def test_it(claim):
            claim.greater(trial(lambda seed: normal(seed=seed, mean=LEVEL)), 0)
    """)
    assert project.run(*STRICT).code == 0


SCRIPT = """
    import multiprocessing, threading
    import numpy as np
    from pytest_claims import ClaimError, Session, trial

    DATA, LOCK = np.zeros(3_000_000), threading.Lock()

    def score(*, seed, on):
        DATA[7] = max(DATA[7], on)
        return DATA[7] + np.random.default_rng([seed, on]).normal(0, 0.01)

    def guarded(*, seed):
        with LOCK:
            return np.random.normal(9)

    def show(ask):
        with Session() as session:
            try:
                check = ask(session.claim("It holds."))
                print(check.verdict, check.unverified_cause, *check.notes)
            except ClaimError as error:
                print("error", error)

    show(lambda claim: claim.less(trial(score, on=False), 0.5))
    show(lambda claim: claim.equal(trial(score, on=True), trial(score, on=False), within=0.1))
    show(lambda claim: claim.greater(trial(score, on=False), 0.5))
    show(lambda claim: claim.greater(trial(guarded), 0))
"""
# As a notebook runs a cell: in `__main__`, which has no file, from a source that has none either.
NOTEBOOK = "import sys; exec(compile(open(sys.argv[1]).read(), '<cell 1>', 'exec'))"


@pytest.mark.parametrize("start", [(), ("-c", NOTEBOOK)], ids=["script", "notebook"])
def test_functions_without_a_module_to_import(folder, start):
    command = [sys.executable, *start, write(folder / "script.py", SCRIPT)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    sound, leak, later, locked = done.stdout.splitlines()
    assert sound == "supported None"
    assert leak.startswith("error One side leaks")
    assert later.startswith("supported outside")
    assert locked.startswith("supported unknown")
    assert "can't be pickled" in locked
