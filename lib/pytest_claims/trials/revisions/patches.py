"""The globals that a claim's set-up has changed. A revision imports its own, and lacks them."""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

from pytest_claims.errors import ClaimError
from pytest_claims.trials.backends.pickling import Pickling
from pytest_claims.trials.cache.keys import KeyedExperiment, KeyMaker
from pytest_claims.trials.fingerprints.fingerprint import Fingerprint
from pytest_claims.trials.fingerprints.names import GlobalName, look_up
from pytest_claims.trials.fingerprints.project import CannotIdentify, is_test_file, project_modules
from pytest_claims.trials.reimport.alarm import Alarm
from pytest_claims.trials.reimport.baseline import Baseline
from pytest_claims.trials.reimport.plan import ImportPlan

_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop());"
    "from pytest_claims.trials.revisions.patches import main; main()"
)


@dataclass(frozen=True)
class Globals:
    """The digests of some globals, with what another process needs in order to compare its own."""

    digests: dict[GlobalName, str]
    project: frozenset[str]
    exact: bool

    def here(self) -> dict[GlobalName, str]:
        """Those that this process can import and read."""
        for module in sorted({module for module, _ in self.digests}):
            with suppress(Exception):
                import_module(module)
        return _digests(self.digests, self.project.__contains__, self.exact)

    def after_import(self, plan: ImportPlan) -> dict[GlobalName, str]:
        """Those that a new interpreter has, with today's code."""
        done = subprocess.run(
            [sys.executable, "-c", _START, json.dumps(list(map(str, sys.path)))],
            input=pickle.dumps((self, plan)),
            capture_output=True,
        )
        if done.returncode:
            reason = os.fsdecode(done.stderr).strip().rpartition("\n")[2]
            raise ClaimError(f".at can't import today's code in a new interpreter. {reason}")
        return dict(pickle.loads(done.stdout))

    def refuse_if_lacking(self) -> None:
        """In a revision's process, once the experiment has been loaded."""
        own = self.here()
        if names := [".".join(p) for p, digest in self.digests.items() if own.get(p) != digest]:
            raise ClaimError(
                f"the claim or its set-up has changed {', '.join(names)}, and only today's side "
                "would get that. Pass the value to trial as an argument, or make the change inside "
                "the experiment"
            )


class PatchFinder:
    """Made before any fixture has run."""

    def __init__(self, keys: KeyMaker, test_patterns: list[str]) -> None:
        self._keys, self._patterns = keys, test_patterns
        self._baseline = Baseline.take()
        self._found: dict[str, Globals] = {}  # by the task's digest
        # A test file is never imported twice in the checkout, so its globals are noted now.
        places = [
            (module, name)
            for module in (self._test_modules() if _has_a_gate() else ())
            for name in list(vars(sys.modules[module]))
            if not name.startswith(("__", "@"))
        ]
        self._of_test_files = _digests(places, keys.is_project, keys.exact)

    def patches(self, today: KeyedExperiment) -> Globals:
        """What this task reads that is no longer as its import left it."""
        if today.digest not in self._found:
            self._found[today.digest] = self._find(today)
        return self._found[today.digest]

    def _find(self, today: KeyedExperiment) -> Globals:
        keys, tests, left = self._keys, self._test_modules(), self._keys.leftovers(today)
        now = {place: digest for place, digest in today.context.items() if place not in left}
        project = frozenset([*project_modules(), *filter(keys.is_project, today.modules)])
        others = Globals({p: d for p, d in now.items() if p[0] not in tests}, project, keys.exact)
        plan = ImportPlan.with_values(keys.folder, keys.is_project, self._baseline, Pickling(tests))
        imported = others.after_import(plan) if others.digests else {}
        if any(now[place] != digest for place, digest in imported.items()):
            # What differs on every import, as a time does, is no patch.
            imported = dict(imported.items() & others.after_import(plan).items())
        before = imported | self._of_test_files
        patched = {
            p: digest for p, digest in sorted(now.items()) if before.get(p, digest) != digest
        }
        return replace(others, digests=patched, project=project if patched else frozenset())

    def _test_modules(self) -> set[str]:
        return {n for n, file in project_modules().items() if is_test_file(file, self._patterns)}


def _has_a_gate() -> bool:
    for file in project_modules().values():
        with suppress(OSError):
            if b".at(" in Path(file).read_bytes():
                return True
    return False


def _digests(
    places: Collection[GlobalName], is_project: Callable[[str], bool], exact: bool
) -> dict[GlobalName, str]:
    fingerprint, found = Fingerprint(is_project, exact), {}
    for place in places:
        with suppress(CannotIdentify):
            if place[0] in sys.modules:
                found[place] = fingerprint.entry(place, look_up(place))
    return found


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a module may print as it is imported
    wanted, plan = pickle.load(sys.stdin.buffer)

    def stop(refusal: Exception) -> None:
        os.write(2, os.fsencode(f"\nThat is because {refusal}."))
        os._exit(1)

    with replies:
        pickle.dump(plan.carry_out(lambda _: wanted.here(), Alarm(stop)), replies)
    os._exit(0)  # without waiting for any thread that an import has started
