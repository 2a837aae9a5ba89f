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
        """Return an object for each loaded OpenMP or BLAS library, which gets and sets its threads.

        The list from the previous call is returned, unless an import since then may have added a
        library.
        """
        if self._may_have_new_pool():
            self._pools = ThreadpoolController().lib_controllers
        self._module_count = len(sys.modules)
        return self._pools

    def _may_have_new_pool(self) -> bool:
        """Say whether an import since the last call of `pools` may have loaded a native library."""
        if len(sys.modules) == self._module_count:
            return False
        # `sys.modules` is in the order of import, so the new modules are at its end.
        new_modules = list(sys.modules)[self._module_count :]
        return any(_may_load_native_library(module) for module in new_modules)


def _may_load_native_library(module: str) -> bool:
    """Say whether importing the module of this name may itself have loaded OpenMP or BLAS."""
    file = module_file(module)
    if not file:  # such as a built-in module
        return False
    # A Python file of the project may import numpy. But numpy's modules are then new too, and are
    # asked about in their turn.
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
    number of threads that it had before. An OpenMP or BLAS library that was loaded within the block
    has no such number, and gets the largest that any other had.
    """
    with ExitStack() as undo:
        # `undo` works backwards: it restores torch first, and the pools after that.
        _restore_pools_later(undo, count_if_unknown=threads)
        _limit_torch_once_imported(threads, undo)
        _resize_all_pools(threads)
        yield


def _restore_pools_later(undo: ExitStack, count_if_unknown: int) -> None:
    """Have `undo` give each pool the number of threads that it has now.

    A pool that is loaded later gets the largest of those numbers, so that it does not stay limited.
    If no pool has a number now, it gets `count_if_unknown`.
    """
    counts_by_file = {pool.filepath: pool.num_threads for pool in thread_pools()}
    known_counts = [count for count in counts_by_file.values() if count]
    largest_count = max(known_counts, default=count_if_unknown)
    undo.callback(_resize_pools, counts_by_file, default=largest_count)


def _limit_torch_once_imported(threads: int, undo: ExitStack) -> None:
    """Limit torch's threads until `undo` closes: from now, or from when torch is imported."""

    def limit(torch: Any) -> None:
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads)

    once_imported("torch", limit, scope=undo)


def _resize_all_pools(threads: int) -> None:
    """Give every pool the same number of threads."""
    _resize_pools(counts_by_file={}, default=threads)


def _resize_pools(counts_by_file: Mapping[str, int], default: int) -> None:
    """Give each pool the number of threads that is listed for its library's file, or `default`."""
    for pool in thread_pools():
        count = counts_by_file.get(pool.filepath) or default
        # Leave a pool alone if its number is right. Any call of `set_num_threads` makes OpenBLAS
        # restart the threads that a fork has stopped.
        if pool.num_threads != count:
            pool.set_num_threads(count)
