"""Pickling a check's experiments as they stood before any trial, with the claim's patches."""

import os
import sys
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from pytest_claims.settings import Settings
from pytest_claims.trials import leftovers, process_settings
from pytest_claims.trials.draws import Draw
from pytest_claims.trials.identity.fingerprint import Fingerprint
from pytest_claims.trials.identity.keys import Keys, Task, warnings_that_raise
from pytest_claims.trials.identity.names import Place, home_of
from pytest_claims.trials.identity.project import (
    imported_names,
    is_test_file,
    project_modules,
    with_imports,
)
from pytest_claims.trials.processes.pickled import PickledExperiments, Surroundings
from pytest_claims.trials.processes.pickler import MOST_BYTES_OF_A_GLOBAL, dumps


class CannotSend(Exception):
    """An experiment can't be run in another process. The message says why."""


def warning_filters() -> list[bytes]:
    filters = []
    for entry in warnings_that_raise():
        with suppress(Exception):
            filters.append(dumps(entry))
    return filters


def with_pickled_example(draw: Draw, by_value: Collection[str] = ()) -> Draw:
    if not draw.is_example or draw.pickled_example:
        return draw
    return replace(draw, example=None, pickled_example=dumps(draw.example, by_value))


class Packer:
    """Serves one check at a time, between `begin` and `end`. Its methods raise `CannotSend`."""

    def __init__(self, settings: Settings, keys: Keys, test_patterns: list[str]) -> None:
        self._settings, self._keys = settings, keys
        self._patterns = [*test_patterns, "conftest.py"]
        self._snapshot: leftovers.Snapshot | None = None
        self._setup: list[str] = []

    def begin(self, tasks: Sequence[Task], setup: list[str]) -> None:
        """Before the check's first trial. `setup` names its test file and conftest modules."""
        self.end()
        self._snapshot, self._setup = leftovers.Snapshot(tasks, self._keys.is_project), setup

    def end(self) -> None:
        if self._snapshot:
            self._snapshot.log_changes()
        self._snapshot = None

    def packages(self, tasks: Sequence[Task]) -> frozenset[str]:
        """The top-level names that the tasks' modules import."""
        reached = {*self._setup, *(module for task in tasks for module in task.modules)}
        names = reached.union(*map(imported_names, with_imports(reached, self._keys.is_project)))
        tops = {name.partition(".")[0] for name in names}
        tops -= {"pytest_claims"}  # most of it is of no use to a child
        return frozenset(top for top in tops if not self._keys.is_project(top))

    def for_this_machine(
        self, tasks: Sequence[Task], must_match: bool = False, imports_tests: bool = True
    ) -> PickledExperiments:
        """With `must_match`, the other process refuses it if any of its globals still differs."""
        by_value = set() if imports_tests else self._test_modules()
        with self._as_before_trials() as originals:
            pickled = self._pack(tasks, by_value, originals)
            reached = {place: value for task in tasks for place, value in task.reached.items()}
            imported = {place: reached[place] for place in pickled.digests}
            patches = self._patches(imported, by_value, originals)
            packed_patches = dumps(patches, by_value, originals)
        variables = process_settings.changes(self._keys.variables, process_settings.all_variables())
        surroundings = Surroundings(
            path=list(sys.path),
            files={name: f for name, f in project_modules().items() if name not in by_value},
            setup=self._setup if imports_tests else [],
            variables={"PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED"), **variables},
            first_folder=self._keys.folder,
            folder=os.getcwd(),
        )
        return replace(
            pickled,
            surroundings=surroundings,
            digests={p: d for p, d in pickled.digests.items() if must_match or p in patches},
            patches=packed_patches,
            must_match=must_match,
        )

    def for_a_cluster(self, tasks: Sequence[Task]) -> PickledExperiments:
        """A worker has no test files, and gets neither our environment nor our patches."""
        with self._as_before_trials() as originals:
            return replace(self._pack(tasks, self._test_modules(), originals), must_match=True)

    def draw(self, draw: Draw, pickled: PickledExperiments | None) -> Draw:
        """As it is sent after these experiments, or with None after any for this machine."""
        if not draw.is_example:
            return draw
        imports_tests = pickled is None or (pickled.surroundings and pickled.surroundings.setup)
        try:
            return with_pickled_example(draw, set() if imports_tests else self._test_modules())
        except Exception as error:
            raise CannotSend(
                f"{draw.label} can't be pickled ({type(error).__name__}: {error})"
            ) from None

    def _test_modules(self) -> set[str]:
        files = project_modules()
        return {name for name, file in files.items() if is_test_file(file, self._patterns)}

    @contextmanager
    def _as_before_trials(self) -> Iterator[dict[int, bytes]]:
        if self._snapshot:
            self._snapshot.log_changes()
        try:
            with leftovers.undone(self._settings.verify) as originals, warnings.catch_warnings():
                yield originals
        except Exception as error:
            raise CannotSend(f"it can't be pickled ({type(error).__name__}: {error})") from None

    def _pack(
        self, tasks: Sequence[Task], by_value: set[str], originals: Mapping[int, bytes]
    ) -> PickledExperiments:
        filters = warning_filters()
        warnings.simplefilter("ignore")  # what is deprecated for pickling is not the claim's fault
        sent = by_value | {"__main__"}
        modules = {module for task in tasks for module in task.modules}
        return PickledExperiments(
            dumps({task.key: task.experiment for task in tasks}, by_value, originals),
            self._settings.threads,
            filters,
            process_settings.current(),
            names={name for task in tasks for name in task.names},
            packages=self.packages(tasks),
            project=frozenset([*project_modules(), *filter(self._keys.is_project, modules)]) - sent,
            digests={p: d for task in tasks for p, d in task.context.items() if p[0] not in sent},
            exact=self._keys.exact,
        )

    def _patches(
        self, values: dict[Place, Any], by_value: Collection[str], originals: Mapping[int, bytes]
    ) -> dict[Place, tuple[bool, Any]]:
        """Any global may be a patch: only the other process knows what the import gives."""

        def fits(value: Any) -> bool:
            with suppress(Exception):
                return bool(dumps(value, by_value, originals, MOST_BYTES_OF_A_GLOBAL))
            return False

        members_of = Fingerprint(self._keys.is_project, exact=False).members
        too_large = self._snapshot.too_large if self._snapshot else set()
        patches: dict[Place, tuple[bool, Any]] = {}
        for place, value in values.items():
            is_defined_there = callable(value) and home_of(value) == place
            if place in too_large:
                continue
            if is_defined_there and isinstance(value, type):
                patches[place] = True, {n: m for n, m in members_of(value).items() if fits(m)}
            elif not is_defined_there and fits(value):
                patches[place] = False, value
        return patches
