"""One process's means of getting trials: keys, store and runner, put together."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pytest_claims.settings import Settings
from pytest_claims.trials import leftovers
from pytest_claims.trials.ahead.runner import AheadRunner
from pytest_claims.trials.draws import Batches
from pytest_claims.trials.examples import ExampleDraws
from pytest_claims.trials.experiment import Experiment
from pytest_claims.trials.identity.dependencies import DependencyTracker, machine_digest
from pytest_claims.trials.identity.fingerprint import Fingerprint
from pytest_claims.trials.identity.keys import Keys, Task
from pytest_claims.trials.identity.project import own_packages
from pytest_claims.trials.patch_detector import PatchDetector
from pytest_claims.trials.processes.packer import Packer
from pytest_claims.trials.revisions.experiment import RevisionResolver, close_checkouts
from pytest_claims.trials.runner import Runner, RunnerContext
from pytest_claims.trials.store import Store
from pytest_claims.trials.temporary import remove_abandoned
from pytest_claims.trials.write_locks import WriteLocks


class Engine:
    """Serves all the claims of one `Session`, one pytest process or one xdist worker."""

    def __init__(
        self, settings: Settings, test_patterns: list[str], worker: str | None = None
    ) -> None:
        """`worker` is this process's name under xdist."""
        self.settings = settings
        self.warnings: list[str] = []
        self._own_keys: dict[tuple[Experiment, str], str] = {}
        # On a cluster no repeat can see what is patched here, so the key has to.
        exact = bool(settings.dask) or not settings.verify
        self.keys = keys = Keys(settings.threads, own_packages(Path(settings.root)), exact)
        machine = machine_digest() if settings.replay is None else None
        self.store = Store(settings.cache, settings.run_id, machine, settings.reuse, self.warn)
        self.tracker = DependencyTracker(settings, keys, test_patterns)
        self.patches = PatchDetector()
        context = RunnerContext(
            settings,
            keys,
            self.store,
            self.tracker,
            WriteLocks(self.store, bool(worker or settings.dask), settings.one_at_a_time),
            Packer(settings, keys, test_patterns),
            self.warn,
        )
        self.runner = _runner(context, worker)
        self.revisions = RevisionResolver(settings.root, settings.threads, test_patterns)
        remove_abandoned()

    def tasks(
        self, experiments: Sequence[Experiment], has_fixed_seeds: bool = False
    ) -> dict[Experiment, Task]:
        """Key the experiments as things stand now. Fixed seeds don't depend on the run's block."""
        __tracebackhide__ = True
        for experiment in experiments:
            if experiment.uncopied:
                self.warn(
                    f"{experiment.text}: {', '.join(experiment.uncopied)} can't be copied, so if "
                    "one seed changes it, later seeds see the change."
                )
        resolved = {e: self.revisions.resolve(e) for e in experiments}
        # A cache that trials have filled does not make another experiment. If what they have left
        # does change its results, verification finds that out.
        with leftovers.undone(self.settings.verify):
            tasks = {e: self.keys.task(call) for e, call in resolved.items()}
        block = 0 if has_fixed_seeds else self.settings.block
        return {e: self._with_draws(e, task, block) for e, task in tasks.items()}

    def _with_draws(self, experiment: Experiment, task: Task, block: int) -> Task:
        if experiment.batch_size:
            return replace(task, draws=Batches(block, experiment.batch_size))
        if experiment.examples is None:
            return task
        if not task.shared:
            # The very same object may still serve several checks, as against rivals.
            task = replace(task, key=self._own_keys.setdefault((experiment, task.digest), task.key))
            if self.settings.reuse:
                self.warn(f"{experiment.text} can't be reused, because {task.unshared}.")
        fingerprint = Fingerprint(self.keys.is_project, self.keys.exact)
        draws = ExampleDraws(experiment.examples, block, experiment.takes_seed, fingerprint)
        return replace(task, draws=draws)

    def close(self) -> None:
        self.patches.stop()
        self.runner.close()
        close_checkouts()
        remove_abandoned()

    def warn(self, message: str) -> None:
        # Not a Python warning: `-W error` must not turn a slow run into a red one.
        if message not in self.warnings:
            self.warnings.append(message)


def _runner(context: RunnerContext, worker: str | None) -> Runner:
    if context.settings.dask:
        from pytest_claims.trials.processes.dask_runner import DaskRunner

        return DaskRunner(context)
    return Runner(context) if worker is None else AheadRunner(context, worker)
