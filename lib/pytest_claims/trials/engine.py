"""One process's means of getting trials: keys, store and runner, put together."""

from collections.abc import Sequence
from pathlib import Path

from pytest_claims.settings import Settings
from pytest_claims.trials.ahead.runner import AheadRunner
from pytest_claims.trials.experiment import Experiment
from pytest_claims.trials.identity.keys import Keys, Task
from pytest_claims.trials.identity.project import own_packages
from pytest_claims.trials.identity.stamps import Stamper, machine_stamp
from pytest_claims.trials.processes.parcel import Packer
from pytest_claims.trials.revisions.pinned import Pinner, close_sites
from pytest_claims.trials.runner import Equipment, Runner
from pytest_claims.trials.store import Store
from pytest_claims.trials.turns import Turns


class Engine:
    def __init__(
        self, settings: Settings, test_patterns: list[str], worker: str | None = None
    ) -> None:
        """`worker` is this process's name under xdist."""
        self.settings = settings
        self.warnings: list[str] = []
        # What repeats have shown: the experiments that are not repeatable, and those with state.
        self.unrepeatable: set[tuple[str, str]] = set()
        self.stateful: set[tuple[str, str]] = set()

        # On a cluster the repeat can't see what is patched here, so the key has to.
        exact = bool(settings.dask) or not settings.verify
        self.keys = keys = Keys(settings.threads, own_packages(Path(settings.root)), exact)
        machine = machine_stamp() if settings.replay is None else None
        self.store = Store(settings.cache, settings.run_id, machine, settings.reuse, self.warn)
        equipment = Equipment(
            settings,
            keys,
            self.store,
            Stamper(settings, keys, test_patterns),
            Turns(self.store, needed=bool(worker or settings.dask)),
            Packer(test_patterns, settings.threads, keys),
            self.warn,
        )
        self.runner = _runner(equipment, worker)
        self._pinner = Pinner(settings.root, settings.threads, test_patterns)

    def tasks(self, experiments: Sequence[Experiment]) -> dict[Experiment, Task]:
        """Key the experiments as things stand now."""
        __tracebackhide__ = True
        for experiment in experiments:
            if experiment.uncopied:
                self.warn(
                    f"{experiment.text}: {', '.join(experiment.uncopied)} can't be copied, so if "
                    "one seed changes it, later seeds see the change."
                )
        return {e: self.keys.task(self._pinner.pin(e)) for e in experiments}

    def close(self) -> None:
        self.runner.close()
        close_sites()

    def warn(self, message: str) -> None:
        # Not a Python warning: `-W error` must not turn a slow run into a red one.
        if message not in self.warnings:
            self.warnings.append(message)


def _runner(equipment: Equipment, worker: str | None) -> Runner:
    if equipment.settings.dask:
        from pytest_claims.trials.processes.dask_runner import DaskRunner

        return DaskRunner(equipment)
    return Runner(equipment) if worker is None else AheadRunner(equipment, worker)
