"""Idle xdist workers compute ahead, and what they compute in vain changes nothing."""

import os

import psutil
import pytest

from harness import HOLDS, ROOT, is_gone, most_at_once, wait_for

# Seed 1 lasts until a helper has reached the seed named, so no test here depends on timing.
AHEAD = """
import functools, warnings

@functools.cache
def data():
    return 20

def experiment(*, seed):
    log_call(seed, os.getpid())
    time.sleep(0.3 if seed == 0 else 0.002)  # help is asked for once a slow trial has been seen
    while seed == 1 and not any(line.split()[0] == "{seed}" for line in open("calls.log")):
        time.sleep(0.01)
    if seed == {seed}:
        {then}
    return data() + np.random.normal()

def test_it(claim):
    claim.greater(trial(experiment), 0)
"""


def pids(project):
    """Which process first ran each seed."""
    return {int(seed): int(pid) for seed, pid in map(str.split, reversed(project.calls()))}


@pytest.mark.parametrize("options", [(), ("--import-mode=importlib", "--dist=worksteal")])
def test_an_idle_worker_computes_the_next_seeds(project, options):
    project.write(AHEAD.format(seed=7, then="print('noise on the pipe')"))
    helped = project.run("-n", "2", *options)
    by_seed = pids(project)
    assert by_seed[0] != by_seed[2] == by_seed[7]
    assert len(project.calls()) == len(by_seed) + helped.trials["repeated"]
    assert helped.evidence == project.run().evidence
    assert helped.trials["computed"] == 8


@pytest.mark.parametrize(
    "then", ["raise ValueError", "os._exit(1)", "time.sleep(600)", "return None"]
)
def test_a_seed_that_no_verdict_needs_changes_nothing(project, then):
    project.write(AHEAD.format(seed=9, then=then))
    run = project.run("-n", "2")
    assert (run.code, len(run.values("it"))) == (0, 8)
    assert "crashed" not in run.text
    wait_for(lambda: is_gone(pids(project)[9]))


@pytest.mark.parametrize("then", ["raise ValueError('mine')", "warnings.warn('mine')"])
def test_a_needed_seed_that_failed_ahead_fails_again_with_its_traceback(project, then):
    project.write(AHEAD.format(seed=3, then=then))
    run = project.run("-n", "2", "-W", "error")
    assert run.verdicts == {"it": "error"}
    assert f"> {then}" in run.text


def test_a_worker_that_waits_for_a_trial_helps_meanwhile(project):
    second = "def test_too(claim):\n    claim.greater(trial(experiment), 1)"
    project.write(AHEAD.format(seed=3, then="pass") + second)
    run = project.run("-n", "2")
    assert run.code == 0
    assert len(project.calls()) == len(pids(project)) + run.trials["repeated"]


def test_a_helper_dies_with_its_worker(project):
    project.write(AHEAD.format(seed=2, then="time.sleep(600)"))
    process = project.start("-n", "2")
    helper = wait_for(lambda: pids(project).get(2))
    psutil.Process(helper).parent().parent().kill()  # its parent is the worker's fork server
    wait_for(lambda: is_gone(helper))
    for leftover in [*psutil.Process(process.pid).children(recursive=True), process]:
        leftover.kill()
    process.join()


@pytest.mark.parametrize(
    ("change", "option"),
    [
        ("monkeypatch.setattr(helper, 'SHIFT', 100)", ""),
        ("monkeypatch.setenv('SHIFT', '100')", ""),
        ("monkeypatch.setattr(os, 'unseen', 100, raising=False)", ".local()"),
        ("monkeypatch.setattr(os, 'unseen', 100, raising=False)", ""),
    ],
)
def test_no_check_keeps_what_a_helper_would_get_wrong(project, change, option):
    project.write("SHIFT = 0", "helper.py", "")
    project.write(f"""
        import helper

        def experiment(*, seed):
            time.sleep({{0: 0.3, 1: 1}}.get(seed, 0.002))
            outside = int(os.environ.get("SHIFT", 0)) + getattr(os, "unseen", 0)
            return normal(seed=seed, mean=helper.SHIFT + outside)

        def test_it(claim, monkeypatch):
            {change}
            claim.greater(trial(experiment){option}, 0)
    """)
    assert min(project.run("-n", "2").values("it")) > 90


def test_no_more_processes_compute_than_there_are_workers(project):
    project.write("""
        def experiment(*, seed):
            started = time.time()
            time.sleep(0.03 + 0.05 * (seed % 3))
            log_call(started, time.time())
            return normal(seed=seed)

        @pytest.mark.parametrize("again", range(2))
        def test_it(claim, again):
            claim.reproduces(trial(experiment), 0, seeds=range(50), within=1)
    """)
    assert project.run("-n", "2", "--dist=worksteal").code == 0
    assert most_at_once(project.calls()) == 2


def test_state_is_found_when_workers_share_the_seeds(project):
    project.write("""
        steps = [0]

        def experiment(*, seed):
            time.sleep(0.1 * (steps[0] < 12))
            steps[0] += 1
            return steps[0] + normal(seed=seed, sd=0.01)

        def test_it(claim):
            claim.reproduces(trial(experiment), 0, seeds=range(20), within=99)
    """)
    assert "State carries over" in project.run("-n", "2").claims["it"]["message"]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_this_repositorys_n_auto_respects_cpu_affinity(project):
    pin = "import os\nos.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
    project.write((ROOT / "conftest.py").read_text(), "conftest.py", prelude=pin)
    project.write(HOLDS)
    assert project.run("-n", "auto").record["run"]["workers"] == 1
