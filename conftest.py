"""For this checkout only. What the lesson's claims need is in claims/conftest.py."""

import os

import pytest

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
