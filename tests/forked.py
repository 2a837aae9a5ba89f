"""Real pytest processes, forked from a server that has already paid for the slow imports.

A new interpreter takes over a second, most of it importing. xdist's workers, and the children that
compute trials, are new interpreters all the same.
"""

import gc
import os
import signal
import sys

import distributed  # noqa: F401
import matplotlib.figure  # noqa: F401
import pytest
import xdist.dsession
import xdist.plugin

import pytest_claims.plugin.outcomes
import pytest_claims.plugin.worker  # noqa: F401
from pytest_claims.reports import pages

for template in pages.TEMPLATES.list_templates():
    pages.TEMPLATES.get_template(template)
gc.freeze()


def run_pytest(args, folder, variables, output):
    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job is deaf to it
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    sys.dont_write_bytecode = True
    libraries = [entry for entry in sys.path if entry.startswith((sys.prefix, sys.base_prefix))]
    sys.path[:] = [folder, *variables["PYTHONPATH"].split(os.pathsep), *libraries]
    del sys.modules["forked"], sys.modules["harness"]  # no part of the scratch project
    # xdist hands its workers the path as it was when xdist was imported.
    xdist.plugin._sys_path[:] = sys.path
    with open(output, "w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.exit(int(pytest.main(args)))
