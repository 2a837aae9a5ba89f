"""--claims-dask, on real clusters on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest
from distributed import Client

from harness import (
    HOLDS,
    ROOT,
    assert_examples_and_batches,
    assert_named_outcomes,
    most_at_once,
    start_forked,
    wait_for,
)

pytestmark = pytest.mark.forks


# An idle scheduler or worker would otherwise sample itself a hundred times a second.
NO_SELF_MONITORING = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "10s",
    "DASK_DISTRIBUTED__WORKER__MEMORY__MONITOR_INTERVAL": "10s",
}
ON_LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


class Cluster:
    """A scheduler and its workers, which are killed when `stack` closes."""

    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        file = folder / "scheduler.json"
        self.scheduler = self._start(["scheduler", "--port=0", f"--scheduler-file={file}"])
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.option = f"--claims-dask={self.address}"

    def _start(self, args, fresh=False):
        """Run `dask` with these arguments: in a new interpreter if `fresh`, or else in a fork."""
        args = [*args, *ON_LOOPBACK]
        log = self.folder / f"{len(list(self.folder.glob('*.log')))}.log"
        path = self.folder, self.folder / "site-packages", ROOT / "lib"
        variables = os.environ | NO_SELF_MONITORING
        variables["PYTHONPATH"] = os.pathsep.join(map(str, path))
        if fresh:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *args],
                cwd=self.folder,
                start_new_session=True,
                env=variables,
                stderr=self.stack.enter_context(log.open("w")),
            )
            process.output = log
            self.stack.callback(process.wait)
            self.stack.callback(os.killpg, process.pid, signal.SIGKILL)  # with a nanny's worker
        else:
            process = start_forked("dask", args, self.folder, variables, log)
            self.stack.callback(process.join)
            self.stack.callback(process.kill)
        return process

    def add_workers(self, count, threads=1, nanny=False, fresh=False):
        options = f"--nthreads={threads}", "--nanny" if nanny else "--no-nanny"
        workers = [self._start(["worker", self.address, *options], fresh) for _ in range(count)]
        wait_for(lambda: all("Registered to" in worker.output.read_text() for worker in workers))


@contextmanager
def new_cluster(factory):
    with ExitStack() as stack:
        yield Cluster(factory.mktemp("cluster"), stack)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, fork_server):
    with new_cluster(tmp_path_factory) as made:
        made.add_workers(2, fresh=True)
        yield made


@pytest.fixture
def own_cluster(tmp_path_factory, fork_server):
    with new_cluster(tmp_path_factory) as made:
        yield made


IMPATIENT = """
from pytest_claims.trials.backends.dask import connection
connection.ANSWER_SECONDS = 1.5
"""
EXPERIMENT = """
import helper

def experiment(*, seed):
    with open(os.path.join(os.path.dirname(__file__), "calls.log"), "a") as log:
        print(seed, os.getppid(), os.path.exists("scheduler.json"), file=log)
    time.sleep(0.02)
    if seed == {seed}:
        {then}
    return helper.SHIFT + np.random.normal()

def test_it(claim):
    claim.greater(trial(experiment), 0)
"""


def write(project, seed=-1, then="pass", more=""):
    project.write("SHIFT = 20", "helper.py", "")
    project.write(EXPERIMENT.format(seed=seed, then=then) + more)


def ran_on_the_cluster(project):
    return {line.split()[2] for line in project.calls()} == {"True"}


def test_the_cluster_gives_the_local_values_and_sees_an_edit(project, cluster):
    write(project)
    remote = project.run(cluster.option)
    assert ran_on_the_cluster(project)
    assert len({line.split()[1] for line in project.calls()}) >= 2
    assert (remote.code, remote.evidence) == (0, project.run().evidence)
    project.write("SHIFT = 300", "helper.py", "")
    edited = project.run("-n", "2", cluster.option)
    assert edited.values("it")[0] == pytest.approx(remote.values("it")[0] + 280)
    assert project.calls()[-1].endswith("True")


def test_examples_and_batches(project, cluster):
    assert_examples_and_batches(project, cluster.option)


@pytest.mark.parametrize("then", ["os._exit(1)", "time.sleep(600)"])
def test_a_seed_that_no_verdict_needs_changes_nothing(project, cluster, then):
    wait = "while not any(l[0] == '8' for l in open(log.name)): time.sleep(0.01)"
    write(project, seed=7, then=f"{wait}\n    if seed == 8:\n        {then}")
    log = f"claims_data={project.path / 'calls.log'}"
    assert project.run(cluster.option, "-o", log).code == 0


@pytest.mark.parametrize(
    ("then", "words"),
    [("raise ValueError('mine')", "ValueError: mine"), ("os._exit(7)", "exit code 7")],
)
def test_a_needed_seed_that_fails_is_an_error(project, cluster, then, words):
    write(project, seed=3, then=then)
    message = project.run(cluster.option).claims["it"]["message"]
    assert words in message
    assert "--claims-replay=3" in message


def test_what_is_patched_here_is_computed_here(project, cluster):
    patch = "@pytest.fixture(autouse=True)\ndef patch(monkeypatch):\n"
    write(project, more=patch + "    monkeypatch.setattr(helper, 'SHIFT', 100)")
    run = project.run(cluster.option)
    assert min(run.values("it")) > 90
    assert "helper.SHIFT has been changed" in run.text


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("helper.py", "SHIFT = 21", "its module helper differs"),
        ("numpy-0.1.dist-info/METADATA", "Name: numpy\nVersion: 0.1", "it has numpy 0.1"),
    ],
)
def test_a_worker_with_other_code_is_refused(project, cluster, name, content, words):
    write(project)
    theirs = cluster.folder / name
    theirs.parent.mkdir(exist_ok=True)
    theirs.write_text(content)
    try:
        claim = project.run(cluster.option).claims["it"]
    finally:
        theirs.unlink()
    assert claim["verdict"] == "error"
    assert words in claim["message"]
    assert not list(project.path.glob(".claims_cache/kept/*/*"))


def test_ordinary_code_on_a_cluster(project, cluster, monkeypatch):
    monkeypatch.setenv("ONLY_HERE", "100")
    project.copy("on_a_cluster")
    run = project.run(cluster.option)
    assert min(run.values("variable")) > 90
    assert "it reads $ONLY_HERE, which is set only here" in run.text
    assert "because it uses statistics._normal_dist_inv_cdf, whose patch" in run.text
    assert run.verdicts == {
        "variable": "supported",
        "pool": "supported",
        "noise": "supported",
        "patched_library": "refuted",
        "unnamed_patch_that_cannot_be_sent": "refuted",
        "checkpoint": "supported",
    }
    assert most_at_once(path.read_text() for path in cluster.folder.glob("span-*")) == 1


def test_leaks_on_a_cluster_come_out_as_their_names_say(project, cluster):
    project.copy("leaks")
    assert_named_outcomes(project.run(cluster.option, "-k", "library or generator"))


def test_trials_survive_a_restart_and_dasks_own_warnings(project, own_cluster):
    pretend = "import toolz\ntoolz.__version__ = '0.0.1'\n"
    (own_cluster.folder / "site-packages").mkdir()
    (own_cluster.folder / "site-packages/sitecustomize.py").write_text(pretend)
    own_cluster.add_workers(1, nanny=True, fresh=True)
    write(project, seed=3, then="time.sleep(600 * (not os.path.exists('restarted')))")
    process = project.start(own_cluster.option, "-o", "filterwarnings=error")
    wait_for(lambda: any(line.startswith("3 ") for line in project.calls()))
    time.sleep(0.1)
    (own_cluster.folder / "restarted").touch()
    with Client(own_cluster.address, set_as_default=False) as client:
        client.restart()
    assert project.finish(process).verdicts == {"it": "supported"}


def test_a_threaded_worker_is_refused(project, own_cluster):
    own_cluster.add_workers(1, threads=2)
    write(project)
    run = project.run(own_cluster.option, agree=False)
    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert "dask worker --nthreads 1" in run.text
    assert project.calls() == []


def test_a_lost_workers_trial_is_retried(project, own_cluster):
    own_cluster.add_workers(2)
    kill = "os.kill(os.getppid(), 9); time.sleep(9)"
    once = f"if not os.path.exists('killed'): open('killed', 'w'); {kill}"
    write(project, seed=3, then=once)
    assert project.run(own_cluster.option).code == 0
    assert len({line for line in project.calls() if line.startswith("3 ")}) == 2


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_lost_scheduler_is_an_error_and_keeps_the_trials(project, own_cluster, how):
    own_cluster.add_workers(1)
    write(project, seed=3, then="time.sleep(600 * os.path.exists('scheduler.json'))", more=HOLDS)
    project.write(IMPATIENT, "conftest.py", "")
    process = project.start(own_cluster.option)
    wait_for(lambda: any(line.startswith("3 ") for line in project.calls()))
    with suppress(ProcessLookupError):
        os.kill(own_cluster.scheduler.pid, how)
    run = project.finish(process)
    assert run.verdicts == {"it": "error", "holds": "error"}
    assert "was lost" in run.claims["it"]["message"]
    assert project.run("--claims-reuse").trials["reused"] == 3


def test_an_unreachable_scheduler_is_a_usage_error(project):
    project.write(HOLDS)
    project.write(IMPATIENT, "conftest.py", "")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        run = project.run(f"--claims-dask=tcp://127.0.0.1:{deaf.getsockname()[1]}", agree=False)
    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert "can't be reached" in run.text
    assert not run.record["run"]["complete"]


def test_a_command_runs_side_by_side_and_its_failure_names_its_folder(project, cluster):
    script = """
        import os, random, sys, time
        began, seed = time.time(), int(sys.argv[1])
        if sys.argv[2] == "fail":
            sys.exit("out of memory")
        time.sleep(0.2)
        if seed in (4, 5):  # these wait for each other, however slowly a worker starts
            os.makedirs(f"met-{seed}", exist_ok=True)
            while not os.path.isdir(f"met-{9 - seed}") and time.time() < began + 20:
                time.sleep(0.01)
            time.sleep(0.05)
        print(began, time.time(), file=open("calls.log", "a"))
        print(10 + random.Random(seed).random())
    """
    project.write(script, "train.py", prelude="")
    claims = """
        from pytest_claims import command
        @pytest.mark.parametrize("how", ["work", "fail"])
        def test_it(claim, how):
            train = command("python train.py {seed} {how} {folder}")
            claim.greater(trial(train, how=how), 0, seeds=6)
    """
    project.write(claims)
    run = project.run(cluster.option)
    assert run.verdicts == {"it[work]": "supported", "it[fail]": "error"}
    assert most_at_once(project.calls()) == 2
    message = run.claims["it[fail]"]["message"]
    assert "exit code 1.\nThe end of its stderr:\n  out of memory" in message
    shutil.rmtree(message.partition("is kept: ")[2].splitlines()[0])
