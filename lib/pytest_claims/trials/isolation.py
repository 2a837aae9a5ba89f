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

from pytest_claims.digest import sha
from pytest_claims.errors import ClaimError
from pytest_claims.trials import gpu, process_settings
from pytest_claims.trials.batches import by_seed
from pytest_claims.trials.draws import Draw
from pytest_claims.trials.experiment import Experiment
from pytest_claims.trials.identity.project import is_project_file, module_file
from pytest_claims.trials.results import Result, encode
from pytest_claims.trials.temporary import trial_folder
from pytest_claims.trials.watch.trial import TrialWatcher

clock = time.perf_counter  # what trials are timed by


def run_isolated(experiment: Experiment, draw: Draw, threads: int, watcher: TrialWatcher) -> Result:
    __tracebackhide__ = True
    seed = draw.seed
    with trial_folder() if "FOLDER" in experiment.placeholders else nullcontext() as folder:
        call = experiment.fresh_call(draw, folder)
        with ExitStack() as undo:
            _put_settings_back(undo)
            _once_imported("torch", lambda torch: _set_torch_up(torch, seed, threads, undo), undo)
            _limit_threads(threads, undo)
            undo.callback(random.setstate, random.getstate())
            undo.callback(np.random.set_state, np.random.get_state())
            random.seed(seed)
            np.random.seed(seed % 2**32)
            undo.enter_context(watcher.watching(folder))
            started, cpu_started = clock(), time.process_time()
            try:
                value = call()
            except BaseException as error:
                error.add_note(f"Raised by {experiment.text} on {draw.label}.")
                if gpu.is_out_of_memory(error):
                    error.add_note(gpu.OUT_OF_MEMORY)
                raise
            seconds, cpu_seconds = clock() - started, time.process_time() - cpu_started
            generators = _state_of_generators()
        try:
            values = by_seed(value, draw.batch) if draw.batch else [value]
            return Result(*encode(values), seconds, cpu_seconds, generators)
        except ClaimError as error:
            raise ClaimError(f"On {draw.label}, {experiment.text} returned {error}.") from None


def _put_settings_back(undo: ExitStack) -> None:
    def put_variables_back(before: dict[str, str]) -> None:
        if (now := process_settings.all_variables()) != before:
            process_settings.set_variables(process_settings.changes(now, before))

    def remember(_: object) -> None:
        settings.update(process_settings.current() | settings)

    settings = process_settings.current()
    undo.callback(process_settings.apply, settings)
    undo.callback(put_variables_back, process_settings.all_variables())
    undo.callback(os.chdir, os.getcwd())
    for library in process_settings.LIBRARIES.keys() - sys.modules.keys():
        _once_imported(library, remember, undo)


def _state_of_generators() -> str:
    """A digest that tells whether two trials drew the same amount from the global generators."""
    torch = sys.modules.get("torch")
    of_torch = torch and sha(torch.get_rng_state().numpy().tobytes())
    return sha([random.random(), np.random.random(), of_torch])[:8]


class _ThreadPools:
    """The native libraries' pools. Looking for them takes milliseconds, so they are remembered."""

    def __init__(self) -> None:
        self._modules_seen = 0
        self._pools: list[Any] = []

    def __call__(self) -> list[Any]:
        if len(sys.modules) != self._modules_seen:
            # The project's own Python files can add a pool only by importing something else.
            files = filter(None, map(module_file, list(sys.modules)[self._modules_seen :]))
            if not all(file.endswith(".py") and is_project_file(file) for file in files):
                self._pools = ThreadpoolController().lib_controllers
            self._modules_seen = len(sys.modules)
        return self._pools


thread_pools = _ThreadPools()


def _limit_threads(threads: int, undo: ExitStack) -> None:
    before = {pool.filepath: pool.num_threads for pool in thread_pools()}

    def restore() -> None:
        # A library that loaded during the trial gets what the others had.
        usual = max(filter(None, before.values()), default=threads)
        for pool in thread_pools():
            pool.set_num_threads(before.get(pool.filepath) or usual)

    undo.callback(restore)
    for pool in thread_pools():
        pool.set_num_threads(threads)
    os.environ.update(dict.fromkeys(process_settings.THREAD_VARIABLES, str(threads)))


def _set_torch_up(torch: Any, seed: int, threads: int, undo: ExitStack) -> None:
    undo.callback(torch.set_num_threads, torch.get_num_threads())
    undo.callback(torch.set_rng_state, torch.get_rng_state())
    torch.set_num_threads(threads)
    if torch.cuda.is_initialized():
        undo.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
    _seed_torch(torch, seed)


def _seed_torch(torch: Any, seed: int) -> None:
    if torch.backends.cuda.is_built() or torch.backends.mps.is_built():
        torch.manual_seed(seed)
    else:
        torch.default_generator.manual_seed(seed)  # the same, a hundred times quicker


@contextmanager
def seeded_imports() -> Iterator[None]:
    """A model that a module builds as it is imported gets the same weights in every child."""
    random.seed(0)
    np.random.seed(0)
    with ExitStack() as undo:
        _once_imported("torch", lambda torch: _seed_torch(torch, 0), undo)
        yield


def _once_imported(library: str, action: Callable[[Any], None], undo: ExitStack) -> None:
    """Call `action` with the library now, or as soon as it is imported before `undo` closes."""
    if module := sys.modules.get(library):
        action(module)
    else:
        sys.meta_path.insert(0, finder := _AfterImport(library, action))
        undo.callback(sys.meta_path.remove, finder)


class _AfterImport:
    """Catches an experiment that imports a library itself, as in `import torch` in its body."""

    def __init__(self, library: str, action: Callable[[Any], None]) -> None:
        self._library, self._action = library, action
        self._looking = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != self._library or self._looking:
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
                vars(loader).pop("exec_module", None)
                execute(module)
                if self in sys.meta_path:
                    self._action(module)

            loader.exec_module = execute_then_act
        return spec
