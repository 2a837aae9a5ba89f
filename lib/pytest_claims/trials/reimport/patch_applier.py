"""Making the claim's patches in a new interpreter, each at the moment at which it applies.

The claim's process imported most modules before any patch, so `from billing import ask` gave them
the real function, and no library was loaded with a mock in the place of `open`. But a module that a
test imports under a patch must get that patch again, or its import would make a real call. So each
import runs with the patches that it had the first time, and the trials run with all of them.

A *moment* is a point in the history of the claim's process, given as a number. Moment 3 is the
import of the project's third module. A patch is *due* from its `first_moment` on. A new interpreter
may import in another order, so around each import it *moves* to that module's moment, and then
back. With each move, patches are made or undone.

No module is imported for a patch's sake. It is patched if and when the experiment imports it. And a
patch's value is unpickled only once the patch is due, since unpickling may import modules.
"""

import importlib
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec
from typing import Any

from pytest_claims.trials.backends.interface import Unavailable
from pytest_claims.trials.patches.routes import Route
from pytest_claims.trials.reimport.alarm import Alarm
from pytest_claims.trials.reimport.import_hook import around_each_import
from pytest_claims.trials.reimport.moments import (
    IN_TRIALS,
    WITHOUT_PATCHES,
    ImportHistory,
    moment_for_libraries,
)
from pytest_claims.trials.reimport.remade_patch import RemadePatch
from pytest_claims.trials.reimport.sent_patches import SentPatch


class PatchApplier:
    """Keeps in force the patches that are due at the current moment, and no others.

    Call `install` before the project is imported, and `start_trials` afterwards.
    """

    def __init__(
        self, patches: list[SentPatch], values: Iterator[Any], history: ImportHistory, alarm: Alarm
    ) -> None:
        """Begin with no patch in force, and with no value unpickled.

        `patches` are sorted by their first moments. `values` is lazy and in the same order: each
        `next(values)` unpickles the value of one more patch.
        """
        self._patches = [RemadePatch(patch, alarm) for patch in patches]
        self._history = history
        self._moment: float = WITHOUT_PATCHES
        self._lock = threading.RLock()

        self._values = values
        self._awaiting_values = deque(self._patches)
        self._is_unpickling = False
        self._unpickling_failure: str | None = None

    def install(self) -> None:
        """Start to give each import the patches that it should see."""
        if self._patches:
            around_each_import(self._importing)

    def start_trials(self) -> None:
        """Put all the patches in force."""
        self._move_to(IN_TRIALS)

    def unpickle_all_values(self) -> None:
        """Unpickle even the values that are not due yet. Raise `Unavailable` if one has failed."""
        self._unpickle_values_due_at(IN_TRIALS)
        if self._unpickling_failure:
            raise Unavailable(f"the claim's patches can't be loaded ({self._unpickling_failure})")

    # Moving between moments

    @contextmanager
    def _importing(self, spec: ModuleSpec) -> Iterator[None]:
        """Put a module's patches in force for the `with` block in which the module is imported.

        If the module is a package, then afterwards import any submodule that a patch will replace.
        """
        with self._at(self._history.moment_to_import(spec, now=self._moment)):
            yield
            for patch in self._patches:
                self._import_submodule_before_its_patch(patch.sent, package=spec.name)

    def _import_submodule_before_its_patch(self, patch: SentPatch, package: str) -> None:
        """If a patch replaces a submodule of `package`, import the real submodule now.

        Say that the patch sets `billing.client`. Python also sets that attribute, when it first
        imports the submodule `billing.client`. If that import came after the patch, it would
        overwrite it.
        """
        submodule = f"{package}.{patch.name}"
        is_on_this_package = Route(package) in patch.routes
        if is_on_this_package and self._history.has_imported(submodule):
            before_the_patch = min(self._moment, patch.first_moment - 1)
            # The experiment may never need the submodule, so it need not be importable.
            with self._at(before_the_patch), suppress(ImportError):
                importlib.import_module(submodule)

    @contextmanager
    def _at(self, moment: float) -> Iterator[None]:
        """Move to a moment for a `with` block. Then move back, unless trials have started."""
        previous_moment = self._moment
        self._move_to(moment)
        try:
            yield
        finally:
            # Another thread may have started the trials meanwhile, and they need every patch.
            have_trials_started = self._moment == IN_TRIALS
            self._move_to(IN_TRIALS if have_trials_started else previous_moment)

    def _move_to(self, moment: float) -> None:
        """Undo the patches that are not due at a moment, and make those that are."""
        # This is done before the lock is taken, since unpickling may import modules, and each of
        # those imports calls this method again.
        self._unpickle_values_due_at(moment)
        with self._lock:
            self._moment = moment
            # The latest is undone first, since one patch may have been made on top of another.
            for patch in reversed(self._patches):
                if not patch.is_due_at(moment):
                    patch.undo()
            for patch in self._patches:
                if patch.is_due_at(moment):
                    patch.make()

    # Unpickling the values

    def _unpickle_values_due_at(self, moment: float) -> None:
        """Unpickle the values of the patches that are due at this moment, if not done yet.

        All the values are in one pickle, so after one failure the remaining patches get none.
        """
        if self._is_unpickling:
            # Unpickling a value has imported a module, and that import has led here again. The
            # pickle is in the middle of being read, so no further value can be taken from it.
            return
        self._is_unpickling = True
        try:
            while self._awaiting_values and self._awaiting_values[0].is_due_at(moment):
                self._unpickle_next_value()
        except Exception as error:
            self._give_up_unpickling(reason=f"{type(error).__name__}: {error}")
        finally:
            self._is_unpickling = False

    def _unpickle_next_value(self) -> None:
        """Unpickle one more value, and hand it to the first patch that is waiting for one."""
        patch = self._awaiting_values[0]
        with self._at(moment_for_libraries(self._moment)):  # Unpickling may import libraries.
            patch.set_value(next(self._values))
            self._awaiting_values.popleft()
        # An import during the unpickling may have made this patch with a trap in place of its
        # value. Remove that trap, so that the next `_move_to` makes the patch with the real value.
        patch.undo()

    def _give_up_unpickling(self, reason: str) -> None:
        """Tell the remaining patches that they get no values, as the pickle can't be read on."""
        self._unpickling_failure = reason
        for patch in self._awaiting_values:
            patch.do_without_value(reason)
        self._awaiting_values.clear()
