"""Hooks that keep the mark `processes` true, so that `make quick` can leave those tests out.

A test gets the mark by itself if it is marked `forks`, or uses a fixture that starts a process.
Any other test that starts one fails, and is told to take the mark.
"""

import sys
import sysconfig

import pytest

FIXTURES_WITH_PROCESSES = {"browser", "project"}

AUDIT_EVENTS = {"os.fork", "os.forkpty", "os.posix_spawn", "os.system", "subprocess.Popen"}

started = []  # the audit events of the processes that the current test has started


def note_process(event, arguments):
    if event in AUDIT_EVENTS and not is_a_look_at_the_machine(sys._getframe(1)):
        started.append(event)


def is_a_look_at_the_machine(frame):
    """Tell whether this frame runs a program only to ask what this machine has.

    The plugin asks once which GPUs there are. Libraries run such programs as `fc-list` and
    `ldconfig` on first use, which may fall in any test.
    """
    if frame.f_globals.get("__name__") != "subprocess":
        return False
    while frame.f_globals.get("__name__") == "subprocess":
        frame = frame.f_back
    file = frame.f_code.co_filename
    is_library = "site-packages" in file or file.startswith(sysconfig.get_path("stdlib"))
    return is_library or frame.f_globals.get("__name__") == "pytest_claims.environment"


sys.addaudithook(note_process)


def pytest_itemcollected(item):
    fixtures = getattr(item, "fixturenames", ())
    if item.get_closest_marker("forks") or FIXTURES_WITH_PROCESSES.intersection(fixtures):
        item.add_marker("processes")


def pytest_runtest_logstart():
    started.clear()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    if started and not item.get_closest_marker("processes"):
        pytest.fail(
            f"This test or one of its fixtures has started a process ({started[0]}). Mark it with "
            "@pytest.mark.processes, which keeps it out of `make quick`.",
            pytrace=False,
        )
    return result
