"""The engine: what all the checks of one process share in order to get their trials.

A check uses it in three steps. `key_experiments` gives each of its experiments a key. `make_pool`
chooses the backends that may run the trials. `result_saver` stores each result that comes back.
`scheduling.runner` takes the last two steps, and looks in the store before it runs any trial.
"""

import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_claims.digest import sha
from pytest_claims.settings import Settings
from pytest_claims.trials.backends.fork import Fork
from pytest_claims.trials.backends.interface import Backend
from pytest_claims.trials.backends.local import Local
from pytest_claims.trials.backends.new_interpreter import NewInterpreter
from pytest_claims.trials.cache.dependencies import DependencyTracker, machine_digest
from pytest_claims.trials.cache.keys import KEY_LENGTH, KeyedExperiment, KeyMaker
from pytest_claims.trials.cache.store import Store, run_folder
from pytest_claims.trials.changes.refusal import ChangeGuard
from pytest_claims.trials.experiments.draws import Batches
from pytest_claims.trials.experiments.examples import ExampleDraws
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.fingerprints.fingerprint import Fingerprint
from pytest_claims.trials.fingerprints.project import own_packages
from pytest_claims.trials.reimport.baseline import Baseline
from pytest_claims.trials.revisions.call import RevisionCall, remove_copies
from pytest_claims.trials.revisions.resolver import RevisionResolver
from pytest_claims.trials.scheduling.pool import Pool
from pytest_claims.trials.scheduling.result_saver import ResultSaver
from pytest_claims.trials.scheduling.write_locks import WriteLocks
from pytest_claims.trials.system.temporary import remove_abandoned
from pytest_claims.trials.watching.file_state import FileStateDetector

if TYPE_CHECKING:  # Dask is optional, and slow to import
    from pytest_claims.trials.backends.dask import Connection

__tracebackhide__ = True

_SHORT_COMMIT_LENGTH = 10


class Engine:
    """Serves all the claims of one `Session`, one pytest process or one xdist worker.

    Attributes
    ----------
    is_parallel
        Whether other processes compute trials for the same run: xdist's workers or Dask's.
    warnings
        The warnings for the run's summary, each once.
    trials_computed
        How many trials this process's checks have computed, for the display of progress.
    keys
        Makes the key of an experiment.
    revisions
        Prepares an experiment to run at a git commit, for `.at(...)`.
    change_guard
        Refuses an experiment if something that it reads has changed since `trial` was called.
    """

    def __init__(self, settings: Settings, test_patterns: list[str], is_worker: bool = False):
        """Make the engine, before any fixture has run.

        `test_patterns` match the names of test files, as "test_*.py" does. `is_worker` says whether
        this process is an xdist worker.
        """
        self.settings = settings
        self.is_parallel = is_worker or bool(settings.dask)
        self.warnings: list[str] = []
        self.trials_computed = 0
        self._test_patterns = [*test_patterns, "conftest.py"]  # which counts as a test file too

        self.keys = _key_maker_for(settings)
        # The modules that are loaded before any fixture runs, which a new interpreter imports too.
        self._baseline = Baseline.take()
        self.revisions = RevisionResolver(settings.root, self.keys, self._test_patterns)
        self.change_guard = ChangeGuard()
        self._dependency_tracker = DependencyTracker(settings, self.keys, self._test_patterns)
        self._dask_connection: Connection | None = None

        # The random key of each unshared experiment on examples, by the experiment and its set-up.
        self._private_keys: dict[tuple[Experiment, str], str] = {}

    @cached_property
    def store(self) -> Store:
        """The run's store. It is opened on first use, so that a worker with no claim ends soon."""
        settings = self.settings
        # The store files results for later runs under a digest of the machine. Without a digest, it
        # neither keeps nor reuses any. A replay wants that, since it has to run its trial.
        is_replay = settings.replay is not None
        machine = None if is_replay else machine_digest()
        return Store(settings.cache, settings.run_id, machine, reuse=settings.reuse, warn=self.warn)

    @cached_property
    def result_saver(self) -> ResultSaver:
        """The object that puts computed results into the store."""
        return ResultSaver(self.store, self._dependency_tracker, warn=self._warn_if_reusing)

    @cached_property
    def write_locks(self) -> WriteLocks:
        """The locks by which trials that write to the same files take turns."""
        return WriteLocks(self.store, self.settings.one_at_a_time)

    @cached_property
    def file_state(self) -> FileStateDetector:
        """The object that notices when one trial has left state for another in a file."""
        return FileStateDetector(self.store, self.settings)

    def key_experiments(
        self,
        experiments: Sequence[Experiment],
        call_name: str,
        has_fixed_seeds: bool = False,
        functions: Collection[Any] = (),
    ) -> dict[Experiment, KeyedExperiment]:
        """Give each experiment of a check its key and its draws, from the set-up as it is now.

        An experiment is refused if something that it reads has changed since `trial` was called.

        Parameters
        ----------
        call_name
            A name for the call of a verb that asks, such as "test_a.py::test_b#0". Trials that run
            in the claim's process are shared only among checks that give the same name.
        has_fixed_seeds
            Whether the check names its own seeds. Its draws then come from seed block 0 (which is
            0, 1, 2, ...), and not from the run's block.
        functions
            The functions that the check applies to the trials' results, such as a metric. An
            experiment at a revision is refused if one of them has been edited since that commit.
        """
        # A global may have changed, provided that trials were the last to change it.
        was_last_changed_by_trials = self.keys.is_as_trials_left_it
        self.change_guard.refuse_changes(experiments, was_last_changed_by_trials)

        block = 0 if has_fixed_seeds else self.settings.block
        keyed_experiments = {}
        for experiment in experiments:
            if experiment.revision is None:
                keyed = self._key_todays_code(experiment, call_name)
            else:
                keyed = self._key_at_revision(experiment, experiment.revision, functions)
            keyed_experiments[experiment] = self._with_draws(keyed, block)
        return keyed_experiments

    def make_pool(self, keyed: KeyedExperiment) -> Pool:
        """Make the pool that runs an experiment's trials for one check, with the backends to try.

        If the experiment reaches an open SQLite connection, its trials are also watched for state
        there.
        """
        keyed = self._with_sqlite_guard(keyed)
        local = Local(keyed, self.settings.threads, self.keys)
        if self._runs_locally(keyed.experiment):
            backends: list[Backend] = [local]
        else:
            backends = self._backends_for(keyed)
        # Whatever its `backends`, a pool falls back on `local` when a trial reaches a breakpoint.
        return Pool(keyed, backends, local, self.warn)

    def warn(self, message: str) -> None:
        """Add a warning to the run's summary, unless it is there already."""
        # Not a Python warning: `-W error` must not turn a slow run into a red one.
        if message not in self.warnings:
            self.warnings.append(message)

    def close(self) -> None:
        """Disconnect from Dask, and remove the temporary folders that are left."""
        if self._dask_connection is not None:
            self._dask_connection.close()
        remove_copies()  # of the commits that revisions have run
        remove_abandoned()  # the folders of processes that have died

    def _warn_if_reusing(self, message: str) -> None:
        """Give a warning that matters only to a run with `--claims-reuse`."""
        if self.settings.reuse:
            self.warn(message)

    def _runs_locally(self, experiment: Experiment) -> bool:
        """Say whether an experiment's trials run in the claim's process. A revision's never can."""
        is_asked_for = experiment.local or self.settings.in_process
        return is_asked_for and experiment.revision is None

    def _key_todays_code(self, experiment: Experiment, call_name: str) -> KeyedExperiment:
        """Return an experiment that names no revision, together with its key.

        That is normally the key maker's key. An unshared experiment on examples gets the same
        random key as in earlier checks. A local experiment gets a key for only the call of a verb
        named `call_name`.
        """
        keyed = self.keys.key_experiment(experiment)
        if keyed.is_on_examples and not keyed.is_shared:
            keyed = self._with_remembered_private_key(keyed)
            self._warn_if_reusing(
                f"{experiment.text} can't be reused, because {keyed.why_unshared}."
            )
        if self._runs_locally(experiment):
            keyed = _with_key_for_one_call(keyed, call_name)
        return keyed

    def _with_remembered_private_key(self, keyed: KeyedExperiment) -> KeyedExperiment:
        """Give an unshared experiment the first random key that it got under the present set-up.

        The key maker gives it a new random key in every check. But one `Experiment` object may
        serve several checks, as when it is compared with each rival. With new keys, it would run on
        the same examples again and again.
        """
        code_arguments_and_globals = keyed.digest
        entries_of_functools_caches = sorted(keyed.caches.digests_in_key)
        set_up = sha([code_arguments_and_globals, entries_of_functools_caches])
        # In the first check, this remembers the new key and returns it.
        first_key = self._private_keys.setdefault((keyed.experiment, set_up), keyed.key)
        return replace(keyed, key=first_key)

    def _key_at_revision(
        self, experiment: Experiment, revision: str, functions: Collection[Any]
    ) -> KeyedExperiment:
        """Return an experiment that runs at a revision, together with its key.

        The experiment's text, which names it in messages, gets the commit added, as in " =
        1a2b3c4d5e". `functions` are those that the check applies to the results, as in
        `key_experiments`.
        """
        call = self.revisions.resolve(experiment, revision, functions)
        # The key comes from a dummy, so that today's code does not affect it.
        keyed_dummy = self.keys.key_experiment(_dummy_experiment_for_key(call, like=experiment))
        text_with_commit = f"{experiment.text} = {call.commit[:_SHORT_COMMIT_LENGTH]}"
        real_experiment = replace(experiment, text=text_with_commit)
        return replace(keyed_dummy, experiment=real_experiment, revision_call=call)

    def _with_draws(self, keyed: KeyedExperiment, block: int) -> KeyedExperiment:
        """Set the experiment's `draws`, if its trials take batches of seeds or examples.

        `block` is the number of the seed block. Any other experiment keeps the default, one seed a
        trial.
        """
        experiment = keyed.experiment
        if experiment.batch_size:
            return replace(keyed, draws=Batches(block, experiment.batch_size))
        if experiment.examples is None:
            return keyed
        # An example's draw is named by a digest of the example, which this fingerprint computes.
        fingerprint = Fingerprint(self.keys.is_project, self.keys.exact)
        draws = ExampleDraws(experiment.examples, block, experiment.takes_seed, fingerprint)
        return replace(keyed, draws=draws)

    def _with_sqlite_guard(self, keyed: KeyedExperiment) -> KeyedExperiment:
        """Wrap an experiment's function to detect state in the SQLite connections that it reaches.

        An experiment that reaches no open connection, or runs at a revision, is returned as it is.
        """
        if not keyed.has_connections or keyed.revision_call is not None:
            return keyed
        from pytest_claims.trials.watching import sqlite_state  # few projects need sqlite3 loaded

        settings = self.settings
        exempt_paths = tuple(settings.data)  # the author allows trials to share files in these
        folder_for_all_processes = run_folder(settings.cache, settings.run_id)
        return sqlite_state.guarded(
            keyed, self.keys.is_project, exempt_paths, folder_for_all_processes
        )

    def _backends_for(self, keyed: KeyedExperiment) -> list[Backend]:
        """List the backends to try for an experiment, in order: Dask, a fork, a new interpreter."""
        settings = self.settings
        backends: list[Backend] = []
        if settings.dask:
            backends.append(self._dask_backend(keyed, settings.dask))
        runs_todays_code = keyed.revision_call is None  # a fork inherits today's modules
        if settings.fork and sys.platform == "linux" and runs_todays_code:
            backends.append(Fork(keyed, settings.threads))
        backends.append(
            NewInterpreter(keyed, settings, self.keys, self._test_patterns, self._baseline)
        )
        return backends

    def _dask_backend(self, keyed: KeyedExperiment, address: str) -> Backend:
        """Make an experiment's Dask backend. All of those share one connection to the scheduler."""
        from pytest_claims.trials.backends.dask import Connection, Dask

        if self._dask_connection is None:
            self._dask_connection = Connection(address)
        return Dask(
            self._dask_connection,
            self.warn,
            keyed,
            self.settings,
            self.keys,
            self._test_patterns,
            self._baseline,
        )


def _with_key_for_one_call(keyed: KeyedExperiment, call_name: str) -> KeyedExperiment:
    """Mix the name of a verb's call into a key, so that no other call borrows the results.

    Trials in the claim's process need that. They get no repeat in a fresh process, so a result that
    was borrowed from another set-up would go unconfirmed.
    """
    return replace(keyed, key=sha([keyed.key, call_name])[:KEY_LENGTH])


def _dummy_experiment_for_key(call: RevisionCall, like: Experiment) -> Experiment:
    """Make an experiment that never runs, and from which the key for a revision is computed.

    That key must depend on `call`, which holds all that the revision will run, and not on today's
    code. So `call` is the dummy's only argument. Its function is `repr`, though any function would
    do that reaches none of the project's code.
    """
    return replace(like, fn=repr, kwargs={"call": call})


def _key_maker_for(settings: Settings) -> KeyMaker:
    """Make the `KeyMaker` for a run with these settings."""
    # To save time, a key normally reads only a part of a huge global, and relies on the repeat to
    # notice a patch in the rest. That fails if the repeat is switched off. It also fails on Dask,
    # where the repeat runs on a worker and so lacks this process's patches.
    must_read_all = not settings.verify or bool(settings.dask)
    return KeyMaker(
        run_settings=(settings.threads, *settings.data),  # these go into every key
        own_packages=own_packages(Path(settings.root)),
        exact=must_read_all,
        reuse=settings.reuse,
    )
