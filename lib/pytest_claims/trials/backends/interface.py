"""What the runner asks of every place in which trials can run.

A `Backend` starts a `Process`. The runner submits a `Request` to the process, and polls it until
it gives a `Reply`. A backend that turns out to be unable to run an experiment says so with
`Unavailable`, and the experiment's pool then moves on to the next backend.
"""

import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from pytest_claims.trials.experiments.draws import Draw
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.watching.accesses import Accesses

if TYPE_CHECKING:
    from pytest_claims.trials.backends.new_interpreter.inventory import Inventory

# Any thread sets this when some `Process.poll` has something new to give: output, or a reply. The
# loop that polls sleeps on it, so that it neither spins nor oversleeps.
reply_may_be_ready = threading.Event()


class Unavailable(Exception):
    """This backend can't run the experiment, though the next one may.

    The message says why, as a clause that fits after "because", such as "it has a breakpoint".
    """


class CannotLoad(Unavailable):
    """A new interpreter failed as it imported or unpickled the experiment."""


class WantsDebugger(Unavailable):
    """The experiment has reached a breakpoint, which works only in the claim's own process."""


class RaisedInFork(Unavailable):
    """A trial in a fork has raised `trial_error`, whose text suggests that forking is the cause.

    The next backend is tried. If none can run the experiment, the user is shown `trial_error`.
    """

    def __init__(self, trial_error: Exception) -> None:
        super().__init__(f"in a fork it raised: {trial_error}")
        self.trial_error = trial_error


@dataclass(frozen=True)
class Request:
    """Asks a process to run one trial of its experiment.

    Attributes:
        draw: The seed, batch or example to run.
        scans_folders: Whether to search folders for files that the trial writes from C code, which
            Python does not see. That is slow, so mainly an experiment's first trials do it.
        shows_output: Whether to show the trial's prints, logs and warnings. A repeat's are hidden.
        without_caches: Whether libraries must compute anew what they have cached on disk. A repeat
            may ask for that, so that it does not just read back the first result.
    """

    draw: Draw
    scans_folders: bool = False
    shows_output: bool = True
    without_caches: bool = False


@dataclass(frozen=True)
class Reply:
    """Tells how a trial ended: with a result, with an error, or with the death of its process.

    Attributes:
        result: What the trial returned, or None if it failed.
        error: None, or the exception that the trial raised. While the reply travels between two
            processes, a picklable description of the exception, a `SentError`, takes its place.
        accesses: The files and environment variables that the trial read and wrote.
        how_it_died: None, unless the trial's process crashed or deadlocked. It is then the end of
            a sentence about the experiment, such as "ended its process, with exit code 1".
        inventory: None, unless the trial ran on a Dask worker. It then lists the code that was
            loaded there, so that the claim's process can refuse code that differs from its own.
        may_keep: Whether a later run may reuse the result.
    """

    result: TrialResult | None = None
    error: Any = None
    accesses: Accesses = field(default_factory=Accesses)
    how_it_died: str | None = None
    inventory: "Inventory | None" = None
    may_keep: bool = True


class Process(Protocol):
    """Runs the trials of one experiment, one after another, and nothing else."""

    def submit(self, request: Request) -> None:
        """Start a trial. The reply to the previous one must have come."""

    def poll(self) -> Reply | None:
        """Pass on the trial's output so far, and return its reply once there is one."""

    def end(self) -> None:
        """Interrupt any trial, and leave nothing running."""


class Backend(ABC):
    """Starts the processes for one experiment in one check. Each start may raise `Unavailable`.

    Attributes:
        is_local: Whether the trials run in the claim's own process.
        is_remote: Whether they run on other machines.
        inherits_memory: Whether they find what the claim's process has in memory, such as caches.
        repeats_locally: Whether the repeat runs in the claim's own process, although the trials do
            not. That is so for new interpreters, which may lack a part of the claim's set-up.
        repeat_starts_slowly: Whether each process for a repeat takes long to start, because it is
            a new interpreter that imports everything again. Fewer such processes are then used.
    """

    is_local = False
    is_remote = False
    inherits_memory = False
    repeats_locally = False
    repeat_starts_slowly = False

    @abstractmethod
    def start(self) -> Process:
        """Start a process for the trials of the check's sample."""

    def start_fresh(self) -> Process:
        """Start a process in which no trial has run, so that no trial can have left state in it.

        For most backends, every process from `start` is like that. Only Dask's `start` may reuse
        one.
        """
        return self.start()

    def start_repeat(self) -> Process:
        """Start a process for the repeat. It needs all of the claim's set-up, such as patches.

        A fork has that, so by default this is `start_fresh`. A backend with `repeats_locally`
        returns the claim's own process instead.
        """
        return self.start_fresh()

    def start_rehashed(self) -> Process:
        """Start a fresh process with another PYTHONHASHSEED, which changes the order of sets.

        A backend that can't choose the hash seed starts an ordinary fresh process.
        """
        return self.start_fresh()

    def capacity(self) -> int:
        """Return how many trials this backend can run at once: 1, except on a Dask cluster.

        A check may still run more, on the slots that other xdist workers are not using.
        """
        return 1

    def close(self) -> None:  # noqa: B027
        """Release what the backend still holds, once each of its processes has been ended."""
