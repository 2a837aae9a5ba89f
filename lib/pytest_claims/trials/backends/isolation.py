"""Running one trial with seeded global generators, and putting the process back afterwards."""

import importlib.util
import inspect
import os
import random
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from pytest_claims.errors import ClaimError
from pytest_claims.trials.experiments.batches import by_seed
from pytest_claims.trials.experiments.draws import Draw
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.experiments.properties import PropertyBudget
from pytest_claims.trials.experiments.results import TrialResult, encode
from pytest_claims.trials.fingerprints.project import is_project_file, module_file
from pytest_claims.trials.system import gpu, process_settings
from pytest_claims.trials.system.temporary import trial_folder

clock = time.perf_counter  # what trials are timed by


def run_isolated(
    experiment: Experiment,
    draw: Draw,
    threads: int,
    watching: Callable[[Path | None], AbstractContextManager[None]],
    awaited: Callable[[Awaitable[Any]], Any],
) -> TrialResult:
    """`watching` is given the trial's own folder, and `awaited` finishes an async experiment."""
    __tracebackhide__ = True
    seed = draw.seed
    with trial_folder() if "FOLDER" in experiment.placeholders else nullcontext() as folder:
        call = experiment.fresh_call(draw, folder)
        with ExitStack() as undo:
            _put_settings_back(undo)
            undo.enter_context(limited_threads(threads))
            os.environ.update(dict.fromkeys(process_settings.THREAD_VARIABLES, str(threads)))
            _once_imported("torch", lambda torch: _seed_torch(torch, seed, undo), undo)
            undo.callback(random.setstate, random.getstate())
            undo.callback(np.random.set_state, np.random.get_state())
            random.seed(seed)
            np.random.seed(seed % 2**32)
            undo.enter_context(watching(folder))
            started, cpu_started = clock(), time.process_time()
            try:
                if inspect.isawaitable(value := call()):
                    value = awaited(value)
            except BaseException as error:
                error.add_note(f"Raised by {experiment.text} on {draw.label}.")
                if gpu.is_out_of_memory(error):
                    error.add_note(gpu.OUT_OF_MEMORY)
                raise
            seconds, cpu_seconds = clock() - started, time.process_time() - cpu_started
            # Encoding computes the result's properties, which must be seeded and watched too.
            budget = PropertyBudget(experiment.text, seconds, draw.keeps_all_properties)
            try:
                values = by_seed(value, draw.batch) if draw.batch else [value]
                return TrialResult(*encode(values, budget), seconds, cpu_seconds)
            except ClaimError as error:
                raise ClaimError(f"On {draw.label}, {experiment.text} returned {error}.") from None


def _put_settings_back(undo: ExitStack) -> None:
    def put_variables_back(before: dict[Any, Any]) -> None:
        for name in {name for name, _ in variables.items() ^ before.items()}:
            if not process_settings.is_set_by_import(text := os.fsdecode(name)):
                old = os.fsdecode(before[name]) if name in before else None
                process_settings.set_variables({text: old})

    def remember(_: object) -> None:
        settings.update(process_settings.current() | settings)

    settings = process_settings.current()
    undo.callback(process_settings.apply, settings)
    variables = getattr(os.environ, "_data", os.environ)  # far quicker than decoding them all
    undo.callback(put_variables_back, dict(variables))
    undo.callback(os.chdir, os.getcwd())
    for library in process_settings.LIBRARIES.keys() - sys.modules.keys():
        _once_imported(library, remember, undo)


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


@contextmanager
def limited_threads(threads: int) -> Iterator[None]:
    """Limit torch, OpenMP and BLAS, and afterwards give each the number that it had."""

    def limit_torch(torch: Any) -> None:
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads)

    def set_pools(counts: dict[str, int], otherwise: int) -> None:
        for pool in thread_pools():
            # Any call makes OpenBLAS start the threads that it has stopped for a fork.
            if pool.num_threads != (count := counts.get(pool.filepath) or otherwise):
                pool.set_num_threads(count)

    before = {pool.filepath: pool.num_threads for pool in thread_pools()}
    with ExitStack() as undo:
        # A library that loads in the meantime gets what the others had.
        undo.callback(set_pools, before, max(filter(None, before.values()), default=threads))
        _once_imported("torch", limit_torch, undo)
        set_pools({}, threads)
        yield


def _seed_torch(torch: Any, seed: int, undo: ExitStack) -> None:
    undo.callback(torch.set_rng_state, torch.get_rng_state())
    if torch.cuda.is_initialized():
        undo.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
    # torch formats the stack for each accelerator that it seeds, which would take a millisecond.
    limit = vars(sys).get("tracebacklimit")
    sys.tracebacklimit = 0
    try:
        torch.manual_seed(seed)
    finally:
        del sys.tracebacklimit
        if limit is not None:
            sys.tracebacklimit = limit


@contextmanager
def seeded_imports() -> Iterator[None]:
    """A model that a module builds as it is imported gets the same weights in every child."""
    random.seed(0)
    np.random.seed(0)
    with ExitStack() as undo:
        _once_imported("torch", lambda torch: torch.manual_seed(0), undo)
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
