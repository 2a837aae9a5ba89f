"""The plugin's part in the process that reports: pytest itself, or the xdist controller.

Until a claim turns up, this only keeps count. The work is in `recorder.Recorder`.
"""

import json
import os
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_claims.options import Settings, read_settings
from pytest_claims.selection import may_hold_claims, runs_tests

if TYPE_CHECKING:
    from pytest_claims.recorder import Recorder


def void_earlier_report(config: pytest.Config, problem: str) -> None:
    """Replace the last run's reports when pytest fails before it has a session."""
    with suppress(pytest.UsageError, OSError):
        given = config.known_args_namespace
        settings = read_settings(config, given)
        if _has_report(settings) and runs_tests(given) and not getattr(given, "help", False):
            from pytest_claims.recorder import write_void_report

            write_void_report(settings, problem)


def _has_report(settings: Settings) -> bool:
    return settings.replay is None and os.path.exists(os.path.join(settings.report, "report.json"))


class Controller:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._config, self._settings = config, settings
        self._plan: dict[str, Any] | None = None
        self._recorder: Recorder | None = None
        self._channels: list[Any] = []
        self._unfinished: set[str] = set()
        self._failed: set[str] = set()
        self._problems: list[str] = []
        self._uncollected: list[Path] = []
        self._collected = False

    def receive(self, message: dict[str, Any]) -> None:
        """Take a message from a process that runs tests. Under xdist, on another thread."""
        if "plan" in message:
            self._plan = self._plan or message["plan"]
        elif self._recorder and "progress" in message:
            self._recorder.progress.update(*message["progress"])
        elif self._recorder:
            self._recorder.note_replay(*message["replay"])

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        channel = node.gateway.newchannel()
        channel.setcallback(lambda text: self.receive(json.loads(text)))
        self._channels.append(channel)
        settings = json.dumps(self._settings._asdict())
        node.workerinput["claims"] = {"settings": settings, "channel": channel}

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, node: Any, ids: Sequence[str]) -> None:
        self._begin(ids)
        if self._recorder:
            # xdist aborts the run if it sends tests to a worker whose death it has yet to notice.
            # A moment later it does notice, reports the crash and hands those tests on.
            send = node.sendcommand

            def send_unless_dead(*args: Any, **kwargs: Any) -> None:
                with suppress(OSError):
                    send(*args, **kwargs)

            node.sendcommand = send_unless_dead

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
        if not self._config.pluginmanager.has_plugin("dsession"):
            self._begin([item.nodeid for item in session.items])
        return result

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if self._recorder:
            self._recorder.worker_left(node.gateway.id)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._problems.append(f"{report.nodeid or 'A test file'} could not be collected.")
            self._uncollected.append(self._config.rootpath / report.nodeid.partition("::")[0])

    def pytest_internalerror(self) -> None:
        self._problems.append("pytest had an internal error.")

    # Outermost: the terminal, JUnit and the exit code must all see what the recorder makes of it.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, None, None]:
        if self._recorder is None and hasattr(report, "claim_json"):
            self._start_recorder()  # a test has asked for the fixture as it ran
        if self._recorder:
            self._recorder.add(report)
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
        if self._recorder:
            self._recorder.progress.stop()

    def pytest_keyboard_interrupt(self) -> None:
        if self._recorder:
            self._recorder.progress.stop()

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._recorder is None:
            self._own_up_to_lost_claims(session)
        if self._recorder:
            self._recorder.finish(session, self._problems, self._unfinished, self._failed)
            reporter = self._config.pluginmanager.get_plugin("terminalreporter")
            if reporter and session.exitstatus == pytest.ExitCode.INTERNAL_ERROR:
                self._recorder.summarise(reporter)  # pytest would only say how many passed

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._recorder:
            self._recorder.summarise(terminalreporter)
        for reason, count in (self._plan or {}).get("left_out", {}).items():
            terminalreporter.write_line(f"Left out {count} claim{'s' * (count != 1)}: {reason}")

    def _begin(self, ids: Sequence[str]) -> None:
        if not self._collected:
            self._collected = True
            self._unfinished = set(ids)
            if self._plan and self._plan["claims"]:
                self._start_recorder()

    def _start_recorder(self) -> None:
        from pytest_claims.recorder import Recorder

        recorder = Recorder(self._config, self._settings, self._plan or {}, len(self._channels))
        recorder.check_folders()
        self._recorder = recorder
        recorder.start()

    def _own_up_to_lost_claims(self, session: pytest.Session) -> None:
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
                self._start_recorder()

    def _clear_of_progress(self) -> Generator[None, None, None]:
        if self._recorder is None:
            return (yield)
        with self._recorder.progress.out_of_the_way():
            return (yield)
