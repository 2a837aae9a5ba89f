"""An experiment as a new interpreter gets it, with as much of the claim's set-up as can be sent.

The claim's process calls `pack_experiment`, and the new interpreter calls `load` on the result. A
test file is never imported there. Its functions are sent *by value*, with their code, and go into
a *stand-in*, which is an empty module of the same name.
"""

import importlib.util
import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from pytest_claims.trials.backends.interface import Unavailable
from pytest_claims.trials.backends.new_interpreter.expected_globals import (
    ExpectedGlobals,
    describe_globals,
)
from pytest_claims.trials.backends.new_interpreter.unpicklable import why_unpicklable
from pytest_claims.trials.backends.pickling import Pickling, load_each, stand_ins_for
from pytest_claims.trials.backends.pickling.stand_ins import replaced_modules
from pytest_claims.trials.cache.keys import KeyedExperiment, KeyMaker
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.fingerprints.project import project_modules
from pytest_claims.trials.reimport.alarm import Alarm
from pytest_claims.trials.reimport.plan import ImportPlan


@dataclass(frozen=True)
class ExperimentPackage:
    """A pickled experiment, with what a new interpreter needs in order to load it.

    Attributes:
        pickled: The value of each patch in the `ImportPlan`, and then the experiment.
        files_by_value: The file of each module that is pickled "by value" and must not be imported,
            as in `{"test_model": "/project/test_model.py"}`.
        files_to_import: The project's other modules, each with its file. It is empty for another
            machine, which has its files elsewhere.
        expected_globals: The globals that the experiment reads, as the claim's process has them.
    """

    pickled: bytes
    files_by_value: dict[str, str | None]
    files_to_import: dict[str, str]
    expected_globals: ExpectedGlobals

    @property
    def importable_modules(self) -> frozenset[str]:
        """The names of the project's modules, without those that are sent by value."""
        return self.expected_globals.project_modules.difference(self.files_by_value)

    def load(self, plan: ImportPlan, alarm: Alarm) -> tuple[Experiment, dict[str, ModuleType]]:
        """In the new interpreter: import the project, and return the experiment and the stand-ins.

        Unpickling is what imports the project. It goes in three steps:

        - The plan unpickles the patches' values, which come first in the pickle.
        - The project's globals are set as the claim's process has them.
        - The experiment is unpickled, which comes last in the pickle.

        Meanwhile the plan gives each import its patches. It trips `alarm` if an import would
        destroy a file, or uses a patch that could not be sent.
        """
        # From now on, each module of the project comes from the file that the claim's process used.
        sys.meta_path.insert(0, _ProjectFinder(self.files_to_import))
        stand_ins = stand_ins_for(self.files_by_value)
        # This is lazy: each `next` unpickles one more item.
        values_then_experiment = load_each(self.pickled, stand_ins)

        def load_experiment() -> Experiment:
            """Do the last two steps: set the globals, and unpickle the experiment."""
            # The globals come first, since the experiment's pickle may refer to them.
            self.expected_globals.import_and_match(stand_ins)
            experiment: Experiment = next(values_then_experiment)
            return experiment

        with replaced_modules(stand_ins):
            experiment = plan.run_imports_given_values(
                values_then_experiment, load_experiment, alarm
            )
        return experiment, stand_ins


def pack_experiment(
    keyed: KeyedExperiment,
    keys: KeyMaker,
    pickling: Pickling,
    plan: ImportPlan,
    patch_values: list[Any],
    *,
    is_remote: bool,
) -> ExperimentPackage:
    """In the claim's process: pickle an experiment, and describe the globals that it reads.

    `patch_values` belong to the patches of the `plan`. They go into one pickle with the experiment,
    so that an object which both hold stays one object. `is_remote` says that the package is for
    another machine. If something can't be pickled, this raises `Unavailable` and names it.
    """
    try:
        with warnings.catch_warnings(action="ignore"):  # Pickling some values is deprecated.
            pickled = pickling.dump_each([*patch_values, keyed.experiment])
            expected_globals = describe_globals(
                keyed, keys, pickling, plan.patches, is_remote=is_remote
            )
    except Exception as error:
        raise Unavailable(why_unpicklable(keyed, pickling, error)) from None
    return ExperimentPackage(
        pickled=pickled,
        files_by_value=pickling.files_by_value,
        files_to_import={} if is_remote else _files_to_import(pickling),
        expected_globals=expected_globals,
    )


def _files_to_import(pickling: Pickling) -> dict[str, str]:
    """Return the file of each of the project's modules that is not sent by value."""
    return {
        name: file
        for name, file in project_modules().items()
        if name not in pickling.modules_by_value
    }


class _ProjectFinder:
    """A finder for `sys.meta_path` that uses the same files as the claim's process did.

    pytest imports some modules in ways of its own, so `sys.path` alone would not lead to them.
    """

    def __init__(self, files: Mapping[str, str]) -> None:
        self._files = files

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        """Return the spec of one of the project's modules, or None to leave it to other finders.

        Importing "tests.helpers" first imports "tests". If such a package is not on `sys.path`, an
        empty one is made up.
        """
        if name in self._files:
            return importlib.util.spec_from_file_location(name, self._files[name])
        is_package = any(module.startswith(f"{name}.") for module in self._files)
        if is_package and not PathFinder.find_spec(name, path):
            return ModuleSpec(name, loader=None, is_package=True)
        return None
