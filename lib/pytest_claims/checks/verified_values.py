"""The values that a run has verified, so that an experiment is verified once for all its checks."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress

from pytest_claims.trials.engine import Engine
from pytest_claims.trials.identity.dependencies import Dependencies, are_unchanged
from pytest_claims.trials.identity.keys import Task
from pytest_claims.trials.identity.project import CannotIdentify
from pytest_claims.trials.results import Result
from pytest_claims.trials.watch.accesses import Accesses

# A result that a check read, and what a new process gave for it, with what that process touched.
Repeat = tuple[Result, Result, Accesses]


class VerifiedValues:
    """Of one experiment, which is known by its digest. A value is a digest of seed and result."""

    def __init__(self, engine: Engine, task: Task) -> None:
        self._store, self._tracker, self._task = engine.store, engine.tracker, task

    def add(self, values: list[str], repeats: Iterable[Repeat]) -> None:
        """A sample with these values has been verified by these repeats."""
        dependencies: Dependencies = {}
        unequal = []
        with suppress(CannotIdentify):  # then each check has to verify for itself
            for read, again, accesses in repeats:
                dependencies |= self._tracker.of_trial(self._task, accesses, is_first=True)
                if read.text != again.text:
                    unequal.append([read.text, again.text])
            entry = json.dumps([values, dependencies, unequal])
            self._store.add_entry(self._task.digest, entry, kept_line=" ".join(values))

    def in_this_run(self, agree: Callable[[Result, Result], bool]) -> set[str]:
        """A repeat that differed in some field counts only if `agree` does not read that field."""
        found: set[str] = set()
        for line in self._store.entries(self._task.digest):
            with suppress(ValueError):
                values, dependencies, unequal = json.loads(line)
                still_agree = all(agree(Result(one), Result(other)) for one, other in unequal)
                if still_agree and are_unchanged(dependencies):
                    found.update(values)
        return found

    def earlier_samples(self) -> dict[str, str]:
        """For each value that an earlier run verified, a name for the sample that held it.

        They have to be verified again, but one repeat will do for a whole sample.
        """
        lines = self._store.earlier_entries(self._task.digest)
        return {value: f"sample {n}" for n, line in enumerate(lines) for value in line.split()}

    def confirm_state(self, state: str) -> None:
        """A process in this state, as the `PatchDetector` names it, gives the verified values."""
        self._store.write_note(f"{self._task.key}-{state}", "confirmed")

    def is_confirmed(self, state: str) -> bool:
        return self._store.read_note(f"{self._task.key}-{state}") is not None
