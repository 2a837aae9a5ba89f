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
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from pytest_claims import environment
from pytest_claims.checks.on_trials.usage import TrialUse
from pytest_claims.errors import ClaimError
from pytest_claims.record import (
    ClaimEntry,
    Environment,
    Record,
    RunEntry,
    TrialCounts,
)
from pytest_claims.reports import paper_files
from pytest_claims.run.claim_run import FinishedClaim
from pytest_claims.run.record_keys import keyed_by_id, repeated_record_keys
from pytest_claims.run.record_writer import RecordWriter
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

        planned_by_id = {claim.id: claim for claim in planned_claims}
        # The record keys that several claims share. `_with_unique_key` replaces them.
        self._ambiguous_keys = repeated_record_keys(planned_by_id.values())
        self.claims = {claim.id: self._with_unique_key(claim) for claim in planned_by_id.values()}

        self._trial_uses_by_claim: dict[str, list[TrialUse]] = {}
        self._repeat_count = 0  # the trials that were run again to verify checks
        self._call_count = 0  # the trials that were started on examples, even if never read
        self._resources = ExitStack()  # what `prepare_for_claims` takes and `close` releases
        self._writer = RecordWriter(settings)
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

        A claim is added a second time if its teardown fails. It has run no new trials then, so its
        trials are counted only the first time.
        """
        claim_id = finished.entry.id
        self.claims[claim_id] = self._with_unique_key(finished.entry)
        self.run.warnings = _without_duplicates([*self.run.warnings, *finished.warnings])
        is_first_time = claim_id not in self._trial_uses_by_claim
        if is_first_time:
            self._trial_uses_by_claim[claim_id] = finished.trial_uses
            self._repeat_count += finished.repeat_count
            self._call_count += finished.call_count

    def checkpoint(self) -> None:
        """Write the reports as they stand, unless the last such write was too recent.

        The longer a write takes, the longer is the wait until the next.
        """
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
        # The run has now finished, so drop the problem which says that it has not.
        earlier_problems = [problem for problem in run.problems if problem != _UNFINISHED]
        run.problems = earlier_problems + _without_duplicates(problems)
        run.problems += self._clashes_of_file_names()
        run.complete = not run.problems
        # `partial` says that the record may lack some of the project's claims. The caller also sets
        # it for a complete run of only a selection.
        run.partial = not run.complete
        if exit_code == 0 and self._has_failed():
            exit_code = 1
        run.exit_code = exit_code

    def _clashes_of_file_names(self) -> list[str]:
        """Return a sentence on each file of the report that two labels would share."""
        if not self._settings.report:
            return []
        return paper_files.name_clashes(self.record())

    def _has_failed(self) -> bool:
        """Say whether a claim has failed, or the run is incomplete."""
        has_failed_claim = any(claim.outcome == "failed" for claim in self.claims.values())
        return has_failed_claim or not self.run.complete

    def record(self) -> Record:
        """Update the totals in `run`, and return a `Record` of the run and its claims so far."""
        claims = list(self.claims.values())
        all_checks = chain.from_iterable(claim.checks for claim in claims)
        # The chance that any verdict is wrong is at most the sum of the chances for each.
        self.run.error_bound = math.fsum(check.alpha for check in all_checks)
        self.run.trials = self._count_trials()
        return Record(run=self.run, claims=claims)

    def write(self) -> None:
        """Write the record to the history and the reports, as far as the settings ask for them.

        Raise ClaimError if a file can't be written, or if a report would replace a user's file.
        """
        self.run.seconds = time.time() - self._settings.started
        self._writer.write(self.record(), self.source)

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
        return keyed_by_id(claim) if claim.key in self._ambiguous_keys else claim


def _count_as_computed(use: TrialUse, counts: TrialCounts) -> None:
    """Add a trial that this run has computed, and the time that it took, to the counts."""
    counts.computed += 1
    counts.seconds += use.seconds
    counts.cpu_seconds += use.cpu_seconds
    if not use.shareable:  # its experiment has a private key
        counts.unshared += 1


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
