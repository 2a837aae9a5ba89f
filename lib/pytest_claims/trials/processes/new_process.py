"""Running a few trials in a process in which nothing has run, and which ends after them."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from pytest_claims.trials import gpu
from pytest_claims.trials.draws import Draw
from pytest_claims.trials.processes import launch
from pytest_claims.trials.processes.child import Child, Reply
from pytest_claims.trials.processes.launch import Process, Startup
from pytest_claims.trials.processes.pickled import PickledExperiments
from pytest_claims.trials.temporary import files_put_back


@dataclass(frozen=True)
class Job:
    """All that one new process is to do."""

    pickled: PickledExperiments
    trials: list[tuple[str, Draw]]  # keys and draws, in order
    load_seconds: float  # after this long, the imports are taken to hang
    trial_seconds: float  # and so is a trial
    files_to_put_back: list[str]


class NewProcesses:
    """Forks where it can. If a fork fails, a whole new interpreter gets the same job."""

    def __init__(self, startup: Startup, may_fork: bool) -> None:
        self._startup, self._may_fork = startup, may_fork

    @property
    def _forks(self) -> bool:
        return self._may_fork and launch.can_fork()

    def preload(self, modules: Iterable[str]) -> None:
        """Have the server import these while the caller goes on."""
        if self._forks:
            with suppress(OSError):
                launch.fork_server(self._startup).preload(modules, self._startup.path)

    def start(self) -> Process:
        if self._forks:
            return launch.fork_server(self._startup).fork(self._startup)
        return self._startup.interpreter()

    def run(self, job: Job, wanted: Callable[[], bool] = lambda: True) -> list[Reply]:
        """A reply for each trial, up to the first that fails."""
        gpu.release_memory()
        replies = self._run(self.start, job, wanted)
        if replies[-1].result is None and self._forks and wanted():
            failed, replies = replies, self._run(self._startup.interpreter, job, wanted)
            replies[0] = replace(
                replies[0], lost_calls=sum(r.status != "unloadable" for r in failed)
            )
            self._may_fork = replies[-1].result is None  # or else the forking was to blame
        return replies

    def _run(
        self, start: Callable[[], Process], job: Job, wanted: Callable[[], bool]
    ) -> list[Reply]:
        child, replies = Child(start), []

        def ask(trial: tuple[str, Draw] | None, seconds: float) -> Reply:
            is_late = partial(_is_past, time.monotonic() + seconds)
            reply = child.ask(job.pickled, trial, wanted, is_late)
            if reply.status == "abandoned":
                return Reply("abandoned", f"it had not finished after {seconds:.0f} s")
            return reply

        with files_put_back(job.files_to_put_back):
            try:
                if (loaded := ask(None, job.load_seconds)).status != "done":
                    return [loaded]
                for trial in job.trials:
                    replies.append(ask(trial, job.trial_seconds))
                    if replies[-1].result is None:
                        return replies
            finally:
                child.end()
        # What this child had to import for itself, the next one will find ready.
        late = {name for reply in replies for name in reply.accesses.imported}
        modules = [
            *filter(launch.may_preload, loaded.accesses.imported),
            *filter(launch.is_always_preloaded, late),
        ]
        ours = {name.partition(".")[0] for name in job.pickled.project}
        self.preload(sorted(name for name in modules if name.partition(".")[0] not in ours))
        return replies


def _is_past(deadline: float) -> bool:
    return time.monotonic() > deadline
