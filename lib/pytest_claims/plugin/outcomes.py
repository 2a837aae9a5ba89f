"""Entering pytest's reports in the recorder, and making pytest's own outcomes agree with it."""

from contextlib import suppress
from pathlib import Path

import pytest
from msgspec.structs import replace

from pytest_claims.errors import ClaimError
from pytest_claims.plugin import compat, junit, terminal
from pytest_claims.plugin.messages import Activity, Plan, crash_marker, decode_result
from pytest_claims.plugin.progress import Progress
from pytest_claims.record import Selection
from pytest_claims.reports.words import plural
from pytest_claims.run.claim_run import ClaimResult
from pytest_claims.run.recorder import RunRecorder
from pytest_claims.settings import Settings
from pytest_claims.trials.cache.store import mark_idle


class Outcomes:
    """Owns the recorder of a pytest run, and its progress display."""

    def __init__(
        self, config: pytest.Config, settings: Settings, plan: Plan | None, workers: int
    ) -> None:
        self._config, self._settings = config, settings
        self._plan = plan = plan or Plan()
        self.recorder = recorder = RunRecorder(settings, plan.claims)
        recorder.run.workers = max(workers, 1)
        asked = list(config.args), config.option.keyword, config.option.markexpr
        recorder.run.selection = Selection(*asked, len(plan.omitted), plan.left_out, plan.omitted)
        recorder.run.title = settings.title or plan.title or recorder.run.title
        self._latest_replay: dict[str, str] = {}
        self._replayed: dict[str, list[str]] = {}
        self._written = True
        reporter = config.pluginmanager.get_plugin("terminalreporter")
        self.progress = Progress(reporter, recorder.claims)

    def note(self, activity: Activity) -> None:
        self.progress.update(activity.worker, activity.doing, activity.trials_computed)
        if activity.replay:
            self._latest_replay[activity.replay[0]] = activity.replay[1]

    def add(self, report: pytest.TestReport) -> None:
        compat.drop_group_from_id(report, self.recorder.claims)
        if result := self._result(report):
            self._enter(result, report)
        if report.when == "teardown" and (claim := self.recorder.claims.get(report.nodeid)):
            report.user_properties = [*report.user_properties, *junit.properties(claim)]
            self.recorder.checkpoint()

    def worker_left(self, name: str, has_crashed: bool) -> None:
        if not has_crashed:  # or else another takes its place
            mark_idle(self._settings.cache, self._settings.run_id, name)
        self.progress.update(name, None)

    def finish(
        self, session: pytest.Session, problems: list[str], unfinished: set[str], failed: set[str]
    ) -> None:
        self.progress.stop()
        run, claims = self.recorder.run, self.recorder.claims
        if lost := unfinished | {c.id for c in claims.values() if c.outcome == "not run"}:
            names = ", ".join(sorted(lost)[:5]) + ", ..." * (len(lost) > 5)
            problems = [*problems, f"{plural(len(lost), 'selected test')} got no result: {names}."]
        self.recorder.close(problems, int(session.exitstatus))
        run.partial |= self._plan.partial
        if others := failed - claims.keys():
            run.problems.append(f"{plural(len(others), 'test')} other than claims failed.")
        try:
            self.recorder.write()
        except ClaimError as error:
            self._written, run.exit_code = False, run.exit_code or 1
            run.problems.append(str(error))
        session.exitstatus = session.exitstatus or run.exit_code or session.exitstatus
        if not (run.complete and self._written):
            # Left alone, the JUnit file would list only the tests that passed.
            compat.add_junit_error(self._config, " ".join(run.problems))

    def summarise(self, reporter: "pytest.TerminalReporter") -> None:
        if self._settings.report is None:
            terminal.write_replay(reporter, self._settings.replay, self._replayed)
            return
        terminal.write_summary(reporter, self.recorder.record())
        if self._written:
            folder, here = Path(self._settings.report), self._config.invocation_params.dir
            shown = folder.relative_to(here) if folder.is_relative_to(here) else folder
            others = "source.html, " * bool(self.recorder.source) + "report.md and report.json"
            reporter.write_line(f"Reports: {shown / 'report.html'}, {others}")

    def _result(self, report: pytest.TestReport) -> ClaimResult | None:
        if compat.is_crash(report) and (planned := self.recorder.claims.get(report.nodeid)):
            with suppress(OSError):
                crash_marker(self._settings, planned.id).touch()
            message = str(report.longrepr)
            if replay := self._latest_replay.get(planned.id):
                message += f"\nReplay it with: {replay}"
            report.longrepr = f"{message}\nRepeat it with: {planned.command}"
            return ClaimResult(replace(planned, verdict="error", message=message))
        # Taken off, since other plugins keep reports to the end of the run.
        text = vars(report).pop("claim_json", None)
        return decode_result(text) if text else None

    def _enter(self, result: ClaimResult, report: pytest.TestReport) -> None:
        """A claim that has been red stays red, and the report must agree."""
        claim, earlier = result.claim, self.recorder.claims.get(report.nodeid)
        red = report.outcome not in ("passed", "skipped")  # "failed", or "rerun" before a retry
        if earlier and earlier.outcome == "failed":
            if not red:
                compat.fail(report)
                report.longrepr = f"{earlier.message}\n\nA retry does not replace this verdict."
        elif red or not (earlier and report.when == "teardown"):
            claim.outcome = "xfailed" if compat.is_xfailed(report) else "skipped"
            if red or report.passed:
                claim.outcome = "failed" if red else "passed"
            if red and claim.message is None:
                claim.message = str(report.longrepr)
            self._replayed[claim.id] = result.replayed
            self.recorder.add(result)
