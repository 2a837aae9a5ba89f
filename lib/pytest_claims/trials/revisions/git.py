"""Finding a revision, and copying its files out of the repository without touching the checkout."""

import os
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from pytest_claims.errors import ClaimError
from pytest_claims.trials.fingerprints.contents import SOURCE_SUFFIXES

_NEVER_LINKED = {"__pycache__", ".claims_cache", ".pytest_cache"}


def _git(folder: str, *words: str, **variables: str) -> str:
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", "-C", folder, *words],
            capture_output=True,
            env=os.environ | variables,
        )
    except OSError as error:
        raise ClaimError(f".at needs git, which can't be started: {error.strerror}.") from None
    if done.returncode:
        raise ClaimError(f".at can't use {folder}. git says: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def find(folder: str, revision: str) -> tuple[str, str]:
    """The checkout's top folder, and the commit."""
    top = _git(folder, "rev-parse", "--show-toplevel")
    for name in (revision, f"origin/{revision}"):  # a pull request's checkout has only the second
        with suppress(ClaimError):
            return top, _git(top, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    if _git(top, "rev-parse", "--is-shallow-repository") == "true":
        raise ClaimError(
            f"This is a shallow clone, and it lacks the revision {revision!r}. Get it with "
            "`git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`; in GitHub "
            "Actions, give actions/checkout `fetch-depth: 0`."
        )
    branches = _git(top, "branch", "--all", "--format=%(refname:short)").splitlines()
    raise ClaimError(
        f"git knows no revision {revision!r} in {top}. Run `git fetch`, or name a commit, a tag or "
        f"one of the branches: {', '.join(branches[:10]) or 'there are none yet'}."
    )


def tracked(top: str, commit: str) -> list[str]:
    """The files that the commit or the checkout tracks."""
    listed = _git(top, "ls-tree", "-r", "-z", "--name-only", commit), _git(top, "ls-files", "-z")
    return sorted({name for names in listed for name in names.split("\0") if name})


def changed_since(top: str, commit: str) -> list[str]:
    """The tracked files whose content in the checkout is not the commit's."""
    names = _git(
        top,
        "-c",
        "diff.autoRefreshIndex=false",
        "diff",
        "--numstat",
        "--no-renames",
        "-z",
        commit,
        "--",
    )
    return [line.split("\t", 2)[2] for line in names.split("\0") if line]


def text_of(top: str, commit: str, name: str) -> str:
    return _git(top, "cat-file", "blob", f"{commit}:{name}")


def export(top: str, commit: str, into: Path) -> None:
    """What git does not track, such as data, is linked in. New source files are not."""
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
        _git(top, "-c", "core.sparseCheckout=false", "read-tree", commit, **index)
        _git(top, "checkout-index", "--all", f"--prefix={into}/", **index)
    untracked = ("ls-files", "-z", "--others", "--exclude-standard")
    ignored = _git(top, *untracked, "--ignored", "--directory").split("\0")
    new = [name for name in _git(top, *untracked).split("\0") if not name.endswith(SOURCE_SUFFIXES)]
    for name in filter(None, [*ignored, *new]):
        if _NEVER_LINKED.isdisjoint(Path(name).parts) and not os.path.lexists(link := into / name):
            link.parent.mkdir(parents=True, exist_ok=True)
            try:
                link.symlink_to(Path(top, name), Path(top, name).is_dir())
            except OSError as error:
                raise ClaimError(
                    f".at links files that git does not track, such as {name}, into its copy of "
                    f"the revision, and can't make a link here: {error.strerror}. On Windows, turn "
                    "on Developer Mode."
                ) from None
