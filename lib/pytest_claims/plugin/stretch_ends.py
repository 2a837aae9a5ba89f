"""Tells `trials.changes.stretches` where pytest's imports and fixtures end."""

from collections.abc import Generator

import pytest

from pytest_claims.trials.changes import stretches


class StretchEnds:
    """The hooks that mark the end of a conftest's import, a test file's import and a fixture."""

    def pytest_plugin_registered(self) -> None:
        stretches.end_finished_imports()

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, object, object]:
        report = yield
        stretches.end_finished_imports()
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self) -> Generator[None, object, object]:
        __tracebackhide__ = True
        with stretches.in_fixture():
            return (yield)
