"""The record of a run as it grows, from before its first trial to its end."""

import math
import platform
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NoReturn

from msgspec.structs import replace

from pytest_claims import environment
from pytest_claims.checks.on_trials.sample import TrialUse
from pytest_claims.errors import ClaimError
from pytest_claims.record import ClaimEntry, Environment, Record, Run, Trials
from pytest_claims.record.files import save_night
from pytest_claims.reports import files as report_files
from pytest_claims.run.claim_run import ClaimResult
from pytest_claims.settings import Settings
from pytest_claims.texts.source import SourceText
from pytest_claims.trials.cache.store import in_use

_UNFINISHED = "The run has not finished: it is still going, or its process died."
_CHECKPOINT_SECONDS = 30


class RunRecorder:
    """Collects the claims' results, and writes the reports and the history."""

    def __init__(self, settings: Settings, planned: Iterable[ClaimEntry] = ()) -> None:
        self._settings = settings
        self.run = _new_run(settings)
        self.claims = {claim.id: claim for claim in planned}
        self._uses: dict[str, list[TrialUse]] = {}
        self._repeated = self._calls = 0
        self.source: SourceText | None = None
        self._cleanup = ExitStack()
        self._has_written = False
        self._next_checkpoint = time.monotonic() + _CHECKPOINT_SECONDS
        # Claims that would share a key go by their ids, so that no history mixes them up.
        counts = Counter(claim.key for claim in self.claims.values())
        self._clashing = {key for key, count in counts.items() if count > 1}
        self.claims = {name: self._with_unique_key(c) for name, c in self.claims.items()}

    def open(self, needs_cluster: bool = True) -> None:
        """After the first `write`: reserve the store, and refuse a bad source or cluster."""
        settings = self._settings
        self._cleanup.enter_context(in_use(settings.cache, settings.run_id))
        try:
            if settings.source:
                self.source = SourceText(*settings.source)
                self.run.source = self.source.name
            if settings.dask and needs_cluster:
                from pytest_claims.trials.backends.dask_connection import Connection

                cluster = Connection(settings.dask)
                self._cleanup.callback(cluster.close)
                cluster.verify()
        except ClaimError as error:
            self.run.problems.append(str(error))
            raise

    def add(self, result: ClaimResult) -> None:
        self.claims[result.claim.id] = self._with_unique_key(result.claim)
        self.run.warnings = list(dict.fromkeys([*self.run.warnings, *result.warnings]))
        if result.claim.id not in self._uses:
            self._uses[result.claim.id] = result.uses
            self._repeated += result.repeated
            self._calls += result.calls

    def checkpoint(self) -> None:
        """Write now and then, without spending more than a two-hundredth of the time on it."""
        if (started := time.monotonic()) > self._next_checkpoint:
            with suppress(ClaimError):  # the last write will say so
                self.write()
            spent = time.monotonic() - started
            self._next_checkpoint = started + max(_CHECKPOINT_SECONDS, 200 * spent)

    def close(self, problems: Iterable[str], exit_code: int = 0) -> None:
        """Any problem makes the run incomplete. The caller writes the result."""
        self._cleanup.close()
        run = self.run
        run.problems = [*run.problems[1:], *dict.fromkeys(problems)]
        run.complete = not run.problems
        run.partial = not run.complete
        red = any(claim.outcome == "failed" for claim in self.claims.values())
        run.exit_code = exit_code or int(red or not run.complete)

    def record(self) -> Record:
        run, claims = self.run, list(self.claims.values())
        run.trials = self._count_trials()
        run.error_bound = math.fsum(check.alpha for claim in claims for check in claim.checks)
        return Record(run=run, claims=claims)

    def write(self) -> None:
        """Raises ClaimError if the reports or the history can't be written."""
        settings, run = self._settings, self.run
        run.seconds = time.time() - settings.started
        record, history = self.record(), Path(settings.history) if settings.history else None
        try:
            if settings.report and not self._has_written:  # before any trial, and before a night
                paths = report_files.report_paths(Path(settings.report), bool(settings.source))
                report_files.refuse_users_files(paths)
            self._has_written = True
            try:
                if history:
                    save_night(record, history)
            except OSError:
                history, run.exit_code = None, run.exit_code or 1
                raise
            finally:
                # Whatever became of the history, no earlier report may be left standing.
                if settings.report:
                    closed = run.exit_code is not None
                    folder = Path(settings.report)
                    report_files.write_reports(
                        record, folder, history if closed else None, self.source
                    )
        except report_files.InTheWay as error:
            self._refuse(error)
        except OSError as error:
            raise ClaimError(
                f"The claims' reports can't be written: {error}. "
                "Choose another folder with --claims-report or --claims-history."
            ) from None

    def _refuse(self, error: report_files.InTheWay) -> NoReturn:
        """Raises ClaimError, once the reports that are ours say that this run has failed."""
        message = (
            f"{error} Choose another folder for the reports with --claims-report (report= in a "
            "Session), or give your file another name."
        )
        run = replace(self.run, problems=[*self.run.problems, message])
        if run.exit_code == 0:
            run.exit_code = 1
        record = Record(run=run, claims=list(self.claims.values()))
        with suppress(OSError, ClaimError):
            report_files.renew_own_reports(record, Path(self._settings.report or ""), self.source)
        raise ClaimError(message) from None

    def _count_trials(self) -> Trials:
        """Counts the trials that verdicts rest on, so none that was computed ahead in vain."""
        tally, seen = Trials(repeated=self._repeated, calls=self._calls), set()
        for use in (use for uses in self._uses.values() for use in uses):
            if use.trial in seen:
                tally.shared += 1
            elif use.reused:
                tally.reused += 1
            else:
                tally.computed += 1
                tally.unshared += not use.shareable
                tally.seconds += use.seconds
                tally.cpu_seconds += use.cpu_seconds
            seen.add(use.trial)
        return tally

    def _with_unique_key(self, claim: ClaimEntry) -> ClaimEntry:
        if claim.key not in self._clashing:
            return claim

        def moved(key: str) -> str:
            return claim.id + key.removeprefix(claim.key)

        checks = [
            replace(c, key=moved(c.key), table=c.table and moved(c.table)) for c in claim.checks
        ]
        tables = [
            replace(
                table,
                key=moved(table.key),
                cells=[[c and replace(c, key=moved(c.key)) for c in row] for row in table.cells],
            )
            for table in claim.tables
        ]
        return replace(claim, key=claim.id, checks=checks, tables=tables)


def _new_run(settings: Settings) -> Run:
    commit, dirty = environment.git_state(settings.root)
    return Run(
        id=settings.run_id,
        title=settings.title or f"The claims of {Path(settings.root).name}",
        started=datetime.fromtimestamp(settings.started, UTC).isoformat(timespec="milliseconds"),
        seed=settings.block,
        seed_chosen=settings.seed is not None,
        complete=False,
        partial=True,
        problems=[_UNFINISHED],
        environment=Environment(
            python=platform.python_version(),
            platform=f"{platform.system()} {platform.machine()}",
            cpu=environment.cpu(),
            gpus=environment.gpus(),
            commit=commit,
            dirty=dirty,
            threads=settings.threads,
            versions=environment.versions(),
        ),
    )
