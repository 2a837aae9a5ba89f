"""Finds a revision, and copies its files out of the repository without touching the checkout."""

import os
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pytest_claims.errors import ClaimError
from pytest_claims.trials.fingerprints.contents import SOURCE_SUFFIXES

# These hold what today's code has produced, so a revision's copy must not see them.
_NEVER_LINKED = {"__pycache__", ".claims_cache", ".pytest_cache"}
_MAX_BRANCHES_SHOWN = 10  # in a message


class Commit(NamedTuple):
    """One commit of one repository."""

    top: str  # the top folder of the checkout
    hash: str


def find_commit(folder: str, revision: str) -> Commit:
    """Look up a branch, a tag or a hash in the repository of `folder`, or raise ClaimError."""
    top = _git(folder, "rev-parse", "--show-toplevel")
    # The checkout of a pull request has a branch such as main only as origin/main.
    for name in (revision, f"origin/{revision}"):
        with suppress(ClaimError):
            commit_hash = _git(top, "rev-parse", "--verify", "--end-of-options", name + "^{commit}")
            return Commit(top, commit_hash)
    raise _unknown_revision_error(top, revision)


def _unknown_revision_error(top: str, revision: str) -> ClaimError:
    """Make the error for a revision that git lacks, with the advice that fits this clone."""
    if _git(top, "rev-parse", "--is-shallow-repository") == "true":
        return ClaimError(
            f"This is a shallow clone, and it lacks the revision {revision!r}. Get it with "
            "`git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`; in GitHub "
            "Actions, give actions/checkout `fetch-depth: 0`."
        )
    branches = _git(top, "branch", "--all", "--format=%(refname:short)").splitlines()
    listed = ", ".join(branches[:_MAX_BRANCHES_SHOWN]) or "there are none yet"
    return ClaimError(
        f"git knows no revision {revision!r} in {top}. Run `git fetch`, or name a commit, a tag or "
        f"one of the branches: {listed}."
    )


def tracked_files(commit: Commit) -> list[str]:
    """List the files that the commit or the checkout tracks, relative to the top folder."""
    in_commit = _git_list(commit.top, "ls-tree", "-r", "-z", "--name-only", commit.hash)
    in_checkout = _git_list(commit.top, "ls-files", "-z")
    return sorted({*in_commit, *in_checkout})


def changed_files(commit: Commit) -> list[str]:
    """List the tracked files whose content in the checkout is not the commit's."""
    # git notes each file's time of modification in the user's index (the staging area). A plain
    # `git diff` rewrites those times, and we must not change the user's repository.
    leave_index_alone = ("-c", "diff.autoRefreshIndex=false")
    # With the times left as they are, --name-only would also list files that were merely touched.
    # --numstat compares their content.
    diff = ("diff", "--numstat", "--no-renames", "-z", commit.hash, "--")
    entries = _git_list(commit.top, *leave_index_alone, *diff)
    # Each entry is "lines added TAB lines removed TAB name".
    return [entry.split("\t", 2)[2] for entry in entries]


def file_text(commit: Commit, name: str) -> str:
    """Return the text of a file as the commit has it. `name` is relative to the top folder."""
    return _git(commit.top, "cat-file", "blob", f"{commit.hash}:{name}")


def make_copy(commit: Commit, into: Path) -> None:
    """Copy the commit's files into an empty folder, and link in the checkout's untracked data.

    The caches in `_NEVER_LINKED` get no link, and no link replaces a file of the commit.
    """
    _write_tracked_files(commit, into)
    for name in _untracked_data(commit.top):
        may_be_linked = _NEVER_LINKED.isdisjoint(Path(name).parts)
        if may_be_linked and not os.path.lexists(into / name):
            _link(name, commit.top, into)


def _write_tracked_files(commit: Commit, into: Path) -> None:
    """Write all the commit's files into a folder, even if the checkout is a sparse one."""
    read_into_index = ("-c", "core.sparseCheckout=false", "read-tree", commit.hash)
    write_from_index = ("checkout-index", "--all", f"--prefix={into}/")
    with tempfile.TemporaryDirectory() as scratch:
        # An index of our own leaves the user's staged changes as they are.
        own_index = os.path.join(scratch, "index")
        _git(commit.top, *read_into_index, GIT_INDEX_FILE=own_index)
        _git(commit.top, *write_from_index, GIT_INDEX_FILE=own_index)


def _untracked_data(top: str) -> list[str]:
    """List the files and folders that git ignores, and other untracked files except source code.

    A new source file is part of today's change, so the revision must not find it.
    """
    list_untracked = ("ls-files", "-z", "--others", "--exclude-standard")
    ignored = _git_list(top, *list_untracked, "--ignored", "--directory")
    new = _git_list(top, *list_untracked)
    return ignored + [name for name in new if not name.endswith(SOURCE_SUFFIXES)]


def _link(name: str, top: str, copy: Path) -> None:
    """Make a symbolic link in the revision's copy to a file or folder of the checkout."""
    link = copy / name
    target = Path(top, name)
    link.parent.mkdir(parents=True, exist_ok=True)
    try:
        link.symlink_to(target, target_is_directory=target.is_dir())
    except OSError as error:
        raise ClaimError(
            f".at links files that git does not track, such as {name}, into its copy of the "
            f"revision, and can't make a link here: {error.strerror}. On Windows, turn on "
            "Developer Mode."
        ) from None


def _git_list(folder: str, *arguments: str) -> list[str]:
    """Run a git command that has the option -z, and return the entries that it prints."""
    return [entry for entry in _git(folder, *arguments).split("\0") if entry]


def _git(folder: str, *arguments: str, **extra_environment: str) -> str:
    """Run `git ARGUMENTS` in a folder, and return what it prints.

    Each keyword sets an environment variable for git, as in `GIT_INDEX_FILE=path`. This raises
    ClaimError if git fails or can't be started.
    """
    try:
        process = subprocess.run(
            ["git", "--no-optional-locks", "-C", folder, *arguments],
            capture_output=True,
            env=os.environ | extra_environment,
        )
    except OSError as error:
        raise ClaimError(
            f".at needs git, which can't be started: {error.strerror}. Install git, or put it on "
            "the PATH."
        ) from None
    if process.returncode:
        raise ClaimError(f".at can't use {folder}. git says: {os.fsdecode(process.stderr).strip()}")
    return os.fsdecode(process.stdout).removesuffix("\n")
