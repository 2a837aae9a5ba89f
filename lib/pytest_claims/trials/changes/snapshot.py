"""Notes what an experiment reads when `trial` is called, and later names what has changed.

The experiment runs only when a check needs it. If a global has been set again by then, or a file
written again, it is no longer the experiment that its author wrote down, and two sides that were
meant to differ get the same value. `sections` says until when a change counts.

Some changes are mostly innocent: a new environment variable, a setting of torch, or a file that is
only named by a string. Those are refused only if they came between the two sides of one check.

Variables are found by their names in the code, so one that is reached by `getattr` or `globals()`
is missed.
"""

import os
from collections.abc import Collection, Iterable
from functools import cache
from itertools import count
from pathlib import Path
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from pytest_claims.trials.changes import sections
from pytest_claims.trials.changes.held_files import HeldFiles
from pytest_claims.trials.changes.held_values import QUICK, HeldValue, Limits
from pytest_claims.trials.changes.sections import ClaimSection, CodeSection
from pytest_claims.trials.changes.variables import (
    UNSET,
    SharedWatches,
    Variable,
    Watch,
    defaults_of,
    globals_read,
    undefined_names,
    variables_of_argument,
)
from pytest_claims.trials.fingerprints.fingerprint import ATOMIC_TYPES
from pytest_claims.trials.fingerprints.names import names_used
from pytest_claims.trials.fingerprints.project import is_project_module, own_packages
from pytest_claims.trials.system import process_settings

# Arguments are searched for functions and paths, and not for changes, since each trial has a copy.
_SEARCH = Limits(width=1000, total=5000)
_MAX_PATH_LENGTH = 260

_numbers = count()


class _Shared:
    """What the snapshots of one stretch have in common, so that hundreds of them stay cheap."""

    def __init__(self) -> None:
        self.watches = SharedWatches()
        self.files: dict[str, HeldFiles] = {}  # the latest of each path
        self.changed_files: dict[HeldFiles, list[str]] = {}  # as the stretch ends
        self.changed_watches: dict[tuple[Watch, frozenset[str]], bool] = {}


_shared: WeakKeyDictionary[CodeSection, _Shared] = WeakKeyDictionary()


class Snapshot:
    """What one experiment read at the call of `trial`. Changes are named by labels and paths."""

    def __init__(self, arguments: list[Any], stretch: CodeSection) -> None:
        self.stretch = stretch
        self.number = next(_numbers)
        self.has_been_checked = False
        self._is_in_claim = isinstance(stretch, ClaimSection)
        self._is_project = getattr(stretch, "is_project", _is_project_before_any_claim)
        self._settled: list[str] = []

        self._watches: dict[tuple[int, str], Watch] = {}
        self._functions: set[FunctionType] = set()
        # Names that had no value yet, with their module's namespace and a copy of it as it was.
        self._undefined: list[tuple[list[str], dict[str, Any], dict[str, Any]]] = []
        given = HeldValue(arguments, self._is_project, _SEARCH, opens_code=False)
        self._strings = set(given.strings())
        self._watch_code(given.code)
        self._filled = frozenset(self._names_in_code("filled"))

        self.files = self._hold_files([*given.paths, *self._default_paths(given.code)])
        self.named_files = self._hold_files(self._paths_named())
        self._objects = self._hold_objects(arguments)
        self._environment = process_settings.variables()
        self._settings = process_settings.current()
        self._launches = type(arguments[0]).__module__.startswith("pytest_claims.")

    @classmethod
    def take(cls, arguments: list[Any]) -> "Snapshot":
        """Notes what an experiment reads. `arguments` are its function and all that it is given."""
        stretch = sections.current()
        snapshot = cls(arguments, stretch)
        stretch.members.add(snapshot)
        return snapshot

    def changed(self) -> list[str]:
        """Names what has changed within its stretch."""
        if self.stretch not in sections.running():
            return self._settled
        names = [w.variable.label for w in self._watches.values() if self._differs(w, w.now())]
        files = [file for held in self.files.values() for file in held.changed()]
        return names + files + self._other_changes()

    def settle(self) -> None:
        """Remembers what has changed by the end of its stretch, unless a check has accepted it."""
        if self.has_been_checked:
            return
        shared = self._shared()
        for watch in self._watches.values():
            question = watch, self._filled
            if question not in shared.changed_watches:
                shared.changed_watches[question] = self._differs(watch, watch.now())
            if shared.changed_watches[question]:
                self._settled.append(watch.variable.label)
        for held in self.files.values():
            if held not in shared.changed_files:
                shared.changed_files[held] = held.changed()
            self._settled += shared.changed_files[held]
        self._settled += self._other_changes()

    def differences_from(self, later: "Snapshot") -> list[str]:
        """Names what this experiment reads that was different when a later one was made."""
        is_in_one_script = self.stretch.is_in_script and later.stretch.is_in_script
        if self.stretch is not later.stretch and not is_in_one_script:
            return []  # a fixture may have patched something for both

        found = []
        theirs = later._watches | later._objects
        for identity, watch in (self._watches | self._objects).items():
            other = theirs.get(identity, watch)
            if other is not watch and self._differs(watch, other.then):
                found.append(watch.variable.label)
        their_files = later.files | later.named_files
        for path, held in (self.files | self.named_files).items():
            if their_files.get(path, held) is not held:
                found += held.changed_in(their_files[path])
        for name in self._settings.keys() & later._settings.keys():
            if self._settings[name] != later._settings[name]:
                found.append(name)
        return found + self._changed_environment(later._environment, counts_new_names=True)

    def accept_changes(self) -> None:
        """Starts afresh after trials in the claim's own process, whose changes are no author's."""
        if self.stretch.is_open or self.stretch.is_in_script:
            for identity, watch in self._watches.items():
                self._watches[identity] = Watch(watch.variable, self._is_project)
            for identity, watch in self._objects.items():
                self._objects[identity] = Watch(watch.variable, self._is_project, QUICK)

    def _differs(self, watch: Watch, later: HeldValue) -> bool:
        return watch.is_changed_in(later, self._filled)

    def _other_changes(self) -> list[str]:
        now = process_settings.variables()
        changed = self._changed_environment(now, counts_new_names=self._is_in_claim)
        return changed + self._changed_behind_new_names()

    def _changed_environment(self, later: dict[str, str], counts_new_names: bool) -> list[str]:
        found = []
        for name in process_settings.changes(self._environment, later):
            is_new = name not in self._environment
            if is_new and not counts_new_names:
                continue
            # The code of a command is out of sight, so it may read any variable.
            if self._mentions(name) or (self._launches and not is_new):
                found.append(f"${name}")
        return found

    def _mentions(self, variable: str) -> bool:
        """Tells whether a variable's name, or a prefix such as "APP_", is among its strings."""
        strings = self._strings | self._names_in_code("strings")
        for watch in self._watches.values():
            strings.update(watch.then.strings())
        prefixes = tuple(text for text in strings if text.isupper() and text.endswith("_"))
        return variable in strings or variable.startswith(prefixes)

    def _names_in_code(self, kind: str) -> set[str]:
        used = (names_used(function.__code__) for function in self._functions)
        return {name for names in used for name in getattr(names, kind)}

    def _shared(self) -> _Shared:
        return _shared.setdefault(self.stretch, _Shared())

    def _watch_code(self, given: list[Any]) -> None:
        """Watches every variable that these functions and classes lead to."""
        waiting: list[Variable] = []
        for code in given:
            waiting += variables_of_argument(code, self._is_project)
        waiting += self._globals_read(given, self._functions)
        while waiting:
            variable = waiting.pop()
            if variable.identity not in self._watches and variable.get() is not UNSET:
                watch = self._watch(variable)
                self._watches[variable.identity] = watch
                waiting += self._globals_read(watch.then.code, self._functions)
        for function in self._functions:
            self._note_undefined_names(function)

    def _globals_read(self, code: list[Any], known: set[FunctionType]) -> list[Variable]:
        """Lists the globals of the project's functions that are not `known`, and adds those."""
        variables: list[Variable] = []
        for function in code:
            if type(function) is not FunctionType or function in known:
                continue
            if self._is_project(str(function.__globals__.get("__name__"))):
                known.add(function)
                # During an import, to import another module early could change what it finds.
                variables += globals_read(function, self._is_project, self._is_in_claim)
        return variables

    def _watch(self, variable: Variable) -> Watch:
        if (
            self._is_in_claim
        ):  # a check may come between two trials, so nothing can wait for the end
            return Watch(variable, self._is_project)
        return self._shared().watches.watch(variable, self._is_project)

    def _note_undefined_names(self, function: FunctionType) -> None:
        namespace = function.__globals__
        names = undefined_names(function)
        if names:
            self._undefined.append((names, namespace, dict(namespace)))

    def _changed_behind_new_names(self) -> list[str]:
        """Names the globals that have been set again, and that a function defined since reads."""
        found = []
        for names, namespace, then in self._undefined:
            waiting = [Variable.in_namespace(namespace, name) for name in names]
            seen = set(self._watches)
            functions = set(self._functions)
            while waiting:
                variable = waiting.pop()
                if variable.identity in seen:
                    continue
                seen.add(variable.identity)
                now = HeldValue(variable.get(), self._is_project, QUICK)
                waiting += self._globals_read(now.code, functions)
                holder, name = variable.identity
                old = then.get(name) if holder == id(namespace) else None
                if old is not None and old is not now.value and now.again(old).is_changed_in(now):
                    found.append(variable.label)
        return found

    def _default_paths(self, given: list[Any]) -> list[Path]:
        functions = [code for code in given if type(code) is FunctionType]
        defaults = [value for function in functions for value in defaults_of(function)]
        return [value for value in defaults if isinstance(value, Path)]

    def _paths_named(self) -> list[str | Path]:
        """Lists the files that a string among its arguments names, or a Path that it reads."""
        names: list[str | Path] = [text for text in self._strings if _may_name_a_file(text)]
        for watch in self._watches.values():
            names += watch.then.paths[: QUICK.width]
        return [name for name in names if os.path.isfile(name)]

    def _hold_files(self, paths: Iterable[str | Path]) -> dict[str, HeldFiles]:
        latest = {} if self._is_in_claim else self._shared().files
        found = {}
        for path in set(map(os.path.abspath, paths)):
            held = HeldFiles(path)
            if path not in latest or not held.begins_like(latest[path]):
                held.note_the_rest()
                latest[path] = held
            found[path] = latest[path]
        return found

    def _hold_objects(self, arguments: list[Any]) -> dict[tuple[int, str], Watch]:
        """Watches the arguments that could not be copied, such as a client, for the other side."""
        watches = {}
        for argument in arguments:
            if _may_be_shared(argument):
                variable = Variable.of_object(
                    argument, f"the {type(argument).__name__} it is given"
                )
                watches[variable.identity] = Watch(variable, self._is_project, QUICK)
        return watches


def _may_name_a_file(text: str) -> bool:
    return len(text) < _MAX_PATH_LENGTH and "." in text and text.isprintable()


def _may_be_shared(argument: Any) -> bool:
    return type(argument) not in ATOMIC_TYPES and not isinstance(
        argument, FunctionType | type | Path
    )


def _is_project_before_any_claim(module: str) -> bool:
    return module.partition(".")[0] in _own_packages(os.getcwd()) or is_project_module(module)


@cache
def _own_packages(folder: str) -> Collection[str]:
    return own_packages(Path(folder))
