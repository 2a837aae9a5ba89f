"""The fixtures that all the tests share, and what keeps the tests quick and apart."""

# ruff: noqa: E402 (two settings have to come before the imports that they affect)

import compileall
import gc
import importlib
import os
import shutil
import sys
from multiprocessing import forkserver

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("harness")
# OpenBLAS keeps its threads, which a fork has to cope with, but they don't spin while idle. It
# reads this as numpy loads.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

from harness import (
    QUICK,
    ROOT,
    Project,
    forget_modules,
    read_installed_metadata_once,
    start_in_process,
)
from plugins.slow_clock import clock
from process_guard import (  # noqa: F401 (pytest finds these hooks here)
    pytest_itemcollected,
    pytest_runtest_call,
    pytest_runtest_logstart,
)
from pytest_claims import Session, cli, environment
from pytest_claims.record.files import dumps, loads
from pytest_claims.trials.backends import isolation
from pytest_claims.trials.backends.fork import Fork

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collect_file():
    """Keep `--doctest-modules` out of tests/, whose programs must not be imported here."""
    collectors = yield
    return [each for each in collectors if type(each).__name__ != "DoctestModule"]


def pytest_sessionstart():
    # The default of 700 allocations sets off hundreds of collections while the libraries load.
    gc.set_threshold(50_000)


def pytest_collection_finish():
    """Put what the collection has loaded out of the tests' way.

    A Session takes every loaded test file for a part of its project, and fingerprints the globals
    of them all. So each is in `sys.modules` only while its own tests run.
    """
    for name in list(sys.modules):
        if name.startswith("test_"):
            del sys.modules[name]
    read_installed_metadata_once()
    gc.freeze()  # or each full collection, and each search of the heap, goes through every library


@pytest.fixture(scope="module", autouse=True)
def loaded_test_file(request):
    """Put this test file back in `sys.modules`, where pickle and the keys look for it."""
    sys.modules[request.module.__name__] = request.module
    yield
    del sys.modules[request.module.__name__]


@pytest.fixture(scope="session", autouse=True)
def bytecode():
    """Compile lib/ for the new interpreters that tests start, and let those write no bytecode.

    Python would miss an edit that keeps a file's size within the same second, as tests here make.
    """
    compileall.compile_dir(ROOT / "lib", quiet=1)
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"


@pytest.fixture(scope="session")
def fork_server():
    """Start the process that the scratch runs are forked from. See forked.py."""
    # pytester forgets what a test imports, and these compiled modules can be loaded only once.
    importlib.import_module("scipy.stats")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT / "lib"), str(ROOT / "tests")]))
        forkserver.ensure_running()


@pytest.fixture
def project(pytester, monkeypatch, fork_server):
    """A scratch project, whose runs load only this plugin and xdist unless a test adds more."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_claims.plugin,xdist.plugin")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "lib"))
    monkeypatch.setenv("PYTEST_ADDOPTS", "--assert=plain")  # or each run rewrites xdist afresh
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin as numpy loads
    monkeypatch.setenv("COLUMNS", "200")
    for name in list(os.environ):
        if name.startswith("PYTEST_XDIST"):
            monkeypatch.delenv(name)
    return Project(pytester)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory, whose modules can be imported until the test ends."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    loaded_before = set(sys.modules)
    yield tmp_path
    forget_modules(tmp_path, keep=loaded_before)


@pytest.fixture
def slow_clock(request, monkeypatch):
    """Quick trials are never stored. With this clock none is quick, here or in a scratch run."""
    monkeypatch.setattr(isolation, "clock", clock)
    if "project" in request.fixturenames:
        request.getfixturevalue("project")
        monkeypatch.setenv("PYTEST_PLUGINS", "slow_clock", prepend=",")
        monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/plugins"), prepend=os.pathsep)


@pytest.fixture(autouse=True)
def trials_in_process(request, monkeypatch):
    """A fork for each experiment takes time, so only tests marked `forks` get one."""
    if not request.node.get_closest_marker("forks"):
        monkeypatch.setattr(Fork, "start", start_in_process)
        monkeypatch.setenv("TRIALS_IN_PROCESS", "1")  # for scratch runs


@pytest.fixture(autouse=True)
def without_git(request, monkeypatch):
    """Spare a test that starts no process the call of git with which each Session begins."""
    if not request.node.get_closest_marker("processes"):
        outside_a_repository = environment.GitState(None, is_dirty=False)
        monkeypatch.setattr(environment, "git_state", lambda root: outside_a_repository)


@pytest.fixture
def session(folder):
    with Session(**QUICK) as opened:
        yield opened
    loads(dumps(opened.record))  # whatever a test has made can be stored and opened


@pytest.fixture
def by_default(folder):
    """A claim with no setting changed."""
    with Session() as opened:
        yield opened.claim("It holds.")
    loads(dumps(opened.record))


@pytest.fixture
def claim(session):
    """A claim of a Session, in the place of the plugin's fixture: no verdict raises."""
    return session.claim("It holds.")


@pytest.fixture(params=[(), ("-n", "2")], ids=["serial", "xdist"])
def mode(request):
    return request.param


@pytest.fixture(scope="module")
def runs():
    """A module's cache for a run that many of its tests read."""
    return {}


@pytest.fixture
def command(capsys):
    """Runs `pytest-claims`, and gives its exit code and output."""

    def run(*args):
        code = cli.main(list(map(str, args)))
        return code, "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("No Chromium was found on the PATH.")
    with sync_playwright() as playwright:
        # A third of the time for each page would go on the address bar, and on a spare process.
        unused = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess"
        options = [f"--disable-features={unused}", "--disable-gpu"]
        launched = playwright.chromium.launch(executable_path=path, args=options)
        yield launched
        launched.close()


@pytest.fixture
def visit(browser):
    pages_opened, trouble = [], []

    def open_page(path, **options):
        page = browser.new_page(offline=True, **options)
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))
        page.goto(path.as_uri())
        pages_opened.append(page)
        return page

    yield open_page
    for page in pages_opened:
        page.close()
    assert trouble == []
