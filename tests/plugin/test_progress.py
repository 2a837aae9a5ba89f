import os
import pty
import re
import subprocess
import sys

import pytest

from harness import HOLDS

WAITS = """
def waits(*, seed):
    while seed == 9 and not os.path.exists("go"):
        time.sleep(0.01)
    return normal(seed=seed, mean=9)

def test_waits(claim):
    claim.greater(trial(waits).local(), 0, min_seeds=30)
"""


QUICK_LOG = "from pytest_claims.plugin import progress\nprogress._LOG_SECONDS = %s"


@pytest.mark.parametrize(("mode", "terminal"), [((), True), (("-n", "2", "-v"), False)])
def test_progress_shows_while_a_trial_runs(project, mode, terminal):
    project.write(HOLDS + WAITS)
    project.write(QUICK_LOG % 0.2, "conftest.py", prelude="")
    reader, writer = pty.openpty() if terminal else os.pipe()
    command = [sys.executable, "-m", "pytest", *mode]
    environment = os.environ | {"TERM": "xterm"}
    process = subprocess.Popen(command, stdout=writer, stdin=subprocess.DEVNULL, env=environment)
    os.close(writer)
    seen = b""
    try:
        while not re.search(
            rb"1 of 2 decided, \d\d? trials done.{1,30}test_waits, seed #10, clear so far, waiting",
            seen,
            re.S,
        ):
            seen += os.read(reader, 4096)
            assert len(seen) < 20_000
            assert b"1 min" not in seen
            assert process.poll() is None
    finally:
        (project.path / "go").touch()
        process.wait()
        os.close(reader)
    assert (b"\x1b" in seen) == (b"\r" in seen) == terminal


def test_progress_ends_with_the_last_claim(project):
    project.write(QUICK_LOG % 0.02, "conftest.py", prelude="")
    project.write(
        "def test_before():\n    time.sleep(0.3)\n"
        + HOLDS
        + "def test_after():\n    time.sleep(0.3)"
    )
    run = project.run()
    assert "0 of 1 decided" in run.text
    assert "1 of 1 decided" not in run.text
