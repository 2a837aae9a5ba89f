"""All that a new interpreter needs in order to import the project as the claim's process did."""

import os
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeVar

from pytest_claims.trials.backends.pickling import Pickling, load_each, stand_ins_for
from pytest_claims.trials.fingerprints.project import module_file, project_modules
from pytest_claims.trials.reimport import sent_patches
from pytest_claims.trials.reimport.active_patches import ActivePatch, active_patches
from pytest_claims.trials.reimport.alarm import Alarm
from pytest_claims.trials.reimport.baseline import Baseline
from pytest_claims.trials.reimport.guard import FileGuard, import_line
from pytest_claims.trials.reimport.patcher import Patcher
from pytest_claims.trials.reimport.sent_patches import Patch

T = TypeVar("T")


@dataclass(frozen=True)
class ImportPlan:
    """It is made in the claim's process, and carried out once in the new interpreter."""

    folders: frozenset[str]  # those that hold the project
    order: dict[str, int]  # the project's modules that are loaded, numbered as they were imported
    libraries: frozenset[str]  # the other modules that are loaded
    arguments: tuple[list[str], list[str]] | None  # `sys.argv` for imports, and for trials
    patches: list[Patch]
    by_value: dict[str, str | None]  # the modules that it must not import, and their files
    values: bytes = b""  # unless they are pickled with the experiment

    @classmethod
    def of(
        cls,
        root: str,
        is_project: Callable[[str], bool],
        baseline: Baseline,
        pickling: Pickling,
        active: list[ActivePatch],
    ) -> tuple[Self, list[Any]]:
        """Return the plan, and the values of its patches for the caller to pickle."""
        files = {name: module_file(name) for name in list(sys.modules) if is_project(name)}
        folders = {root, *(os.path.dirname(file) for file in files.values() if file)}
        order = sent_patches.import_order(files, baseline)
        sent_patches.tell_of(active, pickling)
        described = sent_patches.describe(active, pickling, order, baseline)
        plan = cls(
            frozenset(folders),
            order,
            libraries=frozenset(sys.modules.keys() - files if described else ()),
            arguments=(baseline.arguments, list(sys.argv)),
            patches=[patch for patch, _ in described],
            by_value=pickling.files_by_value,
        )
        return plan, [value for _, value in described]

    @classmethod
    def with_values(
        cls, root: str, is_project: Callable[[str], bool], baseline: Baseline, pickling: Pickling
    ) -> Self:
        """Return a plan that carries the values of its patches itself."""
        active = active_patches(project_modules().keys() - pickling.by_value)
        plan, values = cls.of(root, is_project, baseline, pickling, active)
        return replace(plan, values=pickling.dump_each(values))

    def carry_out(
        self, load: Callable[[Patcher], T], alarm: Alarm, values: Iterator[Any] | None = None
    ) -> T:
        """Call `load`, which imports the project, and then leave all the patches in force."""
        guard = FileGuard([*self.folders, os.getcwd()], self.order, alarm)
        guard.install()
        patcher = Patcher(self.patches, self.order, self.libraries, alarm)
        patcher.install(values or load_each(self.values, stand_ins_for(self.by_value)))
        if self.arguments:
            sys.argv[:] = self.arguments[0]
        try:
            loaded = _with_or_without_arguments(partial(load, patcher))
        except BaseException as error:
            frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
            line = import_line(frames[::-1])
            if line:
                error.add_note(f"That came from {line}, as a new interpreter imported it")
            raise
        if self.arguments:
            sys.argv[:] = self.arguments[1]
        patcher.start_trials()
        guard.is_loading = False
        return loaded


def _with_or_without_arguments(load: Callable[[], T]) -> T:
    """A module whose parser rejects pytest's arguments must have been imported with others."""
    try:
        return load()
    except SystemExit:
        if len(sys.argv) == 1:
            raise
    del sys.argv[1:]
    return load()
