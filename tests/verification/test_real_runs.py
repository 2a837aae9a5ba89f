"""Leaks and sound programs under real pytest, in a script and in a notebook."""

import subprocess
import sys

import pytest

from harness import assert_named_outcomes, write

pytestmark = [pytest.mark.forks, pytest.mark.usefixtures("slow_clock")]


def test_each_leak_comes_out_as_its_name_says(project, mode):
    project.copy("leaks")
    assert_named_outcomes(project.run(*mode, *["--dist=loadgroup"] * bool(mode)))


def test_without_a_fork_no_leak_passes(project):
    project.copy("leaks")
    run = project.run("-o", "claims_fork=false", "-k", "earlier or later or library or generator")
    # The first side's repeat has marked the library in the claim's process, and spoils the next.
    assert ".local()" in run.claims.pop("refuted_library_attribute")["message"]
    assert_named_outcomes(run)


def test_sound_programs_are_verified(project):
    project.copy("sound")
    run = project.run()
    assert run.code == 0, run.output
    assert all(claim["checks"][0]["verified"] for claim in run.claims.values())


@pytest.mark.parametrize("fork", ["true", "false"])
def test_no_test_file_is_imported_twice(project, fork):
    project.write("log_call('conftest')", "conftest.py")
    project.write("""
        log_call("test file")
        def test_it(claim):
            claim.greater(trial(normal, mean=9), 0)
    """)
    assert project.run("-o", f"claims_fork={fork}").code == 0
    assert project.calls() == ["conftest", "test file"]


def test_every_view_shows_an_unverified_verdict(project):
    project.write("def test_local(claim):\n    claim.greater(trial(normal, mean=9).local(), 0)")
    run = project.run()
    (check,) = run.claims["local"]["checks"]
    assert (run.code, check["verified"], check["unverified_cause"]) == (0, False, "local")
    assert "supported (unverified) test_local" in run.text
    assert "Passed: 1 supported (1 unverified)." in run.text
    assert run.junit.find(".//property[@name='check1.verified']").get("value") == "false"
    assert "| ✓ supported, unverified |" in (project.path / "claims-report/report.md").read_text()
    assert "badge unverified" in (project.path / "claims-report/report.html").read_text()


SCRIPT = """
    import asyncio, sys, threading
    import numpy as np
    from pytest_claims import ClaimError, Session, trial

    DATA, LOCK = np.zeros(3_000), threading.Lock()

    async def score(*, seed, on):
        DATA[7] = max(DATA[7], on)
        return DATA[7] + np.random.default_rng([seed, on]).normal(0, 0.01)

    def guarded(*, seed):
        with LOCK:
            return np.random.normal(9)

    def show(ask):
        with Session(fork="notebook" not in sys.argv) as session:
            try:
                check = ask(session.claim("It holds."))
                print(check.verdict, check.unverified_cause, *check.notes)
            except ClaimError as error:
                print("error", error)

    async def main():
        show(lambda claim: claim.equal(trial(score, on=True), trial(score, on=False), within=0.1))
        show(lambda claim: claim.greater(trial(score, on=False), 0.5))
        show(lambda claim: claim.greater(trial(guarded), 0))

    asyncio.run(main())
"""
# As a notebook runs a cell: in `__main__`, which has no file, and beside a running event loop. Its
# kernel has native threads, and so is never forked.
NOTEBOOK = "import sys; exec(compile(open(sys.argv[1]).read(), '<cell 1>', 'exec'))"


@pytest.mark.parametrize("kind", ["script", "notebook"])
def test_functions_without_a_module_to_import(folder, kind):
    start = ("-c", NOTEBOOK) if kind == "notebook" else ()
    command = [sys.executable, *start, write(folder / "script.py", SCRIPT), kind]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    leak, later, locked = done.stdout.splitlines()
    assert leak == later == "refuted None"
    assert locked == "supported None"
