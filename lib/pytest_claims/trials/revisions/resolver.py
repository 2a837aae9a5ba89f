"""Turns an experiment that names a revision into a call of that commit's code.

This runs in the claim's process, before any trial. It gathers all that the revision's interpreter
will need, and refuses a gate whose two sides would share edited code.

`.at(revision, same=[...])` names the arguments for which both sides are to get today's value.
"""

import os
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from pytest_claims.digest import sha
from pytest_claims.errors import ClaimError
from pytest_claims.trials.cache.keys import KeyMaker
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.experiments.launcher import Launcher
from pytest_claims.trials.fingerprints.contents import cheap_path_digest
from pytest_claims.trials.fingerprints.project import is_test_file, module_file
from pytest_claims.trials.revisions import git
from pytest_claims.trials.revisions.caches import code_may_use_a_cache
from pytest_claims.trials.revisions.call import RevisionCall
from pytest_claims.trials.revisions.edits import Edits
from pytest_claims.trials.revisions.installed import InstalledModules, find_installed_modules
from pytest_claims.trials.revisions.loader import RevisionLayout, installed_copy_error
from pytest_claims.trials.revisions.own_versions import is_path, is_top_level
from pytest_claims.trials.revisions.patches import PatchFinder
from pytest_claims.trials.revisions.pickling import pickle_for_revision

_MAX_FILES_SHOWN = 8  # in a note


class RevisionResolver:
    """Prepares the experiments at a revision for all the claims of one process.

    Make it before any fixture has run, so that it can tell later what fixtures have changed. `root`
    is pytest's root directory, and `test_patterns` are the patterns of the names of test files.
    """

    def __init__(self, root: str, keys: KeyMaker, test_patterns: list[str]) -> None:
        self._root = root
        self._keys = keys
        self._test_patterns = test_patterns
        self._patch_finder = PatchFinder(keys, test_patterns)
        # Each revision is looked up once, so that a branch can't move in the middle of a run.
        self._commits: dict[str, git.Commit] = {}
        self._installed: dict[git.Commit, InstalledModules] = {}

    def resolve(
        self, experiment: Experiment, revision: str, mapping_functions: Collection[Any]
    ) -> RevisionCall:
        """Gather all that a new interpreter needs in order to run this experiment at a revision.

        The check applies `mapping_functions` to the results, through `map` and `combine`.
        This raises ClaimError if the gate could not see a change, as when both sides would run
        today's version of an edited function.
        """
        commit = self._commit(revision)
        installed = self._installed_modules(commit)
        _refuse_command_that_may_import_todays_code(experiment, installed)

        todays_paths = _paths_named_in_same(experiment)
        pickled = pickle_for_revision(experiment, commit.top, todays_paths)
        layout = self._layout(commit, installed, pickled.modules)

        # Keying the same experiment without a revision shows which globals today's code reads.
        todays_side = self._keys.key_experiment(replace(experiment, revision=None))
        self._refuse_edits_to_shared_code(experiment, commit, mapping_functions)
        return RevisionCall(
            commit=commit.hash,
            pickled=pickled.data,
            layout=layout,
            test_files_digest=_digest_of_contents(layout.test_files.values()),
            patched=self._patch_finder.patched_globals(todays_side),
            keeps_a_cache=code_may_use_a_cache(todays_side.global_values.values()),
            todays_paths=tuple(os.path.realpath(path) for path in todays_paths.values()),
        )

    def _refuse_edits_to_shared_code(
        self, experiment: Experiment, commit: git.Commit, mapping_functions: Collection[Any]
    ) -> None:
        """Refuse the gate if code that both sides are meant to share differs from the commit's."""
        edits = Edits(commit, self._keys.is_project)
        _refuse_edited_mapping(experiment, mapping_functions, edits)
        _refuse_edited_function_in_same(experiment, edits)

    def note_on_equal_sides(self, revision: str) -> str:
        """Write the note for a gate whose sides gave the same results.

        It lists the changed files, so that a reader can see whether the change was tested at all.
        """
        files = git.changed_files(self._commits[revision])
        if not files:
            return f"No tracked file differs from {revision}."
        listed = ", ".join(files[:_MAX_FILES_SHOWN])
        if len(files) > _MAX_FILES_SHOWN:
            listed += f" and {len(files) - _MAX_FILES_SHOWN} more"
        return f"These files differ from {revision}, and changed no result: {listed}."

    def _commit(self, revision: str) -> git.Commit:
        """Return the commit that a revision named when this process first asked."""
        if revision not in self._commits:
            self._commits[revision] = git.find_commit(self._root, revision)
        return self._commits[revision]

    def _installed_modules(self, commit: git.Commit) -> InstalledModules:
        """Return the repository's own modules that pip has installed. They are found once."""
        if commit not in self._installed:
            tracked = git.tracked_files(commit)
            self._installed[commit] = find_installed_modules(commit.top, tracked)
        return self._installed[commit]

    def _layout(
        self, commit: git.Commit, installed: InstalledModules, pickled_modules: Collection[str]
    ) -> RevisionLayout:
        """Describe where today's files are, for the revision's interpreter to find its own.

        `pickled_modules` are the modules in which the experiment's pickle looks something up.
        """
        test_files = self._test_files_among(pickled_modules)
        return RevisionLayout(
            top=commit.top,
            root=self._root,
            cwd=os.getcwd(),
            test_files=test_files,
            installed=installed,
        )

    def _test_files_among(self, modules: Collection[str]) -> dict[str, str]:
        """Return the file of each of these modules that is a test file, by the module's name."""
        test_files = {}
        for module in sorted(modules):
            file = module_file(module) or ""
            if is_test_file(file, self._test_patterns):
                test_files[module] = file
        return test_files


def _digest_of_contents(files: Collection[str]) -> str:
    """Return one digest that changes with the content of any of these files."""
    return sha([cheap_path_digest(file) for file in files])


def _refuse_command_that_may_import_todays_code(
    experiment: Experiment, installed: InstalledModules
) -> None:
    """Refuse a command if pip has installed a module whose folder in the repository is unknown.

    A program such as `python train.py` finds the revision's modules by their folders, which are put
    on PYTHONPATH. A module whose folder is unknown is called unplaced. For such a module, the
    program would silently import today's installed copy.
    """
    runs_another_program = isinstance(experiment.fn, Launcher)  # as one made by `command` does
    if installed.unplaced and runs_another_program:
        raise installed_copy_error(installed.unplaced[0])


def _refuse_edited_mapping(
    experiment: Experiment, functions: Collection[Any], edits: Edits
) -> None:
    """Refuse an edit to a function of `map` or `combine`, since both sides would get today's."""
    edited = edits.first_used_by(functions)
    if edited:
        raise ClaimError(
            f"The function given to map or combine uses {edited}, which differs from "
            f"{experiment.revision}. Both sides would get today's, so {experiment.text} would not "
            "test that change. Build it inside the experiment."
        )


def _refuse_edited_function_in_same(experiment: Experiment, edits: Edits) -> None:
    """Refuse a function or class in `same=` if it has been edited since the revision.

    With `same=["judge"]`, the author asks for today's `judge` on both sides. But a top-level
    function or class is pickled by name, so the revision runs its own version. That is what the
    author asked for only if the two versions are equal.
    """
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


def _paths_named_in_same(experiment: Experiment) -> dict[str, Any]:
    """Return the arguments in `same=` that are paths, as full paths into today's checkout."""
    paths = {}
    for name, value in experiment.kwargs.items():
        if name in experiment.same and is_path(value):
            str_or_path = type(value)  # the full path keeps the type that the author gave
            paths[name] = str_or_path(os.path.abspath(value))
    return paths
