"""Making a new interpreter's globals agree with those of the claim's process.

A fixture may set `model.RATE = 0.5` by plain assignment, which leaves no trace. The claim's process
can't tell that value from one that the import gave. Only a process that has just imported the
module can.

So the claim's process sends a digest of each global that the experiment reads, and the values too.
The new interpreter compares the digests with those of its own globals, and takes the sent value
wherever they differ. A value may be too large or impossible to pickle. For most globals, the repeat
then shows whether the difference matters. The others are *required*: no trial runs if they differ.

Another machine is sent no values, since a global such as a path may rightly differ there.
"""

import importlib
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

from pytest_claims.trials.backends.interface import Unavailable
from pytest_claims.trials.backends.pickling import MAX_BYTES_OF_A_GLOBAL, Pickling, load_each
from pytest_claims.trials.cache.keys import KeyedExperiment, KeyMaker
from pytest_claims.trials.fingerprints.fingerprint import Fingerprint
from pytest_claims.trials.fingerprints.names import (
    GlobalName,
    importable_name,
    is_patch,
    look_up_global,
    project_members,
)
from pytest_claims.trials.fingerprints.project import CannotIdentify, project_modules
from pytest_claims.trials.reimport.sent_patches import SentPatch


@dataclass(frozen=True)
class ExpectedGlobals:
    """The globals that an experiment reads, as the claim's process has them.

    Attributes:
        digests: The digest of each global.
        pickled_values: A pickled dict with a `_SentValue` or a `_SentClass` for each global that
            can be sent. It is None for another machine.
        required: The globals that must have these digests in the interpreter, or no trial may run.
        project_modules: The names of the project's modules. The interpreter must count the same
            modules as the project's, or it would get other digests for equal values.
        reads_in_full: Whether the digests cover all of each global, however large it is.
    """

    digests: dict[GlobalName, str]
    pickled_values: bytes | None
    required: frozenset[GlobalName]
    project_modules: frozenset[str]
    reads_in_full: bool

    def import_and_match(self, stand_ins: Mapping[str, ModuleType]) -> None:
        """In the new interpreter: import the globals' modules, and correct the globals that differ.

        If the import makes `model.RATE` 0.1 and the claim's process has 0.5, it is set to 0.5.
        Raise `Unavailable` if a required global still differs afterwards. `stand_ins` are the
        modules that take the place of test files.
        """
        if self.pickled_values:
            self._adopt_sent_values(self.pickled_values, stand_ins)
        still_differing = self._import_and_find_differing(self.required)
        if still_differing:
            dotted_name = ".".join(still_differing[0])
            raise Unavailable(f"{dotted_name} has been changed since it was imported")

    def _adopt_sent_values(self, pickled: bytes, stand_ins: Mapping[str, ModuleType]) -> None:
        """Give each global that differs here the value that was sent for it, if one was."""
        differing = self._import_and_find_differing(self.digests)
        if not differing:
            return
        sent_values = next(load_each(pickled, stand_ins))  # The pickle holds just one dict.
        for global_name in differing:
            if global_name in sent_values:
                sent_values[global_name].assign_to(global_name)

    def _import_and_find_differing(self, global_names: Collection[GlobalName]) -> list[GlobalName]:
        """Import these globals' modules, and list the globals that lack the expected digest."""
        fingerprint = Fingerprint(lambda module: module in self.project_modules, self.reads_in_full)
        differing = [
            name
            for name in global_names
            if _import_and_digest(name, fingerprint) != self.digests[name]
        ]
        return sorted(differing)


def _import_and_digest(global_name: GlobalName, fingerprint: Fingerprint) -> str | None:
    """Import a global's module, and return the global's digest here, or None if it has none."""
    module, _ = global_name
    importlib.import_module(module)
    try:
        return fingerprint.digest_global(global_name, look_up_global(global_name))
    except CannotIdentify:
        return None


@dataclass(frozen=True)
class _SentValue:
    """The value of a global, which replaces the new interpreter's own."""

    value: Any

    def assign_to(self, global_name: GlobalName) -> None:
        """Set the named global of this process to the sent value."""
        module, dotted_name = global_name
        holder_name, _, name = dotted_name.rpartition(".")
        # "Model.rate" is set on the class `Model`, and a plain "RATE" on the module itself.
        holder = look_up_global((module, holder_name)) if holder_name else sys.modules.get(module)
        _set_if_possible(holder, name, self.value)


@dataclass(frozen=True)
class _SentClass:
    """The members of a class that is a global.

    They are set on the new interpreter's class. That class is not replaced, since it may have
    instances already.
    """

    members: dict[str, Any]

    def assign_to(self, global_name: GlobalName) -> None:
        """Set each member on the class that this process has under that name."""
        cls = look_up_global(global_name)
        for name, member in self.members.items():
            _set_if_possible(cls, name, member)


def _set_if_possible(holder: Any, name: str, value: Any) -> None:
    """Set an attribute, unless it is read-only, as an enum's members are in every process."""
    with suppress(AttributeError, TypeError):
        setattr(holder, name, value)


def describe_globals(
    keyed: KeyedExperiment,
    keys: KeyMaker,
    pickling: Pickling,
    patches: list[SentPatch],
    *,
    is_remote: bool,
) -> ExpectedGlobals:
    """In the claim's process: collect the digests and values of the globals that trials rely on.

    Those are the globals that the experiment's code reads, and those that its pickle refers to by
    name. `pickling` knows the second kind only once it has pickled the experiment, so that must
    come first. `patches` are the patches that the new interpreter is going to make. `is_remote`
    says that the interpreter is on another machine.
    """
    patched = _patched_globals_that_may_differ(patches, is_remote=is_remote)
    values = _globals_to_compare(keyed, keys, pickling, replaced_by_patches=patched.replaced)
    digests = _digests_of(values, keyed, Fingerprint(keys.is_project, keys.exact))
    pickled_values = None if is_remote else _pickle_values(values, keys, pickling)
    required = {name for name, value in values.items() if _is_required(name, value, keys)}
    return ExpectedGlobals(
        digests=digests,
        pickled_values=pickled_values,
        required=frozenset(required - patched.partly_changed),
        project_modules=_project_module_names(keyed, keys, pickling),
        reads_in_full=keys.exact,
    )


def _digests_of(
    values: dict[GlobalName, Any], keyed: KeyedExperiment, fingerprint: Fingerprint
) -> dict[GlobalName, str]:
    """Return each global's digest. One that was made for the experiment's key is not made again."""
    return {
        name: keyed.global_digests.get(name) or fingerprint.digest_global(name, value)
        for name, value in values.items()
    }


class _PatchedGlobals(NamedTuple):
    """The globals that patches affect.

    Attributes:
        replaced: Those that a patch replaces as a whole, as `patch("model.RATE", 0.5)` does. They
            need not be compared at all.
        partly_changed: Those with a patch inside, as `Model` is after `patch("model.Model.fit")`.
            They are compared and sent for the sake of their other members, but are never required.
    """

    replaced: set[GlobalName]
    partly_changed: set[GlobalName]


def _patched_globals_that_may_differ(
    patches: list[SentPatch], *, is_remote: bool
) -> _PatchedGlobals:
    """Collect the globals that are allowed to differ in the interpreter because they are patched.

    The interpreter compares its globals before it has made all the patches, so a patched global
    may still have its original value then.
    """
    if is_remote:
        # On a Dask worker, patched globals are compared like any other. So an experiment that reads
        # one is found to differ, and is left to this machine.
        return _PatchedGlobals(replaced=set(), partly_changed=set())
    replaced: set[GlobalName] = set()
    partly_changed: set[GlobalName] = set()
    for patch in patches:
        replaced |= patch.replaced_globals
        partly_changed |= patch.partly_changed_globals  # such as a class with one patched method
    return _PatchedGlobals(replaced, partly_changed)


def _project_module_names(
    keyed: KeyedExperiment, keys: KeyMaker, pickling: Pickling
) -> frozenset[str]:
    """Name the project's modules that are loaded, reached by the experiment, or sent by value."""
    reached = filter(keys.is_project, keyed.reached_modules)
    return frozenset([*project_modules(), *reached, *pickling.modules_by_value])


def _globals_to_compare(
    keyed: KeyedExperiment, keys: KeyMaker, pickling: Pickling, replaced_by_patches: set[GlobalName]
) -> dict[GlobalName, Any]:
    """Return the values of the globals that the experiment reads or that its pickle refers to.

    Three kinds are left out:

    - Those in `replaced_by_patches`, which get their values from the patches.
    - A test file's globals, which are pickled with the experiment.
    - Those that earlier trials in this process have changed, which is not the claim's set-up.
    """
    sent_by_name = {name: look_up_global(name) for name in pickling.globals_sent_by_name}
    changed_by_trials = keys.globals_left_by_trials(keyed)
    left_out = replaced_by_patches | changed_by_trials
    values = {}
    for global_name, value in (keyed.global_values | sent_by_name).items():
        module, _ = global_name
        if module not in pickling.modules_by_value and global_name not in left_out:
            values[global_name] = value
    return values


def _is_required(global_name: GlobalName, value: Any, keys: KeyMaker) -> bool:
    """Say whether no trial may run if this global differs in the new interpreter.

    A patched global is required, since without its patch a trial would make the real call. Any
    other is required only if no repeat would notice the difference.
    """
    # Keys are made exact in just the runs whose repeat is turned off or runs on a cluster.
    no_repeat_would_notice = keys.exact
    return no_repeat_would_notice or _is_patched(global_name, value, keys)


def _is_patched(global_name: GlobalName, value: Any, keys: KeyMaker) -> bool:
    """Say whether a global that is being compared holds a patch."""
    module, _ = global_name
    if not keys.is_project(module):
        return True  # A library's global is compared only if it has been patched.
    is_mock_or_project_function = is_patch(value, keys.is_project)
    # `def ask` in the module `llm` is no patch of `llm.ask`, but `llm.ask = fake_ask` is one.
    return is_mock_or_project_function and importable_name(value) != global_name


def _pickle_values(values: dict[GlobalName, Any], keys: KeyMaker, pickling: Pickling) -> bytes:
    """Pickle a dict from the name of each global to its `_SentValue` or `_SentClass`.

    A global that can't be sent is left out. So is a library's global: it is among `values` only if
    it is patched, and the patch brings its value.
    """
    sent: dict[GlobalName, _SentValue | _SentClass] = {}
    for global_name, value in values.items():
        module, _ = global_name
        if keys.is_project(module):
            sendable = _sendable_form(global_name, value, keys, pickling)
            if sendable is not None:
                sent[global_name] = sendable
    # Send copies. Sent by name, `model.CONFIG` would only be set to the interpreter's own
    # `model.CONFIG`, which is the very value that has to be corrected.
    return pickling.dumps(sent, use_addresses=False)


def _sendable_form(
    global_name: GlobalName, value: Any, keys: KeyMaker, pickling: Pickling
) -> _SentValue | _SentClass | None:
    """Return what to send for one global, or None to send nothing.

    A global that a `class` statement has made is sent as its members. One that a `def` has made is
    not sent, since the import gives the same function. Any other is sent whole, if it can be.
    """
    # This is true of `model.Net` after `class Net`, and false of `model.DEFAULT` after
    # `DEFAULT = Net`, which is sent like any other value.
    is_defined_under_this_name = callable(value) and importable_name(value) == global_name
    if is_defined_under_this_name and isinstance(value, type):
        members = project_members(value, keys.is_project).items()
        return _SentClass({name: member for name, member in members if _can_send(member, pickling)})
    if is_defined_under_this_name:
        return None
    return _SentValue(value) if _can_send(value, pickling) else None


def _can_send(value: Any, pickling: Pickling) -> bool:
    """Say whether a value can be pickled within the size that is allowed for a global."""
    try:
        pickling.dumps(value, use_addresses=False, max_bytes=MAX_BYTES_OF_A_GLOBAL)
    except Exception:
        return False
    return True
