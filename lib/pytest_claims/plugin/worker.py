"""The plugin's part in a process that runs claims: an xdist worker, or pytest itself."""

import os
from collections.abc import Callable, Generator
from functools import cached_property
from unittest import SkipTest

import pytest

from pytest_claims.checks.claim import Claim
from pytest_claims.errors import CheckFailed, ClaimError, explain
from pytest_claims.plugin import compat, items
from pytest_claims.plugin.messages import Activity, crash_marker, encode
from pytest_claims.record import ClaimEntry, Verdict
from pytest_claims.run.citations import located
from pytest_claims.run.claim_run import ClaimResult, ClaimRun
from pytest_claims.run.location import location_of
from pytest_claims.settings import Settings
from pytest_claims.texts.source import SourceText
from pytest_claims.trials.engine import Engine

_NO_VERDICT = (pytest.skip.Exception, pytest.xfail.Exception, SkipTest)
_run_key = pytest.StashKey[ClaimRun]()
_verdict_key = pytest.StashKey[Verdict | None]()


class Worker:
    """The hooks that open a claim for each test, and put its result on the test's report."""

    def __init__(
        self, config: pytest.Config, settings: Settings, send: Callable[[str], None]
    ) -> None:
        self._settings, self._send = settings, send
        self._name: str | None = compat.worker_input(config).get("workerid")
        self._engine = Engine(settings, config.getini("python_files"), bool(self._name))
        self._told: Activity | None = None

    def open_claim(self, item: pytest.Item) -> Claim:
        if os.path.exists(crash_marker(self._settings, item.nodeid)):
            # Some of xdist's schedulers hand it on, to kill worker after worker.
            raise ClaimError("This claim has crashed a worker, and is not run again.")
        before, _, after = items.command(item, self._settings, "SEED").rpartition(" SEED")

        def announce(doing: str, seed: int) -> str:
            replay = f"{before} --claims-replay={seed}{after}"
            self._tell(f"{item.name}, {doing}", (item.nodeid, replay))
            return replay

        entry = items.entry(item, self._settings)
        if phrases := items.phrases(item):
            entry.cites = located(phrases, self._source)
        claim_run = ClaimRun(entry, self._engine, announce, raises=True)
        item.stash[_run_key] = claim_run
        return claim_run.claim

    @cached_property
    def _source(self) -> SourceText | None:
        return SourceText(*self._settings.source) if self._settings.source else None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        raised = None
        if _run_key in item.stash:
            item.stash[_run_key].begin()
        try:
            yield
        except (KeyboardInterrupt, pytest.exit.Exception):
            raise
        except BaseException as error:
            raised = error
        if ending := self._conclude(item, raised):
            raise ending

    # Outermost, so that it sees the report after the xfail mark has had its say.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        claim_run = item.stash.get(_run_key, None)
        report = yield
        if claim_run is None and not items.is_claim(item):
            return report
        error, verdict = call.excinfo.value if call.excinfo else None, None
        if call.when == "teardown" and claim_run:
            del item.stash[_run_key]  # items live to the end of the run, and results are large
        if call.when == "call" and claim_run:
            if _verdict_key not in item.stash:
                if error and report.failed:  # a subtest's report: the claim is still running
                    claim_run.note_failed_part(error, "A subtest of this claim failed: ")
                return report
            verdict = item.stash[_verdict_key]
            del item.stash[_verdict_key]
        elif call.when != "call" and error is None:
            return report

        if verdict is None and error and not isinstance(error, _NO_VERDICT):
            verdict = "error"
        if verdict == "error":
            compat.fail(report)  # no mark excuses an error
        result = claim_run.result() if claim_run else ClaimResult(items.entry(item, self._settings))
        entry = result.claim
        entry.verdict, entry.seconds = verdict, call.duration
        if error:
            entry.message = str(error) if isinstance(error, _NO_VERDICT) else explain(error)
        if verdict == "error":
            entry.location = location_of(error, self._settings.root) or entry.location
        if report.failed:
            _reword(report, error, entry)
        vars(report)["claim_json"] = encode(result)
        return report

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logfinish(self) -> None:
        self._tell()

    def pytest_sessionfinish(self) -> None:
        self._engine.close()

    def _conclude(self, item: pytest.Item, raised: BaseException | None) -> BaseException | None:
        """What pytest is to see the test raise."""
        __tracebackhide__ = True
        marked = item.get_closest_marker("expect_refuted")
        if (claim_run := item.stash.get(_run_key, None)) is None:
            unused = ClaimError("expect_refuted is for tests that take the `claim` fixture.")
            return raised or (unused if marked else None)
        raised = raised or compat.take_unittest_ending(item)
        verdict, outcome, reason = claim_run.conclude(raised, isinstance(raised, _NO_VERDICT))
        item.stash[_verdict_key] = verdict
        if outcome == "xfailed":
            return pytest.xfail.Exception(str(reason))
        return (raised or pytest.skip.Exception(str(reason))) if outcome == "skipped" else reason

    def _tell(self, doing: str | None = None, replay: tuple[str, str] | None = None) -> None:
        """Report progress, if there has been any."""
        news = Activity(self._name or "main", self._engine.computed, doing, replay)
        if news != self._told:
            self._told = news
            self._send(encode(news))


def _reword(report: pytest.TestReport, error: BaseException | None, entry: ClaimEntry) -> None:
    """Our own failures read as sentences. An experiment's exception keeps its traceback."""
    repeat = f"Repeat it with: {entry.command}"
    if isinstance(error, CheckFailed | ClaimError):
        report.longrepr = f"{entry.message}\n\nThe claim: {entry.statement}\n{repeat}"
    else:
        compat.add_section(report, "claim", f"{entry.statement}\n{repeat}")
