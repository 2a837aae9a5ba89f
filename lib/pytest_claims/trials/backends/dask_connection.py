"""Reaching a Dask cluster, noticing its loss, and refusing one that can't give our values."""

import importlib.util
import os
import platform
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from pytest_claims.errors import ClaimError
from pytest_claims.trials.backends.dask_worker import HOW_TO_START, end_children
from pytest_claims.version import __version__

ANSWER_SECONDS = 5
_WORKERLESS_SECONDS = 30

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
            theirs = client.run(eval, _IDENTITY, {}, callback_timeout=6 * ANSWER_SECONDS)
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
                threads = client.nthreads(callback_timeout=2 * ANSWER_SECONDS)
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

    def submit(self, fn: Callable[..., object], *arguments: object, worker: str | None) -> Any:
        """On this worker, if one is named and is still there."""
        place = {"workers": [worker], "allow_other_workers": True} if worker else {}
        with self._talking() as client:
            key = f"trial-{os.urandom(8).hex()}"
            return client.submit(fn, *arguments, key=key, retries=2, **place)

    def outcome(self, future: Any) -> Any:
        """Of a future that is done: its result or exception, or None after a restart."""
        with self._talking(), suppress(CancelledError):
            if future.status == "error":
                return future.exception(timeout=2 * ANSWER_SECONDS)
            if future.status == "finished":
                return future.result()
        return None

    def end_children(self, names: list[str]) -> None:
        if self._client is not None and not self._lost:
            with suppress(Exception):
                self._client.run(end_children, names, callback_timeout=ANSWER_SECONDS)

    def close(self) -> None:
        if self._client is not None:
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
                        self._address, timeout=ANSWER_SECONDS, set_as_default=False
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
