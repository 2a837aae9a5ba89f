"""For this checkout only. What the lesson's claims need is in claims/conftest.py."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Generator

import pytest
from threadpoolctl import threadpool_limits

pytest_plugins = ["pytest_claims.plugin", "pytester"]


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_xdist_auto_num_workers() -> int | None:
    """xdist's own count ignores container quotas and CPU affinity."""
    if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ:
        return None
    try:
        from joblib import cpu_count  # comes with the lesson extra
    except ImportError:
        return None
    return cpu_count()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    """Run each docstring's examples in an empty folder, since they may write files.

    They get one thread, as trials do. With more, torch spins on a busy machine.
    """
    if not isinstance(item, pytest.DoctestItem):
        return (yield)
    threads = threadpool_limits(1) if "torch" in sys.modules else contextlib.nullcontext()
    with threads, tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return (yield)
