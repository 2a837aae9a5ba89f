"""Finding the claims among the collected tests, and telling the reporting role of them.

The *reporting role* is the process that writes the reports: pytest itself, or the xdist controller.
Under xdist only the workers collect. So the reporting role learns of the claims from a message, the
*plan* (`RunPlan`), which lists those that are to run and those that are omitted.

This module loads in every project, so it imports nothing heavy until it has found a claim.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_claims.plugin.items import is_claim, mark_text, report_order
from pytest_claims.settings import Settings

if TYPE_CHECKING:
    from pytest_claims.record import ClaimEntry

# Matches the start of a test that has a parameter `claim`, as in "def test_it(data, claim".
_TEST_THAT_TAKES_CLAIM = re.compile(rb"def test\w*\([^)]*\bclaim\b")

# The options with which pytest runs no test, by their names in `config.option`.
_OPTIONS_THAT_RUN_NO_TEST = (
    "collectonly",
    "setuponly",
    "setupplan",
    "showfixtures",
    "show_fixtures_per_test",
    "cacheshow",
)


def may_hold_claims(file: Path) -> bool:
    """Guess from a file's text whether it has claims, for a file that pytest has not imported."""
    try:
        return bool(_TEST_THAT_TAKES_CLAIM.search(file.read_bytes()))
    except OSError:
        return False


def runs_tests(parsed_options: object) -> bool:
    """Say whether pytest is to run tests, and not only to list things as `--collect-only` does."""
    return not any(getattr(parsed_options, name, False) for name in _OPTIONS_THAT_RUN_NO_TEST)


class CollectionHooks:
    """Watches pytest's collection, and sends the run's plan to the reporting role at its end."""

    def __init__(
        self,
        config: pytest.Config,
        settings: Settings,
        send: Callable[[str], None],
        on_claims_found: Callable[[], object],
    ) -> None:
        """Prepare to watch the collection.

        `send` takes an encoded message to the reporting role. `on_claims_found` is called at the
        end of collection if any claim is to run. It loads the hooks that run claims.
        """
        self._config = config
        self._settings = settings
        self._send = send
        self._on_claims_found = on_claims_found
        self._collected_files: set[Path] = set()
        self._deselected_claims: list[pytest.Item] = []  # by an option or by a mark
        # For each test that is marked `claim_left_out`, be it a claim or not, the mark's reason.
        self._reasons_left_out: dict[pytest.Item, str] = {}
        self._claims_of_skipped_files: list[ClaimEntry] = []

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        """Note the test's file, to tell later which files this run passes over."""
        self._collected_files.add(item.path)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Note the claims of a file that has skipped itself, as with `pytest.importorskip`."""
        # For a skip, pytest gives `longrepr` as the tuple (path, line, message).
        if not report.skipped or not isinstance(report.longrepr, tuple):
            return
        file = self._config.rootpath / report.nodeid  # a file's id is its relative path
        if not may_hold_claims(file):
            return
        from pytest_claims.plugin.entries import entries_of_skipped_file

        _path, _line, message = report.longrepr
        reason = message.removeprefix("Skipped: ")
        self._claims_of_skipped_files += entries_of_skipped_file(file, report.nodeid, reason)
        # The file's claims are now in the plan, so `_may_miss_other_claims` must not count them.
        self._collected_files.add(file)

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        """Note the claims that an option such as `-k` has deselected."""
        self._deselected_claims += _claims_among(items)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Deselect the tests that are marked `claim_left_out`, after all other selection."""
        reason_by_marked_test = {}
        for item in items:
            reason = mark_text(item, "claim_left_out")
            if reason is not None:
                reason_by_marked_test[item] = reason
        if not reason_by_marked_test:
            return
        self._reasons_left_out.update(reason_by_marked_test)
        # The list is changed in place, since pytest goes on to run what is left in it.
        items[:] = [item for item in items if item not in reason_by_marked_test]
        # This tells every plugin, and so also calls our own `pytest_deselected`.
        self._config.hook.pytest_deselected(items=list(reason_by_marked_test))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Send the plan if there are any claims, and call `on_claims_found` if any is to run.

        This comes before xdist's own hook, so that the plan reaches the controller ahead of the ids
        of the tests.
        """
        if not runs_tests(self._config.option):
            return
        claims = sorted(_claims_among(session.items), key=report_order)
        omitted = self._omitted_tests()
        if claims or omitted or self._claims_of_skipped_files:
            self._send_plan(claims, omitted)
        if claims:
            self._on_claims_found()

    def _omitted_tests(self) -> list[pytest.Item]:
        """Return the deselected claims and all tests marked `claim_left_out`, each once."""
        marked_tests = self._reasons_left_out.keys()  # These need not be claims.
        return sorted({*self._deselected_claims, *marked_tests}, key=report_order)

    def _send_plan(self, claims: list[pytest.Item], omitted: list[pytest.Item]) -> None:
        """Send the plan, which has an entry for each of the `claims` and the `omitted` tests.

        The claims of a file that has skipped itself are listed with those that are to run, since
        the record shows them as skipped, and not as omitted.
        """
        from pytest_claims.plugin import entries
        from pytest_claims.plugin.messages import RunPlan, encode

        selected_entries = [entries.new_entry(item, self._settings) for item in claims]
        omitted_entries = [
            entries.omitted_entry(item, self._reasons_left_out.get(item)) for item in omitted
        ]
        plan = RunPlan(
            claims=selected_entries + self._claims_of_skipped_files,
            omitted=omitted_entries,
            # Other claims are only looked for if this run has some of its own to run.
            is_partial=bool(claims) and self._may_miss_other_claims(claims),
            title=entries.package_title(claims),
        )
        self._send(encode(plan))

    def _may_miss_other_claims(self, claims: list[pytest.Item]) -> bool:
        """Guess whether the project has more claims than the `claims` that this run selects."""
        names_a_test = any("::" in argument for argument in self._config.args)
        runs_last_failed = getattr(self._config.option, "lf", False)
        if self._deselected_claims or names_a_test or runs_last_failed:
            return True
        # `pytest test_a.py` never collects test_b.py, so the folder is searched for such files.
        uncollected_files = self._test_files_in_folders_of(claims) - self._collected_files
        return any(may_hold_claims(file) for file in uncollected_files)

    def _test_files_in_folders_of(self, claims: list[pytest.Item]) -> set[Path]:
        """Return all the test files in the folders that hold these claims."""
        test_files: set[Path] = set()
        for folder in {item.path.parent for item in claims}:
            # These patterns say which files hold tests, as "test_*.py" does.
            for pattern in self._config.getini("python_files"):
                file_name_pattern = Path(pattern).name  # without any folders before it
                test_files.update(folder.glob(file_name_pattern))
        return test_files


def _claims_among(items: Iterable[pytest.Item]) -> list[pytest.Item]:
    return [item for item in items if is_claim(item)]
