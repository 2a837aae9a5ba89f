"""Collection: which claims are to run. An xdist controller has no items, so it is told."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_claims.plugin import items
from pytest_claims.settings import Settings

if TYPE_CHECKING:
    from pytest_claims.record import ClaimEntry

_TAKES_CLAIM = re.compile(rb"def test\w*\([^)]*\bclaim\b")


def may_hold_claims(file: Path) -> bool:
    with suppress(OSError):
        return bool(_TAKES_CLAIM.search(file.read_bytes()))
    return False


def runs_tests(option: object) -> bool:
    listing = ("collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test")
    return not any(getattr(option, name, False) for name in (*listing, "cacheshow"))


class Collection:
    """The hooks that find the claims among the tests, and send the plan to the controller."""

    def __init__(
        self,
        config: pytest.Config,
        settings: Settings,
        send: Callable[[str], None],
        start_worker: Callable[[], object],
    ) -> None:
        self._config, self._settings = config, settings
        self._send, self._start_worker = send, start_worker
        self._deselected: list[pytest.Item] = []
        self._left_out: dict[pytest.Item, str] = {}
        self._files: set[Path] = set()
        self._skipped: list[ClaimEntry] = []

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._files.add(item.path)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        file = self._config.rootpath / report.nodeid
        if report.skipped and isinstance(report.longrepr, tuple) and may_hold_claims(file):
            reason = report.longrepr[2].removeprefix("Skipped: ")
            self._skipped += items.skipped_entries(file, report.nodeid, reason)
            self._files.add(file)

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        self._deselected += _claims_among(items)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        reasons = _reasons_to_leave_out(items)
        if reasons:
            self._left_out |= reasons
            items[:] = [item for item in items if item not in reasons]
            self._config.hook.pytest_deselected(items=list(reasons))

    # Before xdist's own hook, so that the plan reaches the controller ahead of the test ids.
    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not runs_tests(self._config.option):
            return
        claims = sorted(_claims_among(session.items), key=items.place)
        if claims or self._skipped or self._deselected or self._left_out:
            from pytest_claims.plugin.messages import Plan, encode

            entries = [items.entry(item, self._settings) for item in claims] + self._skipped
            partial = bool(claims) and self._is_partial(claims)
            absent = sorted({*self._deselected, *self._left_out}, key=items.place)
            omitted = [items.omitted(item, self._left_out.get(item)) for item in absent]
            self._send(encode(Plan(entries, omitted, partial, items.title(claims))))
        if claims:
            self._start_worker()

    def _is_partial(self, claims: list[pytest.Item]) -> bool:
        """Whether there are claims beside the selected ones that this run passes over."""
        config = self._config
        named = any("::" in argument for argument in config.args)
        if self._deselected or named or getattr(config.option, "lf", False):
            return True
        neighbours = {
            file
            for folder in {item.path.parent for item in claims}
            for pattern in config.getini("python_files")
            for file in folder.glob(Path(pattern).name)
        }
        return any(map(may_hold_claims, neighbours - self._files))


def _claims_among(candidates: Sequence[pytest.Item]) -> list[pytest.Item]:
    return list(filter(items.is_claim, candidates))


def _reasons_to_leave_out(candidates: list[pytest.Item]) -> dict[pytest.Item, str]:
    reasons = {item: items.mark_text(item, "claim_left_out") for item in candidates}
    return {item: reason for item, reason in reasons.items() if reason is not None}
