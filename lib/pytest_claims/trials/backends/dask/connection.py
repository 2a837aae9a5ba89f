"""Reaching a Dask cluster, noticing its loss, and refusing one that can't run trials properly.

Dask by itself waits without end for a scheduler that has gone silent, or for workers that never
come. A run has to end with an error instead, so each call here has a time limit.
"""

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
from pytest_claims.trials.backends.dask.worker import HOW_TO_START, end_child
from pytest_claims.version import __version__

# These times are judgements. Longer ones bear with a slower cluster, and delay the error for one
# that is lost.
ANSWER_SECONDS = 5  # for the scheduler to answer. Calls that do more get a multiple of it.
_MAX_SECONDS_WITHOUT_WORKERS = 30
_SECONDS_BETWEEN_COUNTS = 1
_SECONDS_OF_A_LONG_PAUSE = _MAX_SECONDS_WITHOUT_WORKERS / 2  # between two counts of the workers
_SECONDS_TO_CLOSE = 2

# Gives a worker's version of Python, and that of this package or None. It is an expression for
# `eval`, since a worker that lacks this package could not load a function from it.
_VERSIONS_EXPRESSION = (
    "(__import__('platform').python_version(), "
    "__import__('importlib.util').util.find_spec('pytest_claims') "
    "and __import__('pytest_claims').__version__)"
)


class Connection:
    """A connection to a Dask scheduler, which is made on first use.

    Any trouble with the cluster is raised as a `ClaimError`. Once the cluster is lost, every later
    call raises the same error at once, so that the remaining claims don't each wait for it.
    """

    def __init__(self, address: str) -> None:
        self._address = address
        self._client: Any = None  # Dask's `Client`
        self._loss_message: str | None = None  # set once the cluster is lost
        self._worker_count = 0
        self._counted_at = 0.0  # when the workers were last counted, by `time.monotonic`
        self._last_may_have_had_workers_at = 0.0  # by the same clock

    def verify(self) -> None:
        """Refuse a cluster that can't be reached, or whose workers have other versions."""
        self.refuse_if_lost()
        for worker, (python_version, plugin_version) in self._versions_by_worker().items():
            _refuse_other_versions(worker, python_version, plugin_version)

    def _versions_by_worker(self) -> dict[str, tuple[str, str | None]]:
        """Ask each worker for its version of Python, and for that of this plugin if it has it."""
        no_globals: dict[str, object] = {}
        with self._client_watched_for_loss() as client:
            # Each worker calls `eval(_VERSIONS_EXPRESSION, no_globals)`.
            versions: dict[str, tuple[str, str | None]] = client.run(
                eval, _VERSIONS_EXPRESSION, no_globals, callback_timeout=6 * ANSWER_SECONDS
            )
        return versions

    def refuse_if_lost(self) -> None:
        """Raise `ClaimError` if the cluster can't run trials.

        That is so if the scheduler does not answer, if a worker has several threads, or if there
        have long been no workers. To find out, the workers are counted, at most once a second.
        """
        if self._loss_message:
            raise ClaimError(self._loss_message)
        is_count_stale = time.monotonic() - self._counted_at > _SECONDS_BETWEEN_COUNTS
        if is_count_stale:
            with self._client_watched_for_loss() as client:
                threads_by_worker = client.nthreads(callback_timeout=2 * ANSWER_SECONDS)
            _refuse_several_threads(threads_by_worker)
            self._note_worker_count(len(threads_by_worker))
            self._give_up_if_long_without_workers()

    def count_workers(self) -> int:
        """Return the number of workers. Raise `ClaimError` if the cluster can't run trials."""
        self.refuse_if_lost()  # This brings the count up to date.
        return self._worker_count

    def _note_worker_count(self, count: int) -> None:
        """Remember a new count of the workers, and the last time that there may have been any."""
        now = time.monotonic()
        # During a long pause between two counts, workers may have come and gone unseen.
        follows_long_pause = now - self._counted_at > _SECONDS_OF_A_LONG_PAUSE
        if count > 0 or follows_long_pause:
            self._last_may_have_had_workers_at = now
        self._worker_count = count
        self._counted_at = now

    def _give_up_if_long_without_workers(self) -> None:
        """Mark the cluster as lost and raise `ClaimError` if it has long had no workers."""
        seconds_without_workers = self._counted_at - self._last_may_have_had_workers_at
        if seconds_without_workers > _MAX_SECONDS_WITHOUT_WORKERS:
            self._loss_message = (
                f"The Dask scheduler at {self._address} has had no workers for "
                f"{_MAX_SECONDS_WITHOUT_WORKERS} s. {HOW_TO_START}"
            )
            raise ClaimError(self._loss_message)

    def submit(
        self, function: Callable[..., object], *arguments: object, preferred_worker: str | None
    ) -> Any:
        """Have a worker call a function, and return Dask's future for that call.

        The worker at the address `preferred_worker` gets it, if one is named and is still there.
        """
        placement = {}
        if preferred_worker:
            placement = {"workers": [preferred_worker], "allow_other_workers": True}
        with self._client_watched_for_loss() as client:
            # Dask names each call by a key, and would run two with the same key only once.
            unique_key = f"trial-{os.urandom(8).hex()}"
            # `run_trial` raises when it sees that its call is cancelled. Dask may take the
            # cancellation back, and `retries` then makes it run the call again.
            return client.submit(function, *arguments, key=unique_key, retries=2, **placement)

    def result_or_exception(self, future: Any) -> Any:
        """Return the value of a call that is done, or the exception that it has raised.

        Return None if a restart of the cluster has cancelled the call.
        """
        # The future fetches its value through the client, so the cluster may be lost here too. A
        # restart during the fetch raises `CancelledError`.
        with self._client_watched_for_loss(), suppress(CancelledError):
            if future.status == "error":
                return future.exception(timeout=2 * ANSWER_SECONDS)
            if future.status == "finished":
                return future.result()
        return None  # The call was cancelled, before the fetch or during it.

    def end_children(self, child_name: str) -> None:
        """Have every worker end its child of this name, if the cluster can still be reached."""
        if self._client is not None and not self._loss_message:
            with suppress(Exception):
                self._client.run(end_child, child_name, callback_timeout=ANSWER_SECONDS)

    def close(self) -> None:
        """Disconnect from the scheduler. The cluster keeps running."""
        if self._client is not None:
            with suppress(Exception):
                self._client.close(timeout=_SECONDS_TO_CLOSE)

    @contextmanager
    def _client_watched_for_loss(self) -> Iterator[Any]:
        """Give Dask's client to a `with` block, after connecting if that has not been done yet.

        Any exception, also from within the block, marks the cluster as lost and becomes a
        `ClaimError`.
        """
        if self._loss_message:
            raise ClaimError(self._loss_message)
        if self._client is None and importlib.util.find_spec("distributed") is None:
            raise ClaimError(
                "The option --claims-dask needs Dask, which is not installed. Install "
                "pytest-claims with its dask extra."
            )
        try:
            # Dask warns of large arguments and of its own packages' versions. These warnings are
            # hidden, so that a project's `filterwarnings = error` does not turn them into errors.
            with warnings.catch_warnings(action="ignore"):
                yield self._connect_if_needed()
        except Exception as error:
            self._loss_message = self._describe_loss(error)
            raise ClaimError(self._loss_message) from None

    def _connect_if_needed(self) -> Any:
        """Return Dask's client, connecting the first time. Raise if the connection has closed."""
        if self._client is None:
            distributed = importlib.import_module("distributed")
            self._client = distributed.Client(
                self._address, timeout=ANSWER_SECONDS, set_as_default=False
            )
        if self._client.status != "running":
            raise ConnectionError("the connection closed")
        return self._client

    def _describe_loss(self, error: Exception) -> str:
        """Return the message for an error that came while connecting, or at any time after that."""
        cause = f"{type(error).__name__}: {error}".rstrip(": ")
        if self._client is None:
            return (
                f"The Dask scheduler at {self._address} can't be reached ({cause}). {HOW_TO_START}"
            )
        return (
            f"The Dask scheduler at {self._address} was lost ({cause}). Finished trials are kept: "
            "resume with --claims-reuse."
        )


def _refuse_other_versions(worker: str, python_version: str, plugin_version: str | None) -> None:
    """Refuse a worker whose versions of Python or of this plugin are not ours."""
    our_python = platform.python_version()
    has_other_python = _major_and_minor(python_version) != _major_and_minor(our_python)
    if has_other_python or plugin_version != __version__:
        raise ClaimError(
            f"The Dask worker {worker} has Python {python_version} and pytest-claims "
            f"{plugin_version or 'not installed'}, but this run has {our_python} and "
            f"{__version__}. Install the same versions on every worker."
        )


def _major_and_minor(version: str) -> list[str]:
    return version.split(".")[:2]


def _refuse_several_threads(threads_by_worker: dict[str, int]) -> None:
    """Refuse a worker with more than one thread, since it would run several trials at once."""
    for worker, threads in threads_by_worker.items():
        if threads > 1:
            raise ClaimError(f"The Dask worker {worker} has {threads} threads. {HOW_TO_START}")
