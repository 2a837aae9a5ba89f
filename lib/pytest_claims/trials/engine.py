"""One process's means of getting trials: keys, store and runner, put together."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pytest_claims.settings import Settings
from pytest_claims.trials.ahead.lookahead import Lookahead
from pytest_claims.trials.ahead.runner import AheadRunner
from pytest_claims.trials.ahead.wishes import Wish, WishList
from pytest_claims.trials.experiment import Experiment
from pytest_claims.trials.identity import project
from pytest_claims.trials.identity.keys import Keys, Task
from pytest_claims.trials.isolation import Isolation
from pytest_claims.trials.processes.parcel import Packer
from pytest_claims.trials.results import Result
from pytest_claims.trials.runner import LocalRunner, Runner
from pytest_claims.trials.store import Store, run_folder


class Engine:
    def __init__(
        self, settings: Settings, test_patterns: list[str], worker: str | None = None
    ) -> None:
        """`worker` is this process's name under xdist."""
        self.settings, self._test_patterns = settings, test_patterns
        self._keys = Keys(settings.threads, project.own_packages(Path(settings.root)))
        self._isolation = Isolation(settings.threads)
        self.computed = 0
        self.warnings: list[str] = []
        self.runner = self._make_runner(worker)

    @contextmanager
    def prepared(self, experiments: Sequence[Experiment]) -> Iterator[dict[Experiment, Task]]:
        """Key the experiments as things stand now, for trials that run within the block."""
        __tracebackhide__ = True
        tasks = {experiment: self._keys.task(experiment) for experiment in experiments}
        for experiment in experiments:
            if experiment.uncopied:
                self.warn(
                    f"{experiment.text}: {', '.join(experiment.uncopied)} can't be copied, so if "
                    "one seed changes it, later seeds see the change."
                )
        variables = dict(os.environ)
        try:
            yield tasks
        finally:
            self._keys.absorb(list(tasks.values()), variables)

    def compute(self, task: Task, seed: int) -> Result:
        """Run one trial here and now."""
        __tracebackhide__ = True
        result = Result(*self._isolation.run(task.experiment, seed), self.settings.run_id)
        self._count()
        return result

    def warn(self, message: str) -> None:
        # Not a Python warning: `-W error` must not turn a slow run into a red one.
        if message not in self.warnings:
            self.warnings.append(message)

    def _count(self) -> None:
        self.computed += 1

    def _stamp(self) -> str | None:
        settings = self.settings
        try:
            return project.stamp(Path(settings.root), self._test_patterns, settings.started)
        except project.Uncertain as reason:
            if settings.reuse:
                self.warn(f"No trials were reused or kept, because {reason}.")
            return None

    def _make_runner(self, worker: str | None) -> Runner:
        settings, root = self.settings, self.settings.cache
        stamp = self._stamp() if settings.replay is None else None
        store = Store(root, settings.run_id, stamp, settings.reuse, self.warn)
        packer = Packer(self._test_patterns, settings.threads)
        local = LocalRunner(store, self.compute)
        if settings.dask:
            from pytest_claims.trials.processes.dask_runner import DaskRunner

            return DaskRunner(settings, store, packer, local, self.warn, self._count)
        if worker is None:
            return local
        wishes = WishList(run_folder(root, settings.run_id))
        wishes.post(worker, Wish())
        lookahead = Lookahead(wishes, store, settings.run_id, self._count)
        return AheadRunner(store, self.compute, packer, wishes, lookahead, worker)
