"""Limiting the threads of torch, OpenMP and BLAS.

The number of threads changes the order in which floats are added, and so a trial's result. And a
fork is safe only while these libraries run no threads.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController

from pytest_claims.trials.backends.after_import import once_imported
from pytest_claims.trials.fingerprints.project import is_project_file, module_file


class _ThreadPoolCache:
    """Remembers the native libraries' thread pools, since a search for them takes milliseconds."""

    def __init__(self) -> None:
        self._module_count = 0  # how many modules were loaded at the latest call
        self._pools: list[Any] = []

    def pools(self) -> list[Any]:
        """Return threadpoolctl's controller for each pool. Search again if one may be new."""
        if self._may_have_new_pool():
            self._pools = ThreadpoolController().lib_controllers
        self._module_count = len(sys.modules)
        return self._pools

    def _may_have_new_pool(self) -> bool:
        """Say whether a module that may bring a pool has been imported since the latest call."""
        if len(sys.modules) == self._module_count:
            return False
        # `sys.modules` is in the order of import, so the new modules are at its end.
        new_modules = list(sys.modules)[self._module_count :]
        return any(_may_bring_a_pool(module) for module in new_modules)


def _may_bring_a_pool(module: str) -> bool:
    """Say whether a module may load a native library by itself.

    One without a file can't, nor can a Python file of the project. Such a file may import numpy,
    but numpy's own modules are then new too.
    """
    file = module_file(module)
    if not file:
        return False
    is_python_of_project = file.endswith(".py") and is_project_file(file)
    return not is_python_of_project


_cache = _ThreadPoolCache()


def thread_pools() -> list[Any]:
    """Return threadpoolctl's controller for each OpenMP or BLAS library that is loaded."""
    return _cache.pools()


@contextmanager
def limited_threads(threads: int) -> Iterator[None]:
    """Limit torch, OpenMP and BLAS to this many threads each, during a `with` block.

    That includes a torch that is imported within the block. Afterwards, each library gets back the
    number of threads that it had before.
    """
    previous_counts = {pool.filepath: pool.num_threads for pool in thread_pools()}
    # A library that is loaded during the block has no number to go back to. It gets the largest
    # that any other had, so that it does not stay limited.
    largest_count = max((count for count in previous_counts.values() if count), default=threads)
    with ExitStack() as undo:
        undo.callback(_resize_pools, previous_counts, default=largest_count)
        once_imported("torch", lambda torch: _limit_torch(torch, threads, undo), undo)
        _resize_all_pools(threads)
        yield


def _resize_all_pools(threads: int) -> None:
    """Give every pool the same number of threads."""
    _resize_pools(counts_by_file={}, default=threads)


def _limit_torch(torch: Any, threads: int, undo: ExitStack) -> None:
    """Set torch's number of threads until `undo` closes."""
    undo.callback(torch.set_num_threads, torch.get_num_threads())
    torch.set_num_threads(threads)


def _resize_pools(counts_by_file: Mapping[str, int], default: int) -> None:
    """Give each pool the number of threads that is listed for its library's file, or `default`."""
    for pool in thread_pools():
        count = counts_by_file.get(pool.filepath) or default
        # Even a call that changes nothing makes OpenBLAS restart the threads that a fork stopped.
        if pool.num_threads != count:
            pool.set_num_threads(count)
