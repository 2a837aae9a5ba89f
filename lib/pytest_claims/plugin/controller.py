"""The plugin's part in the process that reports: pytest itself, or the xdist controller.

Until a claim turns up, this only keeps count. The work is in `outcomes.Outcomes`.
"""

import json
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_claims.errors import ClaimError
from pytest_claims.plugin import compat
from pytest_claims.plugin.collection import may_hold_claims, runs_tests
from pytest_claims.plugin.options import read_settings
from pytest_claims.settings import Settings

if TYPE_CHECKING:
    from pytest_claims.plugin.messages import Plan
    from pytest_claims.plugin.outcomes import Outcomes


def void_earlier_report(config: pytest.Config, problem: str) -> None:
    """Replace the last run's reports when pytest fails before it has a session."""
    with suppress(pytest.UsageError, ClaimError):
        given = config.known_args_namespace
        settings = read_settings(config, given)
        if _has_report(settings) and runs_tests(given) and not getattr(given, "help", False):
            from pytest_claims.run.recorder import RunRecorder

            recorder = RunRecorder(settings._replace(history=None))
            recorder.run.problems = [problem]
            recorder.write()


def _has_report(settings: Settings) -> bool:
    return settings.report is not None and Path(settings.report, "report.json").exists()


class Controller:
    """The hooks that follow a run from collection to its summary."""

    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._config, self._settings = config, settings
        self._plan: Plan | None = None
        self._outcomes: Outcomes | None = None
        self._channels: list[Any] = []
        self._unfinished: set[str] = set()
        self._failed: set[str] = set()
        self._problems: list[str] = []
        self._uncollected: list[Path] = []
        self._collected = False

    def receive(self, text: str) -> None:
        """Take a message from a process that runs tests. Under xdist, on another thread."""
        from pytest_claims.plugin.messages import Plan, decode

        if isinstance(message := decode(text), Plan):
            self._plan = self._plan or message
        elif self._outcomes:
            self._outcomes.note(message)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        """One hash seed for all workers, so that a set has the same order in each."""
        if self._settings.hash_seed is not None:
            self._config.add_cleanup((patch := pytest.MonkeyPatch()).undo)
            patch.setenv("PYTHONHASHSEED", str(self._settings.hash_seed))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        self._channels.append(channel := compat.open_channel(node, self.receive))
        node.workerinput["claims"] = {"settings": json.dumps(self._settings), "channel": channel}

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, node: Any, ids: Sequence[str]) -> None:
        self._begin(ids)
        if self._outcomes:
            compat.survive_sending_to_the_dead(node)

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self) -> Generator[None, None, None]:
        try:
            return (yield)
        except BaseException:  # pytest will call no other hook of this session
            void_earlier_report(self._config, "pytest, or one of its workers, could not start.")
            raise

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        result = yield
        if not compat.distributes(self._config):
            self._begin([item.nodeid for item in session.items])
        return result

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if self._outcomes:
            self._outcomes.worker_left(compat.worker_name(node), error is not None)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            lines = report.longreprtext.splitlines()
            cause = next((line[1:].strip() for line in reversed(lines) if line[:2] == "E "), "")
            problem = f"{report.nodeid or 'A test file'} could not be collected. {cause[:300]}"
            self._problems.append(problem.rstrip())
            self._uncollected.append(self._config.rootpath / report.nodeid.partition("::")[0])

    def pytest_internalerror(self) -> None:
        self._problems.append("pytest had an internal error.")

    # Outermost: the terminal, JUnit and the exit code must all see the report as we amend it.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, None, None]:
        if self._outcomes is None and hasattr(report, "claim_json"):
            self._start_record()  # a test has asked for the fixture as it ran
        if self._outcomes:
            self._outcomes.add(report)
        if report.when == "call" or not report.passed:
            self._unfinished.discard(report.nodeid)
        if report.failed:
            self._failed.add(report.nodeid)
        return (yield from self._clear_of_progress())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logstart(self) -> Generator[None, None, None]:
        return (yield from self._clear_of_progress())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logfinish(self) -> Generator[None, None, None]:
        return (yield from self._clear_of_progress())

    def pytest_enter_pdb(self) -> None:
        if self._outcomes:
            self._outcomes.progress.stop()

    def pytest_keyboard_interrupt(self) -> None:
        if self._outcomes:
            self._outcomes.progress.stop()

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._outcomes is None:
            self._report_broken_collection(session)
        if self._outcomes:
            self._outcomes.finish(session, self._problems, self._unfinished, self._failed)
            reporter = self._config.pluginmanager.get_plugin("terminalreporter")
            if reporter and session.exitstatus == pytest.ExitCode.INTERNAL_ERROR:
                self._outcomes.summarise(reporter)  # pytest would only say how many passed

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._outcomes:
            self._outcomes.summarise(terminalreporter)
        if self._plan:
            from pytest_claims.plugin.terminal import write_left_out

            write_left_out(terminalreporter, self._plan.omitted)

    def _begin(self, ids: Sequence[str]) -> None:
        if not self._collected:
            self._collected = True
            self._unfinished = set(ids)
            if self._plan and self._plan.claims:
                self._start_record()

    def _start_record(self) -> None:
        from pytest_claims.plugin.outcomes import Outcomes

        outcomes = Outcomes(self._config, self._settings, self._plan, len(self._channels))
        try:
            outcomes.recorder.write()  # as incomplete, which is true if pytest dies
            self._outcomes = outcomes
            outcomes.recorder.open(needs_cluster=bool(outcomes.recorder.claims))
        except ClaimError as error:
            raise pytest.UsageError(str(error)) from None
        if self._settings.replay is None:
            outcomes.progress.start()

    def _report_broken_collection(self, session: pytest.Session) -> None:
        """Collection broke before any claim was seen. No earlier report may pass for this run's."""
        broke = session.exitstatus in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR)
        cut_short = broke and not self._collected
        surely = any(map(may_hold_claims, self._uncollected))
        perhaps = cut_short or not all(path.is_file() for path in self._uncollected)
        if (surely or (perhaps and _has_report(self._settings))) and runs_tests(
            self._config.option
        ):
            if cut_short:
                self._problems.append("The run ended during collection.")
            with suppress(pytest.UsageError):
                self._start_record()

    def _clear_of_progress(self) -> Generator[None, None, None]:
        if self._outcomes is None:
            return (yield)
        with self._outcomes.progress.out_of_the_way():
            return (yield)
