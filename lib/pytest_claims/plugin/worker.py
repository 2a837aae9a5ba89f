"""BRIDGE: this module is `running`."""

import pytest_claims.plugin.running  # noqa: F401
