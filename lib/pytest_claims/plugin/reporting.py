"""The hooks of the process that reports on the run: pytest itself, or the xdist controller.

Their main duty is that no run without its verdicts looks green. A run can break off at any point:
in a conftest.py, during collection, or with the death of a worker. So these hooks note what goes
wrong, and see to it that the report of an earlier run does not pass for this one's.

A project without claims must not notice the plugin. Until a claim turns up, the hooks therefore
only keep notes, and import nothing heavy. From then on they hand the work to a
`RunKeeper`, which keeps the record and shows the progress lines.

The processes that run claims send two kinds of message: the *plan*, which lists the claims that
collection has found, and an *activity*, which says what one process is doing at the moment.
"""

import json
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_claims.errors import ClaimError
from pytest_claims.plugin import compat
from pytest_claims.plugin.collection import may_hold_claims, runs_tests
from pytest_claims.plugin.options import read_settings
from pytest_claims.settings import Settings

if TYPE_CHECKING:
    from pytest_claims.plugin.messages import RunPlan
    from pytest_claims.plugin.run_keeper import RunKeeper

# The reports quote this much of an error in collection. pytest itself prints all of it.
_MAX_QUOTED_CHARACTERS = 300


def replace_earlier_report(config: pytest.Config, problem: str) -> None:
    """Replace an earlier run's reports, if there are any, with ones that state `problem`.

    This is for a failure so early that pytest will not call the hooks that end a run. A command
    that runs no tests, such as `--help` or `--collect-only`, leaves the reports alone.
    """
    parsed_options = config.known_args_namespace
    asks_for_help = getattr(parsed_options, "help", False)
    if asks_for_help or not runs_tests(parsed_options):
        return
    with suppress(pytest.UsageError, ClaimError):  # Another error would hide the first failure.
        settings = read_settings(config, parsed_options)
        if _has_earlier_report(settings):
            _write_report_of_problem(settings, problem)


def _write_report_of_problem(settings: Settings, problem: str) -> None:
    """Write reports that have no claims and state this problem. The history gets no night."""
    from pytest_claims.run.recorder import RunRecorder

    recorder = RunRecorder(settings._replace(history=None))
    recorder.run.problems = [problem]
    recorder.write()


def _has_earlier_report(settings: Settings) -> bool:
    return settings.report is not None and Path(settings.report, "report.json").exists()


class ReportingHooks:
    """Follows a pytest run from its start to its summary, and notes all that goes wrong.

    `_keeper` is None until the run turns out to have claims, which is usually at the end of
    collection. In a project without claims it stays None, and the hooks write and print nothing.
    """

    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._config = config
        self._settings = settings
        self._plan: RunPlan | None = None
        self._keeper: RunKeeper | None = None  # None for as long as the run has no claims
        self._worker_channels: list[Any] = []  # kept, since a channel closes when it is dropped
        self._has_collected = False
        self._broken_paths: list[Path] = []  # files and folders whose collection failed
        self._problems: list[str] = []  # sentences on what makes the run incomplete
        # These two have the ids of all tests, and not only of claims.
        self._unfinished_tests: set[str] = set()
        self._failed_tests: set[str] = set()

    def receive(self, encoded_message: str) -> None:
        """Keep the plan, or pass an activity on to the keeper.

        Under xdist, this is called on a thread other than the main one.
        """
        from pytest_claims.plugin.messages import RunPlan, decode_plan_or_activity

        message = decode_plan_or_activity(encoded_message)
        if isinstance(message, RunPlan):
            if self._plan is None:  # every worker sends the same plan
                self._plan = message
        elif self._keeper:  # Without one, there are no progress lines to show the activity.
            self._keeper.note_activity(message)

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self) -> Generator[None, None, None]:
        """Replace an earlier report if pytest can't start, since it then calls no later hook."""
        try:
            return (yield)
        except BaseException:
            replace_earlier_report(self._config, "pytest, or one of its workers, could not start.")
            raise

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        """Give all xdist workers one hash seed, so that a set has the same order in each.

        xdist is about to start the workers, which inherit this process's environment.
        """
        if self._settings.hash_seed is not None:
            patch = pytest.MonkeyPatch()
            self._config.add_cleanup(patch.undo)
            patch.setenv("PYTHONHASHSEED", str(self._settings.hash_seed))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """Give a new xdist worker the run's settings, and a channel for its messages."""
        channel = compat.open_channel(node, self.receive)
        self._worker_channels.append(channel)
        node.workerinput["claims"] = {"settings": json.dumps(self._settings), "channel": channel}

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        """Note the end of collection, in a run without xdist."""
        hook_result = yield
        if not compat.is_xdist_controller(self._config):
            self._end_collection([item.nodeid for item in session.items])
        return hook_result

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Note a file that can't be collected, since any claims in it will get no verdict."""
        if not report.failed:
            return
        self._problems.append(_describe_failed_collection(report))
        relative_path = report.nodeid.partition("::")[0]  # of an id such as "test_a.py::TestModel"
        self._broken_paths.append(self._config.rootpath / relative_path)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, node: Any, ids: Sequence[str]) -> None:
        """Note the end of collection in one xdist worker, and guard the run against its crash.

        A claim may crash the worker. xdist would abort the whole run if it then sent tests to the
        dead worker, so in a run with claims, errors in sending are ignored.
        """
        self._end_collection(ids)
        if self._keeper:
            compat.ignore_errors_in_sending_to(node)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logstart(self) -> Generator[None, None, None]:
        """Keep the progress lines away while pytest prints the start of a test."""
        with self._progress_hidden():
            return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, None, None]:
        """Pass the report on a test's set-up, call or teardown to the keeper, and note its result.

        The keeper may amend the report, as by making it a failure. This hook therefore comes
        before all others, so that the terminal, JUnit and the exit code see the amended report. The
        terminal prints the report during the `yield`.
        """
        self._start_tracking_if_claim_is_unplanned(report)
        if self._keeper:
            self._keeper.add_test_report(report)
        self._note_result_of_test(report)
        with self._progress_hidden():
            return (yield)

    def _start_tracking_if_claim_is_unplanned(self, report: pytest.TestReport) -> None:
        """Start tracking if this report is of a claim, although collection has found none.

        Collection misses a test that asks for the fixture by `request.getfixturevalue("claim")`.
        """
        is_of_a_claim = hasattr(report, "claim_json")  # `RunningHooks` attaches the claim there
        if is_of_a_claim and self._keeper is None:
            self._start_tracking()

    def _note_result_of_test(self, report: pytest.TestReport) -> None:
        """Note whether a test, be it a claim or not, has finished, and whether it has failed."""
        # A test has its result after its call, or once its set-up has failed or skipped.
        if report.when == "call" or not report.passed:
            self._unfinished_tests.discard(report.nodeid)
        if report.failed:
            self._failed_tests.add(report.nodeid)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logfinish(self) -> Generator[None, None, None]:
        """Keep the progress lines away while pytest prints the end of a test."""
        with self._progress_hidden():
            return (yield)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        """Note that an xdist worker has run out of tests, or has crashed."""
        if self._keeper:
            self._keeper.note_worker_end(compat.worker_name(node), has_crashed=error is not None)

    def pytest_enter_pdb(self) -> None:
        """Leave the terminal to the debugger."""
        if self._keeper:
            self._keeper.progress.stop()

    def pytest_keyboard_interrupt(self) -> None:
        """Stop the progress lines on Ctrl-C."""
        if self._keeper:
            self._keeper.progress.stop()

    def pytest_internalerror(self) -> None:
        """Note that pytest itself has failed, which makes the run incomplete."""
        self._problems.append("pytest had an internal error.")

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Write the final reports and settle the exit code, before the JUnit file is written.

        After an internal error of pytest, also print the summary of the claims.
        """
        if self._keeper is None:
            self._start_tracking_if_claims_were_lost(session)
        if self._keeper is None:  # Even now there is no sign of claims, so nothing is written.
            return
        self._keeper.finish(session, self._problems, self._unfinished_tests, self._failed_tests)
        # After an internal error pytest skips `pytest_terminal_summary`, and would only say how
        # many tests have passed.
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if terminal and session.exitstatus == pytest.ExitCode.INTERNAL_ERROR:
            self._keeper.write_summary(terminal)

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        """Print the claims' verdicts, and name the claims that were left out."""
        if self._keeper:
            self._keeper.write_summary(terminalreporter)
        if self._plan:
            from pytest_claims.plugin.terminal import write_left_out

            write_left_out(terminalreporter, self._plan.omitted)

    def _end_collection(self, test_ids: Sequence[str]) -> None:
        """Note which tests are to run, and start tracking if there are claims among them.

        Under xdist this is called for every worker, and only the first call counts.
        """
        if self._has_collected:
            return
        self._has_collected = True
        self._unfinished_tests = set(test_ids)
        if self._plan and self._plan.claims:
            self._start_tracking()

    def _start_tracking(self) -> None:
        """Make the keeper, write a first report, prepare for the claims, and show the progress.

        Raise UsageError if the report folder, the source text or the cluster can't be used.
        """
        from pytest_claims.plugin.run_keeper import RunKeeper

        worker_count = len(self._worker_channels)
        keeper = RunKeeper(self._config, self._settings, self._plan, worker_count)
        with _as_usage_error():
            # This report says that the run is incomplete, and stands if pytest dies.
            keeper.recorder.write()

        # The keeper is stored only now that the report folder is known to work. If the next step
        # fails, `pytest_sessionfinish` then finds the keeper and writes a report of that failure.
        self._keeper = keeper
        has_planned_claims = bool(keeper.recorder.claims)
        with _as_usage_error():
            keeper.recorder.prepare_for_claims(needs_cluster=has_planned_claims)
        if self._settings.replay is None:  # a replay of one seed gets no progress lines
            keeper.progress.start()

    def _start_tracking_if_claims_were_lost(self, session: pytest.Session) -> None:
        """Start tracking at the end of a run, if a broken collection may have lost all its claims.

        If the only file with claims has a syntax error, the run finds no claim. It must still get a
        report, which says that it is incomplete.
        """
        was_cut_short = self._was_collection_cut_short(session)
        needs_report = runs_tests(self._config.option) and self._may_have_lost_claims(was_cut_short)
        if not needs_report:
            return
        if was_cut_short:
            self._problems.append("The run ended during collection.")
        with suppress(pytest.UsageError):  # the run has failed already
            self._start_tracking()

    def _was_collection_cut_short(self, session: pytest.Session) -> bool:
        """Tell whether Ctrl-C or an internal error came before collection had finished."""
        abrupt_ends = (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR)
        return session.exitstatus in abrupt_ends and not self._has_collected

    def _may_have_lost_claims(self, was_cut_short: bool) -> bool:
        """Guess whether a broken collection has kept any claims out of the run.

        A broken file is searched for claims. But after a broken folder, or a collection that
        `was_cut_short`, there is no one file to search. The project is then taken to have claims if
        an earlier run has left a report of claims.
        """
        if any(may_hold_claims(path) for path in self._broken_paths):
            return True
        lost_a_folder = any(not path.is_file() for path in self._broken_paths)
        are_lost_tests_unknown = was_cut_short or lost_a_folder
        return are_lost_tests_unknown and _has_earlier_report(self._settings)

    def _progress_hidden(self) -> AbstractContextManager[None]:
        """Return a context in which pytest can print without meeting any progress lines."""
        return self._keeper.progress.hidden() if self._keeper else nullcontext()


@contextmanager
def _as_usage_error() -> Iterator[None]:
    """Turn a `ClaimError` into a UsageError, with which pytest stops and shows no traceback."""
    try:
        yield
    except ClaimError as error:
        raise pytest.UsageError(str(error)) from None


def _describe_failed_collection(report: pytest.CollectReport) -> str:
    """Say what has failed, as in "test_a.py could not be collected. NameError: ..."."""
    error_line = _last_error_line(report.longreprtext)[:_MAX_QUOTED_CHARACTERS]
    sentences = f"{report.nodeid or 'A test file'} could not be collected. {error_line}"
    return sentences.rstrip()  # The error's line may be empty.


def _last_error_line(traceback_text: str) -> str:
    """Return the last line that pytest has marked with "E" in a traceback, or "" if none is."""
    for line in reversed(traceback_text.splitlines()):
        if line.startswith("E "):
            return line.removeprefix("E ").strip()
    return ""
