"""Runs in a scratch project: of a real pytest, or of a Session in this process."""

import importlib
import json
import multiprocessing
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from importlib import metadata
from pathlib import Path
from xml.etree import ElementTree

import psutil

from pytest_claims import Session
from pytest_claims.trials.backends.local import InProcess

ROOT = Path(__file__).parent.parent

FORK_SERVER = multiprocessing.get_context("forkserver")
FORK_SERVER.set_forkserver_preload(["forked"])

# A run that takes longer has hung. On a very busy machine, a sound one can take minutes.
RUN_SECONDS = 300

# For the tests that are not about the defaults: seeds that count from 0, and few of them.
QUICK = {"seed": 0, "min_seeds": 8}
INI = "[pytest]\n" + "".join(f"claims_{name} = {value}\n" for name, value in QUICK.items())

PRELUDE = """\
import os, time
import numpy as np
import pytest
from pytest_claims import combine, trial

def normal(*, seed, mean=0.0, sd=1.0):
    return mean + sd * np.random.default_rng(seed).normal()

def log_call(*words):
    with open("calls.log", "a") as log:
        print(*words, file=log)

"""

HOLDS = '''
def test_holds(claim):
    """The mean is positive."""
    claim.greater(trial(normal, mean=3), 0)
'''


def start_forked(program, args, folder, variables, output):
    """Start "pytest" or "dask" in a process group of its own, as a fork of the warm server.

    The process writes to the file `output`, which it keeps as an attribute of that name.
    """
    output.touch()
    settings = {"folder": str(folder), "variables": dict(variables), "output": output}
    process = FORK_SERVER.Process(target=_run_in_fork, args=(program, args), kwargs=settings)
    process.start()
    process.output = output
    return process


def _run_in_fork(program, args, **settings):
    import forked  # only the server loads it

    forked.become_a_new_program(**settings)
    forked.PROGRAMS[program](args)


def start_in_process(fork):
    """Takes the place of `Fork.start`."""
    return InProcess(fork.keyed.experiment, 1, ())


def read_installed_metadata_once():
    """Cache the metadata of this environment's packages, which each run would read again.

    The packages that a test makes up are in other folders, and are read afresh. Call this after
    importing Dask, which replaces the standard library's class of distributions with a backport's.
    """
    libraries = {Path(entry) for entry in sys.path if entry.endswith("site-packages")}

    def cached(read_afresh):
        answers = {}

        def read(distribution, *arguments):
            key = distribution._path, arguments
            if key in answers:
                return answers[key]
            answer = read_afresh(distribution, *arguments)
            if distribution.locate_file("") in libraries:
                answers[key] = answer
            return answer

        return read

    distribution_class = type(metadata.distribution("pytest"))
    distribution_class.read_text = cached(distribution_class.read_text)
    for name in ("entry_points", "files", "metadata"):
        read_afresh = getattr(distribution_class, name).fget
        setattr(distribution_class, name, property(cached(read_afresh)))


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return found


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_named_outcomes(run):
    """Each claim's name begins with its verdict, or with "verified" or "unverified"."""
    found = {
        name: ("verified" if claim["checks"][0]["verified"] else "unverified")
        if claim["verdict"] == "supported"
        else claim["verdict"]
        for name, claim in run.claims.items()
    }
    assert found == {name: name.partition("_")[0] for name in found} != {}, run.output


def forget_modules(folder, keep=()):
    """Unload the modules that come from this folder. Those named in `keep` are not looked at."""
    for name in sys.modules.keys() - keep:
        file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
        if str(file).startswith(str(folder)):
            del sys.modules[name]
    importlib.invalidate_caches()


def run_script(folder, **settings):
    """Import the folder's test_it.py afresh, and decide its `test_it(claim)` in a Session."""
    forget_modules(folder)
    script = importlib.import_module("test_it")
    with Session(**QUICK | settings) as session:
        script.test_it(session.claim("It holds."))
    return session.record


def write(path, body, prelude=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(prelude + textwrap.dedent(body), encoding="utf-8")
    return path


def git(folder, *words):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    return subprocess.check_output(["git", *identity, *words], cwd=folder, text=True)


def calls(folder):
    log = folder / "calls.log"
    return log.read_text().splitlines() if log.exists() else []


class Run:
    def __init__(self, code, output, folder, reports="claims-report"):
        self.code, self.output = code, output
        self.text = " ".join(output.split())
        path = folder / reports / "report.json"
        self.record = json.loads(path.read_text()) if path.exists() else None
        claims = self.record["claims"] if self.record else []
        self.claims = {claim["id"].rpartition("::test_")[2]: claim for claim in claims}
        junit = folder / "junit.xml"
        self.junit = ElementTree.parse(junit).getroot() if junit.exists() else None

    @property
    def trials(self):
        return self.record["run"]["trials"]

    @property
    def verdicts(self):
        return {name: claim["verdict"] for name, claim in self.claims.items()}

    @property
    def evidence(self):
        """What must not depend on how the run was made."""
        return {
            name: [claim["verdict"], *((c["seeds"], c["values"]) for c in claim["checks"])]
            for name, claim in self.claims.items()
        }

    def values(self, name):
        return self.claims[name]["checks"][0]["values"]

    def assert_views_agree(self):
        run = self.record["run"]
        assert run["exit_code"] == self.code, self.output
        failed = {n for n, claim in self.claims.items() if claim["outcome"] == "failed"}
        assert self.code != 0 or (run["complete"] and not failed), self.output
        word = "Passed" if self.code == 0 else "Failed" if run["complete"] else "Incomplete"
        assert any(line.startswith(word) for line in self.output.splitlines()), self.output
        red_in_junit = {
            case.get("name").removeprefix("test_")
            for case in self.junit.iter("testcase")
            if case.find("failure") is not None or case.find("error") is not None
        }
        assert red_in_junit & self.claims.keys() == failed, self.output
        assert bool(red_in_junit) == (self.code != 0), self.output


class Project:
    def __init__(self, pytester):
        self.pytester, self.path = pytester, pytester.path
        pytester.makeini(INI)

    def write(self, body, name="test_it.py", prelude=PRELUDE):
        return write(self.path / name, body, prelude)

    def copy(self, program):
        """Make a file of tests/programs/ the project's test file."""
        for source, name in ((f"programs/{program}.py", "test_it.py"), ("experiments.py",) * 2):
            self.write((ROOT / "tests" / source).read_text(encoding="utf-8"), name, prelude="")

    def run(self, *args, agree=True, fresh=False):
        """Unless told otherwise, also asserts that terminal, record, JUnit and exit code agree.

        `fresh` starts a new interpreter, for tests of what is imported or read at start-up.
        """
        (self.path / "junit.xml").unlink(missing_ok=True)
        if fresh:
            result = self.pytester.runpytest_subprocess(
                "--junitxml=junit.xml", *args, timeout=RUN_SECONDS
            )
            run = Run(int(result.ret), f"{result.stdout}\n{result.stderr}", self.path)
        else:
            run = self.finish(self.start(*args))
        if agree:
            assert run.record, run.output
            run.assert_views_agree()
        return run

    def paste(self, command):
        """Run a printed command as a user would, in a shell."""
        python = f"{shlex.quote(sys.executable)} -m "
        done = subprocess.run(
            python + command,
            shell=True,
            cwd=self.path,
            capture_output=True,
            text=True,
            timeout=RUN_SECONDS,
        )
        return Run(done.returncode, done.stdout + done.stderr, self.path, "claims-report/repeat")

    def start(self, *args):
        """pytest in a process group of its own."""
        scratch = Path(tempfile.mkdtemp(dir=self.path.parent))
        args = ["--junitxml=junit.xml", f"--basetemp={scratch / 'tmp'}", *map(str, args)]
        return start_forked("pytest", args, self.path, os.environ, scratch / "output")

    def finish(self, process):
        process.join(RUN_SECONDS)
        if process.exitcode is None:
            os.killpg(process.pid, signal.SIGKILL)
            raise TimeoutError(process.output.read_text())
        return Run(process.exitcode, process.output.read_text(), self.path)

    def calls(self):
        return calls(self.path)


def most_at_once(lines):
    """Of logged trials, each a line that ends in the times at which it began and ended."""
    spans = [[float(time) for time in line.split()[-2:]] for line in lines]
    return max(sum(start <= moment < end for start, end in spans) for moment, _ in spans)


def assert_examples_and_batches(project, *options):
    """A run of programs/examples_and_batches.py with these options, against a serial one."""
    project.copy("examples_and_batches")
    serial, before = project.run(), len(project.calls())
    run = project.run(*options)
    assert (run.code, run.evidence) == (0, serial.evidence), run.output
    assert all(claim["checks"][0]["verified"] for claim in run.claims.values()), run.output
    made = [call.split() for call in project.calls()[before:]]
    # A call that runs ahead counts from when it is sent, and may be ended before it logs.
    assert 0 <= run.trials["calls"] - sum(name != "batch" for name, *_ in made) <= 2
    for claim, most in (("examples", 0), ("ahead", 2)):
        called = {int(number) for name, _, number, _ in made if name == claim}
        assert len(called - set(run.claims[claim]["checks"][0]["seeds"])) <= most
    batches = [(first, process) for name, _, first, process in made if name == "batch"]
    assert {int(first) for first, _ in batches} == set(range(0, 48, 4))
    assert len({process for _, process in batches}) > 2  # its own, the repeat's and a helper's
