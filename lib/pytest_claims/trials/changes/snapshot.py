"""Notes what an experiment reads when `trial` is called, and later names what has changed.

The problem. The experiment runs only when a check needs it. If a global has been set again by then,
or a file written again, it is no longer the experiment that its author wrote down, and two sides
that were meant to differ get the same value.

The approach. The call of `trial` copies the variables that the experiment's code leads to, the
files of its `Path` arguments, and the environment. A change counts until the section of the user's
code that made the call has ended: a claim, a fixture, an import or a part of a script (see
`sections`). Some changes are mostly innocent: a new environment variable, a setting of torch, or a
file that is only named by a string. Those count only if they came between two sides of one check.
So does a new key, attribute or column that the earlier side would see (see `additions`).

The limits. Variables are found by their names in the code, so one that is reached by `getattr` or
`globals()` is missed.
"""

import os
from collections.abc import Callable, Collection, Iterable
from functools import cache, cached_property, partial
from itertools import count
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from pytest_claims.trials.changes.additions import SideUses, is_seen_by_earlier_side
from pytest_claims.trials.changes.container_uses import ContainerUses, holders_filled_directly
from pytest_claims.trials.changes.path_snapshot import PathSnapshot
from pytest_claims.trials.changes.sections import (
    ClaimSection,
    CodeSection,
    code_of_callers,
    section_of_caller,
    sections_in_progress,
)
from pytest_claims.trials.changes.shallow_copies import is_project_function
from pytest_claims.trials.changes.value_snapshot import (
    QUICK,
    CopyLimits,
    Differences,
    ValueSnapshot,
)
from pytest_claims.trials.changes.variables import (
    UNSET,
    SharedVariableSnapshots,
    Variable,
    VariableId,
    VariableSnapshot,
    defaults_of,
    globals_read_by,
    undefined_names,
    variables_within,
)
from pytest_claims.trials.experiments.launcher import Launcher
from pytest_claims.trials.fingerprints.descriptions import ATOMIC_TYPES
from pytest_claims.trials.fingerprints.names import names_used
from pytest_claims.trials.fingerprints.project import is_project_module, own_packages
from pytest_claims.trials.system import process_settings

# The arguments are only searched for functions, paths and strings, since the experiment has its own
# copies of them. The limits are judgements, which keep `trial` quick on a data set.
_ARGUMENT_LIMITS = CopyLimits(per_object=1000, total=5000)
_MAX_PATHS_PER_VARIABLE = 200
_MAX_PATH_LENGTH = 260  # that of Windows

_serial_numbers = count()

# Compares a variable's snapshot with a later value. It takes the names of the variables and
# attributes that count as caches, whose filling is no change.
_Compare = Callable[[frozenset[str]], Differences]


class _SectionCache:
    """Work that the snapshots of one section share, so that hundreds of them stay cheap."""

    def __init__(self) -> None:
        self.variables = SharedVariableSnapshots()
        self.latest_by_path: dict[str, PathSnapshot] = {}
        self._changed_files: dict[PathSnapshot, list[str]] = {}
        self._differences: dict[tuple[VariableSnapshot, frozenset[str]], Differences] = {}

    def differences_at_end(
        self, snapshot: VariableSnapshot, cache_names: frozenset[str]
    ) -> Differences:
        """Compare a variable with its value as the section ends. It is compared only once.

        `cache_names` are the variables and attributes that the experiment may fill itself.
        """
        comparison = (snapshot, cache_names)
        if comparison not in self._differences:
            self._differences[comparison] = snapshot.differences_now(cache_names)
        return self._differences[comparison]

    def files_changed_at_end(self, snapshot: PathSnapshot) -> list[str]:
        """List the files that have changed as the section ends. They are read only once."""
        if snapshot not in self._changed_files:
            self._changed_files[snapshot] = snapshot.changed_files()
        return self._changed_files[snapshot]


_cache_by_section: WeakKeyDictionary[CodeSection, _SectionCache] = WeakKeyDictionary()


class _UndefinedNames(NamedTuple):
    """The globals that a function names, and that were not yet defined at the call of `trial`.

    They are mostly helpers that stand further down in the file.
    """

    names: list[str]
    namespace: dict[str, Any]  # that of the function's module
    namespace_then: dict[str, Any]  # a shallow copy of it, from the call of `trial`


class Snapshot:
    """What one experiment read at the call of `trial`.

    A change is named by a string: a file by its absolute path, an environment variable as "$NAME",
    and any other variable by its label, such as "models.RATE".

    Attributes
    ----------
    section
        The section of the user's code that called `trial`.
    serial_number
        Orders the snapshots of a process by when they were taken.
    has_passed_a_check
        Whether a check has found it unchanged. Changes at its section's end then don't count.
    all_paths
        A snapshot of each path that the experiment is given or names. A path is *given* if it is a
        `Path` among the arguments or their defaults. A file is only *named* if a string argument
        is its path, or if a variable holds its `Path`.
    """

    def __init__(self, fn: Any, arguments: Iterable[Any], section: CodeSection) -> None:
        """Note the variables, the files and the settings that a call of `fn` would read now."""
        self.section = section
        self.serial_number = next(_serial_numbers)
        self.has_passed_a_check = False
        self._is_in_claim = isinstance(section, ClaimSection)
        self._is_project = _choose_is_project(section)
        self._calling_code = code_of_callers()  # the user's functions that are calling `trial`
        self._final_changes: list[str] = []  # as noted at the end of the section

        fn_and_arguments = [fn, *arguments]
        # This is never compared. It only finds the call's `code`, `paths` and `strings`.
        found = ValueSnapshot(
            fn_and_arguments, self._is_project, _ARGUMENT_LIMITS, copies_code=False
        )
        self._argument_strings = set(found.strings())
        self._is_command = isinstance(fn, Launcher)  # whether another program does the work

        self._variables, self._functions = self._follow_code(found.code)
        self._undefined_names = _undefined_names_in(self._functions)
        # The variables and attributes that the experiment fills itself, and that so may change.
        self._cache_names = _names_filled_by(self._functions)

        # A change to a given path always counts. A change to a file that is only named, or to one
        # of the objects, counts only if it comes between the two sides of a check.
        self._given_paths = self._snapshot_paths([*found.paths, *_paths_among_defaults(found.code)])
        self.all_paths = self._given_paths | self._snapshot_paths(self._files_named())
        self._objects = self._snapshot_objects(fn_and_arguments)
        self._environment = process_settings.variables()
        self._library_settings = process_settings.current()  # such as torch's, by name

    @classmethod
    def take(cls, fn: Any, arguments: Iterable[Any]) -> "Snapshot":
        """Note what an experiment reads now, and enter the snapshot in the caller's section."""
        section = section_of_caller()
        snapshot = cls(fn, arguments, section)
        section.snapshots.add(snapshot)
        return snapshot

    def changes(self) -> list[str]:
        """Name the variables, files and environment variables that have changed since `trial`.

        While the section runs, they are compared with the present. Once it has ended, the answer is
        what `note_final_changes` found then.
        """
        if self.section not in sections_in_progress():
            return self._final_changes
        changes = []
        for snapshot in self._variables.values():
            changes += self._label_if_changed(snapshot.variable, snapshot.differences_now)
        for path_snapshot in self._given_paths.values():
            changes += path_snapshot.changed_files()
        return changes + self._changes_in_environment() + self._changes_behind_later_helpers()

    def note_final_changes(self) -> None:
        """Remember what has changed as the section ends, for a check that comes later.

        This makes the same comparisons as `changes`. All of a section's snapshots make them at this
        moment, so they share the answers through the section's cache.
        """
        if self.has_passed_a_check:
            return  # the experiment has run as it was written, so later changes were meant
        section_cache = self._section_cache()
        for snapshot in self._variables.values():
            compare = partial(section_cache.differences_at_end, snapshot)
            self._final_changes += self._label_if_changed(snapshot.variable, compare)
        for path_snapshot in self._given_paths.values():
            self._final_changes += section_cache.files_changed_at_end(path_snapshot)
        self._final_changes += self._changes_in_environment() + self._changes_behind_later_helpers()

    def changes_until(self, later: "Snapshot") -> list[str]:
        """Name what this experiment reads, and has changed between this snapshot and a later one.

        The two are the sides of one check. They are compared only if one section, or one script,
        has made both.
        """
        are_in_one_script = self.section.is_in_script and later.section.is_in_script
        if self.section is not later.section and not are_in_one_script:
            return []  # in between, a fixture may have made a patch that is meant for both sides

        changes = self._variables_changed_in(later)
        changes += self._files_changed_in(later)
        changes += self._library_settings_changed_in(later)
        return changes + self._environment_changed_in(later._environment, new_names_count=True)

    def accept_changes(self) -> None:
        """Copy the variables afresh, after trials in the claim's own process have changed them.

        A later check then does not take what those trials did for a change by the author.
        """
        # Two sides from one script are compared even after their sections have ended.
        is_still_compared = self.section.is_open or self.section.is_in_script
        if not is_still_compared:
            return
        for identity, old in self._variables.items():
            self._variables[identity] = VariableSnapshot(old.variable, self._is_project)
        for identity, old in self._objects.items():
            self._objects[identity] = VariableSnapshot(old.variable, self._is_project, QUICK)

    @cached_property
    def _side(self) -> SideUses:
        """This experiment as a side of a check: how it uses dicts and lists, and its strings.

        This parses the source of its functions, which is slow, and so waits until it is needed.
        """
        return SideUses(ContainerUses(self._functions), self._argument_strings)

    def _label_if_changed(self, variable: Variable, compare: _Compare) -> list[str]:
        """Return a list such as ["models.OPTIONS (at 'lr')"] if a variable has changed, or else [].

        `compare` compares the variable's snapshot with its later value.
        """
        changed_at = self._compare_ignoring_caches(compare).changed_at
        return [] if changed_at is None else [variable.label_at(changed_at)]

    def _compare_ignoring_caches(self, compare: _Compare) -> Differences:
        """Return the differences that `compare` finds, apart from the filling of caches."""
        # The caches that the bytecode shows are known already, and mostly suffice.
        differences = compare(self._cache_names)
        if differences.changed_at is None:
            return differences
        # Parsing the source is slow, but it may show that the change only filled another cache.
        return compare(self._cache_names | self._cache_names_in_source())

    def _cache_names_in_source(self) -> frozenset[str]:
        """Name what the experiment fills on first use, as in `if not WORDS: WORDS.extend(...)`."""
        lazily_filled = self._side.uses.lazily_filled
        # If the code that calls `trial` also appends to WORDS, that is a change by the author.
        filled_by_author: set[str] = set()
        for code in self._calling_code:
            filled_by_author |= holders_filled_directly(code)
        return frozenset(lazily_filled - filled_by_author)

    def _section_cache(self) -> _SectionCache:
        """Return what this snapshot shares with the others of its section."""
        return _cache_by_section.setdefault(self.section, _SectionCache())

    def _follow_code(
        self, code: list[Any]
    ) -> tuple[dict[VariableId, VariableSnapshot], set[FunctionType]]:
        """Return copies of the variables that `code` leads to, and the project's functions met.

        `code` has functions and classes. A variable may hold more of them, which are followed too.
        """
        functions: set[FunctionType] = set()  # `_globals_of_unseen_functions` adds to this
        waiting: list[Variable] = []
        for function_or_class in code:
            waiting += variables_within(function_or_class, self._is_project)
        waiting += self._globals_of_unseen_functions(code, functions)

        snapshots = {}
        while waiting:
            variable = waiting.pop()
            if variable.identity in snapshots:
                continue
            if variable.get() is UNSET:  # it has no value yet, so there is nothing to copy
                continue
            snapshot = self._snapshot_variable(variable)
            snapshots[variable.identity] = snapshot
            waiting += self._globals_of_unseen_functions(snapshot.then.code, functions)
        return snapshots, functions

    def _snapshot_variable(self, variable: Variable) -> VariableSnapshot:
        """Copy one variable, or share the copy of an earlier call of `trial` in the section."""
        if self._is_in_claim:
            # A shared copy may be out of date in a way that shows only when the section ends. That
            # is too late for a claim, whose checks come before its end.
            return VariableSnapshot(variable, self._is_project)
        return self._section_cache().variables.snapshot_of(variable, self._is_project)

    def _globals_of_unseen_functions(
        self, code: list[Any], seen: set[FunctionType]
    ) -> list[Variable]:
        """List the globals that the project's functions in `code` read.

        Functions that are in `seen` are skipped, and the others are added to it.
        """
        # To follow an `import` within a function, its module has to be imported now. Only a claim
        # does that. Elsewhere the author's file may be half run, and the module would see it so.
        may_import = self._is_in_claim
        variables: list[Variable] = []
        for function in code:
            if is_project_function(function, self._is_project) and function not in seen:
                seen.add(function)
                variables += globals_read_by(function, self._is_project, may_import=may_import)
        return variables

    def _files_named(self) -> list[str | Path]:
        """List the existing files that a string argument names, or a `Path` in a variable."""
        names: list[str | Path] = []
        names += [text for text in self._argument_strings if _may_name_a_file(text)]
        for snapshot in self._variables.values():
            names += snapshot.then.paths[:_MAX_PATHS_PER_VARIABLE]
        return [name for name in names if os.path.isfile(name)]

    def _snapshot_paths(self, paths: Iterable[str | Path]) -> dict[str, PathSnapshot]:
        """Return a snapshot of the files at each path, by the absolute path."""
        absolute_paths = set(map(os.path.abspath, paths))
        return {path: self._snapshot_path(path) for path in absolute_paths}

    def _snapshot_path(self, path: str) -> PathSnapshot:
        """Return a snapshot of the files at a path.

        Listing a large folder is slow. So if the first few files are as in the section's latest
        snapshot of the path, that one is returned.
        """
        snapshot = PathSnapshot(path)  # This reads only the first few files.
        if self._is_in_claim:  # a claim shares nothing, as in `_snapshot_variable`
            snapshot.note_remaining_files()
            return snapshot
        latest_by_path = self._section_cache().latest_by_path
        latest = latest_by_path.get(path)
        if latest is not None and snapshot.has_same_first_files(latest):
            return latest
        snapshot.note_remaining_files()
        latest_by_path[path] = snapshot
        return snapshot

    def _snapshot_objects(self, arguments: list[Any]) -> dict[VariableId, VariableSnapshot]:
        """Copy the state of the arguments that are objects.

        An experiment keeps copies of its arguments, but some objects, such as a client, can't be
        copied. Two sides may then share one object, which the author has changed in between.
        """
        snapshots = {}
        for argument in filter(_is_object_with_state, arguments):
            variable = Variable.of_object(argument, f"the {type(argument).__name__} it is given")
            snapshots[variable.identity] = VariableSnapshot(variable, self._is_project, QUICK)
        return snapshots

    def _variables_changed_in(self, later: "Snapshot") -> list[str]:
        """Name the variables and objects that both snapshots have, and that differ between them."""
        later_by_identity = later._variables | later._objects
        changes = []
        for identity, snapshot in (self._variables | self._objects).items():
            later_snapshot = later_by_identity.get(identity)
            if later_snapshot is not None and later_snapshot is not snapshot:
                compare = partial(snapshot.differences_in, later_snapshot.then)
                differences = self._compare_ignoring_caches(compare)
                changes += self._name_differences(snapshot.variable, differences, later)
        return changes

    def _name_differences(
        self, variable: Variable, differences: Differences, later: "Snapshot"
    ) -> list[str]:
        """Name a variable's change, and each of its additions that this experiment would see."""
        labels = []
        if differences.changed_at is not None:
            labels.append(variable.label_at(differences.changed_at))
        for addition in differences.additions:
            if is_seen_by_earlier_side(addition, variable.identity.name, self._side, later._side):
                labels.append(variable.label_at((addition.key,)))
        return labels

    def _files_changed_in(self, later: "Snapshot") -> list[str]:
        """Name the files that differ between the two snapshots, at the paths that both have."""
        changes = []
        for path, path_snapshot in self.all_paths.items():
            later_snapshot = later.all_paths.get(path)
            if later_snapshot is not None and later_snapshot is not path_snapshot:
                changes += path_snapshot.files_changed_in(later_snapshot)
        return changes

    def _library_settings_changed_in(self, later: "Snapshot") -> list[str]:
        """Name the libraries' settings that both snapshots have, and that differ between them."""
        before, after = self._library_settings, later._library_settings
        return [name for name in before.keys() & after.keys() if before[name] != after[name]]

    def _changes_in_environment(self) -> list[str]:
        """Name the environment variables that have changed by now.

        One that has been added counts only in a claim, since elsewhere that is mostly innocent.
        """
        now = process_settings.variables()
        return self._environment_changed_in(now, new_names_count=self._is_in_claim)

    def _environment_changed_in(self, later: dict[str, str], *, new_names_count: bool) -> list[str]:
        """Name the variables that differ in a later environment, and that the experiment may read.

        A variable that only the later environment has is left out unless `new_names_count`.
        """
        changes = []
        for name in process_settings.changes(self._environment, later):
            is_new = name not in self._environment
            if is_new:
                counts = new_names_count and self._mentions_environment_variable(name)
            else:
                # The code of a command is out of sight, so it may read any variable.
                counts = self._mentions_environment_variable(name) or self._is_command
            if counts:
                changes.append(f"${name}")
        return changes

    def _mentions_environment_variable(self, name: str) -> bool:
        """Say whether the experiment's strings include this name, or a prefix such as "APP_"."""
        strings = self._all_strings()
        prefixes = tuple(text for text in strings if text.isupper() and text.endswith("_"))
        return name in strings or name.startswith(prefixes)

    def _all_strings(self) -> set[str]:
        """Collect the strings in the experiment's arguments, its code and its variables."""
        strings = set(self._argument_strings)
        for function in self._functions:
            strings.update(names_used(function.__code__).strings)
        for snapshot in self._variables.values():
            strings.update(snapshot.then.strings())
        return strings

    def _changes_behind_later_helpers(self) -> list[str]:
        """Name the changed globals that the experiment reads only through a later helper.

        Say that a file sets `RATE = 1`, calls `trial(train)`, and only then defines the helper that
        `train` calls, which reads RATE. The snapshot could not follow that helper, and has no copy
        of RATE. So RATE is compared with the value that its module had at the call of `trial`.
        """
        changes = []
        for undefined in self._undefined_names:
            for variable, now in self._follow_undefined_names(undefined).items():
                if _differs_from_value_at_trial(variable, now, undefined):
                    changes.append(variable.label)
        return changes

    def _follow_undefined_names(self, undefined: _UndefinedNames) -> dict[Variable, ValueSnapshot]:
        """Follow names that were undefined at `trial`, and copy each variable that they lead to.

        The copies are of the present values. Variables that the snapshot has already are left out.
        """
        waiting = [Variable.in_namespace(undefined.namespace, name) for name in undefined.names]
        seen_variables = set(self._variables)
        seen_functions = set(self._functions)
        snapshots = {}
        while waiting:
            variable = waiting.pop()
            if variable.identity not in seen_variables:
                seen_variables.add(variable.identity)
                now = ValueSnapshot(variable.get(), self._is_project, QUICK)
                snapshots[variable] = now
                waiting += self._globals_of_unseen_functions(now.code, seen_functions)
        return snapshots


def _differs_from_value_at_trial(
    variable: Variable, now: ValueSnapshot, module: _UndefinedNames
) -> bool:
    """Say whether a global has been set to something else since the call of `trial`.

    `now` is a copy of its present value. `module` has one module's namespace as it was at the call.
    """
    if variable.identity.owner_id != id(module.namespace):
        return False  # another module's, whose old value is not known
    old_value = module.namespace_then.get(variable.identity.name)
    if old_value is None:
        return False  # it was undefined or None, so this is its first real value
    if old_value is now.value:
        return False  # it has not been set again
    then = now.snapshot_alike(old_value)
    return then.differences_in(now).changed_at is not None


def _undefined_names_in(functions: Iterable[FunctionType]) -> list[_UndefinedNames]:
    """Note the names that each function lacks so far, with a copy of its module's namespace."""
    undefined = []
    for function in functions:
        names = undefined_names(function)
        if names:
            namespace = function.__globals__
            undefined.append(_UndefinedNames(names, namespace, namespace_then=dict(namespace)))
    return undefined


def _names_filled_by(functions: Iterable[FunctionType]) -> frozenset[str]:
    """Return the names that one of these functions both reads and assigns, as it would a cache."""
    names: set[str] = set()
    for function in functions:
        names |= names_used(function.__code__).possible_caches
    return frozenset(names)


def _paths_among_defaults(code: list[Any]) -> list[Path]:
    """List the `Path` objects that are default values of the functions in `code`."""
    paths = []
    for function in code:
        if type(function) is FunctionType:
            paths += [value for value in defaults_of(function) if isinstance(value, Path)]
    return paths


def _may_name_a_file(text: str) -> bool:
    return len(text) < _MAX_PATH_LENGTH and "." in text and text.isprintable()


def _is_object_with_state(argument: Any) -> bool:
    """Say whether an argument is other than a plain value, a function, a class or a path."""
    if type(argument) in ATOMIC_TYPES:
        return False
    return not isinstance(argument, FunctionType | type | Path)


def _choose_is_project(section: CodeSection) -> Callable[[str], bool]:
    """Return the function that says whether a module is the project's. A claim brings its own."""
    return section.is_project if isinstance(section, ClaimSection) else _is_project_outside_claim


def _is_project_outside_claim(module: str) -> bool:
    """Say whether a module is the project's, with the working directory as the project's root."""
    package = module.partition(".")[0]
    return package in _cached_own_packages(os.getcwd()) or is_project_module(module)


@cache
def _cached_own_packages(folder: str) -> Collection[str]:
    return own_packages(Path(folder))
