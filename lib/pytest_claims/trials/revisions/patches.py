"""Finds the globals that a claim's set-up has changed, which a revision's side would lack.

If a fixture sets `model.EPOCHS = 1`, only today's side gets that, since the revision imports its
own `model`. The gate would then measure the patch and not the change.

To find such patches, each global that the experiment reads is compared with its value right after
an import of today's code, in a new interpreter. The revision's process then checks that it has the
patched values too, as it does if its own test file sets them. If not, the check is an error.
"""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

from pytest_claims.errors import ClaimError
from pytest_claims.trials.backends.pickling import Pickling
from pytest_claims.trials.cache.keys import KeyedExperiment, KeyMaker
from pytest_claims.trials.fingerprints.fingerprint import Fingerprint
from pytest_claims.trials.fingerprints.names import GlobalName, look_up_global
from pytest_claims.trials.fingerprints.project import CannotIdentify, is_test_file, project_modules
from pytest_claims.trials.reimport.alarm import Alarm
from pytest_claims.trials.reimport.baseline import Baseline
from pytest_claims.trials.reimport.plan import ImportPlan

# The program of the new interpreter. Its last argument is our `sys.path`, as JSON.
_PROGRAM = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop());"
    "from pytest_claims.trials.revisions.patches import main; main()"
)

# The digest of each of some globals.
Digests = dict[GlobalName, str]


@dataclass(frozen=True)
class GlobalDigests:
    """The digests that some globals have in the claim's process, to be compared in another process.

    This object is pickled and sent to that process, which digests its own values of the same
    globals. The other process is either a new interpreter with today's code, which shows what the
    unpatched values are, or the revision's process, which has to have the patched values.

    Attributes
    ----------
    digests
        The digest of each global.
    project
        The names of the project's modules. The other process needs them to digest values alike.
    exact
        Whether large values are read in full, which also has to be alike in both processes.
    """

    digests: Digests
    project: frozenset[str]
    exact: bool

    def import_and_digest(self) -> Digests:
        """Import the globals' modules into the calling process, and digest the values found there.

        A global is left out if its module can't be imported, or if its value can't be read.
        """
        for module in sorted({module for module, _ in self.digests}):
            with suppress(Exception):
                import_module(module)
        global_names = self.digests.keys()
        return _digest_globals(global_names, lambda module: module in self.project, self.exact)

    def digests_in_new_interpreter(self, plan: ImportPlan) -> Digests:
        """Digest the same globals in a new interpreter, which imports today's code by this plan.

        That interpreter runs `main`, below. If it fails, this raises ClaimError.
        """
        path = json.dumps([str(entry) for entry in sys.path])
        process = subprocess.run(
            [sys.executable, "-c", _PROGRAM, path],
            input=pickle.dumps((self, plan)),
            capture_output=True,
        )
        if process.returncode:
            last_line = os.fsdecode(process.stderr).strip().rpartition("\n")[2]
            raise ClaimError(f".at can't import today's code in a new interpreter. {last_line}")
        return dict(pickle.loads(process.stdout))

    def refuse_if_different_here(self) -> None:
        """Raise ClaimError if a global has another value here than in the claim's process.

        The revision's process calls this with the patched globals, to make sure that both sides of
        the gate have the patches.
        """
        own_digests = self.import_and_digest()
        different = [
            ".".join(name)
            for name, digest in self.digests.items()
            if own_digests.get(name) != digest
        ]
        if different:
            # The caller puts this clause into a sentence that names the experiment.
            raise ClaimError(
                f"the claim or its set-up has changed {', '.join(different)}, and only today's "
                "side would get that. Pass the value to trial as an argument, or make the change "
                "inside the experiment"
            )


class PatchFinder:
    """Finds the patched globals that an experiment reads. Make it before any fixture has run."""

    def __init__(self, key_maker: KeyMaker, test_patterns: list[str]) -> None:
        """`test_patterns` match the names of test files, as "test_*.py" does."""
        self._key_maker = key_maker
        self._test_patterns = test_patterns
        self._baseline = Baseline.take()  # the modules and the mocks from before any fixture
        # What `patched_globals` has answered for each experiment, since an import is slow.
        self._answers_by_digest: dict[str, GlobalDigests] = {}
        # The new interpreter does not import test files, so their unpatched globals have to be
        # digested now, before fixtures change them. That takes time, so it is done only if the
        # project has a gate.
        self._unpatched_in_test_files = self._digest_test_files() if _project_has_a_gate() else {}

    def patched_globals(self, todays_side: KeyedExperiment) -> GlobalDigests:
        """Return the globals that this experiment reads, and that differ from a new import's."""
        if todays_side.digest not in self._answers_by_digest:
            self._answers_by_digest[todays_side.digest] = self._find_patched(todays_side)
        return self._answers_by_digest[todays_side.digest]

    def _find_patched(self, todays_side: KeyedExperiment) -> GlobalDigests:
        """Return the digests of the experiment's globals that differ from their unpatched ones.

        A global whose unpatched value is not known can't be judged, and is left out.
        """
        current = self._current_digests(todays_side)
        module_names = self._project_module_names(todays_side)
        unpatched_in_modules = self._digests_after_import(current, module_names)
        unpatched = unpatched_in_modules | self._unpatched_in_test_files
        patched = {
            name: digest
            for name, digest in sorted(current.items())
            if name in unpatched and unpatched[name] != digest
        }
        if not patched:
            # With nothing to digest, the revision needs no names of modules. They are left out,
            # since they would enter the key, and make it vary with what happens to be loaded.
            return GlobalDigests({}, project=frozenset(), exact=self._key_maker.exact)
        return GlobalDigests(patched, project=module_names, exact=self._key_maker.exact)

    def _current_digests(self, todays_side: KeyedExperiment) -> Digests:
        """Return the digests of the experiment's globals, except those that trials have changed."""
        # What earlier trials have changed, as by filling a cache, is not the set-up's patch.
        changed_by_trials = self._key_maker.globals_left_by_trials(todays_side)
        return {
            name: digest
            for name, digest in todays_side.global_digests.items()
            if name not in changed_by_trials
        }

    def _project_module_names(self, todays_side: KeyedExperiment) -> frozenset[str]:
        """Name the project's modules that are loaded, or that the experiment reaches."""
        reached = [name for name in todays_side.reached_modules if self._key_maker.is_project(name)]
        return frozenset([*project_modules(), *reached])

    def _digests_after_import(self, current: Digests, module_names: frozenset[str]) -> Digests:
        """Return the digests that the globals of `current` have right after an import.

        `module_names` are the project's. A global of a test file is left out, since such a file is
        never imported again. So is a global that differs on every import, as a time does.
        """
        test_modules = self._test_modules()
        importable = _without_globals_of(current, test_modules)
        if not importable:
            return {}
        request = GlobalDigests(importable, module_names, self._key_maker.exact)
        plan = self._safe_import_plan(test_modules)
        imported = request.digests_in_new_interpreter(plan)
        if all(current[name] == digest for name, digest in imported.items()):
            return imported
        # A global that differs may be patched, or may be one like `STARTED = time.time()`. To tell
        # these apart, import once more, and drop the globals on which the two imports disagree.
        imported_again = request.digests_in_new_interpreter(plan)
        return {
            name: digest for name, digest in imported.items() if imported_again.get(name) == digest
        }

    def _safe_import_plan(self, test_modules: set[str]) -> ImportPlan:
        """Plan an import of the project that harms no file of the user's and runs no test file.

        The plan carries the mocks that are in force here, with their values pickled inside it. The
        new interpreter applies them too, so that its import makes no call that a mock prevents.
        """
        return ImportPlan.with_values(
            root=self._key_maker.initial_folder,
            is_project=self._key_maker.is_project,
            baseline=self._baseline,
            # What a mock needs from a test file is sent by value, so that the file is not imported.
            pickling=Pickling(modules_by_value=test_modules),
        )

    def _digest_test_files(self) -> Digests:
        """Digest the globals of all loaded test files."""
        names = []
        for module in self._test_modules():
            for variable in list(vars(sys.modules[module])):
                # pytest's rewriting of assertions adds names that begin with "@".
                if not variable.startswith(("__", "@")):
                    names.append((module, variable))
        return _digest_globals(names, self._key_maker.is_project, self._key_maker.exact)

    def _test_modules(self) -> set[str]:
        """Return the names of the loaded modules that are test files."""
        return {
            module
            for module, file in project_modules().items()
            if is_test_file(file, self._test_patterns)
        }


def _without_globals_of(digests: Digests, modules: set[str]) -> Digests:
    """Return the digests of the globals that belong to none of these modules."""
    return {
        (module, variable): digest
        for (module, variable), digest in digests.items()
        if module not in modules
    }


def _project_has_a_gate() -> bool:
    """Say whether the source of any loaded module of the project has a call of `.at`."""
    for file in project_modules().values():
        with suppress(OSError):
            if b".at(" in Path(file).read_bytes():
                return True
    return False


def _digest_globals(
    names: Collection[GlobalName], is_project: Callable[[str], bool], exact: bool
) -> Digests:
    """Digest each of these globals whose module is loaded and whose value can be read.

    With `exact`, a large value is read in full, and not only up to a limit.
    """
    fingerprint = Fingerprint(is_project, exact)
    digests = {}
    for name in names:
        module, _ = name
        if module in sys.modules:
            with suppress(CannotIdentify):
                digests[name] = fingerprint.digest_global(name, look_up_global(name))
    return digests


def main() -> None:
    """In the new interpreter: import the requested globals, and send back their digests.

    This is the other end of `GlobalDigests.digests_in_new_interpreter`. Standard input has a
    pickled `GlobalDigests` and an `ImportPlan`. The reply is a pickle on standard output.
    """
    reply_file = _reserve_standard_output()
    request, plan = pickle.load(sys.stdin.buffer)
    # The alarm goes off if an import is about to destroy a file, or uses a mock that was not sent.
    alarm = Alarm(_exit_with_reason)
    digests = plan.run_imports(load=request.import_and_digest, alarm=alarm)
    with reply_file:
        pickle.dump(digests, reply_file)
    os._exit(0)  # without waiting for any thread that an import has started


def _reserve_standard_output() -> BinaryIO:
    """Return a file that leads to standard output, and send all printing to standard error.

    A module may print as it is imported, which would otherwise spoil the reply.
    """
    standard_output, standard_error = 1, 2
    replies = os.fdopen(os.dup(standard_output), "wb")
    os.dup2(standard_error, standard_output)
    return replies


def _exit_with_reason(refusal: Exception) -> None:
    """End this process because an import would do harm, and say why on standard error."""
    os.write(2, os.fsencode(f"\nThat is because {refusal}."))
    os._exit(1)
