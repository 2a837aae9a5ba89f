"""Examples and batches in real runs: with workers, after a crash, and at a revision."""

import os
import signal

import pytest

from harness import assert_examples_and_batches, git, run_script, wait_for, write

pytestmark = pytest.mark.forks

SLOW = """
from pytest_claims import sampled_from

def is_right(*, example, model):
    time.sleep(0.05)
    log_call(model, example)
    return model == "new"

def test_it(claim):
    example = sampled_from([f"question {n}" for n in range(50)])
    claim.greater(*(trial(is_right, example=example, model=m) for m in ("new", "old")))
"""


def test_workers_change_no_value_and_run_no_example_unasked(project):
    assert_examples_and_batches(project, "-n", "4")


def test_reuse_resumes_a_killed_run(project):
    project.write(SLOW)
    process = project.start()
    wait_for(lambda: len(project.calls()) >= 8)
    os.kill(process.pid, signal.SIGKILL)
    project.finish(process)
    paid = len(project.calls())
    run = project.run("--claims-reuse")
    assert (run.verdicts, run.trials["reused"] >= paid - 1) == ({"it": "supported"}, True)
    assert run.trials["calls"] == len(project.calls()) - paid == 22 - run.trials["reused"] + 10


def test_a_replay_names_the_example(project):
    project.write(SLOW.replace('return model == "new"', "return 1 / 0"))
    failed = project.run("--claims-seed=5").claims["it"]
    assert failed["checks"][0]["replay"].endswith(" --claims-seed=5")
    place = failed["checks"][0]["replay"].partition("--claims-replay=")[2].split()[0]
    assert f"on example {place}." in failed["message"]
    project.write(SLOW)
    replay = project.run(f"--claims-replay={place}", agree=False)
    assert f"example {place} = 'question {place}'" in replay.output


MODEL = """
def score(example): return example * %d
def scores(seeds): return list(map(score, seeds))
"""
GATE = """
from model import score, scores
from pytest_claims import SEEDS, sampled_from, trial

def test_it(claim):
    now = trial(%s)
    claim.measure(now, now.at("main"), seeds=6)
"""


@pytest.mark.parametrize(
    "call", ["score, example=sampled_from(range(6))", "scores, seeds=SEEDS(4)"]
)
def test_at_a_revision(folder, call):
    write(folder / "model.py", MODEL % 2)
    for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Start"]):
        git(folder, *words)
    write(folder / "model.py", MODEL % 30)
    write(folder / "test_it.py", GATE % call)
    size = run_script(folder).claims[0].checks[0]
    assert (size.values, size.verified) == ([28 * seed for seed in size.seeds], True)
