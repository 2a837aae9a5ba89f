"""A busy check computes ahead in idle slots, and what it computes in vain changes nothing."""

import asyncio
import fcntl
import os
import time

import numpy as np
import pytest

from experiments import log_call
from harness import HOLDS, INI, ROOT, calls, is_gone, most_at_once, wait_for
from pytest_claims import sampled_from, trial

pytestmark = pytest.mark.forks

# Seed 1 lasts until another process has reached the seed named, so no test here depends on timing.
AHEAD = """
import functools, warnings
from pytest_claims.trials.scheduling.pool import Pool

# On a busy machine a start can take longer than seed 0, and nothing would then run ahead.
note_time = Pool.note_time
Pool.note_time = lambda pool, seconds, waited=0: note_time(pool, seconds)

@functools.cache
def data():
    return 20

def experiment(*, seed):
    log_call(seed, os.getpid())
    time.sleep(0.2 if seed == 0 else 0.025)  # quick trials are not worth another process
    while seed == 1 and not any(line.split()[0] == "{seed}" for line in open("calls.log")):
        time.sleep(0.01)
    if seed == {seed}:
        {then}
    return data() + np.random.normal()

def test_it(claim):
    claim.greater(trial(experiment), 0)
"""


@pytest.fixture
def project(project):
    """Its trials wait for each other by reading their log."""
    project.pytester.makeini(f"{INI}claims_data = calls.log")
    return project


def pids(project):
    """Which process first ran each seed."""
    return {int(seed): int(pid) for seed, pid in map(str.split, reversed(project.calls()))}


def test_an_idle_slot_computes_the_next_seeds(project):
    project.write(AHEAD.format(seed=7, then="print('noise on the pipe')"))
    helped = project.run("-n", "2")
    by_seed = pids(project)
    assert by_seed[1] != by_seed[2] == by_seed[7]
    assert len(project.calls()) == len(by_seed) + helped.trials["repeated"]
    assert helped.values("it") == [20 + np.random.RandomState(s).normal() for s in range(8)]
    assert helped.trials["computed"] == 8


@pytest.mark.parametrize("then", ["raise ValueError", "os._exit(1)", "time.sleep(600)"])
def test_a_seed_that_no_verdict_needs_changes_nothing(project, then):
    project.write(AHEAD.format(seed=9, then=then))
    run = project.run("-n", "2")
    assert (run.code, len(run.values("it"))) == (0, 8)
    assert "crashed" not in run.text
    wait_for(lambda: is_gone(pids(project)[9]))


def test_a_needed_seed_that_failed_ahead_fails_with_its_traceback(project):
    then = "warnings.warn('mine')"
    project.write(AHEAD.format(seed=3, then=then))
    run = project.run("-n", "2", "-W", "error")
    assert run.verdicts == {"it": "error"}
    assert f"> {then}" in run.text


def test_a_worker_that_waits_for_a_trial_computes_the_next(project):
    second = "def test_too(claim):\n    claim.greater(trial(experiment), 1)"
    project.write(AHEAD.format(seed=3, then="pass") + second)
    run = project.run("-n", "2")
    assert run.code == 0
    assert len(project.calls()) == len(pids(project)) + run.trials["repeated"]


async def ask(*, number):
    """The first call runs alone, and the next eight wait for each other."""
    began = time.time()
    os.mkdir(f"began/{number}-{began}")
    while 1 < len(os.listdir("began")) < 9:
        await asyncio.sleep(0.01)
    await asyncio.sleep(0.02)
    log_call(began, time.time())
    return number


def test_ahead_keeps_so_many_calls_in_flight_without_xdist(claim, folder):
    os.mkdir("began")
    size = claim.measure(trial(ask, number=sampled_from(range(30), ahead=8)))
    assert (size.mean, size.verified, most_at_once(calls(folder))) == (14.5, True, 8)


def needs_the_card(*, number):
    with open("card.lock", "w") as card:
        fcntl.flock(card, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.05)
    return number


def test_a_call_that_fails_only_beside_others_is_made_again_alone(claim):
    assert claim.measure(trial(needs_the_card, number=sampled_from(range(6), ahead=3))).mean == 2.5


def test_no_more_processes_compute_than_there_are_workers(project):
    project.write("""
        def experiment(*, seed):
            started = time.time()
            time.sleep(0.03 + 0.05 * (seed % 3))
            log_call(started, time.time())
            return normal(seed=seed)

        @pytest.mark.parametrize("again", range(2))
        def test_it(claim, again):
            claim.reproduces(trial(experiment), 0, seeds=range(20), within=1)
    """)
    assert project.run("-n", "2", "--dist=worksteal").code == 0
    assert most_at_once(project.calls()) == 2


def test_state_is_found_when_workers_share_the_seeds(project):
    project.write("""
        steps = [0]

        def experiment(*, seed):
            time.sleep(0.03)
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
