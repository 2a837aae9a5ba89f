"""Real pytest and Dask processes, forked from a server that has paid for the slow imports.

A new interpreter takes over a second, most of it importing. The first xdist workers of a run are
forked too, and talk to it through execnet's own pipes. Their replacements, and every
process of a `fresh` run, are new interpreters.
"""

import gc
import importlib
import os
import signal
import subprocess
import sys
from contextlib import suppress
from importlib import metadata

import dask.config
import execnet.gateway_io
import pytest
import xdist.plugin
from _pytest.config import default_plugins

from harness import read_installed_metadata_once, start_in_process
from pytest_claims import cli
from pytest_claims.reports import pages
from pytest_claims.trials.backends import threads
from pytest_claims.trials.backends.fork import Fork

# What most scratch runs import, and the slow libraries of the examples and the cluster.
PRELOADED = [
    *(f"_pytest.{plugin}" for plugin in default_plugins),
    "_pytest._argcomplete",
    "pdb",
    "xdist.dsession",
    "xdist.newhooks",
    "xdist.remote",
    "pytest_claims.plugin.running",
    "pytest_claims.plugin.run_keeper",
    "distributed",
    "matplotlib.figure",
    "scipy.special",
    "sklearn.datasets",
    "sklearn.ensemble",
    "sklearn.model_selection",
    "sklearn.neighbors",
]


def warm_up():
    """Do once, in the server, what every scratch run would do for itself."""
    gc.disable()
    for module in PRELOADED:
        importlib.import_module(module)
    for template in pages.TEMPLATES.list_templates():
        pages.TEMPLATES.get_template(template)
    read_installed_metadata_once()
    metadata.packages_distributions()  # this call and the next fill that cache
    metadata.entry_points()
    threads.thread_pools()
    gc.freeze()
    gc.enable()


warm_up()


class WaitingWorker:
    """Forked before pytest starts, and handed to execnet in place of a `subprocess.Popen`."""

    def __init__(self, others):
        (their_input, ours_to_write), (ours_to_read, their_output) = os.pipe(), os.pipe()
        self.stdin, self.stdout = os.fdopen(ours_to_write, "wb"), os.fdopen(ours_to_read, "rb")
        self.pid = os.fork()
        if self.pid == 0:
            for worker in (self, *others):
                worker.stdin.close()
                worker.stdout.close()
            os.dup2(their_input, 0)
            os.dup2(their_output, 1)
        os.close(their_input)
        os.close(their_output)
        if self.pid == 0:
            try:
                sys.stdin = os.fdopen(0)
                exec(execnet.gateway_io.popen_bootstrapline, {"__name__": "__main__"})
            finally:
                os._exit(0)

    def wait(self):
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])

    def kill(self):
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)


def fork_workers(count):
    waiting = []
    for _ in range(count):
        waiting.append(WaitingWorker(waiting))

    def start_worker(io, args, execmodel):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        io.popen = waiting.pop() if waiting else subprocess.Popen(args, **pipes)
        execnet.gateway_io.Popen2IO.__init__(io, io.popen.stdin, io.popen.stdout, execmodel)

    execnet.gateway_io.Popen2IOMaster.__init__ = start_worker


def become_a_new_program(folder, variables, output):
    """Give this fork what `python -m` would have if it were started in that folder."""
    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job is deaf to it
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    sys.dont_write_bytecode = True
    libraries = [
        entry
        for entry in sys.path
        if entry.startswith((sys.prefix, sys.base_prefix)) or entry.endswith("site-packages")
    ]
    sys.path[:] = [folder, *variables["PYTHONPATH"].split(os.pathsep), *libraries]
    del sys.modules["forked"], sys.modules["harness"]  # no part of the scratch project
    with open(output, "w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)


def run_pytest(args):
    # xdist hands its workers the path as it was when xdist was imported.
    xdist.plugin._sys_path[:] = sys.path
    if "TRIALS_IN_PROCESS" in os.environ:
        Fork.start = start_in_process
    if "-n" in args:
        count = args[args.index("-n") + 1]
        fork_workers(int(count) if count.isdigit() else 2)
    sys.exit(int(pytest.main(args)))


def run_installed_pytest(args):
    """Run the `pytest` command, which unlike `python -m pytest` can't import from its folder."""
    sys.path.remove(os.getcwd())
    run_pytest(args)


def run_pytest_claims(args):
    sys.exit(cli.main(args))


def run_dask(args):
    dask.config.refresh()  # from this fork's environment variables
    command, *options = args
    importlib.import_module(f"distributed.cli.dask_{command}").main(options)


PROGRAMS = {
    "pytest": run_pytest,
    "installed pytest": run_installed_pytest,
    "pytest-claims": run_pytest_claims,
    "dask": run_dask,
}
