"""The hooks of a process that runs claims: an xdist worker, or pytest itself.

A claim passes through three of them:

1. `open_claim`, which the fixture calls, makes the `ClaimRun` that decides the claim's checks.
2. `pytest_runtest_call` runs the test, and has the claim judged. It then raises what makes pytest
   report the right outcome, which may differ from what the test itself has raised.
3. `pytest_runtest_makereport` attaches the finished claim to pytest's report, which takes it to
   the process that keeps the record.
"""

import os
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import cached_property
from unittest import SkipTest

import pytest

from pytest_claims.checks.claim import Claim
from pytest_claims.errors import CheckFailed, ClaimError, explain
from pytest_claims.plugin import compat
from pytest_claims.plugin.commands import ClaimCommands
from pytest_claims.plugin.entries import new_entry
from pytest_claims.plugin.items import cited_phrases, is_claim
from pytest_claims.plugin.messages import Activity, ReplayHint, crash_flag_file, encode
from pytest_claims.record import ClaimEntry, Verdict
from pytest_claims.run.citations import look_up_citations
from pytest_claims.run.claim_run import ClaimRun, FinishedClaim
from pytest_claims.run.location import location_of
from pytest_claims.settings import Settings
from pytest_claims.texts.source import SourceText
from pytest_claims.trials.engine import Engine

__tracebackhide__ = True

# The exceptions by which a test ends early on purpose. They are no errors.
_SKIPS = (pytest.skip.Exception, pytest.xfail.Exception, SkipTest)


@dataclass
class _OpenClaim:
    """A claim whose test has been given the `claim` fixture, and is not torn down yet."""

    claim_run: ClaimRun
    verdict: Verdict | None = None  # set when the test's code has ended, unless it was skipped
    # pytest makes a report of a "call" for each subtest too. This flag picks out the test's own: it
    # is True from the end of the test's code until that report is made.
    is_ready_to_report: bool = False


_open_claim_key = pytest.StashKey[_OpenClaim]()


class RunningHooks:
    """Runs the claims of one process, and sends what they find to the process that reports."""

    def __init__(
        self, config: pytest.Config, settings: Settings, send: Callable[[str], None]
    ) -> None:
        """`send` takes an encoded message to the process that reports."""
        self._settings = settings
        self._send = send
        worker_name = compat.worker_input(config).get("workerid")  # None without xdist
        self._process_name: str = worker_name or "main"
        # The engine runs the trials of all claims. "python_files" tells it which files hold tests.
        self._engine = Engine(settings, config.getini("python_files"), is_worker=bool(worker_name))
        self._last_activity: Activity | None = None

    def open_claim(self, item: pytest.Item) -> Claim:
        """Start the claim of a test, and return the value of its `claim` fixture.

        The claim's `ClaimRun` goes into the test's stash, for the other hooks. Raise ClaimError if
        the claim has already crashed a worker in this run, or if a phrase that it cites can't be
        found in the source text exactly once.
        """
        self._refuse_if_it_has_crashed(item)
        commands = ClaimCommands(item, self._settings)

        def announce(description: str, seed: int) -> str:
            """Tell the reporting process which seed is about to run, and how to replay it.

            The `ClaimRun` calls this, and gets the command for the replay back. `description` is
            for the progress line, and is a phrase such as "repeating".
            """
            replay_command = commands.replay(seed)
            replay_hint = ReplayHint(item.nodeid, replay_command)
            self._send_activity(f"{item.name}, {description}", replay_hint)
            return replay_command

        entry = self._new_entry_with_citations(item)
        # Under pytest, a check that fails ends its test at once, as an `assert` does.
        claim_run = ClaimRun(entry, self._engine, announce, raises_on_failure=True)
        item.stash[_open_claim_key] = _OpenClaim(claim_run)
        return claim_run.claim

    def _new_entry_with_citations(self, item: pytest.Item) -> ClaimEntry:
        """Make a claim's entry for the record, with the places of the phrases that it cites."""
        entry = new_entry(item, self._settings)
        phrases = cited_phrases(item)
        if phrases:
            entry.cites = look_up_citations(phrases, self._source_text)
        return entry

    def _refuse_if_it_has_crashed(self, item: pytest.Item) -> None:
        """Refuse a claim that has already crashed an xdist worker in this run."""
        # Some of xdist's schedulers give such a claim to another worker. It would then kill one
        # worker after another.
        if os.path.exists(crash_flag_file(self._settings, item.nodeid)):
            raise ClaimError(
                "This claim has crashed a worker, and is not run again. The report of that crash "
                "has the command that runs it alone."
            )

    @cached_property
    def _source_text(self) -> SourceText | None:
        """The run's source text, if it has one. It is read when a claim first cites it."""
        if not self._settings.source:
            return None
        return SourceText(*self._settings.source, reports_folder=self._settings.report)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        """Run a test, catch what it raises, and raise what gives the right outcome instead.

        For example, a refuted check ends its test with an exception. If the claim is marked
        `expect_refuted`, that is not raised again. An ordinary test's exception always is.
        """
        if _open_claim_key in item.stash:
            item.stash[_open_claim_key].claim_run.begin()  # The claim's own code starts here.
        test_error = None
        try:
            yield
        except (KeyboardInterrupt, pytest.exit.Exception):  # These end the whole run.
            raise
        except BaseException as error:  # pytest's skips and failures are no `Exception`s.
            test_error = error

        # The stash is read again, since the test's own code may have asked for the fixture.
        if _open_claim_key in item.stash:
            to_raise = _conclude_claim(item, test_error)
        elif test_error is not None:
            to_raise = test_error
        else:
            to_raise = _error_if_marked_expect_refuted(item)
        if to_raise is not None:
            raise to_raise

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Attach a claim to pytest's report on its call, or on a set-up or teardown that raised.

        This wraps all other hooks, so that it sees the report as an `xfail` mark has left it.
        After the teardown, it also forgets the test's open claim.
        """
        report = yield
        decides_outcome = call.when == "call" or call.excinfo is not None
        if decides_outcome:
            self._attach_claim_if_any(item, call, report)

        if call.when == "teardown" and _open_claim_key in item.stash:
            # pytest keeps each test until the run ends, and a ClaimRun holds large results.
            del item.stash[_open_claim_key]
        return report

    def _attach_claim_if_any(
        self, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport
    ) -> None:
        """Attach the test's claim to the report. Do nothing for an ordinary test."""
        if _open_claim_key in item.stash:
            self._attach_unless_subtest(item.stash[_open_claim_key], call, report)
        elif is_claim(item):  # Its set-up has ended early, or it lacks the fixture.
            never_opened = FinishedClaim(new_entry(item, self._settings))
            self._complete_and_attach(never_opened, call, report, verdict=None)

    def _attach_unless_subtest(
        self, opened: _OpenClaim, call: pytest.CallInfo[None], report: pytest.TestReport
    ) -> None:
        """Attach an open claim to the report on its test. Of a subtest, only note a failure."""
        claim_run = opened.claim_run
        if call.when != "call":  # The set-up or the teardown has raised.
            self._complete_and_attach(claim_run.as_finished(), call, report, verdict=None)
        elif opened.is_ready_to_report:  # The test's code has ended, so this is its own report.
            opened.is_ready_to_report = False
            self._complete_and_attach(claim_run.as_finished(), call, report, opened.verdict)
        else:  # Only a subtest is reported while the test's code is still running.
            _note_subtest_if_failed(claim_run, call, report)

    def _complete_and_attach(
        self,
        finished: FinishedClaim,
        call: pytest.CallInfo[None],
        report: pytest.TestReport,
        verdict: Verdict | None,
    ) -> None:
        """Complete the claim's entry, make pytest's report agree with it, and attach it there.

        The entry is changed in place, within `finished`. `verdict` is None if the claim has got
        none, as when it was skipped or its set-up or teardown has raised.
        """
        entry = finished.entry
        error = call.excinfo.value if call.excinfo else None
        entry.seconds = call.duration
        _enter_verdict_and_message(entry, verdict, error)
        if entry.verdict == "error":
            entry.location = location_of(error, self._settings.root) or entry.location
            compat.force_failure(report)  # No mark excuses an error.
        if report.failed:
            _describe_failure(report, error, entry)
        # xdist sends all of a report's attributes to the controller, also one that we add.
        vars(report)["claim_json"] = encode(finished)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logfinish(self) -> None:
        """Report that this process is between tests."""
        self._send_activity(description=None, replay_hint=None)

    def pytest_sessionfinish(self) -> None:
        """Release what the trials have used, such as a connection to a cluster."""
        self._engine.close()

    def _send_activity(self, description: str | None, replay_hint: ReplayHint | None) -> None:
        """Tell the process that reports what this one is doing, if that has changed."""
        activity = Activity(
            self._process_name, self._engine.trials_computed, description, replay_hint
        )
        if activity != self._last_activity:
            self._last_activity = activity
            self._send(encode(activity))


def _conclude_claim(item: pytest.Item, raised: BaseException | None) -> BaseException | None:
    """Have a test's claim judged, and keep its verdict for pytest's report.

    `raised` is what the test's own code has raised. Return the exception that makes pytest report
    the claim's outcome, or None for a pass.
    """
    # If the test is a `unittest.TestCase`, pytest has caught its exception and put it aside.
    if raised is None:
        raised = compat.pop_unittest_exception(item)
    opened = item.stash[_open_claim_key]
    judgement = opened.claim_run.conclude(raised, was_skipped=isinstance(raised, _SKIPS))
    opened.verdict = judgement.verdict
    opened.is_ready_to_report = True

    why_not_passed = judgement.reason  # an exception, or None if the claim has passed
    if judgement.outcome == "xfailed":
        return pytest.xfail.Exception(str(why_not_passed))
    if judgement.outcome == "skipped":
        # Either the test has raised a skip, or this is a replay, which is reported as skipped.
        return raised or pytest.skip.Exception(str(why_not_passed))
    return why_not_passed


def _error_if_marked_expect_refuted(item: pytest.Item) -> ClaimError | None:
    """Return an error for a test that is marked `expect_refuted`, and None for any other.

    This is called only for tests without the `claim` fixture, on which that mark is a mistake.
    """
    if not item.get_closest_marker("expect_refuted"):
        return None
    return ClaimError(
        "This test is marked expect_refuted, but it does not take the `claim` fixture. "
        "Add `claim` to its parameters, or use xfail for an ordinary test."
    )


def _note_subtest_if_failed(
    claim_run: ClaimRun, call: pytest.CallInfo[None], report: pytest.TestReport
) -> None:
    """Make the claim an error if this subtest of it has failed."""
    if call.excinfo and report.failed:
        claim_run.note_error(call.excinfo.value, prefix="A subtest of this claim failed: ")


def _enter_verdict_and_message(
    entry: ClaimEntry, verdict: Verdict | None, error: BaseException | None
) -> None:
    """Write the claim's verdict into its entry, and the message of the `error` if there is one."""
    entry.verdict = verdict
    if error is None:
        return
    if isinstance(error, _SKIPS):
        entry.message = str(error)
        return
    entry.message = explain(error)
    if verdict is None:  # The claim was not judged, as when a fixture has raised.
        entry.verdict = "error"


def _describe_failure(
    report: pytest.TestReport, error: BaseException | None, entry: ClaimEntry
) -> None:
    """Add the claim's statement and its command to what pytest prints for a failure.

    The plugin's own exceptions are whole sentences, so their traceback is dropped. Any other
    exception, such as an experiment's, keeps it.
    """
    how_to_rerun = f"Repeat it with: {entry.command}"
    if isinstance(error, CheckFailed | ClaimError):
        report.longrepr = f"{entry.message}\n\nThe claim: {entry.statement}\n{how_to_rerun}"
    else:
        compat.add_section(report, "claim", f"{entry.statement}\n{how_to_rerun}")
