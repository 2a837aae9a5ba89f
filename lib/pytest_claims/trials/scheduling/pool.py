"""The processes of one experiment in one check, from the first backend that can run it."""

from collections.abc import Callable
from enum import Enum, auto

from pytest_claims.errors import ClaimError
from pytest_claims.trials.backends.interface import (
    Backend,
    CannotLoad,
    Process,
    Unavailable,
    WantsDebugger,
)
from pytest_claims.trials.cache.keys import KeyedExperiment

USE_LOCAL = (
    "To run it in the claim's own process, which leaves the verdict unverified, write "
    "trial(...).local()."
)

_WORTH_A_PROCESS_SECONDS = 0.02


class Purpose(Enum):
    """What a process is wanted for."""

    SAMPLE = auto()  # the check's own trials
    REPEAT = auto()
    FRESH = auto()  # trials that explain a repeat's difference
    REHASHED = auto()  # the same, with another order of sets


class Pool:
    """Keeps idle processes for the next trials, and moves on when a backend is unavailable."""

    def __init__(
        self,
        keyed: KeyedExperiment,
        backends: list[Backend],
        local: Backend,
        warn: Callable[[str], None],
    ) -> None:
        """`backends` are in order of preference, and `local` is for a breakpoint."""
        self._keyed, self._backends, self._local, self._warn = keyed, backends, local, warn
        self._idle: list[Process] = []
        self._refusals: list[Unavailable] = []
        self._seconds: list[float] = []  # of the trials so far
        self._start_seconds = 0.0

    @property
    def backend(self) -> Backend:
        return self._backends[0]

    def take(self, purpose: Purpose) -> Process:
        """Raises `Unavailable`."""
        if purpose is Purpose.SAMPLE:
            return self._idle.pop() if self._idle else self.backend.start()
        if purpose is Purpose.REPEAT:
            return self.backend.start_repeat()
        if purpose is Purpose.REHASHED:
            return self.backend.start_rehashed()
        return self.backend.start_fresh()

    def give_back(self, process: Process) -> None:
        self._idle.insert(0, process)

    def note_time(self, trial_seconds: float, waited: float = 0.0) -> None:
        """`waited` is how long the check waited for that trial, with any start of a process."""
        self._seconds = [sum(self._seconds), trial_seconds]
        self._start_seconds = max(self._start_seconds, waited - trial_seconds)

    def is_worth_running_ahead(self) -> bool:
        """Not for quick trials, nor before they have taken as long as starting a process does."""
        is_slow = bool(self._seconds) and self._seconds[-1] >= _WORTH_A_PROCESS_SECONDS
        return is_slow and sum(self._seconds) >= self._start_seconds

    def give_up(self, refusal: Unavailable) -> None:
        """Move on from the current backend. Raises if there is no other."""
        __tracebackhide__ = True
        call, failed = self._keyed.experiment.text, self.backend
        self.close()
        self._refusals.append(refusal)
        if isinstance(refusal, WantsDebugger) and not self._keyed.revision:
            self._backends = [self._local]
        elif self._backends[1:]:
            del self._backends[0]
            if failed.is_remote:
                self._warn(f"{call} ran here and not on the cluster, because {refusal}.")
        elif self._keyed.revision:
            action = "be loaded" if isinstance(refusal, CannotLoad) else "run"
            raise ClaimError(f"{call} can't {action} at that revision: {refusal}.")
        elif own_error := next(filter(None, (r.__cause__ for r in self._refusals)), None):
            own_error.add_note(f"If the fork that it ran in is to blame: {USE_LOCAL}")
            raise own_error
        else:
            reasons = "; ".join(map(str, self._refusals))
            raise ClaimError(f"{call} can't run in a process of its own: {reasons}. {USE_LOCAL}")

    def close(self) -> None:
        while self._idle:
            self._idle.pop().end()
        self.backend.close()
