"""A child process that computes trials, and that can be ended if one hangs or is not needed."""

import pickle
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from queue import Empty, SimpleQueue
from typing import IO, Any, Literal

from pytest_claims.trials.draws import Draw
from pytest_claims.trials.processes.launch import Process
from pytest_claims.trials.processes.pickled import PickledExperiments
from pytest_claims.trials.results import Result
from pytest_claims.trials.temporary import remove_abandoned
from pytest_claims.trials.watch.accesses import Accesses

_MOST_LOADED = 16


@dataclass(frozen=True)
class Request:
    """Load the experiments, if they are given, and then run one on a seed, if that is given."""

    id: str
    pickled: PickledExperiments | None
    trial: tuple[str, Draw] | None = None  # the experiment's key, and what it is to get
    wants_inventory: bool = False
    scans_folders: bool = False  # those that the experiment names, for files that C code writes
    forgets_others: bool = False


@dataclass(frozen=True)
class Inventory:
    """The code that a process has loaded."""

    packages: frozenset[str]
    versions: dict[str, str]
    sources: dict[str, str]
    cpu: str


@dataclass(frozen=True)
class Reply:
    """How a request ended. "differs" means that the global named in `text` is not as ours is."""

    status: Literal["done", "raised", "unloadable", "differs", "died", "abandoned"]
    text: str = ""
    result: Result | None = field(default=None, repr=False)
    accesses: Accesses = field(default_factory=Accesses, repr=False)
    inventory: Inventory | None = field(default=None, repr=False)
    lost_calls: int = 0  # made before this one, in a process that then failed


def pump(stream: IO[bytes], into: "SimpleQueue[Any]") -> None:
    """Move pickled messages from a pipe to a queue, and then None once the pipe has closed."""
    with suppress(EOFError, OSError, pickle.UnpicklingError), stream:
        while True:
            into.put(pickle.load(stream))
    into.put(None)


class Child:
    """Starts on first use, and again after it has died or been ended."""

    def __init__(self, start: Callable[[], Process]) -> None:
        self._start = start
        self._process: Process | None = None
        self._replies: SimpleQueue[Reply | None] = SimpleQueue()
        self._requests: SimpleQueue[Request | None] = SimpleQueue()
        self._loaded: set[str] = set()
        self._start_seconds = 0.0

    def has(self, pickled: PickledExperiments) -> bool:
        return pickled.id in self._loaded

    def ask(
        self,
        pickled: PickledExperiments,
        trial: tuple[str, Draw] | None,
        wanted: Callable[[], bool] = lambda: True,
        hopeless: Callable[[], bool] = bool,
        **options: bool,
    ) -> Reply:
        """Load the experiments, and run the trial unless that is None. `options` are `Request`'s.

        Work that is no longer `wanted` gets as long as a restart would cost, and is then ended.
        Once it is `hopeless`, it is ended at once.
        """
        started, is_new = time.monotonic(), self._process is None
        request = Request(pickled.id, None if self.has(pickled) else pickled, trial, **options)
        if request.pickled and len(self._loaded) >= _MOST_LOADED:
            self._loaded.clear()
            request = replace(request, forgets_others=True)
        try:
            self._send(request)
            reply = self._receive(wanted, hopeless)
        except BaseException as error:  # such as a time-out: its reply would pass for the next one
            self.end()
            if isinstance(error, _CannotStart):
                return Reply("unloadable", f"no process can be started: {error}")
            raise
        if is_new:
            trial_seconds = reply.result.seconds if reply.result else 0
            self._start_seconds = time.monotonic() - started - trial_seconds
        if reply.status in ("done", "raised"):
            self._loaded.add(pickled.id)
        return reply

    def end(self) -> int | None:
        """Gives the exit code, where that is known."""
        process, self._process, self._loaded = self._process, None, set()
        if process is None:
            return None
        code = process.end()
        self._requests.put(None)
        remove_abandoned()
        return code

    def _send(self, request: Request) -> None:
        if self._process is None:
            try:
                self._process = process = self._start()
            except OSError as error:
                raise _CannotStart(error) from None
            self._replies, self._requests = SimpleQueue(), SimpleQueue()
            # Both pipes have a thread, so that a child which neither reads nor writes can be ended.
            _in_background(pump, process.replies, self._replies)
            _in_background(_feed, process.requests, self._requests)
        self._requests.put(request)

    def _receive(self, wanted: Callable[[], bool], hopeless: Callable[[], bool]) -> Reply:
        last_wanted = time.monotonic()
        while True:
            with suppress(Empty):
                if reply := self._replies.get(timeout=0.1):
                    return reply
                code = self.end()
                return Reply("died", "it crashed" if code is None else f"exit code {code}")
            if wanted():
                last_wanted = time.monotonic()
            if hopeless() or time.monotonic() - last_wanted > max(1.0, self._start_seconds):
                self.end()
                return Reply("abandoned")


class _CannotStart(Exception):
    """The system refused to start a process."""


def _in_background(target: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=target, args=arguments, daemon=True).start()


def _feed(stream: IO[bytes], requests: "SimpleQueue[Request | None]") -> None:
    with suppress(OSError, ValueError), stream:  # a dead child shows on the other pipe
        while request := requests.get():
            pickle.dump(request, stream)
            stream.flush()
