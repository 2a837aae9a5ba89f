import compileall
import os

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("harness")

from harness import ROOT, Project  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def compiled():
    """The scratch runs write no bytecode, and would each compile the plugin again."""
    compileall.compile_dir(ROOT / "lib", quiet=1)


@pytest.fixture
def project(pytester, monkeypatch, compiled):
    """A scratch project, whose runs load only this plugin and xdist unless a test adds more."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_claims.plugin,xdist.plugin")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "lib"))
    # Python misses an edit that keeps a file's size within the same second, as tests here make.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("COLUMNS", "200")
    for name in list(os.environ):
        if name.startswith("PYTEST_XDIST"):
            monkeypatch.delenv(name)
    return Project(pytester)


@pytest.fixture(params=[(), ("-n", "2")], ids=["serial", "xdist"])
def mode(request):
    return request.param


@pytest.fixture(scope="module")
def runs():
    """A module's cache for a run that many of its tests read."""
    return {}
