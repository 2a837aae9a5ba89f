"""Running one trial with seeded global generators, and putting the process back afterwards."""

import importlib.util
import os
import random
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from importlib.machinery import ModuleSpec
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from pytest_claims.errors import ClaimError
from pytest_claims.trials import ambient
from pytest_claims.trials.experiment import Experiment
from pytest_claims.trials.placeholders import trial_folder
from pytest_claims.trials.results import Result, encode
from pytest_claims.trials.watch import Watch


class Isolation:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._modules_seen = 0
        self._pools: list[Any] = []

    def run(self, experiment: Experiment, seed: int, watch: Watch) -> Result:
        __tracebackhide__ = True
        with trial_folder() if "FOLDER" in experiment.placeholders else nullcontext() as folder:
            watch.ignore(folder)
            return self._run(experiment, experiment.fresh_call(seed, folder), seed, watch)

    def _run(
        self, experiment: Experiment, call: Callable[[], Any], seed: int, watch: Watch
    ) -> Result:
        __tracebackhide__ = True
        with ExitStack() as undo:
            self._set_torch_up(undo, seed)
            self._limit_threads(undo)
            undo.callback(os.chdir, os.getcwd())
            undo.callback(ambient.NUMPY.put_back, ambient.NUMPY.get())
            undo.callback(random.setstate, random.getstate())
            undo.callback(np.random.set_state, np.random.get_state())
            random.seed(seed)
            np.random.seed(seed % 2**32)
            undo.enter_context(watch)
            started, cpu_started = time.perf_counter(), time.process_time()
            try:
                value = call()
            except BaseException as error:
                error.add_note(f"Raised by {experiment.text} on seed {seed}.")
                raise
            seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
        try:
            return Result(*encode(value), seconds, cpu_seconds)
        except ClaimError as error:
            raise ClaimError(f"On seed {seed}, {experiment.text} returned {error}.") from None

    def _thread_pools(self) -> list[Any]:
        # Looking for native libraries takes milliseconds, and only an import can add one.
        if len(sys.modules) != self._modules_seen:
            self._pools = ThreadpoolController().lib_controllers
            self._modules_seen = len(sys.modules)
        return self._pools

    def _limit_threads(self, undo: ExitStack) -> None:
        before = {pool.filepath: pool.num_threads for pool in self._thread_pools()}

        def restore() -> None:
            # A library that loaded during the trial gets what the others had.
            usual = max(filter(None, before.values()), default=self._threads)
            for pool in self._thread_pools():
                pool.set_num_threads(before.get(pool.filepath) or usual)

        undo.callback(restore)
        for pool in self._thread_pools():
            pool.set_num_threads(self._threads)
        for name in ambient.THREAD_VARIABLES:
            undo.callback(_set_variable, name, os.environ.get(name))
            os.environ[name] = str(self._threads)

    def _set_torch_up(self, undo: ExitStack, seed: int) -> None:
        def set_up(torch: Any) -> None:
            for setting in ambient.torch_settings(torch):
                undo.callback(setting.put_back, setting.get())
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            undo.callback(torch.set_rng_state, torch.get_rng_state())
            torch.set_num_threads(self._threads)
            if torch.cuda.is_initialized():
                undo.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
            if torch.backends.cuda.is_built() or torch.backends.mps.is_built():
                torch.manual_seed(seed)
            else:
                torch.default_generator.manual_seed(seed)  # the same, a hundred times quicker

        _once_torch_is_loaded(set_up, undo)


@contextmanager
def seeded_imports() -> Iterator[None]:
    """A model that a module builds as it is imported gets the same weights in every child."""
    random.seed(0)
    np.random.seed(0)
    with ExitStack() as undo:
        _once_torch_is_loaded(lambda torch: torch.manual_seed(0), undo)
        yield


def _once_torch_is_loaded(action: Callable[[Any], None], undo: ExitStack) -> None:
    if torch := sys.modules.get("torch"):
        action(torch)
    else:
        sys.meta_path.insert(0, watcher := _AfterTorchImport(action))
        undo.callback(sys.meta_path.remove, watcher)


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


class _AfterTorchImport:
    """Catches an experiment that imports torch itself, whose first seed would go unseeded."""

    def __init__(self, action: Callable[[Any], None]) -> None:
        self._action = action
        self._looking = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "torch" or self._looking:
            return None
        self._looking = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._looking = False
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_then_act(module: Any) -> None:
                del loader.exec_module
                execute(module)
                if self in sys.meta_path:
                    self._action(module)

            loader.exec_module = execute_then_act
        return spec
