"""What the runner asks of every place in which trials can run."""

import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Protocol

from pytest_claims.trials.experiments.draws import Draw
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.watching.watch import Accesses

# Set by any thread that has news for `Process.poll`, so that the runner need not spin.
news = threading.Event()


class Unavailable(Exception):
    """This backend can't run the experiment, and the next one may. The message says why."""


class CannotLoad(Unavailable):
    """A new interpreter failed as it imported or unpickled the experiment."""


class WantsDebugger(Unavailable):
    """The experiment has reached a breakpoint, which works only in the claim's own process."""


@dataclass(frozen=True)
class Request:
    """Run one trial."""

    draw: Draw
    scans: bool = False  # whether to look for files that C code writes
    is_repeat: bool = False  # then its output has been shown before
    without_caches: bool = False  # whether libraries compute anew what they have cached on disk


@dataclass(frozen=True)
class Reply:
    """How a trial ended: with a result, or with an error."""

    result: TrialResult | None = None
    error: Any = None  # an exception, or on its way between processes a `relay.SentError`
    accesses: Accesses = field(default_factory=Accesses)
    has_died: bool = False  # whether the error is that its process crashed or deadlocked
    inventory: Any = None  # from a Dask worker: the code that it has loaded
    may_keep: bool = True  # whether a later run may reuse the result


class Process(Protocol):
    """Runs the trials of one experiment, one after another, and nothing else."""

    def submit(self, request: Request) -> None:
        """Start a trial, once the last one's reply has come."""

    def poll(self) -> Reply | None:
        """Pass on the trial's output so far, and give its reply once there is one."""

    def end(self) -> None:
        """Interrupt any trial, and leave nothing running."""


class Backend(ABC):
    """Starts the processes of one experiment. Its methods may raise `Unavailable`."""

    # Whether its trials, or their repeats, run in the claim's own process.
    is_local = repeats_locally = False
    starts_slowly = False  # whether a process for the repeat has to import everything again
    is_remote = False  # whether they run on other machines

    @abstractmethod
    def start(self) -> Process:
        """A process for the check's own trials."""

    def start_fresh(self) -> Process:
        """A process in which no trial has run."""
        return self.start()

    def start_repeat(self) -> Process:
        """A process for the repeat, which also has to confirm the claim's set-up."""
        return self.start_fresh()

    def start_rehashed(self) -> Process:
        """A fresh process whose sets have another order, where the backend can arrange that."""
        return self.start_fresh()

    def capacity(self) -> int:
        """How many trials it can run at once without taking other workers' slots."""
        return 1

    def close(self) -> None:  # noqa: B027
        """The check is over, and each of its processes has been ended."""
