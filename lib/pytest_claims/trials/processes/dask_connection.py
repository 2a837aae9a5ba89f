"""Reaching a Dask cluster, noticing its loss, and making sure that it runs our code."""

import importlib.util
import platform
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

from pytest_claims import environment
from pytest_claims.errors import ClaimError
from pytest_claims.trials.identity.contents import file_digest
from pytest_claims.trials.identity.project import module_file
from pytest_claims.trials.processes.child import Inventory, Reply
from pytest_claims.trials.processes.dask_worker import HOW_TO_START, end_child
from pytest_claims.version import __version__

_ANSWER_SECONDS = 5
_WORKERLESS_SECONDS = 30

# Loaded by every interpreter that has them, and no part of an experiment.
_TOOLING = {"setuptools", "pip", "coverage", "pytest-cov"}

# An expression, since a worker that lacks this package could not load a function from it.
_IDENTITY = (
    "(__import__('platform').python_version(), "
    "__import__('importlib.util').util.find_spec('pytest_claims') "
    "and __import__('pytest_claims').__version__)"
)


class Connection:
    """Raises ClaimError for any trouble with the cluster. A lost cluster stays lost."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._client: Any = None
        self._lost: str | None = None
        self._workers = 0
        self._counted_at = self._had_workers_at = 0.0

    def verify(self) -> None:
        """Refuse a cluster whose workers could not give our values."""
        self.workers()
        with self._talking() as client:
            theirs = client.run(eval, _IDENTITY, {}, callback_timeout=6 * _ANSWER_SECONDS)
        ours = platform.python_version()
        for worker, (python, plugin) in theirs.items():
            if python.split(".")[:2] != ours.split(".")[:2] or plugin != __version__:
                raise ClaimError(
                    f"The Dask worker {worker} has Python {python} and pytest-claims "
                    f"{plugin or 'not installed'}, but this run has {ours} and {__version__}."
                )

    def workers(self) -> int:
        """How many workers there are. Asked every second, this also finds a silent scheduler."""
        if self._lost or time.monotonic() - self._counted_at > 1:
            with self._talking() as client:
                threads = client.nthreads(callback_timeout=2 * _ANSWER_SECONDS)
            for worker, count in threads.items():
                if count > 1:
                    raise ClaimError(
                        f"The Dask worker {worker} has {count} threads. {HOW_TO_START}"
                    )
            now = time.monotonic()
            if threads or now - self._counted_at > _WORKERLESS_SECONDS / 2:
                self._had_workers_at = now
            self._workers, self._counted_at = len(threads), now
            if now - self._had_workers_at > _WORKERLESS_SECONDS:
                self._lost = (
                    f"The Dask scheduler at {self._address} has had no workers for "
                    f"{_WORKERLESS_SECONDS} s. {HOW_TO_START}"
                )
                raise ClaimError(self._lost)
        return self._workers

    def submit(
        self, fn: Callable[..., object], arguments: tuple[Any, ...], key: str, priority: int
    ) -> Any:
        with self._talking() as client:
            return client.submit(fn, *arguments, key=key, priority=priority, retries=2)

    def replies(self, future: Any) -> list[Reply] | None:
        """Of a future that is done. None if the cluster was restarted: send it again."""
        with self._talking():
            if future.status in ("cancelled", "lost"):
                return None
            if future.status == "error":
                error = future.exception(timeout=2 * _ANSWER_SECONDS)
                return [Reply("raised", f"{type(error).__name__}: {error}")]
            with suppress(CancelledError):
                return list(future.result())
            return None

    def close(self, run_id: str | None = None) -> None:
        if self._client is None:
            return
        if run_id and not self._lost:
            with suppress(Exception):
                self._client.run(end_child, run_id, callback_timeout=_ANSWER_SECONDS)
        with suppress(Exception):
            self._client.close(timeout=2)

    @contextmanager
    def _talking(self) -> Iterator[Any]:
        if self._lost:
            raise ClaimError(self._lost)
        if self._client is None and importlib.util.find_spec("distributed") is None:
            raise ClaimError("--claims-dask needs Dask: install pytest-claims' dask extra.")
        try:
            # Dask warns of large arguments and of its own packages' versions. The project's
            # `filterwarnings = error` is about the project's code.
            with warnings.catch_warnings(action="ignore"):
                if self._client is None:
                    connect = importlib.import_module("distributed").Client
                    self._client = connect(
                        self._address, timeout=_ANSWER_SECONDS, set_as_default=False
                    )
                if self._client.status != "running":
                    raise ConnectionError("the connection closed")
                yield self._client
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".rstrip(": ")
            self._lost = (
                f"The Dask scheduler at {self._address} can't be reached ({cause}). {HOW_TO_START}"
                if self._client is None
                else f"The Dask scheduler at {self._address} was lost ({cause}). Finished trials "
                "are kept: resume with --claims-reuse."
            )
            raise ClaimError(self._lost) from None


class Inspector:
    """Compares the code behind each result with ours, so late workers are checked as well."""

    def __init__(self) -> None:
        self._accepted: list[Inventory] = []

    def inspect(self, theirs: Inventory | None) -> bool:
        """Raise unless sources and versions are ours; return whether the CPU is."""
        if theirs is None:
            return True
        if theirs not in self._accepted:
            if differences := [*self._other_versions(theirs), *_other_sources(theirs)]:
                raise ClaimError(
                    f"A Dask worker does not run our code: {'; '.join(differences)}. "
                    "Install the same project and versions on every worker."
                )
            self._accepted.append(theirs)
        return theirs.cpu == environment.cpu()

    @cached_property
    def _installed(self) -> tuple[dict[str, str], Any]:
        return environment.versions(), metadata.packages_distributions()

    def _other_versions(self, theirs: Inventory) -> Iterator[str]:
        ours, providers = self._installed
        used = {environment.package_name(d) for p in theirs.packages for d in providers.get(p, [])}
        for name in sorted(used & ours.keys() & theirs.versions.keys() - _TOOLING):
            if theirs.versions[name] != ours[name]:
                yield f"it has {name} {theirs.versions[name]} and we have {ours[name]}"


def _other_sources(theirs: Inventory) -> Iterator[str]:
    for name, digest in sorted(theirs.sources.items()):
        file = module_file(name)
        if file is None:
            with suppress(ImportError, ValueError):
                spec = importlib.util.find_spec(name)
                file = spec.origin if spec else None
        if file and file.endswith(".py") and file_digest(Path(file)) != digest:
            yield f"its module {name} differs from {file}"
