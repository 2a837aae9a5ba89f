"""Running trials in the current process: in a child, or with `.local()` in the claim's own."""

import os
import sys
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from types import ModuleType
from typing import Any

from pytest_claims.trials.backends.interface import Backend, Process, Reply, Request, news
from pytest_claims.trials.backends.isolation import run_isolated
from pytest_claims.trials.cache.keys import KeyedExperiment, KeyMaker
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.system import gpu
from pytest_claims.trials.watching.watch import Accesses, Watcher


class Local(Backend):
    """The claim's own process. Nothing can confirm what runs there."""

    is_local = True

    def __init__(self, keyed: KeyedExperiment, threads: int, keys: KeyMaker) -> None:
        self._keyed, self._threads, self._keys = keyed, threads, keys

    def start(self) -> Process:
        process = InProcess(self._keyed.experiment, self._threads, self._keyed.names)
        process.on_end(lambda: self._keys.note_changes(self._keyed))
        return process


class InProcess:
    """A `Process` that is this one. Its trial runs when it is polled."""

    def __init__(
        self,
        experiment: Experiment,
        threads: int,
        names: Collection[str],
        modules: Mapping[str, ModuleType] | None = None,
        around_trial: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        """`modules` take the place of those of their names while a trial runs."""
        self._around_trial = around_trial
        self._experiment, self._threads, self._modules = experiment, threads, modules or {}
        self._id, self._turn = os.urandom(8).hex(), 0
        self._request: Request | None = None
        self._loop: Any = None
        self._watcher, self._cleanup = Watcher(names), ExitStack()
        self.on_end(self._watcher.close)

    def on_end(self, action: Callable[[], object]) -> None:
        self._cleanup.callback(action)

    def submit(self, request: Request) -> None:
        self._request = request
        news.set()

    def poll(self) -> Reply | None:
        __tracebackhide__ = True
        request, self._request = self._request, None
        return self.run(request) if request else None

    def run(self, request: Request) -> Reply:
        __tracebackhide__ = True
        accesses, turn = Accesses(), self._turn
        self._turn += 1
        try:
            with replaced_modules(self._modules), self._around_trial():
                result = run_isolated(
                    self._experiment,
                    request.draw,
                    self._threads,
                    lambda folder: self._watcher.watching(
                        accesses, folder, request.scans, request.without_caches
                    ),
                    self._awaited,
                )
        except BaseException as error:
            return Reply(error=error, accesses=accesses)
        finally:
            gpu.release_memory()
        return Reply(replace(result, process=self._id, turn=turn), accesses=accesses)

    def end(self) -> None:
        self._request = None
        self._cleanup.close()

    def _awaited(self, awaitable: Awaitable[Any]) -> Any:
        """One event loop serves all trials, since a client that they share is bound to its loop."""
        __tracebackhide__ = True
        import asyncio
        from concurrent.futures import ThreadPoolExecutor

        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            self.on_end(self._loop.close)
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:  # as in a notebook, where only another thread can run a second loop
            with ThreadPoolExecutor(1) as thread:
                return thread.submit(self._loop.run_until_complete, awaitable).result()
        return self._loop.run_until_complete(awaitable)


@contextmanager
def replaced_modules(modules: Mapping[str, ModuleType]) -> Iterator[None]:
    real = {name: sys.modules[name] for name in modules if name in sys.modules}
    sys.modules.update(modules)
    try:
        yield
    finally:
        sys.modules.update(real)
