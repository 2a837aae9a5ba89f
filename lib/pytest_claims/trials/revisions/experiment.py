"""An experiment at a revision, as something that a new interpreter can load."""

import atexit
import io
import operator
import os
import pickle
import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle

from pytest_claims.digest import sha
from pytest_claims.errors import ClaimError
from pytest_claims.trials.cache.keys import KeyMaker
from pytest_claims.trials.experiments.experiment import Experiment, Launcher
from pytest_claims.trials.fingerprints.contents import state_of
from pytest_claims.trials.fingerprints.names import home_of
from pytest_claims.trials.fingerprints.project import is_test_file, module_file
from pytest_claims.trials.revisions import git
from pytest_claims.trials.revisions.arguments import is_path, is_top_level, original_of
from pytest_claims.trials.revisions.caches import may_be_cached, may_keep_a_cache
from pytest_claims.trials.revisions.edits import Edits
from pytest_claims.trials.revisions.installed import Installed, installed_packages
from pytest_claims.trials.revisions.loader import Layout, load_in_copy, unplaced
from pytest_claims.trials.revisions.patches import Globals, PatchFinder
from pytest_claims.trials.system.temporary import TemporaryFolder, using_the_disk

_checkouts: dict[tuple[str, str], TemporaryFolder] = {}  # by repository and commit


@atexit.register
def close_checkouts() -> None:
    while _checkouts:
        _checkouts.popitem()[1].remove()


@dataclass(frozen=True)
class RevisionCall:
    """A pickled experiment, and the commit whose code it is to run. All of it is in the key."""

    commit: str
    pickled: bytes
    layout: Layout
    test_files_digest: str  # since today's test files may stand in for the revision's
    patched: Globals
    keeps_a_cache: bool  # whether its code may save a result, and load it the next time
    todays_paths: tuple[str, ...]  # those that `same` asks to be read from the checkout

    def may_be_a_cache(self, path: str) -> bool:
        """Say whether a file that the revision has read may be the work of today's code."""
        file = Path(path)
        if not file.is_relative_to(self.layout.top):
            return False
        if any(file.is_relative_to(meant) for meant in self.todays_paths):
            return False
        return may_be_cached(file.relative_to(self.layout.top), self.keeps_a_cache)

    def prepared(self) -> "RevisionCall":
        """With a copy of the commit's files on this machine."""
        if (name := (self.layout.top, self.commit)) not in _checkouts:
            folder = TemporaryFolder()
            try:
                with using_the_disk():
                    git.export(*name, folder.path)
            except BaseException:
                folder.remove()
                raise
            _checkouts[name] = folder
        return replace(self, layout=replace(self.layout, copy=str(_checkouts[name].path)))

    def load(self) -> tuple[Experiment, dict[str, ModuleType]]:
        experiment = load_in_copy(self.layout, self.pickled)
        self.patched.refuse_if_lacking()
        return experiment, {}


class RevisionResolver:
    """Turns an experiment that names a revision into a call of that commit's code."""

    def __init__(self, root: str, keys: KeyMaker, test_patterns: list[str]) -> None:
        self._root, self._keys, self._patterns = root, keys, test_patterns
        self._patches = PatchFinder(keys, test_patterns)
        self._found: dict[str, tuple[str, str]] = {}  # so that a branch can't move in mid-run
        self._installed: dict[str, Installed] = {}

    def resolve(
        self, experiment: Experiment, revision: str, functions: Collection[Any]
    ) -> RevisionCall:
        """`functions` are those that the check applies to the experiment's results."""
        if revision not in self._found:
            self._found[revision] = git.find(self._root, revision)
        top, commit = self._found[revision]
        if commit not in self._installed:
            self._installed[commit] = installed_packages(top, git.tracked(top, commit))
        installed = self._installed[commit]
        if installed.unplaced and isinstance(experiment.fn, Launcher):
            raise unplaced(installed.unplaced[0])  # what a script imports can't be watched
        todays_paths = _todays_paths(experiment)
        pickled, modules = _by_name(experiment, top, todays_paths)
        files = {name: module_file(name) or "" for name in sorted(modules)}
        tests = {name: file for name, file in files.items() if is_test_file(file, self._patterns)}
        version = sha([state_of(file) for file in tests.values()])
        layout = Layout(top, "", self._root, os.getcwd(), tests, installed)
        today = self._keys.keyed(replace(experiment, revision=None))
        _refuse_edited(experiment, functions, Edits(top, commit, self._keys.is_project))
        return RevisionCall(
            commit,
            pickled,
            layout,
            version,
            patched=self._patches.patches(today),
            keeps_a_cache=may_keep_a_cache(today.reached.values()),
            todays_paths=tuple(map(os.path.realpath, todays_paths.values())),
        )

    def note_on_equal_sides(self, revision: str) -> str:
        """What a reader needs in order to see whether the change was tested at all."""
        files = git.changed_since(*self._found[revision])
        if not files:
            return f"No tracked file differs from {revision}."
        more = f" and {len(files) - 8} more" if len(files) > 8 else ""
        listed = ", ".join(files[:8])
        return f"These files differ from {revision}, and changed no result: {listed}{more}."


def _refuse_edited(experiment: Experiment, functions: Collection[Any], edits: Edits) -> None:
    """Refuse an edit to code that can't be what the gate's author means it to be on both sides."""
    edited = edits.first_used_by(functions)
    if edited:
        raise ClaimError(
            f"The function given to map or combine uses {edited}, which differs from "
            f"{experiment.revision}. Both sides would get today's, so {experiment.text} would not "
            "test that change. Build it inside the experiment."
        )
    for name, value in experiment.kwargs.items():
        if name not in experiment.same or not is_top_level(value):
            continue
        edited = edits.first_used_by([value])
        if edited:
            raise ClaimError(
                f"same= asks for today's `{name}` on both sides of {experiment.text}, but "
                f"{edited} differs from {experiment.revision}, and each side runs its own "
                f"functions and classes. Make that edit in a change of its own, or leave `{name}` "
                "out of same= to let each side use its own."
            )


def _todays_paths(experiment: Experiment) -> dict[str, Any]:
    """Return the arguments in `same` that are paths, as full paths into today's checkout."""
    return {
        name: type(value)(os.path.abspath(value))
        for name, value in experiment.kwargs.items()
        if name in experiment.same and is_path(value)
    }


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles so that the revision's own functions, classes and files take the place of today's.

    What has no name to be looked up by, such as a lambda in `same`, travels by value.
    """

    def __init__(self, file: io.BytesIO, top: str, todays_paths: Collection[Any]) -> None:
        super().__init__(file)
        self._top, self._todays_paths = top, todays_paths
        self.modules: set[str] = set()  # those in which something is to be looked up

    def reducer_override(self, value: Any) -> Any:
        if not callable(value):
            return super().reducer_override(value)
        original = original_of(value)
        if original is not value:
            return operator.getitem, ([original], 0)  # which unpickles as the original does
        home = home_of(value)
        if home is None:
            return super().reducer_override(value)
        module, name = home
        self.modules.add(module)
        # Also for a function that a decorator has made an object, whose state would be today's.
        return NotImplemented if isinstance(value, type) else name

    def persistent_id(self, value: Any) -> bytes | None:
        """Mark a path into the checkout, after a byte that says whether it is a `Path`."""
        text = str(value) if isinstance(value, Path) or type(value) is str else ""
        if not (os.path.isabs(text) and text.isprintable() and text != sys.executable):
            return None
        if any(value is path for path in self._todays_paths):
            return None
        if Path(os.path.realpath(text)).is_relative_to(self._top):
            return bytes([isinstance(value, Path)]) + os.fsencode(text)
        return None


def _by_name(
    experiment: Experiment, top: str, todays_paths: dict[str, Any]
) -> tuple[bytes, set[str]]:
    """Pickle the experiment for the revision. Also return the modules that the pickle names."""
    buffer = io.BytesIO()
    pickler = _Pickler(buffer, top, todays_paths.values())
    try:
        if not is_top_level(_code_behind(experiment.fn)):
            raise pickle.PicklingError("it is a lambda, or is defined inside a function")
        # `same` has done its work, and the order of a set would change the key from run to run.
        sent = replace(experiment, kwargs=experiment.kwargs | todays_paths, same=frozenset())
        pickler.dump(sent)
        if "__main__" in pickler.modules:
            raise pickle.PicklingError("it is defined in the running script or notebook")
    except Exception as error:
        raise ClaimError(
            f"{experiment.text} can't be looked up at that revision: {error}. Define it, and the "
            "functions and classes in its arguments, at the top level of a module or test file. "
            "Build inside the experiment whatever can't be pickled."
        ) from None
    return buffer.getvalue(), pickler.modules


def _code_behind(function: Any) -> Any:
    """Return the function or class that the revision has to supply for this callable."""
    if isinstance(function, partial):
        return _code_behind(function.func)
    if isinstance(function, MethodType):
        return _code_behind(function.__self__)
    if isinstance(function, FunctionType | type) or is_top_level(function):
        return function
    return type(function)
