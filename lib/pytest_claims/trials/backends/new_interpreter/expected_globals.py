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
        required: The globals that have to agree, or no trial may run.
        project_modules: The names of the project's modules, which a fingerprint has to know.
        reads_in_full: Whether the digests cover all of each global, however large it is.
    """

    digests: dict[GlobalName, str]
    pickled_values: bytes | None
    required: frozenset[GlobalName]
    project_modules: frozenset[str]
    reads_in_full: bool

    def establish(self, stand_ins: Mapping[str, ModuleType]) -> None:
        """In the new interpreter: import the globals' modules, and set the globals that differ.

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
        sent_values = next(load_each(pickled, stand_ins))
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
        """Set the global. With a name such as "Model.rate", that is an attribute of a class."""
        module, dotted_name = global_name
        holder_name, _, name = dotted_name.rpartition(".")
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
    """In the claim's process: describe the globals that an experiment reads.

    `pickling` must have pickled the experiment already. That pickle refers to some globals by name,
    in place of a copy, and those globals have to agree too. `patches` are the patches that the new
    interpreter is going to make. `is_remote` says that it is on another machine.
    """
    # The interpreter compares its globals before all the patches are in force, so patched ones may
    # differ. Another machine gets no such excuse, so an experiment that reads one won't run there.
    patched = _globals_patched_by([] if is_remote else patches)
    values = _globals_to_compare(keyed, keys, pickling, excluded=patched.replaced)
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
        replaced: Those that a patch replaces as a whole. They need not be compared at all.
        partly_changed: Those in which it replaces a part, such as a method. They are still compared
            and sent, for the sake of their other parts, but are never required.
    """

    replaced: set[GlobalName]
    partly_changed: set[GlobalName]


def _globals_patched_by(patches: list[SentPatch]) -> _PatchedGlobals:
    """Collect the globals that these patches replace, wholly or in part."""
    replaced: set[GlobalName] = set()
    partly_changed: set[GlobalName] = set()
    for patch in patches:
        replaced |= patch.replaced_globals
        partly_changed |= patch.changed_globals
    return _PatchedGlobals(replaced, partly_changed)


def _project_module_names(
    keyed: KeyedExperiment, keys: KeyMaker, pickling: Pickling
) -> frozenset[str]:
    """Name the project's modules that are loaded, reached by the experiment, or sent by value."""
    reached = filter(keys.is_project, keyed.reached_modules)
    return frozenset([*project_modules(), *reached, *pickling.modules_by_value])


def _globals_to_compare(
    keyed: KeyedExperiment, keys: KeyMaker, pickling: Pickling, excluded: set[GlobalName]
) -> dict[GlobalName, Any]:
    """Return the values of the globals that the experiment reads or that its pickle refers to.

    Three kinds are left out: the `excluded` ones; a test file's globals, which are pickled with the
    experiment; and globals that earlier trials in this process have changed, which are no part of
    the claim's set-up.
    """
    sent_by_name = {name: look_up_global(name) for name in pickling.globals_sent_by_name}
    left_out = excluded | keys.globals_left_by_trials(keyed)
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
    no_repeat_would_notice = keys.exact  # The repeat is off, or runs on a cluster.
    return no_repeat_would_notice or _is_patched(global_name, value, keys)


def _is_patched(global_name: GlobalName, value: Any, keys: KeyMaker) -> bool:
    """Say whether a global that is being compared holds a patch."""
    module, _ = global_name
    if not keys.is_project(module):
        return True  # A library's global is compared only if it has been patched.
    # A mock is a patch. So is a function of the project that was defined under another name.
    return is_patch(value, keys.is_project) and importable_name(value) != global_name


def _pickle_values(values: dict[GlobalName, Any], keys: KeyMaker, pickling: Pickling) -> bytes:
    """Pickle a dict with what to send for each of the project's globals that can be sent.

    A library's global is left out. It is among `values` only if it is patched, and patches are sent
    apart from the globals.
    """
    sent: dict[GlobalName, _SentValue | _SentClass] = {}
    for global_name, value in values.items():
        module, _ = global_name
        if keys.is_project(module):
            sendable = _sendable_form(global_name, value, keys, pickling)
            if sendable is not None:
                sent[global_name] = sendable
    # With addresses, each value would be sent as a mere reference to the global that it is to set.
    return pickling.dumps(sent, use_addresses=False)


def _sendable_form(
    global_name: GlobalName, value: Any, keys: KeyMaker, pickling: Pickling
) -> _SentValue | _SentClass | None:
    """Return what to send for one global, or None to send nothing.

    A global that a `class` statement has made is sent as its members. One that a `def` has made is
    not sent, since the import gives the same function. Any other is sent whole, if it can be.
    """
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
