"""Scripts as experiments."""

import inspect
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import is_gone, most_at_once, run_script, wait_for, write
from pytest_claims import ClaimError, command, trial

pytestmark = pytest.mark.forks

TRAIN = """
import json, pathlib, random, sys
print("loading")
print(json.dumps({"score": -1}))
result = {"score": 10 + random.Random(int(sys.argv[1])).random(), "words": len(sys.argv)}
print(json.dumps(result) + "\\ndone")
if len(sys.argv) > 3:
    pathlib.Path(sys.argv[3], "metrics.json").write_text(json.dumps(result, indent=2))
"""
HANGS = """
import os, subprocess, sys, time
helper = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(100)"])
with open("calls.log", "a") as log:
    print(os.getpid(), helper.pid, file=log)
time.sleep(100)
"""
CLAIM = """
from pytest_claims import command, trial

def test_it(claim):
    claim.greater(trial(command("python -S train.py {seed}"))["score"], 0, seeds=%d, alpha=0.05)
"""


def have_ended(line):
    return all(map(is_gone, map(int, line.split())))


@pytest.mark.parametrize("result", [None, "metrics.json"])
def test_a_scripts_result_and_each_value_as_one_argument(claim, folder, result):
    write(folder / "train.py", TRAIN)
    train = command("python -S train.py {seed} {name} {folder}", result=result)
    run = trial(train, name="a b; echo '$HOME' {seed}")
    assert claim.greater(run["score"], 9, seeds=3, alpha=0.05).verdict == "supported"
    assert claim.reproduces(run["words"], 4, seeds=[0], within=0.1).values == [4]


@pytest.mark.parametrize(
    ("script", "result", "message"),
    [
        ("import sys; sys.exit('out of memory')", None, "exit code 1.*stderr:\n  out of memory"),
        ("print('hello')", None, "printed no line of JSON"),
        ("print('{}'); print({'a': 1})", None, "printed {'a': 1}, which is not JSON"),
        ("", "metrics.json", "left no JSON result in .*metrics.json: No such file"),
    ],
)
def test_a_failure_shows_the_command(claim, folder, script, result, message):
    write(folder / "train.py", script)
    with pytest.raises(ClaimError, match=f"(?s)`python -S train.py 0 /.*` .*{message}") as raised:
        claim.greater(trial(command("python -S train.py {seed} {folder}", result)), 0)
    shutil.rmtree(re.search("is kept: (.*)", "\n".join(raised.value.__notes__))[1])


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: command("train {seed} | tee log"), "without a shell"),
        (lambda: command("train '{seed}"), "No closing quotation"),
        (lambda: command("train {seed}", result="m.json"), "must be told {folder}"),
        (lambda: trial(command("train --lr 1")), "{seed} in a command"),
        (lambda: trial(command("train {seed} {rate}"), rat=1), "Did you mean 'rate'"),
        (lambda: trial(command("train {seed} {rate}")), "missing a required .*'rate'"),
    ],
)
def test_misuse(misuse, message):
    with pytest.raises(ClaimError, match=message):
        misuse()


def test_a_timeout_ends_the_script_and_its_children(claim, folder):
    write(folder / "train.py", HANGS)
    with pytest.raises(ClaimError, match="ended after its timeout of 2 s"):
        claim.greater(trial(command("python -S train.py {seed}", timeout=2)), 0)
    wait_for(lambda: have_ended((folder / "calls.log").read_text()), 10)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_script_ends_with_pytest(project, ending):
    project.write(HANGS, "train.py", prelude="")
    project.write(CLAIM % 3, prelude="")
    process = project.start()
    (line,) = wait_for(project.calls)
    os.killpg(process.pid, ending)
    assert project.finish(process).code != 0
    wait_for(lambda: have_ended(line), 10)


def test_an_edit_to_what_the_script_imports_is_not_reused(folder):
    write(folder / "model.py", "LEVEL = 10")
    write(folder / "train.py", f"import model{TRAIN.replace('10 +', 'model.LEVEL +')}")
    write(folder / "test_it.py", CLAIM % 3)

    def run():
        record = run_script(folder, reuse=True, verify=False)
        return record.claims[0].verdict, record.run.trials.reused

    assert [run(), run()] == [("supported", 0), ("supported", 3)]
    write(folder / "model.py", "LEVEL = -100")
    assert run() == ("refuted", 0)


def test_trials_run_side_by_side_from_any_folder(project):
    timed = "import time; began = time.time(); time.sleep(0.2)"
    log = "\nprint(began, time.time(), file=open('calls.log', 'a'))"
    project.write(timed + TRAIN + log, "scripts/train.py", prelude="")
    project.write(CLAIM.replace(" -S", "") % 8, "scripts/test_it.py", prelude="")
    assert project.run("-n", "2").verdicts == {"it": "supported"}
    assert most_at_once(Path(project.path, "scripts/calls.log").read_text().splitlines()) == 2


def test_a_commands_class_has_a_signature():
    """Python 3.11.2's `dataclass` asks for it, so that the import itself would fail."""
    assert "words" in inspect.signature(type(command("train {seed}"))).parameters
    assert "__signature__" not in dir(command("train {seed}"))
