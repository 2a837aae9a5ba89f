"""All that a new interpreter needs in order to import the project as the claim's process did.

The claim's process makes an `ImportPlan` and pickles it. The new interpreter carries it out: it
installs the `FileGuard` and the `PatchApplier`, and then loads its experiment under them. The guard
keeps an import from destroying the user's files, and the applier makes the claim's patches again.
Both use an `Alarm` to stop the interpreter and to tell the claim's process why.

Test files are never imported again. What is needed of them is pickled *by value*, as its code, and
is unpickled into an empty *stand-in* for each such module.
"""

import os
import sys
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeVar

from pytest_claims.trials.backends.pickling import Pickling, load_each, stand_ins_for
from pytest_claims.trials.fingerprints.project import module_file, project_modules
from pytest_claims.trials.patches.active_patches import ActivePatch, active_patches
from pytest_claims.trials.reimport.alarm import Alarm
from pytest_claims.trials.reimport.baseline import Baseline
from pytest_claims.trials.reimport.guard import FileGuard, describe_importing_line
from pytest_claims.trials.reimport.moments import ImportHistory
from pytest_claims.trials.reimport.patch_applier import PatchApplier
from pytest_claims.trials.reimport.sent_patches import (
    PatchDescriber,
    SentPatch,
    number_imports,
    register_patches,
)

T = TypeVar("T")


class ArgvByPhase(NamedTuple):
    """The values of `sys.argv`, which a fixture may have changed since the project was imported."""

    for_imports: list[str]
    for_trials: list[str]


@dataclass(frozen=True)
class ImportPlan:
    """Tells a new interpreter how to import the project, and which patches to make.

    The patches' values can travel in two ways. `with_values` pickles them inside the plan, and
    `run_imports` carries that plan out. `with_values_apart` leaves them to the caller, who pickles
    them beside the experiment, and later hands them to `run_imports_given_values`.

    Attributes:
        folders: The folders that hold the project.
        history: The modules that the claim's process has, with the order of the project's. That
            tells which patches each module is to see as it is imported.
        argv: What `sys.argv` is to be, or None on another machine, where it is left as it is.
        patches: Where and when each of the claim's patches applies.
        files_by_value: The file of each module that is pickled by value, by the module's name.
        pickled_values: The values that the patches put in place, if `with_values` made the plan.
    """

    folders: frozenset[str]
    history: ImportHistory
    argv: ArgvByPhase | None
    patches: list[SentPatch]
    files_by_value: dict[str, str | None]
    pickled_values: bytes = b""

    @classmethod
    def with_values_apart(
        cls,
        root: str,
        is_project: Callable[[str], bool],
        baseline: Baseline,
        pickling: Pickling,
        patches: list[ActivePatch],
        needed_value_ids: Collection[int] = (),
    ) -> tuple[Self, list[Any]]:
        """Make a plan for these patches, and return the patches' values separately, in order.

        The caller is to put the values into the same pickle as the experiment. A mock that is both
        a patch's value and an argument of the experiment then stays one object.

        Args:
            root: The project's root folder.
            is_project: Says whether a module's name is one of the project's.
            baseline: This process's state before any fixture ran.
            pickling: What will pickle the values. This method registers the patches with it.
            patches: The patches that the new interpreter is to make.
            needed_value_ids: The `id` of each value that is to be sent however large it is.
        """
        project_files = {name: module_file(name) for name in list(sys.modules) if is_project(name)}
        moment_by_module = number_imports(project_files, baseline)
        # Describing a patch tries to pickle its value, so `pickling` must know the patches first.
        register_patches(patches, pickling)
        describer = PatchDescriber(pickling, moment_by_module, baseline, needed_value_ids)
        described = describer.describe_all(patches)
        # The libraries are listed only so that they can be imported without the patches.
        has_patches = bool(described)
        libraries = sys.modules.keys() - project_files if has_patches else set()
        plan = cls(
            folders=_project_folders(root, project_files.values()),
            history=ImportHistory(moment_by_module, frozenset(libraries)),
            argv=ArgvByPhase(for_imports=baseline.argv, for_trials=list(sys.argv)),
            patches=[entry.patch for entry in described],
            files_by_value=pickling.files_by_value,
        )
        return plan, [entry.value for entry in described]

    @classmethod
    def with_values(
        cls, root: str, is_project: Callable[[str], bool], baseline: Baseline, pickling: Pickling
    ) -> Self:
        """Make a plan for all the patches that are in force, with their values pickled inside it.

        `root` is the project's folder, and `is_project` says whether a module's name is the
        project's. `baseline` is this process's state before any fixture ran. `pickling` pickles the
        values.
        """
        # The modules that go by value, such as test files, are never imported again.
        importable_modules = project_modules().keys() - pickling.modules_by_value
        patches = active_patches(importable_modules)
        plan, values = cls.with_values_apart(root, is_project, baseline, pickling, patches)
        return replace(plan, pickled_values=pickling.dump_each(values))

    def run_imports(self, load: Callable[[], T], alarm: Alarm) -> T:
        """In the new interpreter, call `load` with files guarded and patches applied.

        `load` imports the project, and its result is returned. The patches' values come from
        `pickled_values`. `alarm` is tripped if an import would destroy a file, or uses a patch that
        could not be sent. Afterwards the process is ready for trials: all the patches are in force,
        and `sys.argv` is the claim's.
        """
        values = load_each(self.pickled_values, stand_ins_for(self.files_by_value))
        applier = PatchApplier(self.patches, values, self.history, alarm)
        return self._load_guarded_and_patched(load, applier, alarm)

    def run_imports_given_values(
        self, values: Iterator[Any], load: Callable[[], T], alarm: Alarm
    ) -> T:
        """Do as `run_imports` does, but with patches' values that were sent outside the plan.

        Each `next(values)` unpickles the next patch's value. All the values are read before `load`
        is called, so that `load` can read the experiment, which follows them in the same pickle.
        """
        applier = PatchApplier(self.patches, values, self.history, alarm)

        def unpickle_values_and_load() -> T:
            applier.unpickle_all_values()
            return load()

        return self._load_guarded_and_patched(unpickle_values_and_load, applier, alarm)

    def _load_guarded_and_patched(
        self, load: Callable[[], T], applier: PatchApplier, alarm: Alarm
    ) -> T:
        """Call `load` under a `FileGuard` and the applier, and then get both ready for trials."""
        # The working directory counts as the project's, since a relative path leads there.
        folders = [*self.folders, os.getcwd()]
        guard = FileGuard(folders, self.history.moment_by_project_module.keys(), alarm)
        guard.install()
        applier.install()
        loaded = self._load_with_argv_for_imports(load)
        # The applier may import modules as it unpickles its last values, so the guard relaxes last.
        applier.start_trials()
        guard.start_trials()
        return loaded

    def _load_with_argv_for_imports(self, load: Callable[[], T]) -> T:
        """Call `load` under the `sys.argv` for imports, and then set the one for trials."""
        if self.argv is not None:
            sys.argv[:] = self.argv.for_imports
        try:
            loaded = _load_or_retry_without_arguments(load)
        except BaseException as error:
            _note_importing_line(error)
            raise
        if self.argv is not None:
            sys.argv[:] = self.argv.for_trials
        return loaded


def _project_folders(root: str, module_files: Iterable[str | None]) -> frozenset[str]:
    """Return the root and the folder of each module. A module without a file is given as None."""
    module_folders = {os.path.dirname(file) for file in module_files if file}
    return frozenset({root, *module_folders})


def _load_or_retry_without_arguments(load: Callable[[], T]) -> T:
    """Call `load`. If it raises SystemExit, clear the command line's arguments and try again.

    A module may run argparse as it is imported, which exits on pytest's arguments. The claim's
    process did import that module, so it must have had other arguments at the time, most likely
    none.
    """
    try:
        return load()
    except SystemExit:
        has_no_arguments = len(sys.argv) == 1
        if has_no_arguments:  # Then the arguments were not the cause, and a retry can't help.
            raise
    del sys.argv[1:]  # Only the program's name is left.
    return load()


def _note_importing_line(error: BaseException) -> None:
    """Add a note to an error that names the module whose import has raised it, if one has."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    frames.reverse()  # The innermost comes first.
    line = describe_importing_line(frames)
    if line:
        error.add_note(f"That came from {line}, as a new interpreter imported it")
