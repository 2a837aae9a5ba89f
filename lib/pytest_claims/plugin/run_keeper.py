"""Entering the claims of a pytest run in its record, and making pytest's outcomes agree with it.

The hooks in `reporting` make a `RunKeeper` once the run has a claim, and pass it pytest's report
on each test. The record and pytest must tell the same story, so the keeper also amends those
reports and the exit code: a retry can't turn a failed claim green, and an incomplete run fails.
"""

from contextlib import suppress
from pathlib import Path

import pytest
from msgspec.structs import replace

from pytest_claims.errors import ClaimError
from pytest_claims.plugin import compat, junit, terminal
from pytest_claims.plugin.messages import Activity, RunPlan, crash_flag_file, decode_finished_claim
from pytest_claims.plugin.progress import ProgressDisplay
from pytest_claims.record import ClaimEntry, Outcome, Selection
from pytest_claims.reports.words import plural
from pytest_claims.run.claim_run import FinishedClaim
from pytest_claims.run.recorder import RunRecorder
from pytest_claims.settings import Settings
from pytest_claims.trials.cache.store import mark_idle

# The sentence on tests that got no result names this many of them.
_MAX_TESTS_NAMED = 5


class RunKeeper:
    """Keeps the record and the progress lines of a pytest run up to date as its tests finish."""

    def __init__(
        self, config: pytest.Config, settings: Settings, plan: RunPlan | None, worker_count: int
    ) -> None:
        """Start the run's record, with each planned claim as "not run", and its progress lines.

        `plan` lists the claims that collection has found, and is None if it found none.
        `worker_count` is 0 without xdist. Nothing is written or printed yet.
        """
        self._config = config
        self._settings = settings
        self._plan = plan or RunPlan()
        # For each claim's id, the command that replays its latest seed. A crash report quotes it.
        self._latest_replay_commands: dict[str, str] = {}
        # For each claim's id, the lines that `--claims-replay` prints at the end of the run.
        self._replay_lines: dict[str, list[str]] = {}
        self._has_write_failed = False

        self.recorder = RunRecorder(settings, self._plan.claims)
        self._enter_facts_of_run(worker_count)
        reporter = config.pluginmanager.get_plugin("terminalreporter")
        self.progress = ProgressDisplay(reporter, self.recorder.claims)

    def _enter_facts_of_run(self, worker_count: int) -> None:
        """Enter the number of workers, the title and the selection of tests in the record."""
        run = self.recorder.run
        run.workers = max(worker_count, 1)  # Without xdist, pytest itself counts as one.
        default_title = run.title
        run.title = self._settings.title or self._plan.title or default_title
        run.selection = _selection_of(self._config, self._plan)

    def note_activity(self, activity: Activity) -> None:
        """Show what a process is doing, and keep the command that replays its running seed.

        If that seed crashes the process, `_add_crash` prints the command.
        """
        self.progress.update(activity.worker, activity.description, activity.trials_computed)
        if activity.replay_hint:
            claim_id, replay_command = activity.replay_hint
            self._latest_replay_commands[claim_id] = replay_command

    def note_worker_end(self, worker: str, has_crashed: bool) -> None:
        """Take an xdist worker that has ended off the progress lines, and free its slot.

        With the slot free, the other workers may run one more trial at a time. The slot of a worker
        that has crashed is not freed, since xdist starts a new worker in its place.
        """
        if not has_crashed:
            mark_idle(self._settings.cache, self._settings.run_id, worker)
        self.progress.update(worker, description=None)

    def add_test_report(self, report: pytest.TestReport) -> None:
        """Take in pytest's report on the set-up, the call or the teardown of any test.

        A claim that the report carries, or whose worker has crashed, is entered in the record, and
        its report may be amended. After a claim's teardown, the reports are brought up to date.
        """
        claims = self.recorder.claims
        compat.strip_xdist_group_from_id(report, known_ids=claims)
        if compat.is_crash(report) and report.nodeid in claims:
            self._add_crash(claims[report.nodeid], report)
        else:
            self._add_attached_claim(report)

        if report.when == "teardown" and report.nodeid in claims:
            _add_junit_properties(report, claims[report.nodeid])
            self.recorder.checkpoint()  # writes the reports so far, unless it did so recently

    def _add_attached_claim(self, report: pytest.TestReport) -> None:
        """Record the claim that the process which ran it has attached to the report, if any."""
        # It is taken off to save memory, since other plugins keep reports to the end of the run.
        encoded_claim = vars(report).pop("claim_json", None)
        if encoded_claim:
            self._add_claim(decode_finished_claim(encoded_claim), report)

    def _add_crash(self, entry: ClaimEntry, report: pytest.TestReport) -> None:
        """Record a claim whose xdist worker has died as an error, and say how to run it again."""
        # This file tells the other workers not to run the claim, which would kill them too.
        with suppress(OSError):
            crash_flag_file(self._settings, entry.id).touch()
        message = str(report.longrepr)  # xdist's sentence on the crash
        replay_command = self._latest_replay_commands.get(entry.id)
        if replay_command:
            message += f"\nReplay it with: {replay_command}"
        # The terminal also gets the command for the whole claim, which the entry holds already.
        report.longrepr = f"{message}\nRepeat it with: {entry.command}"
        crashed_entry = replace(entry, verdict="error", message=message)
        self._add_claim(FinishedClaim(crashed_entry), report)

    def _add_claim(self, finished: FinishedClaim, report: pytest.TestReport) -> None:
        """Record a claim, unless it has failed before, or this is only a skip in its teardown.

        A claim can be reported again by its teardown, or by a plugin that retries failures.
        """
        earlier = self.recorder.claims.get(report.nodeid)  # "not run" until its first report
        if earlier is None:  # Collection has missed this claim.
            self._record_with_outcome(finished, report)
        elif earlier.outcome == "failed":
            # Retrying a claim until it passes would defeat the statistics.
            _fail_report_of_retry(report, earlier)
        elif not _is_skip_in_teardown(report):  # Such a skip does not undo the verdict.
            self._record_with_outcome(finished, report)

    def _record_with_outcome(self, finished: FinishedClaim, report: pytest.TestReport) -> None:
        """Record a claim with its report's outcome, and keep the lines of its replay."""
        entry = finished.entry
        entry.outcome = _outcome_of(report)
        if entry.outcome == "failed" and entry.message is None:
            entry.message = str(report.longrepr)
        self._replay_lines[entry.id] = finished.replay_lines
        self.recorder.add(finished)

    def finish(
        self,
        session: pytest.Session,
        problems: list[str],
        unfinished_tests: set[str],
        failed_tests: set[str],
    ) -> None:
        """Close the record and write the reports. Fail pytest's run if the record has failed.

        If the run is incomplete or its reports can't be written, the JUnit file gets an error too.

        `problems` are sentences on what has made the run incomplete. `unfinished_tests` and
        `failed_tests` hold the ids of tests, whether or not they are claims.
        """
        self.progress.stop()
        self._close_record(problems, unfinished_tests, int(session.exitstatus))
        self._note_failures_of_other_tests(failed_tests)
        self._write_reports_or_fail_run()
        run = self.recorder.run
        # The record has taken over pytest's exit code, but turned a 0 into 1 if the run has failed.
        if session.exitstatus == pytest.ExitCode.OK and run.exit_code:
            session.exitstatus = run.exit_code
        if not run.complete or self._has_write_failed:
            # Left alone, the JUnit file would list only the tests that passed.
            compat.add_junit_error(self._config, " ".join(run.problems))

    def _write_reports_or_fail_run(self) -> None:
        """Write the reports. If that fails, enter it in the record as a problem of the run."""
        run = self.recorder.run
        try:
            self.recorder.write()
        except ClaimError as error:
            self._has_write_failed = True
            run.exit_code = run.exit_code or 1
            run.problems.append(str(error))

    def _close_record(
        self, problems: list[str], unfinished_tests: set[str], exit_code: int
    ) -> None:
        """End the run in the record. Any problem or missing result makes it incomplete."""
        claims = self.recorder.claims
        claims_not_run = {claim.id for claim in claims.values() if claim.outcome == "not run"}
        missing_tests = unfinished_tests | claims_not_run
        if missing_tests:
            problems = [*problems, _describe_missing_tests(missing_tests)]
        self.recorder.close(problems, exit_code)
        # `close` has marked the run as partial only if it is incomplete. A complete run is partial
        # too if it has selected only some of the project's claims.
        if self._plan.is_partial:
            self.recorder.run.partial = True

    def _note_failures_of_other_tests(self, failed_tests: set[str]) -> None:
        """Add to the run's problems how many ordinary tests have failed, if any.

        Call this after the record is closed. Closing marks a run with problems as incomplete, but
        an ordinary test's failure costs no claim its verdict.
        """
        other_failures = failed_tests - self.recorder.claims.keys()
        if other_failures:
            problem = f"{plural(len(other_failures), 'test')} other than claims failed."
            self.recorder.run.problems.append(problem)

    def write_summary(self, reporter: "pytest.TerminalReporter") -> None:
        """Print the verdicts and where the reports are, or else the values of a replay."""
        report_folder = self._settings.report
        if report_folder is None:  # This is a replay: every other run has a report folder.
            terminal.write_replay(reporter, self._settings.replay, self._replay_lines)
            return
        terminal.write_summary(reporter, self.recorder.record())
        if not self._has_write_failed:
            reporter.write_line(self._where_reports_are(Path(report_folder)))

    def _where_reports_are(self, folder: Path) -> str:
        """Return the line that names the reports, relative to where pytest was started."""
        working_directory = self._config.invocation_params.dir
        if folder.is_relative_to(working_directory):
            folder = folder.relative_to(working_directory)
        source_page = "source.html, " if self.recorder.source else ""
        return f"Reports: {folder / 'report.html'}, {source_page}report.md and report.json"


def _selection_of(config: pytest.Config, plan: RunPlan) -> Selection:
    """Describe for the record which tests the user has asked for, and which claims that omits."""
    return Selection(
        args=list(config.args),
        keyword=config.option.keyword,
        marks=config.option.markexpr,
        deselected=len(plan.omitted),
        left_out=plan.count_left_out(),
        omitted=plan.omitted,
    )


def _add_junit_properties(report: pytest.TestReport, claim: ClaimEntry) -> None:
    """Add a claim's verdict and numbers to a report, from which pytest writes the JUnit file."""
    report.user_properties = [*report.user_properties, *junit.claim_properties(claim)]


def _fail_report_of_retry(report: pytest.TestReport, earlier: ClaimEntry) -> None:
    """Turn the report into a failure, since its claim has already failed in this run."""
    if _outcome_of(report) != "failed":
        compat.force_failure(report)
        report.longrepr = f"{earlier.message}\n\nA retry does not replace this verdict."


def _is_skip_in_teardown(report: pytest.TestReport) -> bool:
    """Say whether a report that carries a claim is on a teardown that has skipped or xfailed."""
    # A teardown's report only carries a claim if the teardown has raised something.
    return report.when == "teardown" and _outcome_of(report) != "failed"


def _outcome_of(report: pytest.TestReport) -> Outcome:
    """Translate the outcome of pytest's report into that of the record."""
    if report.passed:
        return "passed"
    if report.skipped:
        return "xfailed" if compat.is_xfailed(report) else "skipped"
    return "failed"  # which includes "rerun", for a failure that a plugin is about to retry


def _describe_missing_tests(test_ids: set[str]) -> str:
    """Say how many tests got no result, and name the first few."""
    names = sorted(test_ids)[:_MAX_TESTS_NAMED]
    if len(test_ids) > _MAX_TESTS_NAMED:
        names.append("...")
    return f"{plural(len(test_ids), 'selected test')} got no result: {', '.join(names)}."
