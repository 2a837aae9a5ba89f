"""BRIDGE: this module is `tracker`."""

import pytest_claims.plugin.tracker  # noqa: F401
