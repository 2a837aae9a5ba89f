"""Telling `trials.changes.sections` where pytest's imports and fixtures end.

`trial(...)` only writes an experiment down, and a check runs it later. If a value that the
experiment reads changes in between, the moment decides what that means. A change within the same
*section* of code, such as the import of one file, is a mistake. A change after it is a deliberate
patch, as by a fixture. Only pytest knows where some of those sections end.
"""

from collections.abc import Generator

import pytest

from pytest_claims.trials.changes import sections

__tracebackhide__ = True


class SectionEndHooks:
    """Marks the end of a conftest.py's import, of a test file's import, and of a fixture."""

    def pytest_plugin_registered(self) -> None:
        """End the section of a conftest.py, which pytest registers just after importing it."""
        sections.end_finished_imports()

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, object, object]:
        """End the section of a test file, which pytest imports within this hook."""
        report = yield
        sections.end_finished_imports()
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self) -> Generator[None, object, object]:
        """Run a fixture's code as a section of its own."""
        with sections.in_fixture():
            return (yield)
