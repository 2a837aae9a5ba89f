"""The record of a run as it grows, from before its first trial to its end.

A run may die at any moment, and must not leave an earlier run's green report behind. So the record
starts out as incomplete, and is written at once. It is written again now and then as claims
finish, and only `close` can make it complete. A caller takes these steps:

    recorder.write()
    recorder.prepare_for_claims()
    recorder.add(finished_claim)  # for each claim, perhaps with a `checkpoint`
    recorder.close(problems)
    recorder.write()
"""

import math
import platform
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from pytest_claims import environment
from pytest_claims.checks.on_trials.usage import TrialUse
from pytest_claims.errors import ClaimError
from pytest_claims.record import (
    Check,
    ClaimEntry,
    CurveEntry,
    Environment,
    Record,
    RunEntry,
    TableEntry,
    TrialCounts,
)
from pytest_claims.record.files import save_night
from pytest_claims.reports import files as report_files
from pytest_claims.reports import paper_files
from pytest_claims.run.claim_run import FinishedClaim
from pytest_claims.settings import Settings
from pytest_claims.texts.source import SourceText
from pytest_claims.trials.cache.store import store_in_use

# The problem that a record states until it is closed.
_UNFINISHED = "The run has not finished: it is still going, or its process died."

# These trade how fresh the reports of a running suite are against the time spent on drawing them.
_MIN_CHECKPOINT_SECONDS = 30
_CHECKPOINT_WAIT_FACTOR = 200  # times the duration of the last write, so writing takes 0.5%


class RunRecorder:
    """Collects a run's finished claims into its record, and writes the reports and the history.

    Attributes
    ----------
    run
        The record's entry on the run as a whole, which the caller may amend.
    claims
        The entry of each claim by its id, in the order of the reports.
    source
        The source text, once `prepare_for_claims` has read it, if the run has one.
    """

    def __init__(self, settings: Settings, planned_claims: Iterable[ClaimEntry] = ()) -> None:
        """Start the record of a run. This writes nothing.

        `planned_claims` are those that the run is going to make, if they are known beforehand. They
        stand in the record as "not run" until `add` replaces them.
        """
        self._settings = settings
        self.run = _new_run_entry(settings)
        self.source: SourceText | None = None

        # Claims that share a record key get their ids, which are unique, as record keys instead.
        planned_by_id = {claim.id: claim for claim in planned_claims}
        self._ambiguous_keys = _repeated_record_keys(planned_by_id.values())
        self.claims = {claim.id: self._with_unique_key(claim) for claim in planned_by_id.values()}

        self._trial_uses_by_claim: dict[str, list[TrialUse]] = {}
        self._repeat_count = 0  # the trials that were run again to verify checks
        self._call_count = 0  # the trials that were started on examples, even if never read
        self._resources = ExitStack()  # what `prepare_for_claims` takes and `close` releases
        self._is_first_write = True
        self._next_checkpoint = time.monotonic() + _MIN_CHECKPOINT_SECONDS

    def prepare_for_claims(self, needs_cluster: bool = True) -> None:
        """Mark the store as in use, read the source text, and try the Dask cluster if one is set.

        The mark keeps other runs from removing this run's results, and lasts until `close`.
        If the text or the cluster can't be used, note that in the record and raise ClaimError.
        A run that has no trials to compute passes `needs_cluster=False`.
        """
        settings = self._settings
        self._resources.enter_context(store_in_use(settings.cache, settings.run_id))
        try:
            if settings.source:
                self.source = SourceText(*settings.source, reports_folder=settings.report)
                self.run.source = self.source.name
            if settings.dask and needs_cluster:
                self._connect_to_cluster(settings.dask)
        except ClaimError as error:
            self.run.problems.append(str(error))
            raise

    def _connect_to_cluster(self, address: str) -> None:
        """Connect to a Dask scheduler until `close`. Raise ClaimError if it can't be used."""
        from pytest_claims.trials.backends.dask import Connection

        cluster = Connection(address)
        self._resources.callback(cluster.close)
        cluster.verify()

    def add(self, finished: FinishedClaim) -> None:
        """Enter a claim in the record, in place of any earlier entry with its id.

        A claim comes a second time if its teardown fails. Its trials are then not counted again.
        """
        claim_id = finished.entry.id
        self.claims[claim_id] = self._with_unique_key(finished.entry)
        self.run.warnings = _without_duplicates([*self.run.warnings, *finished.warnings])
        if claim_id not in self._trial_uses_by_claim:
            self._trial_uses_by_claim[claim_id] = finished.trial_uses
            self._repeat_count += finished.repeat_count
            self._call_count += finished.call_count

    def checkpoint(self) -> None:
        """Write the reports as they stand, unless the last such write was too recent."""
        started = time.monotonic()
        if started <= self._next_checkpoint:
            return
        with suppress(ClaimError):  # if the fault lasts, the final write reports it
            self.write()
        seconds_spent = time.monotonic() - started
        wait = max(_MIN_CHECKPOINT_SECONDS, _CHECKPOINT_WAIT_FACTOR * seconds_spent)
        self._next_checkpoint = started + wait

    def close(self, problems: Iterable[str], exit_code: int = 0) -> None:
        """End the run in the record, and release what it holds. This writes nothing.

        `problems` are sentences, and any of them makes the run incomplete. So do labels that would
        share a file. An `exit_code` of 0 becomes 1 if the run is incomplete or a claim has failed.
        """
        self._resources.close()
        run = self.run
        earlier_problems = [problem for problem in run.problems if problem != _UNFINISHED]
        run.problems = earlier_problems + _without_duplicates(problems)
        if self._settings.report:  # without a report, labels name no files
            run.problems += paper_files.name_clashes(self.record())
        run.complete = not run.problems
        # `partial` says that claims may be missing. The caller also sets it for a complete run of
        # only some of the claims.
        run.partial = not run.complete
        if exit_code == 0 and self._has_failed():
            exit_code = 1
        run.exit_code = exit_code

    def _has_failed(self) -> bool:
        """Say whether a claim has failed, or the run is incomplete."""
        has_failed_claim = any(claim.outcome == "failed" for claim in self.claims.values())
        return has_failed_claim or not self.run.complete

    def record(self) -> Record:
        """Return the record as it stands, with its totals brought up to date."""
        claims = list(self.claims.values())
        all_checks = chain.from_iterable(claim.checks for claim in claims)
        # The chance that any verdict is wrong is at most the sum of the chances for each.
        self.run.error_bound = math.fsum(check.alpha for check in all_checks)
        self.run.trials = self._count_trials()
        return Record(run=self.run, claims=claims)

    def write(self) -> None:
        """Write the record to the history and the reports, as far as the settings ask for them.

        Raise ClaimError if a file can't be written.

        Also raise it if a report would replace a file of the user's. The other reports are then
        rewritten to state that problem, so that they don't show an earlier run's verdicts.
        """
        self.run.seconds = time.time() - self._settings.started
        record = self.record()
        try:
            if self._is_first_write:  # a run that is refused must add no night to the history
                self._refuse_users_files()
                self._is_first_write = False
            self._write_history_and_reports(record)
        except report_files.InTheWay as error:
            message = (
                f"{error} Choose another folder for the reports with --claims-report (report= in "
                "a Session), or give your file another name."
            )
            self._write_failure_into_own_reports(message)
            raise ClaimError(message) from None
        except OSError as error:
            raise ClaimError(
                f"The claims' reports can't be written: {error}. "
                "Choose another folder with --claims-report or --claims-history."
            ) from None

    def _refuse_users_files(self) -> None:
        """Raise InTheWay if a report would replace a file of the user's.

        Writing the reports checks that too. This comes earlier, so that a run that is refused
        adds no night to the history.
        """
        if self._settings.report:
            folder = Path(self._settings.report)
            paths = report_files.report_paths(folder, has_source=bool(self._settings.source))
            report_files.refuse_users_files(paths)

    def _write_history_and_reports(self, record: Record) -> None:
        """Save the record in the history, and write the reports even if that fails.

        If saving raises an OSError, the reports show a failed run, and the error is raised again.
        """
        history = Path(self._settings.history) if self._settings.history else None
        readable_history = history
        try:
            if history:
                save_night(record, history)
        except OSError:
            readable_history = None
            self.run.exit_code = self.run.exit_code or 1  # an earlier failure keeps its own code
            raise
        finally:
            # This runs before any error leaves, since no earlier report may be left standing.
            self._write_reports(record, readable_history)

    def _write_reports(self, record: Record, history: Path | None) -> None:
        """Write the reports. Only the final ones show the history, which takes time to read."""
        if not self._settings.report:
            return
        has_ended = self.run.exit_code is not None  # a run has no exit code while it is going
        shown_history = history if has_ended else None
        report_files.write_reports(record, Path(self._settings.report), shown_history, self.source)

    def _write_failure_into_own_reports(self, problem: str) -> None:
        """Rewrite the reports that an earlier run has left, to say that this run has `problem`.

        This is for a run that can't write its reports, because one would replace a user's file. The
        other reports would otherwise go on showing the earlier run's verdicts. An error in writing
        them is ignored, since the caller is about to raise `problem`.
        """
        failed_run = replace(self.run, problems=[*self.run.problems, problem])
        if failed_run.exit_code == 0:  # a run that is still going keeps its None
            failed_run.exit_code = 1
        record = Record(run=failed_run, claims=list(self.claims.values()))
        folder = Path(self._settings.report or "")  # always set, since a report is in the way
        with suppress(OSError, ClaimError):
            report_files.renew_own_reports(record, folder, self.source)

    def _count_trials(self) -> TrialCounts:
        """Count the trials that checks have read, by whether they were computed, reused or shared.

        A trial's first use counts as reused if an earlier run computed it, and otherwise as
        computed. Each further use counts as shared. A trial that no check has read is not counted.
        """
        counts = TrialCounts(repeated=self._repeat_count, calls=self._call_count)
        seen_trials = set()
        for use in chain.from_iterable(self._trial_uses_by_claim.values()):
            if use.trial in seen_trials:
                counts.shared += 1
            elif use.reused:
                counts.reused += 1
            else:
                _count_as_computed(use, counts)
            seen_trials.add(use.trial)
        return counts

    def _with_unique_key(self, claim: ClaimEntry) -> ClaimEntry:
        """Return the claim, with its id as its record key if another claim has the same key.

        A history would otherwise mix the two claims up.
        """
        return _keyed_by_id(claim) if claim.key in self._ambiguous_keys else claim


def _count_as_computed(use: TrialUse, counts: TrialCounts) -> None:
    """Add a trial that this run has computed, and the time that it took, to the counts."""
    counts.computed += 1
    counts.seconds += use.seconds
    counts.cpu_seconds += use.cpu_seconds
    if not use.shareable:  # its experiment has a private key
        counts.unshared += 1


def _repeated_record_keys(claims: Iterable[ClaimEntry]) -> set[str]:
    """Return the record keys that more than one of the claims has."""
    key_counts = Counter(claim.key for claim in claims)
    return {key for key, count in key_counts.items() if count > 1}


def _keyed_by_id(claim: ClaimEntry) -> ClaimEntry:
    """Return a copy of a claim whose record key is its id, with the keys within it to match."""

    def new_key(key: str) -> str:
        """Turn the record key of a part of the claim from "OLD_KEY#label" into "ID#label"."""
        return claim.id + key.removeprefix(claim.key)

    def renamed_check(check: Check) -> Check:
        """Return a check with its new key, and that of its table if it is a cell."""
        table_key = new_key(check.table) if check.table else None
        return replace(check, key=new_key(check.key), table=table_key)

    def renamed_table(table: TableEntry) -> TableEntry:
        """Return a table with new keys for itself and its cells. A missing cell stays None."""
        rows = []
        for row in table.cells:
            rows.append([replace(cell, key=new_key(cell.key)) if cell else None for cell in row])
        return replace(table, key=new_key(table.key), cells=rows)

    def renamed_curve(curve: CurveEntry) -> CurveEntry:
        """Return a curve with new keys for itself and its lines."""
        lines = [replace(line, key=new_key(line.key)) for line in curve.lines]
        return replace(curve, key=new_key(curve.key), lines=lines)

    checks = [renamed_check(check) for check in claim.checks]
    tables = [renamed_table(table) for table in claim.tables]
    curves = [renamed_curve(curve) for curve in claim.curves]
    return replace(claim, key=claim.id, checks=checks, tables=tables, curves=curves)


def _without_duplicates(sentences: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(sentences))


def _new_run_entry(settings: Settings) -> RunEntry:
    """Make the record's entry for a run that has just started, and so is incomplete."""
    started = datetime.fromtimestamp(settings.started, UTC)
    return RunEntry(
        id=settings.run_id,
        title=settings.title or f"The claims of {Path(settings.root).name}",
        started=started.isoformat(timespec="milliseconds"),
        seed=settings.block,
        seed_chosen=settings.seed is not None,
        complete=False,
        partial=True,
        problems=[_UNFINISHED],
        environment=_describe_environment(settings),
        allows_inconclusive=settings.allow_inconclusive,
    )


def _describe_environment(settings: Settings) -> Environment:
    """Describe the machine, the installed packages and the commit, for the record."""
    git = environment.git_state(settings.root)
    return Environment(
        python=platform.python_version(),
        platform=f"{platform.system()} {platform.machine()}",
        cpu=environment.cpu(),
        gpus=environment.gpus(),
        commit=git.commit,
        dirty=git.is_dirty,
        uncommitted=git.uncommitted,
        threads=settings.threads,
        versions=environment.versions(),
    )
