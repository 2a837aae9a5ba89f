"""An experiment at a revision, in the form in which a new interpreter is given it."""

import atexit
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.revisions import git
from pytest_claims.trials.revisions.caches import file_may_be_a_cache
from pytest_claims.trials.revisions.loader import RevisionLayout, load_in_copy
from pytest_claims.trials.revisions.patches import GlobalDigests
from pytest_claims.trials.system.temporary import TemporaryFolder, explaining_disk_errors

# The copy of each commit that this process has made. All checks at that commit share it.
_copies: dict[git.Commit, TemporaryFolder] = {}


@dataclass(frozen=True)
class RevisionCall:
    """A pickled experiment, and the commit whose code it is to run.

    Every field enters the experiment's key, so results are shared only between equal calls.

    Attributes
    ----------
    commit
        The commit's hash.
    pickled
        The experiment, whose functions and classes are there only by name.
    layout
        Where the checkout and the revision's copy are.
    test_files_digest
        A digest of today's test files that the experiment names. They are used where the revision
        lacks them, so the key must change with them.
    patched
        The patched globals, as digests: those that the claim's set-up has changed, as by setting
        `model.EPOCHS = 1`. `load` checks that the revision has the same values.
    keeps_a_cache
        Whether the experiment's code may save a result, and load it the next time.
    todays_paths
        The paths that the author has named in `.at(..., same=)`, so that the revision too reads
        them from today's checkout.
    """

    commit: str
    pickled: bytes
    layout: RevisionLayout
    test_files_digest: str
    patched: GlobalDigests
    keeps_a_cache: bool
    todays_paths: tuple[str, ...]

    def may_be_a_cache(self, path: str) -> bool:
        """Say whether a file that the revision has read may be the work of today's code.

        Only a file of the checkout is suspected, and none that the author has allowed in `same=`.
        """
        file = Path(path)
        if not file.is_relative_to(self.layout.top):
            return False
        if any(file.is_relative_to(todays_path) for todays_path in self.todays_paths):
            return False
        return file_may_be_a_cache(file.relative_to(self.layout.top), self.keeps_a_cache)

    def with_copy_made(self) -> "RevisionCall":
        """Copy the commit's files into a temporary folder, and return a call that leads there.

        The result equals this call, except that its `layout.copy` is that folder. The copy has to
        be on the machine of the new interpreter. So this is called by the process that starts the
        interpreter, which may be a Dask worker.
        """
        folder = _copy_of(git.Commit(self.layout.top, self.commit))
        return replace(self, layout=replace(self.layout, copy=str(folder)))

    def load(self) -> tuple[Experiment, dict[str, ModuleType]]:
        """In the new interpreter, import the revision's code, and return the experiment.

        Loading any experiment in a new interpreter also returns the stand-ins for its test files.
        A revision runs the test files themselves, so here that dict is empty.

        This raises ClaimError if the revision lacks a change that the set-up has made to a global.
        """
        experiment = load_in_copy(self.layout, self.pickled)
        self.patched.refuse_if_different_here()
        stand_ins: dict[str, ModuleType] = {}
        return experiment, stand_ins


def _copy_of(commit: git.Commit) -> Path:
    """Return a temporary folder with the commit's files, which is made on first use."""
    if commit not in _copies:
        folder = TemporaryFolder()
        try:
            with explaining_disk_errors():
                git.make_copy(commit, folder.path)
        except BaseException:
            folder.remove()
            raise
        _copies[commit] = folder
    return _copies[commit].path


@atexit.register
def remove_copies() -> None:
    """Remove the temporary copies of commits that this process has made."""
    while _copies:
        _, folder = _copies.popitem()
        folder.remove()
