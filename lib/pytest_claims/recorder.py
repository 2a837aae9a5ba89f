"""Keeping the record of a run that has claims, from the first "incomplete" to the last word."""

import math
import platform
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pytest

from pytest_claims import environment, record
from pytest_claims.errors import ClaimError
from pytest_claims.history.nights import save_night
from pytest_claims.ledger import Ledger
from pytest_claims.options import Settings
from pytest_claims.reporting import files, junit, terminal
from pytest_claims.reporting.progress import Progress
from pytest_claims.reporting.words import plural
from pytest_claims.trials.board import Board
from pytest_claims.trials.store import in_use, run_folder

_UNFINISHED = "The run has not finished: it is still going, or pytest died."
_CHECKPOINT_SECONDS = 30


def _new_run(settings: Settings) -> record.Run:
    commit, dirty = environment.commit(settings.root)
    return record.Run(
        id=settings.run_id,
        started=datetime.fromtimestamp(settings.started, UTC).isoformat(timespec="milliseconds"),
        seed=settings.block,
        complete=False,
        partial=True,
        problems=[_UNFINISHED],
        environment=record.Environment(
            python=platform.python_version(),
            platform=f"{platform.system()} {platform.machine()}",
            cpu=environment.cpu(),
            commit=commit,
            dirty=dirty,
            threads=settings.threads,
            versions=environment.versions(),
        ),
    )


def write_void_report(settings: Settings, problem: str) -> None:
    run = _new_run(settings)
    run.problems = [problem]
    files.write_reports(record.Record(run=run, claims=[]), Path(settings.report))


class Recorder:
    def __init__(
        self, config: pytest.Config, settings: Settings, plan: dict[str, Any], workers: int
    ) -> None:
        self._config, self._settings = config, settings
        self._replaying = settings.replay is not None
        self._ledger = Ledger(plan.get("claims", []))
        self._partial = plan.get("partial", False)
        self._run = _new_run(settings)
        self._run.workers = max(workers, 1)
        self._run.selection = record.Selection(
            args=list(config.args),
            keyword=config.option.keyword,
            marks=config.option.markexpr,
            deselected=plan.get("deselected", 0),
            left_out=dict(plan.get("left_out", {})),
        )
        self._cleanup = ExitStack()
        self._next_checkpoint = time.monotonic() + _CHECKPOINT_SECONDS
        self._written = True
        self.progress = Progress(
            config.pluginmanager.get_plugin("terminalreporter"),
            lambda: (self._ledger.decided, len(self._ledger.claims)),
        )

    def check_folders(self) -> None:
        """Write the record as incomplete, so that it is true if pytest dies."""
        try:
            self._write()
        except OSError as error:
            raise pytest.UsageError(_cannot_write(error)) from None

    def start(self) -> None:
        settings = self._settings
        self._cleanup.enter_context(in_use(Path(settings.cache), settings.run_id))
        if settings.dask and self._ledger.claims:
            from pytest_claims.trials.cluster_checks import Connection

            cluster = Connection(settings.dask)
            self._cleanup.callback(cluster.close, settings.run_id)
            try:
                cluster.verify()
            except ClaimError as error:
                self._run.problems.append(str(error))
                raise pytest.UsageError(str(error)) from None
        if not self._replaying:
            self.progress.start()

    def add(self, report: pytest.TestReport) -> None:
        self._ledger.add(report)
        if report.when == "teardown" and (claim := self._ledger.claims.get(report.nodeid)):
            report.user_properties = [*report.user_properties, *junit.properties(claim)]
            if (started := time.monotonic()) > self._next_checkpoint:
                with suppress(OSError):  # the last write will say so
                    self._write()
                spent = time.monotonic() - started
                self._next_checkpoint = started + max(_CHECKPOINT_SECONDS, 200 * spent)

    def note_replay(self, claim: str, command: str) -> None:
        self._ledger.latest_replay[claim] = command

    def worker_left(self, name: str) -> None:
        Board(run_folder(Path(self._settings.cache), self._settings.run_id)).take_down(name)
        self.progress.update(name, None)

    def finish(
        self, session: pytest.Session, problems: list[str], unfinished: set[str], failed: set[str]
    ) -> None:
        self.progress.stop()
        self._cleanup.close()
        run, claims = self._run, self._ledger.claims
        run.problems = [*run.problems[1:], *dict.fromkeys(problems)]
        unfinished = unfinished | {c.id for c in claims.values() if c.outcome == "not run"}
        if unfinished:
            run.problems.append(f"{plural(len(unfinished), 'selected test')} got no result.")
        run.complete = not run.problems
        run.partial = self._partial or not run.complete
        if others := failed - claims.keys():
            run.problems.append(f"{plural(len(others), 'test')} other than claims failed.")
        red = any(claim.outcome == "failed" for claim in claims.values())
        if not session.exitstatus and (red or not run.complete):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        run.exit_code = int(session.exitstatus)
        try:
            self._write(final=True)
        except OSError as error:
            self._written = False
            run.problems.append(_cannot_write(error))
            session.exitstatus = run.exit_code = int(session.exitstatus or 1)
        if not (run.complete and self._written):
            junit.add_error(self._config, " ".join(run.problems))

    def summarise(self, reporter: pytest.TerminalReporter) -> None:
        if self._replaying:
            terminal.write_replay(reporter, self._settings.replay, self._ledger.replayed)
            return
        terminal.write_summary(reporter, self._record())
        if self._written:
            folder, here = Path(self._settings.report), self._config.invocation_params.dir
            shown = folder.relative_to(here) if folder.is_relative_to(here) else folder
            reporter.write_line(f"Reports: {shown / 'report.html'}, report.md and report.json")

    def _record(self) -> record.Record:
        return record.Record(run=self._run, claims=list(self._ledger.claims.values()))

    def _write(self, final: bool = False) -> None:
        if self._replaying:
            return
        run, ledger = self._run, self._ledger
        run.seconds = time.time() - self._settings.started
        run.trials, run.warnings = ledger.trials(), list(ledger.warnings)
        run.error_bound = math.fsum(
            c.alpha for claim in ledger.claims.values() for c in claim.checks
        )
        history = Path(self._settings.history) if self._settings.history else None
        try:
            if history:
                save_night(self._record(), history)
        except OSError:
            history, run.exit_code = None, run.exit_code or 1
            raise
        finally:
            # Written whatever became of the history, so that no earlier report is left standing.
            files.write_reports(
                self._record(), Path(self._settings.report), history if final else None
            )


def _cannot_write(error: OSError) -> str:
    return (
        f"The claims' reports can't be written: {error}. "
        "Choose another folder with --claims-report or --claims-history."
    )
