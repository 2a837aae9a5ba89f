"""Supplying one experiment's processes in one check, from the first backend that can run it."""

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

__tracebackhide__ = True

# The advice that ends each message about an experiment that fails outside the claim's process.
USE_LOCAL = (
    "To run it in the claim's own process, which leaves the verdict unverified, write "
    "trial(...).local()."
)

# A quicker trial does not run ahead, since a further process would cost about as much as it saves.
# This is a judgement.
_WORTH_A_PROCESS_SECONDS = 0.02


class Purpose(Enum):
    """What a process is wanted for, which decides how its backend starts it."""

    SAMPLE = auto()  # a check's own trials, for which a used process will do
    REPEAT = auto()  # the repeat, which also has to confirm the claim's set-up
    FRESH = auto()  # trials that explain a repeat's difference, in a process where none has run
    REHASHED = auto()  # the same, with another hash seed and so another order of sets


class Pool:
    """Starts an experiment's processes, keeps idle ones, and moves on if a backend can't run it."""

    def __init__(
        self,
        keyed: KeyedExperiment,
        backends: list[Backend],
        local: Backend,
        warn: Callable[[str], None],
    ) -> None:
        """`backends` are in order of preference. `local` takes over if a breakpoint is reached."""
        self._keyed = keyed
        self._backends = backends
        self._local = local
        self._warn = warn
        self._idle: list[Process] = []  # the last has been idle for longest
        self._refusals: list[Unavailable] = []  # why each backend so far could not run it
        self._latest_trial_seconds = 0.0
        self._total_trial_seconds = 0.0
        self._seconds_to_start = 0.0  # the longest that a process has been seen to take

    @property
    def backend(self) -> Backend:
        """The backend that is in use."""
        return self._backends[0]

    def take(self, purpose: Purpose) -> Process:
        """Return a process for this purpose. Raises `Unavailable` if the backend can't start it."""
        if purpose is Purpose.SAMPLE:
            return self._idle.pop() if self._idle else self.backend.start()
        if purpose is Purpose.REPEAT:
            return self.backend.start_repeat()
        if purpose is Purpose.REHASHED:
            return self.backend.start_rehashed()
        return self.backend.start_fresh()

    def give_back(self, process: Process) -> None:
        """Keep a process that has finished its trial, for a later trial of the sample."""
        self._idle.insert(0, process)

    def note_time(self, trial_seconds: float, waited: float = 0.0) -> None:
        """Note how long a trial took, for `is_worth_running_ahead`.

        `waited` is the seconds from asking for a process to getting the result. It is 0 for a
        borrowed result.
        """
        self._latest_trial_seconds = trial_seconds
        self._total_trial_seconds += trial_seconds
        seconds_to_start = waited - trial_seconds
        self._seconds_to_start = max(self._seconds_to_start, seconds_to_start)

    def is_worth_running_ahead(self) -> bool:
        """Tell whether to start a further process, for trials that the check does not need yet.

        That pays if the latest trial was slow, and the trials so far have together taken at least
        as long as it takes to start a process.
        """
        is_slow = self._latest_trial_seconds >= _WORTH_A_PROCESS_SECONDS
        return is_slow and self._total_trial_seconds >= self._seconds_to_start

    def switch_backend(self, refusal: Unavailable) -> None:
        """Move on to the next backend, since the current one has refused to run the experiment.

        This ends the idle processes, and warns if the trials thereby leave the cluster. If no
        backend is left, it raises an error for the user.
        """
        self.close()
        self._refusals.append(refusal)
        # A breakpoint works only in the claim's process, where a revision's code can't run.
        if isinstance(refusal, WantsDebugger) and not self._keyed.revision:
            self._backends = [self._local]
            return
        if len(self._backends) == 1:
            raise self._error_of_no_backend(refusal)
        abandoned = self._backends.pop(0)
        if abandoned.is_remote:
            call = self._keyed.experiment.text
            self._warn(f"{call} ran here and not on the cluster, because {refusal}.")

    def _error_of_no_backend(self, last_refusal: Unavailable) -> BaseException:
        """Return the error that best tells the user why no backend could run the experiment."""
        call = self._keyed.experiment.text
        if self._keyed.revision:
            action = "be loaded" if isinstance(last_refusal, CannotLoad) else "run"
            return ClaimError(f"{call} can't {action} at that revision: {last_refusal}.")
        for refusal in self._refusals:
            # A refusal has a cause if a trial raised an error in a fork, and forking was suspected.
            # That error is probably a bug in the experiment, so it is the one to show.
            experiments_error = refusal.__cause__
            if experiments_error is not None:
                experiments_error.add_note(f"If the fork that it ran in is to blame: {USE_LOCAL}")
                return experiments_error
        reasons = "; ".join(str(refusal) for refusal in self._refusals)
        return ClaimError(f"{call} can't run in a process of its own: {reasons}. {USE_LOCAL}")

    def close(self) -> None:
        """End the idle processes, and let the backend clean up. The pool can still be used."""
        while self._idle:
            self._idle.pop().end()
        self.backend.close()
