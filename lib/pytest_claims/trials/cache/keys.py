"""Gives each experiment a key, which decides whose trials it may borrow.

The problem. Many claims run the same experiment, often in different workers, and its trials should
be computed once. But to borrow a trial from a set-up that differs would give a wrong verdict.

The approach. When a check begins, the key is made of all that the results are known to depend on:
the function and its arguments, the project's code and globals that those reach, what the project's
caches hold, and the settings of the process that a fixture may have changed. An experiment that
can't be identified with certainty, such as a lambda, gets a random key, and so shares nothing.

The limits. A key is made before any trial runs, so it can't know which files a trial will open:
`dependencies` covers those. It also misses whatever a fingerprint misses, and for that reason the
repeat confirms a borrowed result.
"""

import os
import warnings
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import Parameter
from typing import Any, NamedTuple

from pytest_claims.digest import sha
from pytest_claims.trials.cache.warm_caches import CacheContents, CacheReader
from pytest_claims.trials.experiments.draws import Draw, Draws, SingleSeeds
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.experiments.revision_program import RevisionProgram
from pytest_claims.trials.experiments.signatures import signature_of
from pytest_claims.trials.fingerprints.fingerprint import Fingerprint, find_all_reached_by
from pytest_claims.trials.fingerprints.names import GlobalName, look_up_global
from pytest_claims.trials.fingerprints.project import CannotIdentify, is_project_module
from pytest_claims.trials.system import process_settings

KEY_LENGTH = 32  # in hexadecimal digits. A key is a part of the name of a file.


@dataclass(frozen=True, eq=False)
class KeyedExperiment:
    """An experiment, with its key and all that was learned of it as a check began.

    Attributes
    ----------
    digest
        A digest of its code, arguments and set-up. It recognises the same experiment in another
        check or run, even if the two share no trials.
    key
        The name under which its trials are stored and borrowed. A shared key is made from `digest`
        and from what the caches hold. A private key is random.
    why_unshared
        Why its key is private, as a clause that follows "because". None if the key is shared.
    changed_settings
        The names of the settings of the process that the set-up has changed, such as "$HOME".
    call_digests
        The digest of each argument by its name, and that of the function under the name "". It is
        empty if the call can't be digested.
    global_digests, global_values
        The digest and the value of each global that its code and arguments reach.
    reached_modules
        The names of the modules that they reach.
    reached_strings, reached_floats
        The constants that they reach, up to a limit. The strings are those that may name a file.
        The floats serve to notice a result that was typed in by hand.
    draws
        Gives the draw for each seed, or for each index of an example.
    revision_call
        What a new interpreter needs to run it at a revision. None for today's code.
    caches
        What the `functools` caches that it reaches hold.
    has_connections
        Whether it reaches a connection to SQLite that is already open.
    """

    experiment: Experiment
    digest: str
    key: str
    why_unshared: str | None = None
    changed_settings: Collection[str] = ()
    call_digests: dict[str, str] = field(default_factory=dict)
    global_digests: dict[GlobalName, str] = field(default_factory=dict)
    global_values: dict[GlobalName, Any] = field(default_factory=dict)
    reached_modules: Collection[str] = ()
    reached_strings: Collection[str] = ()
    reached_floats: Collection[float] = ()
    draws: Draws = field(default_factory=SingleSeeds)
    revision_call: RevisionProgram | None = None
    caches: CacheContents = field(default_factory=CacheContents)
    has_connections: bool = False

    @property
    def is_shared(self) -> bool:
        """Whether other claims can arrive at the same key, and so share its trials."""
        return self.why_unshared is None

    @property
    def is_on_examples(self) -> bool:
        """Whether its trials run on the examples of `sampled_from`."""
        return self.experiment.examples is not None

    def trial_name(self, draw: Draw) -> str:
        """Return the name under which the store keeps its trial on this draw."""
        return f"{self.key}-{draw.name}"

    def with_private_key(self, reason: str) -> "KeyedExperiment":
        """Return a copy with a random key, which neither borrows trials nor lends any."""
        return replace(self, key=_random_key(), why_unshared=reason)


class _CallDigests(NamedTuple):
    """The digests of an experiment's call, and the fingerprint that has made them."""

    function: str
    arguments: dict[str, str]  # by name
    fingerprint: Fingerprint


class _ChangeByTrials(NamedTuple):
    """A change that trials in the claim's own process have made to one global."""

    digest: str  # of the global's value after those trials
    is_only_by_repeats: bool  # False once a `.local()` trial, and not just a repeat, has changed it


class KeyMaker:
    """Makes the keys of all the experiments of one process.

    It also remembers what trials have changed in this process, so that a later check can tell those
    changes from its claim's set-up. Two kinds of trial run here: repeats, and `.local()` trials.

    Attributes
    ----------
    initial_variables, initial_folder
        The environment variables and the working directory when this was made. Whatever differs
        from them later is taken for a part of a claim's set-up.
    exact
        Whether large globals are read in full, and not only up to a limit.
    """

    def __init__(
        self,
        run_settings: object,
        own_packages: Collection[str] = (),
        exact: bool = False,
        reuse: bool = False,
    ) -> None:
        """`run_settings` are plain values that go into every key, such as the number of threads.

        `own_packages` count as the project's, wherever they are installed. With `exact`, large
        globals are read in full, since no repeat would notice what was missed. With `reuse`, large
        caches are read in full, so that their trials can be kept for later runs.
        """
        self.exact = exact
        self.initial_variables = process_settings.variables()
        self.initial_folder = os.getcwd()
        self._left_by_trials: dict[GlobalName, _ChangeByTrials] = {}
        self._run_settings = run_settings
        self._own_packages = own_packages
        self._cache_reader = CacheReader(self.is_project, reads_in_full=exact or reuse)

    def is_project(self, module: str) -> bool:
        """Say whether the module of this name is the project's own."""
        package = module.partition(".")[0]
        return package in self._own_packages or is_project_module(module)

    def key_experiment(self, experiment: Experiment) -> KeyedExperiment:
        """Give an experiment its key, from the set-up as it is now.

        The key is private if the function or an argument can't be identified with certainty.
        """
        changed_settings = self._changed_settings()
        try:
            call = self._digest_call(experiment, for_sharing=True)
        except CannotIdentify as reason:
            return self._keyed_with_private_key(experiment, changed_settings, str(reason))
        return self._keyed_from_digests(experiment, call, changed_settings)

    def note_local_trials(self, keyed: KeyedExperiment, is_repeat: bool = False) -> None:
        """Note what an experiment's trials have changed while they ran in the claim's process.

        Say that a trial has added 1 to `model.CALLS`. A later check must not take the new value for
        something that its fixtures have set. `is_repeat` says that the trials were repeats, and not
        `.local()` trials.
        """
        if keyed.experiment.snapshot is not None:
            # The snapshot would otherwise report the trials' changes as the author's.
            keyed.experiment.snapshot.accept_changes()
        with suppress(CannotIdentify):  # a cache that can't be listed has no entries to note
            self._cache_reader.note_entries_added_by_trials(keyed.caches)
        for name, digest in self._changed_globals(keyed):
            is_only_by_repeats = is_repeat and not self._was_changed_by_local_trial(name)
            self._left_by_trials[name] = _ChangeByTrials(digest, is_only_by_repeats)

    def _was_changed_by_local_trial(self, name: GlobalName) -> bool:
        change = self._left_by_trials.get(name)
        return change is not None and not change.is_only_by_repeats

    def _changed_globals(self, keyed: KeyedExperiment) -> Iterator[tuple[GlobalName, str]]:
        """Yield each global that has changed since the key was made, with its new digest."""
        for name, digest_before in keyed.global_digests.items():
            digest_now = self._current_digest(name)
            if digest_now is not None and digest_now != digest_before:
                yield name, digest_now

    def globals_left_by_trials(
        self, keyed: KeyedExperiment, *, include_repeats: bool = True
    ) -> set[GlobalName]:
        """Name the globals that an experiment reads, and whose present values come from trials.

        Such a global was changed by an earlier trial in this process, and by nobody since. With
        `include_repeats=False`, a global is left out if only repeats have changed it, and no
        `.local()` trial.
        """
        names = {
            name
            for name, change in self._left_by_trials.items()
            if keyed.global_digests.get(name) == change.digest
        }
        if include_repeats:
            return names
        return {name for name in names if self._was_changed_by_local_trial(name)}

    def is_as_trials_left_it(self, dotted_name: str) -> bool:
        """Say whether trials have changed a global such as "models.RATE", and nobody has since."""
        for name, change in self._left_by_trials.items():
            if ".".join(name) == dotted_name:  # `name` is a pair, such as ("models", "RATE").
                return self._current_digest(name) == change.digest
        return False  # No trial has changed it.

    def _current_digest(self, name: GlobalName) -> str | None:
        """Digest a global as it is now. Return None if it can't be read."""
        try:
            fingerprint = Fingerprint(self.is_project, self.exact)
            return fingerprint.digest_global(name, look_up_global(name))
        except CannotIdentify:
            return None

    def _digest_call(self, experiment: Experiment, *, for_sharing: bool) -> _CallDigests:
        """Digest an experiment's function, each of its arguments, and the globals that they reach.

        With `for_sharing`, equal digests must mean equal experiments. So a `Path` counts with the
        content of its files, and a lambda, a closure or an arbitrary object in the call raises
        CannotIdentify. Without it, those are digested as well as can be.
        """
        fingerprint = Fingerprint(self.is_project, self.exact)
        digest_of = partial(fingerprint.digest_argument, read_paths=for_sharing)
        function = digest_of(experiment.fn, strict=for_sharing)
        arguments = {}
        for name, value in _arguments_with_defaults(experiment).items():
            # Only a given argument is read strictly. A default is a part of the function's
            # definition, so even a lambda is accepted there.
            is_given = name in experiment.kwargs
            arguments[name] = digest_of(value, strict=for_sharing and is_given)
        fingerprint.digest_reached_globals()  # They are stored in `fingerprint.global_digests`.
        return _CallDigests(function, arguments, fingerprint)

    def _keyed_from_digests(
        self, experiment: Experiment, call: _CallDigests, changed_settings: dict[str, object]
    ) -> KeyedExperiment:
        """Return the keyed experiment, with a key made of its call, the settings and its caches.

        The key is private if a `functools` cache that the call reaches can't be read.
        """
        reached = call.fingerprint.found  # all that the fingerprint came across in the call
        try:
            caches = self._cache_reader.read(reached.caches.values())
            why_unshared = None
        except CannotIdentify as reason:
            caches = CacheContents()
            why_unshared = str(reason)
        digest = self._digest_with_settings(call, changed_settings)
        shared_key = _key_of([digest, sorted(caches.digests_in_key)])
        return KeyedExperiment(
            experiment,
            digest=digest,
            key=_random_key() if why_unshared else shared_key,
            why_unshared=why_unshared,
            changed_settings=list(changed_settings),
            call_digests={"": call.function, **call.arguments},
            global_digests=call.fingerprint.global_digests,
            global_values=call.fingerprint.global_values,
            reached_modules=reached.modules,
            reached_strings=reached.strings,
            reached_floats=reached.floats,
            caches=caches,
            has_connections=bool(reached.connections) or caches.has_connections,
        )

    def _digest_with_settings(self, call: _CallDigests, changed_settings: dict[str, object]) -> str:
        """Join the digests of a call and of its globals with all the settings, into one digest."""
        call_digests = [call.function, *call.arguments.items()]
        global_digests = sorted(call.fingerprint.global_digests.items())
        settings = [changed_settings, warnings_that_raise(), self._run_settings]
        return _key_of([call_digests, global_digests, settings])

    def _keyed_with_private_key(
        self, experiment: Experiment, changed_settings: dict[str, object], reason: str
    ) -> KeyedExperiment:
        """Return the keyed experiment with a random key, since it can't be identified for sure.

        Its call is digested a second time, now accepting lambdas and the like. That is not for the
        key: the backends and the repeat need to know which globals it reaches.
        """
        try:
            call = self._digest_call(experiment, for_sharing=False)
        except CannotIdentify:  # even a lenient digest fails, so its globals stay unknown
            return self._keyed_without_digests(experiment, changed_settings, reason)
        keyed = self._keyed_from_digests(experiment, call, changed_settings)
        # An unreadable cache may have made the key private already. Its reason then stays.
        return keyed.with_private_key(keyed.why_unshared or reason)

    def _keyed_without_digests(
        self, experiment: Experiment, changed_settings: dict[str, object], reason: str
    ) -> KeyedExperiment:
        """Return a keyed experiment with a random key and digest, for a call that can't be read."""
        key = _random_key()
        return KeyedExperiment(
            experiment,
            digest=key,
            key=key,
            why_unshared=reason,
            changed_settings=list(changed_settings),
            has_connections=self._reaches_connections(experiment),
        )

    def _reaches_connections(self, experiment: Experiment) -> bool:
        """Say whether an experiment reaches an open SQLite connection, as far as can be read."""
        call = [experiment.fn, experiment.kwargs]
        return bool(find_all_reached_by([call], self.is_project).found.connections)

    def _changed_settings(self) -> dict[str, object]:
        """Return the settings of this process that a fresh one would not have, by their names.

        These are environment variables, the working directory, and the settings of libraries.
        """
        variables = process_settings.changed_variables(
            self.initial_variables, process_settings.variables()
        )
        changed: dict[str, object] = {f"${name}": value for name, value in variables.items()}
        if os.getcwd() != self.initial_folder:
            changed["the working directory"] = os.getcwd()
        return changed | process_settings.not_at_default()


def warnings_that_raise() -> list[object]:
    """Return the entries of `warnings.filters` that decide which warnings become errors.

    These are all the filters up to the last "error" filter. An earlier "ignore" matters too, since
    Python applies the first filter that matches.
    """
    actions = [action for action, *_ in warnings.filters]
    error_positions = [position for position, action in enumerate(actions) if action == "error"]
    if not error_positions:
        return []
    return list(warnings.filters[: max(error_positions) + 1])


def _key_of(plain_values: list[object]) -> str:
    """Digest some plain values, to the length of a key."""
    return sha(plain_values)[:KEY_LENGTH]


def _random_key() -> str:
    return os.urandom(KEY_LENGTH // 2).hex()  # a byte is two digits


def _arguments_with_defaults(experiment: Experiment) -> dict[str, Any]:
    """Return an experiment's arguments in the signature's order, with the defaults filled in.

    For `def f(seed, lr, epochs=3)`, both `trial(f, lr=1)` and `trial(f, epochs=3, lr=1)` give
    `{"lr": 1, "epochs": 3}`, and so get the same key. Arguments for `**kwargs` come last, in the
    order in which they were given. `seed` gets no default, since each trial supplies it.
    """
    signature = signature_of(experiment.fn)
    defaults = {}
    if signature is not None:
        for name, parameter in signature.parameters.items():
            is_starred = parameter.kind in (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL)
            if name != "seed" and not is_starred:
                # A required parameter gets `Parameter.empty`, which holds its place in the order.
                defaults[name] = parameter.default
    return defaults | experiment.kwargs
